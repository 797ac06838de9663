// Package account signs in to a campaign's forge, and words what goes wrong there.
package account

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
	"github.com/runagent/runagent/internal/core/config"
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
	// token says where the token comes from. An App has none.
	token config.Secret
}

// Gate signs in as the identity that approves. It makes no request.
func Gate(c *campaign.Campaign) (a Account, err error) {
	f := c.Config.Forge
	if f.App.ID == 0 {
		return withToken(c, config.ForgeToken(c.Config))
	}
	key, err := os.ReadFile(c.Path(f.App.KeyFile))
	if err != nil {
		return a, schema.Refuse(c.Invalid([]string{"forge", "app", "key_file"}, "cannot read the App's private key: %v", err))
	}
	return open(c, forge.Options{AppID: f.App.ID, AppKey: key}, config.Secret{})
}

// Builder signs in as the identity that opens the campaign's pull requests.
func Builder(c *campaign.Campaign) (Account, error) {
	token := config.BuilderToken(c.Config)
	if c.Config.Forge.Kind != "" && !token.Given() {
		return Account{}, schema.Refuse(c.Invalid([]string{"forge", "builder"},
			"pull requests are opened by an account of their own: add `builder: {login: builder, token_env: BUILDER_TOKEN}` to forge"))
	}
	return withToken(c, token)
}

func withToken(c *campaign.Campaign, from config.Secret) (Account, error) {
	if c.Config.Forge.Kind == "" {
		return Account{}, schema.Refuse(schema.Because(schema.InvalidInput, "runagent review --help", "the campaign has no forge: add `forge` to campaign/campaign.yaml"))
	}
	token, err := Secret(from)
	if err != nil {
		return Account{}, err
	}
	return open(c, forge.Options{Token: token}, from)
}

func open(c *campaign.Campaign, o forge.Options, token config.Secret) (a Account, err error) {
	f := c.Config.Forge
	o.Kind, o.URL, o.Timeout = f.Kind, f.URL, time.Duration(f.Timeout)
	o.Reviewers = append([]string{}, f.OptedIn...)
	for _, w := range c.Config.Watches {
		if w.Reviewer != "" {
			o.Reviewers = append(o.Reviewers, w.Reviewer)
		}
	}
	a = Account{Address: cmp.Or(f.URL, "github.com"), Scrub: Scrubber(c.Config), token: token}
	if a.Forge, err = forge.Shared(o); err != nil {
		err = schema.Refuse(c.Invalid([]string{"forge"}, "%v", err))
	}
	return a, err
}

// Explain says which credential a forge turned away.
func (a Account) Explain(err error) error {
	if errors.Is(err, forge.ErrUnauthorized) {
		return fmt.Errorf("%s does not accept %s: %w", a.Address, cmp.Or(a.token.Source(), "the App's key"), err)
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
			if errors.Is(err, forge.ErrUnauthorized) && a.token.Given() {
				next = setCommand(a.token)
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
