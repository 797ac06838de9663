// Package remedy words refusals: the files that they concern, and the way out.
package remedy

import (
	"fmt"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/schema"
)

// The kinds of remedy on which runagent itself acts. Package schema gives KindEdit to a problem in a file.
const (
	KindRebase  schema.Remedy = "rebase"
	KindWait    schema.Remedy = "wait"
	KindPromote schema.Remedy = "promote"
	KindInit    schema.Remedy = "init"
	KindEdit    schema.Remedy = "edit"
)

// Remedy is a way out of a refusal. Programs act on its kind, and people read its command line.
type Remedy struct {
	kind schema.Remedy
	line string
}

// Rebase moves a contract's candidate onto the tips.
func Rebase(id string) Remedy { return Remedy{KindRebase, Command("runagent", "rebase", id)} }

// Promote lands here the work that has nothing to offer on the forge.
func Promote(id string) Remedy { return Remedy{KindPromote, Command("runagent", "promote", id)} }

// Wait lets another contract finish, which needs no person.
func Wait(id string) Remedy { return Remedy{KindWait, Command("runagent", "status", id)} }

// Init makes a campaign.
func Init() Remedy { return Remedy{KindInit, "runagent init"} }

// Run is a command line on which no program acts.
func Run(line string) Remedy { return Remedy{line: line} }

// Because returns a reason with this way out.
func (r Remedy) Because(code schema.Code, format string, args ...any) schema.Reason {
	return r.For(schema.Because(code, "", format, args...))
}

// For returns the reason with this way out in place of its own.
func (r Remedy) For(reason schema.Reason) schema.Reason {
	reason.Next = r.line
	reason.Remedy = r.kind
	return reason
}

// Command joins words into a line that a shell reads back as the same words.
func Command(words ...string) string { return shellquote.Join(words...) }

// All joins refusals into one, so that none hides another.
func All(errs ...error) error {
	var found schema.Findings
	for _, err := range errs {
		found.Take(err)
	}
	return found.Err()
}

// About returns a reason with the files that it concerns, or with their folders if they are too many.
func About(reason schema.Reason, files []evidence.Path) schema.Reason {
	if TooMany(files) {
		reason.Message += fmt.Sprintf(" (%d files; shown is where most of them are)", len(files))
	}
	return reason.About(evidence.Strings(Brief(files))...)
}
