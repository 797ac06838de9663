package project

import (
	"path"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

var (
	// watchFlag matches a flag that keeps a runner waiting even where CI is set.
	watchFlag = lazy.Regexp(`(?:^|\s)(--watch(?:All)?)(?:=true)?(?:\s|$)`)
	// runsJest and runsAngular match a script whose last command takes such a flag with "=false".
	runsJest    = lazy.Regexp(`\b(jest|react-scripts)\b[^&|;]*$`)
	runsAngular = lazy.Regexp(`\bng test\b[^&|;=]*$`)
	// buildsItself matches a test script that builds first, or leaves that to a task runner.
	buildsItself = lazy.Regexp(`\b(build|turbo|nx)\b`)
)

// nodeTest returns the command that tests a package or, if it has no tests of its own, its members.
// The build is part of it and not of setup, so that a worker never tests a stale one.
func (d *detector) nodeTest(m nodeManager, root nodePackage, members []nodePackage) string {
	test := d.testScript(m, root)
	if test == "" {
		test = d.testMembers(m, root, members)
	}
	if test == "" {
		return ""
	}
	if build := d.nodeBuild(m, root, members); build != "" {
		test = build + " && " + test
	}
	if strings.ContainsAny(test, "&(") {
		return "export CI=true && " + test
	}
	return "CI=true " + test
}

// testScript returns the command that runs one package's tests once, or "".
func (d *detector) testScript(m nodeManager, p nodePackage) string {
	for _, name := range []string{"test", "test:ci", "test:run", "test:unit"} {
		if p.hasScript(name) && !watchFlag().MatchString(p.Scripts[name]) && !runsAngular().MatchString(p.Scripts[name]) {
			return m.command + " " + strings.Replace(name, "test:", "run test:", 1)
		}
	}
	if !p.hasScript("test") {
		return ""
	}
	command, script := m.command+" test ", p.Scripts["test"]
	if m.tool == "npm" {
		command += "-- "
	}
	switch {
	case runsAngular().MatchString(script):
		return command + "--watch=false"
	case runsJest().MatchString(script):
		return command + watchFlag().FindStringSubmatch(script)[1] + "=false"
	}
	d.note("The test script in %s waits for changes and would never end, so it is not run.", path.Join(p.dir, "package.json"))
	return ""
}

// testMembers prefers the manager's own loop, which also covers members that are added later.
// That loop would run a placeholder too, and yarn's fails on a member with no script.
func (d *detector) testMembers(m nodeManager, root nodePackage, members []nodePackage) string {
	var commands []string
	folders := map[string][]string{}
	uniform := true
	for _, member := range members {
		command := d.testScript(m, member)
		_, declared := member.Scripts["test"]
		uniform = uniform && (command == m.command+" test" || command == "" && !declared)
		if command == "" {
			continue
		}
		if folders[command] == nil {
			commands = append(commands, command)
		}
		folders[command] = append(folders[command], relative(member.dir, root.dir))
	}
	switch {
	case len(commands) == 0:
		return ""
	case uniform && m.tool == "npm":
		return m.command + " test --workspaces --if-present"
	case uniform && m.tool == "pnpm":
		return m.command + " -r test"
	}
	for i, command := range commands {
		commands[i] = inEach(folders[command], command)
	}
	return strings.Join(commands, " && ")
}

// nodeBuild returns the command that makes the packages' entry points, or "" if they are committed.
func (d *detector) nodeBuild(m nodeManager, root nodePackage, members []nodePackage) string {
	unbuilt := slices.DeleteFunc(slices.Clone(members), func(p nodePackage) bool { return !d.needsBuild(p) })
	switch {
	case buildsItself().MatchString(root.Scripts["pretest"] + " " + root.Scripts["test"]):
		return ""
	case root.hasScript("build") && (len(unbuilt) > 0 || d.needsBuild(root)):
		return m.command + " run build"
	}
	var folders []string
	for _, member := range dependenciesFirst(unbuilt) {
		if member.hasScript("build") {
			folders = append(folders, relative(member.dir, root.dir))
		}
	}
	switch {
	case len(folders) == 0:
		return ""
	case m.tool == "pnpm":
		return m.command + " -r run build"
	}
	return inEach(folders, m.command+" run build") // npm's own loop takes no notice of dependencies.
}

// needsBuild reports whether one of a package's entry points lies in a folder with no committed file.
func (d *detector) needsBuild(p nodePackage) bool {
	return slices.ContainsFunc(slices.Concat(p.Main, p.Exports), func(entry string) bool {
		folder, _, nested := strings.Cut(path.Clean(entry), "/")
		return nested && !strings.Contains(folder, "*") && len(d.beneath(path.Join(p.dir, folder))) == 0
	})
}

// dependenciesFirst orders packages so that each follows those it depends on, as far as cycles allow.
func dependenciesFirst(packages []nodePackage) (ordered []nodePackage) {
	seen := map[string]bool{}
	var visit func(nodePackage)
	visit = func(p nodePackage) {
		if seen[p.dir] {
			return
		}
		seen[p.dir] = true
		for _, other := range packages {
			if p.dependsOn(other) {
				visit(other)
			}
		}
		ordered = append(ordered, p)
	}
	for _, p := range packages {
		visit(p)
	}
	return ordered
}
