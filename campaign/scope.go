package campaign

import (
	"bufio"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// inScope reports whether the contract lets anyone change a file. campaign/ never may be.
func (c *Campaign) inScope(k Contract, file evidence.Path) bool {
	repo, path := file.Split()
	if repo == c.HomeRepo() && evidence.Match([]string{"campaign"}, evidence.Path(strings.ToLower(string(path)))) {
		return false
	}
	return evidence.Match(k.Write[repo], path)
}

// mayWrite reports whether a run of this kind, with write scope, may change a file.
func (c *Campaign) mayWrite(k Contract, kind roles.Kind, file evidence.Path) bool {
	repo, path := file.Split()
	if scope, _ := kind.Scope(false); scope != roles.Write {
		return false
	}
	return c.inScope(k, file) && (kind.WritesArchitecture() || !evidence.Match(c.Config.Architecture[repo], path))
}

// ToRestore lists the files that must be restored before the source can land: those changed
// outside the scope, and those left from a scope violation. allowed are the violations that an
// amendment has brought into their worker's scope: its next complete run answers for them.
func (c *Campaign) ToRestore(s *State, src evidence.Source) (files, allowed []evidence.Path) {
	files = slices.DeleteFunc(src.Changed(), func(file evidence.Path) bool { return c.inScope(s.Contract, file) })
	for _, mark := range left(s.Identity.Violations, src) {
		if c.mayWrite(s.Contract, mark.By.Kind, mark.File) {
			allowed = append(allowed, mark.File)
		} else {
			files = append(files, mark.File)
		}
	}
	slices.Sort(files)
	slices.Sort(allowed)
	return slices.Compact(files), slices.Compact(allowed)
}

// OutOfScope refuses a source that has files to restore.
func (c *Campaign) OutOfScope(s *State, src evidence.Source) error {
	var found schema.Findings
	files, allowed := c.ToRestore(s, src)
	if len(files) > 0 {
		found.Add(About(schema.Because(schema.ScopeViolation, s.WorkCommand(c.Config),
			"these files were changed outside the scope or without authority: restore them, or launch a worker, who is told to; if the scope is wrong, amend it first"), files))
	}
	if len(allowed) > 0 {
		found.Add(About(schema.Because(schema.ScopeViolation, s.WorkCommand(c.Config),
			"these files were changed before the scope allowed it: launch the worker, who is told to keep what is right"), allowed))
	}
	return found.Err()
}

// mark starts following the files that differ from the baseline after a change from one source to another.
func mark(files []evidence.Path, by Caller, from, to evidence.Source) (marks []Mark) {
	for _, file := range files {
		after, changed := to.Change(file)
		if !changed {
			continue // Restoring a file to its baseline is always allowed.
		}
		m := Mark{File: file, By: by, After: after}
		if before, changed := from.Change(file); changed {
			m.Before = &before
		}
		marks = append(marks, m)
	}
	return marks
}

// left keeps the marks whose change has not been undone.
func left(marks []Mark, src evidence.Source) []Mark {
	return slices.DeleteFunc(slices.Clone(marks), func(m Mark) bool {
		state, changed := src.Change(m.File)
		return !changed || m.Before != nil && *m.Before == state
	})
}

// advance carries an identity to a new snapshot. Violations end in the files that an author with
// authority has rewritten. Conflicts end only when repaired is set, and their markers are gone.
func (id Identity) advance(ref SourceRef, snap *Snapshot, rewritten []evidence.Path, repaired bool) Identity {
	slices.Sort(rewritten)
	id.Source = ref
	id.ByHand = left(id.ByHand, snap.Source)
	id.Violations = slices.DeleteFunc(left(id.Violations, snap.Source), func(m Mark) bool {
		_, found := slices.BinarySearch(rewritten, m.File)
		return found
	})
	id.Conflicts = slices.DeleteFunc(slices.Clone(id.Conflicts), func(file evidence.Path) bool {
		return repaired && !hasConflictMarkers(snap, file)
	})
	return id
}

func hasConflictMarkers(snap *Snapshot, file evidence.Path) bool {
	repo, path := file.Split()
	if state := snap.Manifests[repo].State(path); state == "" || isLink(state) {
		return false
	}
	f, err := os.Open(filepath.Join(snap.Dirs[repo], string(path)))
	if err != nil {
		return true
	}
	defer func() { _ = f.Close() }()
	lines := bufio.NewReader(f)
	for start := true; ; {
		line, more, err := lines.ReadLine()
		if err != nil {
			return false
		}
		if start && (strings.HasPrefix(string(line), "<<<<<<< ") || strings.HasPrefix(string(line), ">>>>>>> ")) {
			return true
		}
		start = !more
	}
}

// adopt is the identity after a person has answered for the snapshot: what differs from the
// last record is their own work.
func (c *Campaign) adopt(s *State, by Caller, ref SourceRef, snap *Snapshot, repaired bool) (Identity, error) {
	edited, err := c.differences(s.Identity.Source, snap)
	if err != nil {
		return Identity{}, err
	}
	before, err := c.Source(s.Identity.Source)
	if err != nil {
		return Identity{}, err
	}
	// What a read-decide run left behind was never recorded, yet is not the person's work.
	edited = slices.DeleteFunc(edited, func(file evidence.Path) bool {
		state, _ := snap.Source.Change(file)
		return slices.ContainsFunc(s.Identity.Violations, func(m Mark) bool { return m.File == file && m.After == state })
	})
	id := s.Identity.advance(ref, snap, edited, repaired)
	id.ByHand = append(id.ByHand, mark(edited, by, before, snap.Source)...)
	return id, nil
}

// MayNeedToWrite reports whether a write-scope run has business in a repository: it is in the
// scope, or holds a file to restore.
func (s *State) MayNeedToWrite(src evidence.Source, repo string) bool {
	return len(s.Contract.Write[repo]) > 0 || len(src.Tree(repo).Changes) > 0
}
