package attest

import (
	"context"

	"github.com/runagent/runagent/internal/core/guard"
	"github.com/runagent/runagent/internal/core/keys"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/statement"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Export writes a promotion's statement to file as a Sigstore bundle. It replaces only an earlier one of the same contract.
func (a *Attester) Export(ctx context.Context, id, file string) error {
	output := guard.Output{
		Name:      "statement",
		Recognize: func(content []byte) bool { return statement.IsForSigstore(content, id) },
		Next:      remedy.Command("runagent", "export", id, "--format", "sigstore", "--output", disk.UnusedPath(id+".sigstore.json")),
	}
	keyDir, _ := keys.Dir() // Signing reports that there is none.
	if err := output.Admit(file, a.Site.Home, keyDir); err != nil {
		return err
	} else if !output.MayReplace(file) {
		return output.Refuse(file, "that file is not an earlier statement of "+id+", and would be lost; choose another name")
	}
	data, err := a.forSigstore(ctx, id)
	if err != nil {
		return err
	}
	return disk.WriteFile(file, data)
}

// forSigstore returns a Sigstore bundle with one statement of a promotion's steps in all its repositories.
func (a *Attester) forSigstore(ctx context.Context, id string) ([]byte, error) {
	s, err := promoted(a.Site, id)
	if err != nil {
		return nil, err
	}
	signer, err := a.Signer(ctx)
	if err != nil {
		return nil, err
	}
	about, err := a.describe(ctx, s)
	if err != nil {
		return nil, err
	}
	for _, l := range s.Promotion.Repos {
		checkout, err := a.Site.Checkout(ctx, l.Repo)
		if err != nil {
			return nil, err
		}
		if st, err := a.step(ctx, git.Repo{Dir: checkout.Dir}, s, l); err != nil {
			return nil, err
		} else if st != nil {
			about.Steps = append(about.Steps, *st)
		}
	}
	if about.Steps == nil {
		return nil, schema.Refuse(schema.Because(schema.EvidenceMissing, remedy.Command("runagent", "export", id, "--output", disk.UnusedPath(id+".bundle.json")),
			"%s made no commit, so there is nothing for a statement to be about", id))
	}
	signed, err := a.sign(about)
	if err != nil {
		return nil, err
	}
	return statement.ForSigstore(signed, signer.Key)
}
