package audit

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

// maxCommit is the size past which a commit's signature is not read.
const maxCommit = 4 << 20

// trailer also matches where a squash has indented or listed the message that had it.
var trailer = lazy.Regexp(`(?im)^[^\pL\pN\n]*Runagent-[\w-]*[ \t]*:`)

var contractTrailer = lazy.Regexp(`(?m)^[ \t]*Runagent-Contract: ([\w.-]{1,64})$`)

// explainTrailer says why a commit that calls itself a landing has no statement. The message decides no proof.
func (a *auditor) explainTrailer(c *Commit, message string) {
	c.Reason += "; its Runagent- trailer proves nothing, and rules out a person's signature"
	named := contractTrailer().FindStringSubmatch(message)
	if named == nil {
		return
	}
	if trusted, found := a.shelf.contracts[named[1]]; !found {
		a.awaited = cmp.Or(a.awaited, named[1])
	} else if trusted {
		c.Reason += ". The statement of " + named[1] + " is about other content, as when a rebase combines two changes to one file"
	}
}

// readCommits adds each commit's subject, and looks for a person's signature on those that have no proof.
func (a *auditor) readCommits(ctx context.Context, commits []*Commit) error {
	ids := make([]string, len(commits))
	for i, c := range commits {
		ids[i] = c.Commit
	}
	err := a.Repo.EachObject(ctx, ids, maxCommit, func(i int, content []byte, whole bool) {
		c, object := commits[i], string(content)
		_, message, _ := strings.Cut(object, "\n\n")
		subject, _, _ := strings.Cut(message, "\n")
		c.Subject = fmt.Sprintf("%.200s", strings.ToValidUTF8(subject, "\uFFFD"))
		if c.Proof != None || c.Reason == atEdge || !whole {
			return
		}
		if trailer().MatchString(message) {
			if strings.HasSuffix(c.Reason, noStatement) {
				a.explainTrailer(c, message)
			}
			return
		}
		switch person, problem := a.Signers.who(object, len(c.Commit)); {
		case person != "":
			*c = Commit{Commit: c.Commit, Subject: c.Subject, Proof: Person, Person: person}
		case problem != "":
			c.Reason += "; " + problem
		}
	})
	if err != nil {
		return fmt.Errorf("read the commits: %w", err)
	}
	return nil
}
