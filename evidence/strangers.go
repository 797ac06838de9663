package evidence

import (
	"io/fs"
	"os"
	"slices"
	"strings"
)

// strangers returns, up to limit, those entries of a folder that are or hold anything but known files and the
// folders above them. The folder is name within parent, and its path is prefix. known are its sorted paths.
func strangers(parent int, name string, prefix Path, known []Path, limit int) (found []string, err error) {
	fd, err := openAt(parent, name, folderFlags, 0)
	if err != nil {
		return nil, err
	}
	folder := os.NewFile(uintptr(fd), name)
	defer func() { _ = folder.Close() }()
	search := func(name string) (int, bool) {
		return slices.BinarySearchFunc(known, name, func(p Path, name string) int { return strings.Compare(string(p[len(prefix):]), name) })
	}
	isStrange := func(child fs.DirEntry) bool {
		if !child.IsDir() {
			_, isKnown := search(child.Name())
			return !isKnown || child.Type() == fs.ModeNamedPipe
		}
		from, _ := search(child.Name() + "/")
		to, _ := search(child.Name() + "0") // The byte after the slash.
		if from == to {
			return true
		}
		inner, err := strangers(fd, child.Name(), prefix+Path(child.Name())+"/", known[from:to], 1)
		return err != nil || len(inner) > 0
	}
	children, err := folder.ReadDir(-1)
	for _, child := range children {
		if len(found) < limit && (prefix != "" || child.Name() != ".git") && isStrange(child) {
			found = append(found, child.Name())
		}
	}
	return found, err
}
