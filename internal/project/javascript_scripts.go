package project

import (
	"cmp"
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
	// onlyLoops matches a test script that does nothing but run those of all members.
	onlyLoops = lazy.Regexp(`^(npm (run )?test (--workspaces|-ws)( --if-present)?|pnpm (-r|--recursive) (run )?test)$`)
	// startsTest matches where a command has npm or pnpm run the script `test`.
	startsTest = lazy.Regexp(`npm (run )?test( |$)`)
	// plainGlob matches a folder, or all those in one, in a way that needs no quotes.
	plainGlob = lazy.Regexp(`^(\./)?(\w[\w.-]*/)*(\w[\w.-]*|\*)$`)
)

// nodeTests returns how a package is tested or, if it has no tests of its own, its members.
// The build is part of that and not of setup, so that a worker never tests a stale one.
func (d *detector) nodeTests(m nodeManager, root nodePackage, members []nodePackage) Tests {
	tests := d.testScript(m, root, root)
	if tests.Test == "" {
		tests = d.testMembers(m, root, members)
	} else if onlyLoops().MatchString(root.Scripts["test"]) && !root.hasScript("pretest") && !root.hasScript("posttest") {
		if each := d.testMembers(m, root, members); each.Report != "" {
			tests = each
		}
	}
	if tests.Test == "" {
		return tests
	}
	if build := d.nodeBuild(m, root, members); build != "" {
		tests.Test = build + " && " + tests.Test
	}
	if strings.ContainsAny(tests.Test, "&;") {
		tests.Test = "export CI=true && " + tests.Test
	} else {
		tests.Test = "CI=true " + tests.Test
	}
	return tests
}

// testScript returns how one package's tests are run once, if they can be.
func (d *detector) testScript(m nodeManager, root, p nodePackage) Tests {
	for _, name := range []string{"test", "test:ci", "test:run", "test:unit"} {
		if p.hasScript(name) && !watchFlag().MatchString(p.Scripts[name]) && !runsAngular().MatchString(p.Scripts[name]) {
			return d.withReport(m, root, p, name, "")
		}
	}
	if !p.hasScript("test") {
		return Tests{}
	}
	switch script := p.Scripts["test"]; {
	case runsAngular().MatchString(script):
		return d.withReport(m, root, p, "test", "--watch=false")
	case runsJest().MatchString(script):
		return d.withReport(m, root, p, "test", watchFlag().FindStringSubmatch(script)[1]+"=false")
	}
	d.note("The test script in %s waits for changes and would never end, so it is not run.", path.Join(p.dir, "package.json"))
	return Tests{}
}

// testMembers prefers a loop that also covers members that are added later. Such a loop would run a
// placeholder too, and yarn's fails on a member with no script. The manager's own gives no member a report of its own.
func (d *detector) testMembers(m nodeManager, root nodePackage, members []nodePackage) (all Tests) {
	var commands []string
	folders := map[string][]string{}
	uniform := m.tool != "yarn"
	for _, member := range members {
		tests := d.testScript(m, root, member)
		if tests.Test == "" {
			_, declared := member.Scripts["test"]
			uniform = uniform && !declared
			continue
		}
		if folders[tests.Test] == nil {
			commands = append(commands, tests.Test)
		}
		folders[tests.Test] = append(folders[tests.Test], relative(member.dir, root.dir))
		all.Report = cmp.Or(all.Report, tests.Report)
		all.Advice = cmp.Or(all.Advice, tests.Advice)
	}
	if len(commands) == 0 {
		return Tests{}
	}
	plain := m.command + " test"
	uniform = uniform && len(commands) == 1 && startsTest().MatchString(commands[0])
	switch everyMember := d.everyMember(root, members); {
	case uniform && all.Report != "" && everyMember != "":
		all.Test = runAll(all.Report, testRun{everyMember, startsTest().ReplaceAllString(commands[0], "npm run --if-present test$2")})
	case all.Report != "":
		var runs []testRun
		for _, command := range commands {
			runs = append(runs, runIn(folders[command], command))
		}
		all.Test = runAll(all.Report, runs...)
	case uniform && commands[0] == plain && m.tool == "npm":
		all.Test = plain + " --workspaces --if-present"
	case uniform && commands[0] == plain:
		all.Test = m.command + " -r test"
	default:
		for i, command := range commands {
			commands[i] = inEach(folders[command], command)
		}
		all.Test = strings.Join(commands, " && ")
	}
	return all
}

// everyMember returns shell words for the folders of a workspace's members, present and future,
// or "" if a shell would read its globs in another way.
func (d *detector) everyMember(root nodePackage, members []nodePackage) string {
	var manifests []string
	for _, glob := range root.Workspaces {
		if !plainGlob().MatchString(glob) || len(d.members(root.dir, "package.json", []string{glob})) == 0 {
			return ""
		}
		manifests = append(manifests, path.Join(glob, "package.json"))
	}
	if slices.ContainsFunc(members, func(p nodePackage) bool { return !plainGlob().MatchString(relative(p.dir, root.dir)) }) {
		return ""
	}
	return "$(dirname " + strings.Join(manifests, " ") + ")"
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
