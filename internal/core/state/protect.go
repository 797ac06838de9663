package state

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/glob"
	"github.com/runagent/runagent/schema"
)

// Protection is what keeps a file from any change, whatever `write` says.
type Protection int

// The protections, from the hardest to lift.
const (
	Unprotected Protection = iota
	ProtectedByCampaign
	ProtectedByContract
	ProtectedAsInput
)

// ProtectionOf says what protects a file, given as REPO/PATH. Letter case makes no difference, as it
// makes none on some of the machines that will check the work out.
func ProtectionOf(cfg config.Config, s *State, file evidence.Path) Protection {
	repo, inRepo := file.Split()
	switch {
	case protects(cfg.Protect[repo], inRepo):
		return ProtectedByCampaign
	case protects(s.Contract.Protect[repo], inRepo):
		return ProtectedByContract
	}
	overlaps := func(input evidence.Path) bool { return atOrBeneath(file, input) || atOrBeneath(input, file) }
	if slices.ContainsFunc(protectedInputs(cfg, s), overlaps) && !namesExactly(s.Contract, file) {
		return ProtectedAsInput
	}
	return Unprotected
}

// protects reports whether a glob covers the file, or names a folder in whose place the file stands.
// A symlink there would decide what the protected paths hold.
func protects(globs []string, file evidence.Path) bool {
	lowerFile := strings.ToLower(string(file))
	for _, pattern := range globs {
		lower := strings.ToLower(pattern)
		if evidence.Match([]string{pattern}, file) || evidence.Match([]string{lower}, evidence.Path(lowerFile)) {
			return true
		}
		for folder := path.Dir(lower); folder != "." && folder != "/"; folder = path.Dir(folder) {
			named := !strings.ContainsAny(path.Base(folder), "*?")
			if matches, _ := doublestar.Match(folder, lowerFile); named && matches { // Half of a {a/b,c} matches nothing.
				return true
			}
		}
	}
	return false
}

func atOrBeneath(file, folder evidence.Path) bool {
	n := len(folder)
	return len(file) >= n && strings.EqualFold(string(file[:n]), string(folder)) && (len(file) == n || file[n] == '/')
}

// namesExactly reports whether `write` lists the file itself, and not just a glob or a folder that covers it.
func namesExactly(contract Contract, file evidence.Path) bool {
	repo, inRepo := file.Split()
	return slices.ContainsFunc(contract.Write[repo], func(pattern string) bool {
		pattern = path.Clean(pattern)
		return pattern == string(inRepo) || pattern == glob.Literal(string(inRepo))
	})
}

// SetInputRoutes tells s, by input, the symlinks that it passes through and the file that it leads to, as REPO/PATH.
func SetInputRoutes(s *State, routes map[string][]evidence.Path) { s.inputRoutes = routes }

// protectedInputs lists, as REPO/PATH, the inputs that `write` does not name, and their routes.
func protectedInputs(cfg config.Config, s *State) (files []evidence.Path) {
	for _, input := range s.Contract.Inputs {
		if file := evidence.Path(path.Clean(input)).In(config.HomeRepo(cfg)); !namesExactly(s.Contract, file) {
			files = append(append(files, file), s.inputRoutes[input]...)
		}
	}
	return files
}

// ProtectedIn lists, as globs, all that is protected in one repository.
func ProtectedIn(cfg config.Config, s *State, repo string) []string {
	globs := slices.Concat(cfg.Protect[repo], s.Contract.Protect[repo])
	for _, file := range protectedInputs(cfg, s) {
		if in, inRepo := file.Split(); in == repo && !namesExactly(s.Contract, file) {
			globs = append(globs, glob.Literal(string(inRepo)))
		}
	}
	slices.Sort(globs)
	return slices.Compact(globs)
}

// Explain says what protects some files, and what would let them change.
func (p Protection) Explain() string {
	switch p {
	case ProtectedByCampaign:
		return "are protected by the campaign's `protect`, which no amendment can lift. " +
			"If they must change, a person commits that on the target branch and rebases"
	case ProtectedByContract:
		return "are protected by the contract's `protect`. If they must change, a person amends the contract with a file that does not list them"
	default:
		return "are protected as the contract's inputs. If they must change, amend the contract so that `write` names each exact path, " +
			"as --add-write REPO/PATH does"
	}
}

// RefuseProtected gives a reason for each protection that covers some of the changed files, and returns the other files.
func RefuseProtected(cfg config.Config, s *State, changed []evidence.Path, next string) (reasons []schema.Reason, others []evidence.Path) {
	files := map[Protection][]evidence.Path{}
	for _, file := range changed {
		protection := ProtectionOf(cfg, s, file)
		files[protection] = append(files[protection], file)
	}
	for protection := ProtectedByCampaign; protection <= ProtectedAsInput; protection++ {
		if len(files[protection]) > 0 {
			reasons = append(reasons, remedy.About(schema.Because(schema.ScopeViolation, next,
				"these files must be restored, or deleted if they are new, which a worker is told to do: they %s",
				protection.Explain()), files[protection]))
		}
	}
	return reasons, files[Unprotected]
}
