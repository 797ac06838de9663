package state

import (
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// InScope reports whether the contract's `write` covers a file, as it never does campaign/. The file may still be protected.
func InScope(cfg config.Config, contract Contract, file evidence.Path) bool {
	repo, path := file.Split()
	if repo == config.HomeRepo(cfg) && evidence.Match([]string{"campaign"}, evidence.Path(strings.ToLower(string(path)))) {
		return false
	}
	return evidence.Match(contract.Write[repo], path)
}

// mayChange reports whether the work may change a file, whoever does it.
func mayChange(cfg config.Config, s *State, file evidence.Path) bool {
	return InScope(cfg, s.Contract, file) && ProtectionOf(cfg, s, file) == Unprotected
}

// MayWrite reports whether a run of this kind, with write scope, may change a file.
func MayWrite(cfg config.Config, s *State, kind roles.Kind, file evidence.Path) bool {
	repo, path := file.Split()
	if scope, _ := kind.Scope(false); scope != roles.Write {
		return false
	}
	return mayChange(cfg, s, file) && (kind.WritesArchitecture() || !evidence.Match(cfg.Architecture[repo], path))
}

// MayNeedToWrite reports whether a write-scope run has business in a repository: it is in the
// scope, or holds a file to restore.
func (s *State) MayNeedToWrite(src evidence.Source, repo string) bool {
	return len(s.Contract.Write[repo]) > 0 || len(src.Tree(repo).Changes) > 0
}

// Conflicted refuses a contract whose last rebase left conflicts.
func Conflicted(cfg config.Config, s *State) error {
	if len(s.Identity.Conflicts) == 0 {
		return nil
	}
	return schema.Refuse(remedy.About(schema.Because(schema.Conflict, s.WorkCommand(cfg),
		"the rebase left conflicts in these files: repair them and checkpoint, or launch a worker, who is told to"), s.Identity.Conflicts))
}

// ToRestore lists the files that must be restored before the source can land: those changed
// outside the scope or under protection, and those left from a scope violation. allowed are the violations that an
// amendment has brought into their worker's scope: its next complete run answers for them.
func ToRestore(cfg config.Config, s *State, src evidence.Source) (files, allowed []evidence.Path) {
	files = slices.DeleteFunc(src.Changed(), func(file evidence.Path) bool { return mayChange(cfg, s, file) })
	for _, mark := range MarksLeft(s.Identity.Violations, src) {
		if MayWrite(cfg, s, mark.By.Kind, mark.File) {
			allowed = append(allowed, markedFiles(mark, src)...)
		} else {
			files = append(files, markedFiles(mark, src)...)
		}
	}
	slices.Sort(files)
	slices.Sort(allowed)
	return slices.Compact(files), slices.Compact(allowed)
}

// OutOfScope refuses a source that has files to restore.
func OutOfScope(cfg config.Config, s *State, src evidence.Source) error {
	var found schema.Findings
	files, allowed := ToRestore(cfg, s, src)
	protected, files := RefuseProtected(cfg, s, files, s.WorkCommand(cfg))
	found.Add(protected...)
	if len(files) > 0 {
		found.Add(remedy.About(schema.Because(schema.ScopeViolation, s.WorkCommand(cfg),
			"these files were changed outside the scope or without authority: restore or delete them, or launch a worker, who is told to. "+
				"What a tool installs belongs in .gitignore: commit that, and rebase. If the scope is wrong, amend it first"), files))
	}
	if len(allowed) > 0 {
		found.Add(remedy.About(schema.Because(schema.ScopeViolation, s.WorkCommand(cfg),
			"these files were changed before the scope allowed it: launch the worker, who is told to keep what is right"), allowed))
	}
	return found.Err()
}
