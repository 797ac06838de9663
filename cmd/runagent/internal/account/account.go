// Package account signs in to a campaign's forge, and words what goes wrong there.
package account

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/schema"
)

// Account is one identity on a forge.
type Account struct {
	forge.Forge
	// Address is the forge's, as configured.
	Address string
	// Scrub masks the campaign's secrets in a text.
	Scrub func(string) string
	// credential names where the token or the key comes from.
	credential string
}

const appKey = "the App's key"

// Gate signs in as the identity that approves. It makes no request.
func Gate(c *campaign.Campaign) (a Account, err error) {
	f := c.Config.Forge
	if f.App.ID == 0 {
		return withToken(c, f.TokenEnv, "the forge's token")
	}
	key, err := os.ReadFile(c.Path(f.App.KeyFile))
	if err != nil {
		return a, schema.Refuse(c.Invalid([]string{"forge", "app", "key_file"}, "cannot read the App's private key: %v", err))
	}
	return open(c, forge.Options{AppID: f.App.ID, AppKey: key}, appKey)
}

// Builder signs in as the identity that opens the campaign's pull requests.
func Builder(c *campaign.Campaign) (Account, error) {
	if f := c.Config.Forge; f.Kind != "" && f.Builder.TokenEnv == "" {
		return Account{}, schema.Refuse(c.Invalid([]string{"forge", "builder"},
			"pull requests are opened by an account of their own: add `builder: {login: builder, token_env: BUILDER_TOKEN}` to forge"))
	}
	return withToken(c, c.Config.Forge.Builder.TokenEnv, "the builder's token")
}

func withToken(c *campaign.Campaign, variable, what string) (Account, error) {
	if c.Config.Forge.Kind == "" {
		return Account{}, schema.Refuse(schema.Because(schema.InvalidInput, "runagent review --help", "the campaign has no forge: add `forge` to campaign/campaign.yaml"))
	}
	token, err := Secret(variable, what)
	if err != nil {
		return Account{}, err
	}
	return open(c, forge.Options{Token: token}, variable)
}

func open(c *campaign.Campaign, o forge.Options, credential string) (a Account, err error) {
	f := c.Config.Forge
	o.Kind, o.URL, o.Timeout = f.Kind, f.URL, time.Duration(f.Timeout)
	o.Reviewers = append([]string{}, f.OptedIn...)
	for _, w := range c.Config.Watches {
		o.Reviewers = append(o.Reviewers, w.Reviewer)
	}
	a = Account{Address: cmp.Or(f.URL, "github.com"), Scrub: Scrubber(c.Config), credential: credential}
	if a.Forge, err = forge.New(o); err != nil {
		err = schema.Refuse(c.Invalid([]string{"forge"}, "%v", err))
	}
	return a, err
}

// Secret reads a variable, and refuses if it is empty.
func Secret(variable, what string) (string, error) {
	value := strings.TrimSpace(os.Getenv(variable))
	if value == "" {
		return "", schema.Refuse(schema.Because(schema.InvalidInput, setCommand(variable), "%s is not set: it must hold %s", variable, what))
	}
	return value, nil
}

func setCommand(variable string) string {
	return fmt.Sprintf("read -rs %[1]s && export %[1]s", variable)
}

// Scrubber masks the gate's secrets, and every variable that a role is passed.
func Scrubber(cfg campaign.Config) func(string) string {
	secrets := cfg.Secrets()
	for _, role := range cfg.Roles {
		secrets = append(secrets, role.Env...)
	}
	for i, variable := range secrets {
		secrets[i] = strings.TrimSpace(os.Getenv(variable))
	}
	return post.Scrubber(secrets...)
}

// Explain says which credential a forge turned away.
func (a Account) Explain(err error) error {
	if errors.Is(err, forge.ErrUnauthorized) {
		return fmt.Errorf("%s does not accept %s: %w", a.Address, a.credential, err)
	}
	return err
}

// Failed words errors of the forge as a refusal, each in one scrubbed line.
func (a Account) Failed(err error) error {
	var found schema.Findings
	var take func(error)
	take = func(err error) {
		switch joined := err.(type) { //nolint:errorlint // This takes a joined error apart.
		case nil:
		case schema.Refusal:
			found.Take(err)
		case interface{ Unwrap() []error }:
			for _, part := range joined.Unwrap() {
				take(part)
			}
		default:
			next := "runagent doctor"
			if errors.Is(err, forge.ErrUnauthorized) && a.credential != appKey {
				next = setCommand(a.credential)
			}
			found.Add(schema.Because(schema.ReviewFailed, next, "%s", post.Line(a.Scrub(a.Explain(err).Error()))))
		}
	}
	take(err)
	return found.Err()
}

// NotFound refuses a pull request that the forge does not show.
func (a Account) NotFound(ref forge.Ref, help string) error {
	return schema.Refuse(schema.Because(schema.InvalidInput, help, "%s shows this token no pull request %s: check the address, the name and the token's access", a.Address, ref))
}
