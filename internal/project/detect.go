package project

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// Project is what one toolchain builds in one folder, with the members of its workspace.
type Project struct {
	// Tool is go, npm, pnpm, yarn, uv, poetry, pip or cargo.
	Tool string
	// Dir is the folder's path from the top of the repository.
	Dir string
	// Setup holds the shell commands that prepare a checkout. They start in Dir, can be repeated,
	// and change no tracked file.
	Setup []string
	// Inputs are globs, from the top, of all that Setup reads. There are none if its result cannot serve another checkout.
	Inputs []string
	Tests
}

// Survey is what [Detect] found in a repository.
type Survey struct {
	Projects []Project
	// Exclude holds globs for what the commands make and git would not ignore. Without them,
	// running the tests would count as a change.
	Exclude []string
	// Serial says that the tests may start a server on a fixed port.
	Serial bool
	// Notes are sentences about what was left out, and why.
	Notes []string
}

// maxProjects keeps a collection of unrelated projects from being installed whole for every check.
const maxProjects = 8

// detector gathers a Survey. Each ecosystem adds its methods in a file of its own.
type detector struct {
	Tree
	Survey
	installed func(program string) bool
}

// Detect finds the projects in a tree. installed reports whether a program is on PATH,
// and of pytest whether python3 can import it.
// A manifest that cannot be read yields a note, and no project.
func Detect(tree Tree, installed func(program string) bool) Survey {
	d := &detector{Tree: tree, installed: installed}
	d.findGo()
	d.findJavaScript()
	d.findPython()
	d.findRust()
	if len(d.Projects) > maxProjects {
		slices.SortStableFunc(d.Projects, func(a, b Project) int { return depth(a.Dir) - depth(b.Dir) })
		d.note("Only %d of its %d projects are set up and tested: add the others if you need them.", maxProjects, len(d.Projects))
		d.Projects = d.Projects[:maxProjects]
	}
	return d.Survey
}

func (d *detector) note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

func (d *detector) noteUnreadable(err error) {
	d.note("%v, so that project is not set up or tested.", err)
}

// add records a project whose commands start program.
func (d *detector) add(project Project, program string) {
	d.Projects = append(d.Projects, project)
	missing := program + " is not on PATH: install it before the first check."
	if !d.installed(program) && !slices.Contains(d.Notes, missing) {
		d.Notes = append(d.Notes, missing)
	}
}

// makesFile records that a project's commands write a file in dir.
func (d *detector) makesFile(dir, name string) {
	if file := path.Join(dir, name); !d.has(dir, name) && !d.ignores(file, false) {
		d.exclude(globEscaper.Replace(file))
	}
}

// makesFolder records that a project's commands fill a folder in dir. One with committed files stays bound.
func (d *detector) makesFolder(dir, name string) {
	if folder := path.Join(dir, name); len(d.beneath(folder)) == 0 && !d.ignores(folder, true) {
		d.exclude(globEscaper.Replace(folder))
	}
}

// makesFolders is makesFolder for a name that can appear in any subfolder too, and holds files such as sample.
func (d *detector) makesFolders(dir, name, sample string) {
	committed := slices.ContainsFunc(d.Paths, func(file string) bool { return strings.Contains("/"+file, "/"+name+"/") })
	if !committed && !d.ignores(path.Join(dir, "any", name, sample), false) {
		d.exclude("**/" + name)
	}
}

func (d *detector) exclude(glob string) {
	if !slices.Contains(d.Exclude, glob) {
		d.Exclude = append(d.Exclude, glob)
	}
}

var globEscaper = strings.NewReplacer("*", "[*]", "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// asides names the folders whose manifests are samples, fixtures or other people's code.
var asides = strings.Fields(`bench benches benchmark benchmarks campaign demo demos doc docs example examples fixture fixtures
	fuzz node_modules sample samples template templates test testdata tests third_party third-party vendor`)

// roots lists the folders that hold one of the manifests and may be a project, parents first.
func (d *detector) roots(manifests ...string) []string {
	return slices.DeleteFunc(d.holding(manifests...), func(dir string) bool {
		return dir != "." && slices.ContainsFunc(strings.Split(dir, "/"), isAside)
	})
}

// isAside also covers hidden folders, and names that a command or a glob could not hold as they are.
func isAside(name string) bool {
	return slices.Contains(asides, name) || strings.ContainsAny(name[:1], "._-!~") || strings.Contains(name, `\`) ||
		!utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) })
}

// members lists the folders beneath dir that hold manifest and match a workspace's globs.
// A glob that starts with "!" takes folders out.
func (d *detector) members(dir, manifest string, globs []string) (members []string) {
	for _, candidate := range d.holding(manifest) {
		if candidate == dir || !within(candidate, dir) || strings.Contains("/"+candidate, "/node_modules/") {
			continue
		}
		var included, excluded bool
		for _, glob := range globs {
			glob, negated := strings.CutPrefix(glob, "!")
			if matched, _ := doublestar.Match(path.Clean(glob), relative(candidate, dir)); matched {
				included = included || !negated
				excluded = excluded || negated
			}
		}
		if included && !excluded {
			members = append(members, candidate)
		}
	}
	return members
}

// withinAny reports whether name is one of dirs or lies beneath one.
func withinAny(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(name, dir) })
}
