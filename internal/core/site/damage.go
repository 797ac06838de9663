package site

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/ledger"
	"github.com/runagent/runagent/schema"
)

// Corrupt turns damage or loss into a refusal, and passes any other error through.
func (c *Site) Corrupt(err error) error {
	if lost, ok := errors.AsType[*ledger.LostError](err); ok {
		return schema.Refuse(schema.Because(schema.LedgerCorrupt, remedy.Command("rm", lost.Mark),
			"the campaign's records are gone from %s, as after `git clean -xffd`. Restore that folder from a backup, "+
				"or start afresh with the next command. Work that had not landed stays in its worktrees, "+
				"which `git worktree list` shows", c.Store.Dir).About("campaign/runtime"))
	}
	damage, ok := errors.AsType[*ledger.CorruptError](err)
	if !ok {
		return err
	}
	return c.Damaged(c.Store.StreamOf(damage.File), damage)
}

// Damaged refuses damage, and leads to setting aside the stream that it spoils. With no stream,
// it leads to the command that finds out which one that is.
func (c *Site) Damaged(stream string, damage *ledger.CorruptError) error {
	file, err := filepath.Rel(c.Home, damage.File)
	if err != nil {
		file = damage.File
	}
	where := file
	if damage.Line > 0 {
		where = fmt.Sprintf("%s:%d", file, damage.Line)
	}
	next, advice := c.wayOut(stream)
	return schema.Refuse(schema.Because(schema.LedgerCorrupt, next,
		"%s: %s. Restore it from a backup, or %s", where, damage.Problem, advice).About(file))
}

// CitedBy gives the damaged objects and logs in a refusal the way out of the stream that cites them.
func (c *Site) CitedBy(stream string, err error) error {
	refusal, _ := errors.AsType[schema.Refusal](err)
	for i, reason := range refusal {
		if reason.Code == schema.LedgerCorrupt {
			refusal[i].Next, _ = c.wayOut(stream)
		}
	}
	return err
}

// wayOut returns a command that moves a stream into the folder damaged/, and advice that says what follows.
func (c *Site) wayOut(stream string) (next, advice string) {
	if stream == "" {
		return "runagent verify-evidence", "set aside the records that cite it, and submit their work under a new id"
	}
	dir := c.damagedDir(stream)
	if stream == Stream("") {
		dir = disk.UnusedPath(dir)
	}
	steps := []string{remedy.Command("mkdir", "-p", dir)}
	for _, file := range c.Store.Files(stream) {
		if !disk.Gone(file) {
			steps = append(steps, remedy.Command("mv", file, disk.UnusedPath(filepath.Join(dir, filepath.Base(file)))))
		}
	}
	switch stream {
	case indexStream:
		advice = "set the index aside with the next command: a new one is made from what is left of it, " +
			"and from the contracts that are here now"
	case Stream(""):
		advice = "set aside the runs that have no contract, with the next command"
		if logs := c.Runtime("logs"); !disk.Gone(logs) { // New runs get the same numbers.
			steps = append(steps, remedy.Command("find", logs, "-name", "r[0-9]*.log", "!", "-name", "*.*.log",
				"-exec", "mv", "{}", dir, ";"))
		}
	default:
		advice = "set the contract aside with the next command, and submit the work under a new id. Its worktrees stay"
	}
	return strings.Join(steps, " && "), advice
}

// ReindexFor refuses a contract that the index does not list, and leads to a new index.
func (c *Site) ReindexFor(id, problem string) error {
	return c.Damaged(indexStream, &ledger.CorruptError{File: c.Store.File(Stream(id)), Problem: problem})
}

// damagedDir is where a person sets a stream aside.
func (c *Site) damagedDir(stream string) string { return c.Runtime("damaged", stream) }

// IsSetAside reports whether a person has set a contract's records aside, or accepted their loss.
func (c *Site) IsSetAside(id string) bool {
	return !disk.Gone(c.damagedDir(Stream(id))) && !c.Exists(id)
}

// SetAside says, a sentence each, what was set aside and so can no longer be verified.
func (c *Site) SetAside() (notes []string) {
	contracts, _ := os.ReadDir(c.damagedDir("contracts"))
	for _, contract := range contracts {
		if id := contract.Name(); c.IsSetAside(id) {
			notes = append(notes, fmt.Sprintf("the records of %s were damaged or removed, and are set aside in %s",
				id, c.damagedDir(Stream(id))))
		}
	}
	others, _ := os.ReadDir(c.damagedDir(""))
	for _, other := range others {
		if dir := c.damagedDir(other.Name()); strings.HasPrefix(other.Name(), indexStream) {
			notes = append(notes, "an index was set aside in "+dir+
				": a contract may have been removed, replaced or brought in before that")
		} else if strings.HasPrefix(other.Name(), Stream("")) {
			notes = append(notes, "earlier runs that had no contract are set aside in "+dir)
		}
	}
	return notes
}
