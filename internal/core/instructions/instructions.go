// Package instructions gathers what a repository tells the agents that work on it: AGENTS.md, its like, and their imports.
package instructions

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/runagent/runagent/internal/links"
	"github.com/runagent/runagent/internal/secretfile"
	"github.com/runagent/runagent/schema"
)

// names are the files that a folder may have, in the order in which they are given.
var names = []string{"AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md"}

// Limit bounds the bytes of one repository's instructions. A file that would pass it is only named.
const Limit = 256 << 10

// Read returns a file of one commit, or a symlink's target. Its error is fs.ErrNotExist for any other path,
// and syscall.EFBIG for a file that is too large to read.
type Read func(path string) (content string, link bool, err error)

// Gather returns the instructions at the top of a commit and in the given folders, as one text that names each
// file. No file is in it twice. One that breaks the rules for a contract's inputs is named, with the reason.
func Gather(read Read, folders []string) (string, error) {
	g := gathering{read: read, seen: map[string]bool{}, givenFor: map[string][]string{}}
	for _, folder := range slices.Concat([]string{"."}, folders) {
		for _, name := range names {
			if _, err := g.add(path.Join(folder, name), folder); err != nil {
				return "", err
			}
		}
	}
	return strings.TrimSpace(g.text.String()), nil
}

type gathering struct {
	read Read
	text strings.Builder
	// seen has the files that were met, without links. givenFor has, by text, the folders for which that was given.
	seen     map[string]bool
	givenFor map[string][]string
}

// leftOut is why a file is not given.
type leftOut string

func (why leftOut) Error() string { return string(why) }

const (
	outside  leftOut = "it leads outside the repository"
	secret   leftOut = "it may hold a secret"
	notText  leftOut = "it is not text"
	tooLarge leftOut = "the instructions would be too long; read it yourself if you need it"
)

// add gives a file and its imports for the work in folder, and reports whether there is such a file.
func (g *gathering) add(name, folder string) (found bool, err error) {
	file, text, err := g.open(name)
	why, refused := errors.AsType[leftOut](err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil && !refused:
		return false, fmt.Errorf("read the instructions in %s: %w", name, err)
	case g.seen[file]:
		return true, nil
	}
	g.seen[file] = true
	covers := func(outer string) bool { return outer == "." || strings.HasPrefix(folder+"/", outer+"/") }
	switch {
	case !refused && (text == "" || slices.ContainsFunc(g.givenFor[text], covers)): // A copy may still import other files.
	case refused || g.text.Len()+len(text) > Limit:
		if !refused {
			why = tooLarge
		}
		if g.text.Len() < 2*Limit {
			fmt.Fprintf(&g.text, "===== %q is left out: %s =====\n\n", name, why)
		}
		return true, nil
	case folder == ".":
		fmt.Fprintf(&g.text, "===== %q =====\n\n%s\n\n", name, text)
	default:
		fmt.Fprintf(&g.text, "===== %q, for the files in %q =====\n\n%s\n\n", name, folder+"/", text)
	}
	g.givenFor[text] = append(g.givenFor[text], folder)
	for _, imported := range importsIn(text) {
		if err := g.addImport(imported, file, name, folder); err != nil {
			return true, err
		}
	}
	return true, nil
}

// addImport looks for an import beside the file that has it, and then beside the link that led there.
// The end of a sentence or an anchor may cling to it. What names no file is no import, as @someone is not.
func (g *gathering) addImport(imported, file, name, folder string) error {
	bare, _, _ := strings.Cut(imported, "#")
	for _, dir := range slices.Compact([]string{path.Dir(file), path.Dir(name)}) {
		for _, target := range slices.Compact([]string{imported, strings.TrimRight(bare, `.,;:!?)]*_"'`)}) {
			if !path.IsAbs(target) && !strings.HasPrefix(target, "~/") {
				target = path.Join(dir, target)
			}
			if found, err := g.add(target, folder); found || err != nil {
				return err
			}
		}
	}
	return nil
}

// open follows the links in a path, and returns the file that it leads to with its text.
func (g *gathering) open(name string) (file, text string, err error) {
	if strings.HasPrefix(name, "~/") {
		return name, "", outside
	}
	var content string
	var unread error // of the last step alone: a folder on the way cannot be read either
	secretLink := false
	file, err = links.Follow(name, func(at string) (string, error) {
		var link bool
		switch content, link, unread = g.read(at); {
		case errors.Is(unread, fs.ErrNotExist) || errors.Is(unread, syscall.EFBIG):
			return "", nil
		case !link:
			return "", unread
		}
		secretLink = secretLink || secretfile.Named(at, true)
		return content, unread
	})
	switch err = cmp.Or(err, unread); {
	case errors.Is(err, links.ErrOutside):
		return name, "", outside
	case errors.Is(err, links.ErrCircle):
		return name, "", fs.ErrNotExist
	case errors.Is(err, syscall.EFBIG):
		return file, "", tooLarge
	case err != nil:
		return name, "", err
	case secretLink:
		return name, "", secret
	case secretfile.Named(name, true) || secretfile.Named(file, true) || secretfile.StartsLikeKey([]byte(content)):
		return file, "", secret
	}
	if text, err = schema.Text(file, strings.NewReader(content)); err != nil {
		return file, "", notText
	}
	return file, strings.TrimSpace(text), nil
}
