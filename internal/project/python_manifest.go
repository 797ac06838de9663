package project

import (
	"maps"
	"slices"

	"github.com/runagent/runagent/internal/lazy"
)

// pyproject is a pyproject.toml. A table that is missing is nil.
type pyproject struct {
	Project *struct {
		Dependencies []string
		Extras       map[string][]string `toml:"optional-dependencies"`
	}
	BuildSystem *struct{}                `toml:"build-system"`
	Groups      map[string][]requirement `toml:"dependency-groups"`
	Tool        struct {
		UV *struct {
			Workspace struct{ Members, Exclude []string }
		}
		Poetry *struct {
			Extras map[string][]string
			Group  map[string]struct{ Dependencies struct{ Pytest any } }
		}
	}
}

// requirement is a string, or a table that includes another group.
type requirement = any

func (d *detector) readPyproject(dir string) (manifest pyproject, err error) {
	err = d.decode(dir, "pyproject.toml", &manifest)
	return manifest, err
}

func (p pyproject) isProject() bool {
	return p.Project != nil || p.BuildSystem != nil || p.Tool.Poetry != nil || len(p.memberGlobs()) > 0
}

// memberGlobs describes a uv workspace as [detector.members] takes it.
func (p pyproject) memberGlobs() []string {
	if p.Tool.UV == nil {
		return nil
	}
	globs := slices.Clone(p.Tool.UV.Workspace.Members)
	for _, glob := range p.Tool.UV.Workspace.Exclude {
		globs = append(globs, "!"+glob)
	}
	return globs
}

func (p pyproject) testExtras() []string {
	var names []string
	if p.Project != nil {
		names = slices.AppendSeq(names, maps.Keys(p.Project.Extras))
	}
	if p.Tool.Poetry != nil {
		names = slices.AppendSeq(names, maps.Keys(p.Tool.Poetry.Extras))
	}
	return forTests(names)
}

func (p pyproject) testGroups() []string {
	names := slices.Collect(maps.Keys(p.Groups))
	if p.Tool.Poetry != nil {
		names = slices.AppendSeq(names, maps.Keys(p.Tool.Poetry.Group))
	}
	return forTests(names)
}

// forTests picks the extra or group that tests need, if any. "dev" is the last choice, as it brings linters too.
func forTests(names []string) []string {
	for _, name := range []string{"test", "tests", "testing", "dev"} {
		if slices.Contains(names, name) {
			return []string{name}
		}
	}
	return nil
}

var pytestRequirement = lazy.Regexp(`^pytest\b`)

// requiresPytest reports whether the dependencies, with those extras and groups, are sure to bring pytest.
func (p pyproject) requiresPytest(extras, groups []string) bool {
	var required []string
	if p.Project != nil {
		required = slices.Clone(p.Project.Dependencies)
		for _, extra := range extras {
			required = append(required, p.Project.Extras[extra]...)
		}
	}
	for _, group := range groups {
		if p.Tool.Poetry != nil && p.Tool.Poetry.Group[group].Dependencies.Pytest != nil {
			return true
		}
		for _, entry := range p.Groups[group] {
			if text, ok := entry.(string); ok {
				required = append(required, text)
			}
		}
	}
	return slices.ContainsFunc(required, pytestRequirement().MatchString)
}
