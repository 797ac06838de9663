package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Policy says which files a command may use. It may read whatever the user can, except Hidden,
// and write only Write. Where paths nest, the deepest one decides; for one and the same path,
// Write beats ReadOnly, which beats Hidden. Paths are absolute, and need not exist. The command
// can connect to sockets beneath Write and ReadOnly only.
//
// The kernel can only add rights to a whole tree. So a folder above a path with fewer rights
// passes its own to the entries that it has at the start, and not to later ones.
type Policy struct {
	Write  []string // files and folders
	Hidden []string // their content cannot be read, but names can be listed
	// WriteOnly paths can be written as those of Write, and gain no right to be read. A sealed command gets none.
	WriteOnly []string
	// ReadOnly paths can be read even beneath Hidden, and cannot be written even beneath Write.
	ReadOnly []string
	// Source lists trees that are hidden as well, but for the paths in BesideSource. A sealed
	// command is shown those only where they are named, or hold a toolchain. Neither has a link in it.
	Source, BesideSource []string
	// Loan, if set, lends the user's installed tools to a cache that lies in a folder of Write.
	Loan *Loan
	// Create lists folders that Run makes first if they are missing.
	Create []string
	// Seal, if set, takes the place of Landlock. Nothing can then be read that is not named.
	Seal *Seal
}

// create makes the policy's folders, and the links of its loan.
func (p Policy) create() error {
	for _, dir := range p.Create {
		if _, err := os.Stat(dir); err == nil {
			continue
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return fmt.Errorf("make a writable folder: %w", err)
		}
	}
	if p.Loan != nil {
		p.Loan.lend(p.Sealed())
	}
	return nil
}

// devices are written by ordinary programs, and so are open to every command.
var devices = strings.Fields("/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/ptmx /dev/pts /dev/shm")

// level is how much a command may do with a tree. Each includes those before it.
type level int

const (
	list level = iota
	read
	connect
	write
)

// grant gives a level to a path and all that is beneath it.
type grant struct {
	path  string
	level level
}

// node is a path that a policy names, or a folder on the way to one.
type node struct {
	named    bool
	level    level
	children map[string]*node
}

// grants turns the policy into rights that only add up.
func (p Policy) grants() []grant {
	root, seen := &node{}, places{"/": "/"}
	root.name(list, p.Hidden, seen)
	root.name(connect, p.ReadOnly, seen)
	root.name(list, p.Source, seen)
	root.name(connect, p.BesideSource, seen)
	root.name(write, devices, seen)
	root.name(write, p.Write, seen)
	return root.grants("/", read)
}

// writeOnly returns the trees that WriteOnly opens, less what the policy protects in them.
func (p Policy) writeOnly() (trees []string) {
	if len(p.WriteOnly) == 0 {
		return nil
	}
	p.Write = p.WriteOnly
	for _, g := range p.grants() {
		if g.level == write {
			trees = append(trees, g.path)
		}
	}
	return trees
}

func (n *node) name(l level, paths []string, seen places) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		at := n
		for part := range strings.FieldsFuncSeq(seen.resolve(path), func(r rune) bool { return r == '/' }) {
			if at.children == nil {
				at.children = map[string]*node{}
			}
			if at.children[part] == nil {
				at.children[part] = &node{}
			}
			at = at.children[part]
		}
		at.named, at.level = true, l
	}
}

// grants returns those of a tree, beginning with its top's: the lowest level found in it.
func (n *node) grants(path string, l level) []grant {
	if n.named {
		l = n.level
	}
	all := []grant{{path, l}}
	for name, child := range n.children {
		below := child.grants(filepath.Join(path, name), l)
		all[0].level = min(all[0].level, below[0].level)
		all = append(all, below...)
	}
	if all[0].level < l {
		entries, _ := os.ReadDir(path) // What cannot be listed gets no rights.
		for _, entry := range entries {
			if n.children[entry.Name()] == nil {
				all = append(all, grant{filepath.Join(path, entry.Name()), l})
			}
		}
	}
	return all
}
