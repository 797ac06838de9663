package project

import (
	"path"
	"slices"
	"strings"
)

// nodeManager is how a project calls npm, pnpm or yarn.
type nodeManager struct {
	tool, command, install string
}

// run returns the command that starts a script with some flags, or none.
func (m nodeManager) run(script, flags string) string {
	flags = strings.TrimSpace(flags)
	if script != "test" || flags != "" && m.tool == "pnpm" { // `pnpm test` takes flags for its own.
		script = "run " + script
	}
	if flags != "" && m.tool == "npm" {
		flags = "-- " + flags
	}
	return strings.TrimSpace(m.command + " " + script + " " + flags)
}

var nodeLocks = []string{"package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"}

// findJavaScript adds each package that is not a member of a workspace. One beneath another
// project counts only with a lock file of its own, or where that project has no tests.
func (d *detector) findJavaScript() {
	var members, tested []string
	for _, dir := range d.roots("package.json") {
		if slices.Contains(members, dir) || withinAny(dir, tested) && !d.has(dir, nodeLocks...) {
			continue
		}
		root, packages, err := d.nodeWorkspace(dir)
		for _, member := range packages {
			members = append(members, member.dir)
		}
		if err != nil {
			d.noteUnreadable(err)
			tested = append(tested, dir) // Its members could not be installed alone.
			continue
		}
		if strings.HasPrefix(root.PackageManager, "bun@") || d.has(dir, "bun.lock", "bun.lockb") && !d.has(dir, nodeLocks...) {
			d.note("%s is for Bun, which is not set up or tested.", path.Join(dir, "package.json"))
			continue
		}
		manager := d.nodeManager(root)
		tests := d.nodeTests(manager, root, packages)
		if tests.Test != "" {
			tested = append(tested, dir)
		} else if dir != "." {
			continue // At the top, the packages may still serve the git hooks.
		}
		program, _, _ := strings.Cut(manager.command, " ")
		inputs := d.nodeInputs(manager, root, packages)
		d.add(Project{Tool: manager.tool, Dir: dir, Setup: []string{manager.install}, Inputs: inputs, Tests: tests}, program)
		if len(packages) == 0 {
			d.makesFolder(dir, "node_modules")
		} else {
			d.makesFolders(dir, "node_modules", "package")
		}
		d.Serial = d.Serial || slices.ContainsFunc(d.beneath(dir), func(file string) bool {
			return named(file, "playwright*.config.*", "cypress.config.*", "cypress.json")
		})
	}
}

// nodeWorkspace reads the package in dir and the members of its workspace.
func (d *detector) nodeWorkspace(dir string) (root nodePackage, members []nodePackage, err error) {
	root.dir = dir
	if err := d.decode(dir, "package.json", &root); err != nil {
		return root, nil, err
	}
	var pnpm struct{ Packages []string }
	if err := d.decode(dir, "pnpm-workspace.yaml", &pnpm); err != nil {
		return root, nil, err
	}
	root.Workspaces = append(root.Workspaces, pnpm.Packages...)
	for _, dir := range d.members(dir, "package.json", root.Workspaces) {
		member := nodePackage{dir: dir}
		if err := d.decode(dir, "package.json", &member); err != nil {
			return root, nil, err
		}
		members = append(members, member)
	}
	return root, members, nil
}

// nodeManager chooses by `packageManager`, and then by the files. No install writes a lock file that is bound.
func (d *detector) nodeManager(root nodePackage) nodeManager {
	tool, version, _ := strings.Cut(root.PackageManager, "@")
	switch {
	case slices.Contains([]string{"npm", "pnpm", "yarn"}, tool):
	case d.has(root.dir, "pnpm-lock.yaml", "pnpm-workspace.yaml"):
		tool, version = "pnpm", ""
	case d.has(root.dir, "yarn.lock", ".yarnrc.yml"):
		tool, version = "yarn", ""
	default:
		tool, version = "npm", ""
	}
	command := tool
	if version != "" && !d.installed(tool) && d.installed("corepack") {
		command = "corepack " + tool
	}
	berry := version != "" && !strings.HasPrefix(version, "1.") ||
		version == "" && (d.has(root.dir, ".yarnrc.yml") || d.mentions("__metadata:", root.dir, "yarn.lock"))
	var install string
	switch {
	case tool == "npm" && d.has(root.dir, "package-lock.json", "npm-shrinkwrap.json"):
		install = "ci"
	case tool == "npm":
		install = "install --no-package-lock"
	case tool == "yarn" && berry:
		install = d.berryInstall(root.dir)
	case tool == "pnpm" && d.has(root.dir, "pnpm-lock.yaml"), tool == "yarn" && d.has(root.dir, "yarn.lock"):
		install = "install --frozen-lockfile"
	default:
		install = "install --no-lockfile"
	}
	install = command + " " + install
	if tool == "pnpm" {
		install = "CI=true " + install // Or it would ask before it replaces node_modules.
	}
	return nodeManager{tool, command, install}
}

// berryInstall returns the arguments for yarn 2 and later, which cannot do without a lock file.
func (d *detector) berryInstall(dir string) string {
	for _, name := range []string{"yarn.lock", ".yarn/install-state.gz"} {
		d.makesFile(dir, name)
	}
	if !d.mentions("nodeLinker: node-modules", dir, ".yarnrc.yml") {
		d.makesFile(dir, ".pnp.cjs")
		d.makesFile(dir, ".pnp.loader.mjs")
		d.makesFolder(dir, ".yarn/unplugged")
	}
	if d.has(dir, "yarn.lock") {
		return "install --immutable"
	}
	return "install --no-immutable"
}
