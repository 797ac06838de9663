package sandbox

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A sight is what a sealed command has of a tree.
type sight int

const (
	absent  sight = iota
	scratch       // an empty folder of its own
	readable
	writable
)

// view is the files of a sealed command. It starts from nothing, so that no secret and no socket
// is there because nobody thought of it. Where paths nest, the deepest one decides.
type view struct {
	home   string
	hidden []string
	// source and besideSource are the policy's.
	source, besideSource []string
	sights               map[string]sight  // by path without links
	links                map[string]string // those on the way to what is shown, and their targets
}

// maxMounts stays below the 9000 arguments that bubblewrap takes.
const maxMounts = 1500

func (p Policy) view(program string, env []string) *view {
	v := &view{sights: map[string]sight{}, links: map[string]string{}, home: "/", source: p.Source, besideSource: p.BesideSource}
	for _, path := range p.Hidden {
		v.hidden = append(v.hidden, Resolve(path))
	}
	home, _ := os.UserHomeDir()
	if filepath.IsAbs(home) {
		v.home = Resolve(home)
	}
	v.system()
	v.toolchains(env)
	v.program(program)
	v.set(absent, p.Seal.Private...)
	v.set(absent, p.Source...)
	v.offer(p.Seal.Read...)
	if p.Loan != nil {
		for _, name := range p.Loan.installed() {
			v.offer(filepath.Join(p.Loan.From, name))
		}
	}
	v.set(absent, p.Hidden...)
	v.set(scratch, "/tmp", "/var/tmp", home)
	v.set(readable, p.ReadOnly...)
	v.set(writable, p.Write...)
	v.hideSockets()
	return v
}

// set passes over what is missing, and over /dev and /proc, which are the sandbox's own.
func (v *view) set(s sight, paths ...string) {
	for _, path := range paths {
		place, err := filepath.EvalSymlinks(path)
		if err != nil || !filepath.IsAbs(place) || place == "/" || Within("/dev", place) && !Within("/dev/shm", filepath.Dir(place)) || Within("/proc", place) {
			continue
		}
		if v.sights[place] = s; s != absent {
			v.follow(filepath.Clean(path))
		}
	}
}

// offer shows paths, except for source, hidden ones and those that hold the user's home.
func (v *view) offer(paths ...string) {
	for _, path := range paths {
		place := Resolve(path)
		if !Within(place, v.home) && deepest(v.hidden, place) == 0 && deepest(v.source, place) <= deepest(v.besideSource, place) {
			v.set(readable, path)
		}
	}
}

// follow notes the links on the way to a path.
func (v *view) follow(path string) {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		target, err := os.Readlink(path)
		if err != nil {
			continue
		}
		link := filepath.Join(Resolve(filepath.Dir(path)), filepath.Base(path))
		if v.links[link] != "" {
			continue
		}
		if v.links[link] = target; !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(link), target)
		}
		v.follow(filepath.Clean(target))
	}
}

// above is the sight of the folder that holds a path.
func (v *view) above(path string) sight {
	for path != "/" {
		path = filepath.Dir(path)
		if s, ok := v.sights[path]; ok {
			return s
		}
	}
	return absent
}

// hideSockets covers the sockets that listen in the trees that are shown, and are not named
// themselves. A read-only mount does not keep anyone from connecting.
func (v *view) hideSockets() {
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		_, path, named := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
		if !named {
			continue
		}
		place := Resolve("/" + path)
		if _, granted := v.sights[place]; granted {
			continue
		}
		if info, err := os.Stat(place); err == nil && info.Mode().Type() == fs.ModeSocket {
			v.set(absent, place)
		}
	}
}

// mounts returns the view as bubblewrap's arguments, outer folders first. It writes files in dir.
func (v *view) mounts(files map[string][]byte, dir string) (args []string, err error) {
	var last []string
	count, leadsOn := 0, map[string]bool{}
	for path, s := range v.sights {
		for ; s != absent && path != "/"; path = filepath.Dir(path) {
			leadsOn[path] = true
		}
	}
	for _, path := range slices.Sorted(maps.Keys(v.sights)) {
		s, outer := v.sights[path], v.above(path)
		switch {
		case s == outer, s == absent && outer == scratch && !leadsOn[path]:
			continue
		case s == writable:
			args = append(args, "--bind", path, path)
		case s == readable:
			args = append(args, "--ro-bind", path, path)
		case s == scratch:
			args = append(args, "--tmpfs", path)
		case isFolder(path):
			args, last = append(args, "--tmpfs", path), append(last, "--remount-ro", path)
		default:
			args = append(args, "--ro-bind", os.DevNull, path) // As no device works there, it cannot be opened.
		}
		if count++; count > maxMounts {
			return nil, fmt.Errorf("the sealed sandbox would have to show or hide more than %d paths one by one, such as %s: remove ignored files that lie among the source", maxMounts, path)
		}
	}
	for _, link := range slices.Sorted(maps.Keys(v.links)) {
		if v.above(link) <= scratch {
			args = append(args, "--symlink", v.links[link], link)
		}
	}
	for i, path := range slices.Sorted(maps.Keys(files)) {
		standIn := filepath.Join(dir, strconv.Itoa(i))
		if err := os.WriteFile(standIn, files[path], 0o600); err != nil {
			return nil, err
		}
		args = append(args, "--ro-bind", standIn, Resolve(path))
	}
	return append(args, last...), nil
}
