package project

import (
	"path"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

// installScripts are the scripts of a project's own packages that an install runs.
var installScripts = strings.Fields("preinstall install postinstall prepublish preprepare prepare postprepare dependencies")

// readsNoSource matches the usual install scripts that build nothing.
var readsNoSource = lazy.Regexp(`^(npx )?(husky( install)?|only-allow \w+)( \|\| (true|exit 0))?$`)

// nodeInputs returns the globs of what an install reads. There are none where it is not pinned, where
// it may build the source, and for pnpm and yarn 2, which write the checkout's path or the time into their files.
func (d *detector) nodeInputs(manager nodeManager, root nodePackage, members []nodePackage) (globs []string) {
	names := []string{"package.json"}
	switch {
	case manager.tool == "npm" && d.has(root.dir, "npm-shrinkwrap.json"):
		names = append(names, "npm-shrinkwrap.json", ".npmrc")
	case manager.tool == "npm" && d.has(root.dir, "package-lock.json"):
		names = append(names, "package-lock.json", ".npmrc")
	case manager.tool == "yarn" && strings.HasSuffix(manager.install, "--frozen-lockfile"):
		names = append(names, "yarn.lock", ".yarnrc", ".npmrc")
	default:
		return nil
	}
	for _, p := range append([]nodePackage{root}, members...) {
		builds := slices.ContainsFunc(installScripts, func(name string) bool {
			return p.hasScript(name) && !readsNoSource().MatchString(strings.TrimSpace(p.Scripts[name]))
		})
		if builds || d.has(p.dir, "binding.gyp") {
			return nil
		}
	}
	if len(members) > 0 {
		names[0] = "**/package.json"
	}
	for _, name := range []string{".nvmrc", ".node-version", ".tool-versions"} {
		if d.has(root.dir, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		globs = append(globs, path.Join(globEscaper.Replace(root.dir), name))
	}
	return globs
}
