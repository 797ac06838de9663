package site

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/state"
)

// TraceInputs tells s where its inputs lead, so that a link to a file protects that file too.
func (c *Site) TraceInputs(s *state.State) {
	routes := map[string][]evidence.Path{}
	for _, input := range s.Contract.Inputs {
		for _, place := range route(config.Path(*c.Config, input)) {
			if file := c.inRepo(place); file != "" {
				routes[input] = append(routes[input], file)
			}
		}
	}
	state.SetInputRoutes(s, routes)
}

// route follows an absolute path as the kernel would. It returns each symlink on the way, and then the end.
func route(path string) (places []string) {
	const mostLinks = 40
	at := "/"
	for path != "" && len(places) <= mostLinks {
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(at, name)
		target, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		places = append(places, next)
		path = target + "/" + path
		if filepath.IsAbs(target) {
			at = "/"
		}
	}
	return append(places, at)
}

// inRepo spells a place, whose folders are no symlinks, as REPO/PATH in the innermost repository that holds it, or as "".
func (c *Site) inRepo(place string) (file evidence.Path) {
	innermost := ""
	for name, repo := range c.Config.Repos {
		dir, err := filepath.EvalSymlinks(repo.Dir())
		if path, inside := strings.CutPrefix(place, dir+"/"); err == nil && inside && len(dir) > len(innermost) {
			innermost = dir
			file = evidence.Path(path).In(name)
		}
	}
	return file
}
