package board

import (
	"bytes"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/findings"
)

// lineBytes bounds one line of a diff or a log, and lineMarkup is about what surrounds it.
const (
	lineBytes  = 2000
	lineMarkup = 60
)

// A file with more changed lines than this starts folded.
const mostUnfolded = 400

// diff is a comparison as the page shows it. Every file is in it, whatever room there is.
type diff struct {
	Files          []diffFile
	Added, Removed int
	// Elsewhere are the findings on files that are not among these.
	Elsewhere []findings.Followed
}

type diffFile struct {
	*changedFile
	// Key names the file in a page's requests, and survives any character in its name.
	Key    string
	Blocks []block
	// Unshown counts the added and removed lines that are left out, and Clipped the lines that are cut.
	Unshown, Clipped int
	// CanGrow says that a live page may ask for more of it.
	CanGrow bool
	// Findings are those whose lines are not shown. HasFindings is also true of those beside a line.
	Findings    []findings.Followed
	HasFindings bool
	// Command shows what the page leaves out.
	Command string
}

// Folder is the path up to the file's name.
func (f diffFile) Folder() string { return path.Dir(string(f.Path)) }

// Name is the file's own.
func (f diffFile) Name() string { return path.Base(string(f.Path)) }

// Folded reports whether the file starts with its lines hidden.
func (f diffFile) Folded() bool {
	return !f.HasFindings && (f.Generated || f.Added+f.Removed > mostUnfolded)
}

// Tags say in a word each what became of the file.
func (f *changedFile) Tags() (tags []string) {
	for _, tag := range []struct {
		holds bool
		word  string
	}{{f.New, "new"}, {f.Deleted, "deleted"}, {f.RenamedFrom != "", "renamed"}, {f.Generated, "generated"}} {
		if tag.holds {
			tags = append(tags, tag.word)
		}
	}
	return tags
}

func keyOf(file evidence.Path) string { return url.QueryEscape(string(file)) }

// size is about the bytes that the file's lines take on a page.
func (f *changedFile) size() int {
	return len(f.hunks) + lineMarkup*bytes.Count(f.hunks, []byte("\n"))
}

func (all changedFiles) size() (total int) {
	for _, file := range all {
		total += file.size()
	}
	return total
}

// diffTerms say how much of a comparison to show.
type diffTerms struct {
	// room is shared among the files that are not asked for whole.
	room int
	// live says that the page can ask for more.
	live bool
	// whole has the keys of the files that are asked for whole, and more the unchanged lines that are, by key.
	whole []string
	more  map[string][]lineRange

	findings []findings.Followed
	command  string
}

// diffOf gives the room to the files that people wrote, and what they leave, or else a little, to the generated ones.
func diffOf(files changedFiles, terms diffTerms) diff {
	sizes := map[bool][]int{}
	left := terms.room
	for _, file := range files {
		sizes[file.Generated] = append(sizes[file.Generated], file.size())
		if !file.Generated {
			left -= file.size()
		}
	}
	shares := map[bool]int{false: fairShare(sizes[false], terms.room), true: fairShare(sizes[true], max(left, terms.room/16))}
	d := diff{Elsewhere: slices.Clone(terms.findings)}
	for _, file := range files {
		shown := diffFile{changedFile: file, Key: keyOf(file.Path), Command: terms.command}
		d.Elsewhere = slices.DeleteFunc(d.Elsewhere, func(f findings.Followed) bool {
			here := f.Now.File == file.Path || f.Now.File == "" && (f.File == file.Path || f.File == file.RenamedFrom)
			if here {
				shown.Findings = append(shown.Findings, f)
			}
			return here
		})
		shown.HasFindings = len(shown.Findings) > 0
		shown.layOut(terms, shares[file.Generated])
		d.Files = append(d.Files, shown)
		d.Added += file.Added
		d.Removed += file.Removed
	}
	return d
}

// folder is a part of the file tree. A folder that holds nothing but another is joined to it.
type folder struct {
	Name    string
	Folders []*folder
	Files   []diffFile
}

// Tree arranges the files by their folders.
func (d diff) Tree() *folder {
	top := &folder{}
	for _, file := range d.Files {
		at := top
		for name := range strings.SplitSeq(file.Folder(), "/") {
			if n := len(at.Folders); n == 0 || at.Folders[n-1].Name != name { // The files are sorted.
				at.Folders = append(at.Folders, &folder{Name: name})
			}
			at = at.Folders[len(at.Folders)-1]
		}
		at.Files = append(at.Files, file)
	}
	top.join()
	return top
}

func (f *folder) join() {
	for _, inner := range f.Folders {
		for len(inner.Files) == 0 && len(inner.Folders) == 1 {
			only := inner.Folders[0]
			*inner = folder{inner.Name + "/" + only.Name, only.Folders, only.Files}
		}
		inner.join()
	}
}
