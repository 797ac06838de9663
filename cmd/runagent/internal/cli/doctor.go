package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/cluster"
	"github.com/runagent/runagent/cmd/runagent/internal/offer"
	"github.com/runagent/runagent/cmd/runagent/internal/review"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/schema"
)

type doctorResult struct {
	call.Answer
	Findings []launch.Finding `json:"findings"`
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check git, the sandbox and every role, and give the fix for what would not work", Args: cobra.NoArgs,
		Example: "  runagent doctor",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			result := &doctorResult{}
			a.result, a.judging = result, true
			report := func(f launch.Finding) {
				result.Findings = append(result.Findings, f)
				a.out.line("%s %s: %s", mark(f.OK), f.Subject, f.Detail)
			}
			var found schema.Findings
			probe := func(subject, detail string, err error) bool {
				if found.Take(err); err != nil {
					detail = "see below"
				}
				report(launch.Finding{Subject: subject, OK: err == nil, Detail: detail})
				return err == nil
			}
			version, err := gitVersion(ctx)
			if !probe("git", version, err) {
				return found.Err()
			}
			// A missing sandbox is a fault only of the roles that ask for one.
			kernel, err := sandbox.Available()
			if err != nil {
				kernel = "none: " + err.Error()
			}
			report(launch.Finding{Subject: "sandbox", OK: err == nil, Detail: kernel})
			c, err := a.open()
			if err != nil {
				probe("campaign", "", err)
				return found.Err()
			}
			by, err := c.Person(ctx)
			probe("person", by.Person, err)
			if probe("repositories", strings.Join(c.Config.RepoNames(), ", "), c.CheckRepos(ctx)) {
				if c.Config.Cluster.Address == "" { // Otherwise it is the machines that run them.
					found.Take(launch.Diagnose(ctx, c, report))
				}
			}
			if c.Config.Sandbox == "sealed" || len(c.Config.Watches) > 0 {
				_, err := c.Seal(ctx, &campaign.State{}, "", campaign.SeesNothing)
				probe("sealed sandbox", "bubblewrap works", err)
			}
			if judge := c.Config.Judge(); c.Config.Forge.Kind != "" && judge != "" && c.Config.Cluster.Address == "" {
				// Where the configuration names another sandbox, `review pr` still works.
				chosen := cmp.Or(c.Config.Roles[judge].Sandbox, c.Config.Sandbox)
				if err := launch.CheckSealed(ctx, c, judge); err != nil && chosen != "" && chosen != "sealed" {
					report(launch.Finding{Subject: "sealed judge", Detail: "`review serve` and forks would be refused: " + schema.Reasons(err)[0].Message})
				} else {
					probe("sealed judge", judge+" can run sealed", err)
				}
			}
			if c.Config.Forge.Kind != "" {
				found.Take(review.Diagnose(ctx, review.Options{Campaign: c}, report))
			}
			if builder := c.Config.Forge.Builder; builder.TokenEnv != "" {
				probe("builder", builder.Login+" may push", offer.Check(ctx, c))
			}
			if variable := c.Config.Digest.TokenEnv; variable != "" {
				_, err := account.Secret(variable, "the token of a Slack bot")
				probe("digest", variable+" is set; Slack is not asked", err)
			}
			if c.Config.Cluster.Address != "" {
				probe("cluster", "Temporal at "+c.Config.Cluster.Address+" answers; each machine checks a role when it is given one", cluster.Check(ctx, c))
			}
			return found.Err()
		}),
	}
}

// gitVersion wants the first git that can merge without a working tree.
func gitVersion(ctx context.Context) (string, error) {
	version, err := git.Version(ctx)
	var major, minor int
	if _, _ = fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major*1000+minor < 2038 {
		return "", schema.Refuse(schema.Because(schema.InvalidInput, "sudo apt-get install git", "git 2.38 or later must be on PATH; found %q", version))
	}
	return version, nil
}
