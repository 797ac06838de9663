package review

import (
	"context"
	"fmt"
	"strings"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/schema"
)

// accessRule is the name under which a repository is skipped until our rights in it are verified.
const accessRule = "access"

// access says why a repository must stay disabled, if it must, and what could not be checked.
func (e *Engine) access(ctx context.Context, repo string) (lacks, unproved string, err error) {
	access, err := e.forge.Access(ctx, repo)
	if err != nil {
		return "", "", err
	}
	if access.Login != "" && e.settings.Login != "" && !e.ours(forge.User{Login: access.Login}) {
		return fmt.Sprintf("the token belongs to %s, but the login is set to %s: correct one of them", access.Login, e.settings.Login), "", nil
	}
	return access.Lacks, access.Unproved, nil
}

// verify refuses while a repository must stay disabled.
func (e *Engine) verify(ctx context.Context, repo string) (unproved string, err error) {
	lacks, unproved, err := e.access(ctx, repo)
	if lacks != "" {
		err = staysDisabled(repo, lacks)
	}
	return unproved, err
}

func staysDisabled(repo, lacks string) error {
	return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent doctor", "%s stays disabled: %s", strings.ToLower(repo), lacks))
}
