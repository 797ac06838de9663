package board

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/changes"
	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/internal/project"
)

// What is read of one repository's patch: so much of a file, and of all, but the least of each whatever came before it.
const (
	mostOfFile  = 2 << 20
	mostOfRepo  = 16 << 20
	leastOfFile = 4 << 10
)

// changedFile is one file of a comparison, as it was read.
type changedFile struct {
	// Path and RenamedFrom are REPO/PATH.
	Path, RenamedFrom evidence.Path
	New, Deleted      bool
	Added, Removed    int
	Generated         bool
	// Notes say what its lines do not.
	Notes []string

	// hunks are git's, in whole lines. unread counts the added and removed lines that follow them.
	hunks  []byte
	unread int
	// content is the file as it is after the change, or "" if that was not read.
	content string
}

// changedFiles gathers a comparison, one repository after another.
type changedFiles []*changedFile

func (all *changedFiles) add(ctx context.Context, trees changes.Trees) error {
	counts, err := trees.Repo.LineCounts(ctx, trees.From, trees.To)
	if err != nil {
		return err
	}
	lookUp, err := trees.Repo.Blobs(ctx, trees.To)
	if err != nil {
		return err
	}
	var files []*changedFile
	var ids []string
	told := map[evidence.Path]bool{}
	for _, count := range counts {
		file := &changedFile{Path: evidence.Path(count.Path).In(trees.Name), Added: count.Added, Removed: count.Removed}
		if count.RenamedFrom != "" {
			file.RenamedFrom = evidence.Path(count.RenamedFrom).In(trees.Name)
		}
		if blob := lookUp(count.Path); count.Binary {
			file.Notes = append(file.Notes, "Git takes it for binary, so no line of it is shown.")
		} else if blob.IsFile() {
			ids = append(ids, blob.ID)
		}
		told[file.Path], told[file.RenamedFrom] = true, true
		files = append(files, file)
	}
	splitter := &patchSplitter{left: files, room: mostOfRepo}
	if err := trees.Repo.Diff(ctx, trees.From, trees.To, splitter, trees.Name); err != nil {
		return fmt.Errorf("read the patch of %s: %w", trees.Name, err)
	} else if len(splitter.left) > 0 {
		return fmt.Errorf("the patch of %s has fewer files than git has counted", trees.Name)
	}
	contents, err := trees.Repo.SmallBlobs(ctx, ids, mostOfFile, mostOfRepo)
	if err != nil {
		return err
	}
	for i, file := range files {
		file.content = contents[lookUp(counts[i].Path).ID]
		file.Generated = file.isGenerated()
		if strings.HasPrefix(file.content, lfsPointer) {
			file.Notes = append(file.Notes, "Git LFS holds its content, which is not shown. These lines only point to it.")
		} else if file.New && len(file.hunks) > 0 && endsInCRLF(string(file.hunks)) {
			file.Notes = append(file.Notes, "Its lines end in CRLF.")
		}
	}
	for _, name := range trees.Paths {
		if name = name.In(trees.Name); !told[name] {
			files = append(files, &changedFile{Path: name, Notes: []string{silentNote}})
		}
	}
	slices.SortStableFunc(files, func(a, b *changedFile) int { return strings.Compare(string(a.Path), string(b.Path)) })
	*all = append(*all, files...)
	return nil
}

const lfsPointer = "version https://git-lfs.github.com/spec/"

const silentNote = "It differs only in what git leaves out, such as line endings or a submodule's files."

var generatedMark = lazy.Regexp(`(?i)generated .*do not edit|@generated`)

// isGenerated goes by a file's name, or by a mark at its top. A mark that this very change puts on an old file is not believed.
func (f *changedFile) isGenerated() bool {
	name := path.Base(string(f.Path))
	if project.IsLockFile(name) || strings.Contains(name, ".min.") {
		return true
	}
	mark := generatedMark().FindString(f.content[:min(len(f.content), 500)])
	return mark != "" && (f.New || !slices.ContainsFunc(bytes.Split(f.hunks, []byte("\n")), func(line []byte) bool {
		return bytes.HasPrefix(line, []byte("+")) && bytes.Contains(line, []byte(mark))
	}))
}

// patchSplitter takes git's patch as it comes, and gives each file its part. left are the files still to come, in git's order.
type patchSplitter struct {
	left []*changedFile
	// room is what all of them may still take.
	room int

	file   *changedFile
	header string
	inHunk bool
	// full says that the file has all the lines that it gets.
	full bool
	// line is the start of one whose end has not come yet.
	line []byte
}

func (p *patchSplitter) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		p.line = append(p.line, piece[:min(len(piece), mostOfFile+1-len(p.line))]...)
		if !bytes.HasSuffix(piece, []byte("\n")) {
			continue
		}
		if err := p.take(p.line); err != nil {
			return 0, err
		}
		p.line = p.line[:0]
	}
	return len(data), nil
}

func (p *patchSplitter) take(line []byte) error {
	if bytes.HasPrefix(line, []byte("diff --git ")) {
		return p.begin(string(line))
	}
	if p.inHunk = p.inHunk || bytes.HasPrefix(line, []byte("@@ ")); !p.inHunk {
		p.file.readHeader(strings.TrimSpace(string(line)))
		return nil
	}
	size := len(p.file.hunks) + len(line)
	if p.full = p.full || size > mostOfFile || size > leastOfFile && len(line) > p.room; !p.full {
		p.file.hunks = append(p.file.hunks, line...)
		p.room -= len(line)
	} else if line[0] == '+' || line[0] == '-' {
		p.file.unread++
	}
	return nil
}

func (p *patchSplitter) begin(header string) error {
	p.inHunk = false
	if header == p.header && p.file.Deleted { // A file that has become a link, or the reverse, comes twice.
		return nil
	} else if len(p.left) == 0 {
		return errors.New("it has more files than git has counted")
	}
	p.file, p.left = p.left[0], p.left[1:]
	p.header = header
	p.full = false
	return nil
}

// kinds words the modes that are not those of a plain file.
var kinds = map[string]string{"100755": "executable", "120000": "a symbolic link", "160000": "a submodule"}

func (f *changedFile) readHeader(line string) {
	mode := line[strings.LastIndex(line, " ")+1:]
	switch {
	case strings.HasPrefix(line, "deleted file mode "):
		f.Deleted = true
	case strings.HasPrefix(line, "new file mode "):
		f.New = !f.Deleted
		if f.Deleted {
			f.Deleted = false
			f.Notes = append(f.Notes, "It has become another kind of file.")
		}
		fallthrough
	case strings.HasPrefix(line, "new mode "), strings.HasPrefix(line, "index ") && mode != "100755":
		if kind := kinds[mode]; kind != "" {
			f.Notes = append(f.Notes, "It is "+kind+" now.")
		} else if strings.HasPrefix(line, "new mode ") {
			f.Notes = append(f.Notes, "It is no longer executable.")
		}
	}
}
