package git

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

// Laid describes a call of [Repo.Lay] and its result.
type Laid struct {
	// From lies in the folder for temporary files, and Paths are sorted.
	Base, From string
	Paths      []string
	Tree       string
	// Trusted is the commit that the work began from. Its filters and encodings are the project's
	// own, and may store a file as they like, unless the file is among Moved.
	Trusted string
	Moved   map[string]bool
}

// Distorted returns the sorted paths of the files that the attributes keep from landing as they were read:
//
//   - a laid file that a rule which Trusted lacks does not give back from a checkout;
//   - a laid file from which `ident` drops text;
//   - any other file whose checkout the laid attributes change.
//
// The line endings of text, and the hash that `ident` fills in, make no difference.
func (r Repo) Distorted(ctx context.Context, laid Laid) ([]string, error) {
	temp, err := os.MkdirTemp("", "runagent-trip-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(temp) }()
	trip := roundTrip{Laid: laid, repo: r, temp: temp}
	files := regularFiles(laid.From, laid.Paths)
	applied, err := r.conversions(ctx, laid.Tree, laid.From, files)
	if err != nil {
		return nil, err
	}
	distorted, err := trip.laidFiles(ctx, files, applied)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(laid.Paths, func(file string) bool { return strings.EqualFold(path.Base(file), ".gitattributes") }) {
		others, err := trip.underNewRules(ctx, files, applied)
		if err != nil {
			return nil, err
		}
		distorted = append(distorted, others...)
	}
	slices.Sort(distorted)
	return slices.Compact(distorted), nil
}

// StoredOtherwise returns those files of dir that a checkout of tree, in which they were laid, would not give back.
func (r Repo) StoredOtherwise(ctx context.Context, tree, dir string, paths []string) ([]string, error) {
	files := regularFiles(dir, paths)
	applied, err := r.conversions(ctx, tree, dir, files)
	if err != nil || len(applied) == 0 {
		return nil, err
	}
	temp, err := os.MkdirTemp("", "runagent-trip-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(temp) }()
	return roundTrip{Laid: Laid{Tree: tree}, repo: r, temp: temp}.differing(ctx, dir, slices.Collect(maps.Keys(applied)))
}

// regularFiles is for paths that were laid, and so have met any fault.
func regularFiles(dir string, paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(file string) bool {
		info, _ := lstatIn(dir, file)
		return info == nil || !info.Mode().IsRegular()
	})
}

// conversion holds the attributes by which git changes a file on its way in or out. "" is not set.
type conversion struct{ filter, encoding, ident, lineEndings string }

// content leaves out the line endings.
func (c conversion) content() conversion {
	c.lineEndings = ""
	return c
}

// conversions returns those of the files that have any, by the attributes in dir or else in tree.
func (r Repo) conversions(ctx context.Context, tree, dir string, files []string) (map[string]conversion, error) {
	if len(files) == 0 || r.objects(layAsks).withoutAttributes(ctx, tree, dir, files) {
		return nil, nil
	}
	index, err := r.newTempIndex(dir)
	if err != nil {
		return nil, err
	}
	defer index.remove()
	if _, err := index.run(ctx, nil, "read-tree", "--end-of-options", tree); err != nil {
		return nil, err
	}
	return index.conversions(ctx, files)
}

// conversions returns those of the files that have any, by the attributes in the folder or else in the index.
func (x tempIndex) conversions(ctx context.Context, files []string) (map[string]conversion, error) {
	out, err := x.run(ctx, joinNUL(files), "check-attr", "-z", "--stdin", "--all")
	found := map[string]conversion{}
	for fields := strings.Split(out, "\x00"); len(fields) >= 3; fields = fields[3:] {
		file, name, value := fields[0], fields[1], fields[2]
		c := found[file]
		switch {
		case name == "text" || name == "eol" || name == "crlf":
			c.lineEndings += name + "=" + value + " "
		case name == "filter":
			c.filter = value
		case name == "working-tree-encoding":
			c.encoding = value
		case name == "ident" && value != "unset":
			c.ident = value
		default:
			continue
		}
		found[file] = c
	}
	return found, err
}

// roundTrip checks laid files out again, beneath temp, which itself holds no attributes.
type roundTrip struct {
	Laid
	repo Repo
	temp string
}

// laidFiles tests the files that were stored under the applied conversions.
func (t roundTrip) laidFiles(ctx context.Context, files []string, applied map[string]conversion) (distorted []string, err error) {
	if len(applied) == 0 {
		return nil, nil
	}
	trusted, err := t.repo.conversions(ctx, t.Trusted, t.temp, files)
	if err != nil {
		return nil, err
	}
	refiltered, err := t.refiltered(ctx, files)
	if err != nil {
		return nil, err
	}
	var doubtful []string
	for file, now := range applied {
		if now.ident != "" {
			text, err := os.ReadFile(filepath.Join(t.From, file))
			if err != nil {
				return nil, err
			}
			if identText().Match(withoutIdentHashes(text)) {
				distorted = append(distorted, file)
			}
		}
		then := trusted[file]
		// What the project's own filter drops must not be blamed on a new rule for line endings.
		same := now == then || now.filter != "" && now.content() == then.content()
		if !same || t.Moved[file] || refiltered[file] {
			doubtful = append(doubtful, file)
		}
	}
	differing, err := t.differing(ctx, t.From, doubtful)
	return append(distorted, differing...), err
}

// underNewRules tests what changed attributes do on the way out, where git reads them from the tree.
func (t roundTrip) underNewRules(ctx context.Context, files []string, applied map[string]conversion) (distorted []string, err error) {
	entries, err := t.repo.treeEntries(ctx, t.Tree)
	if err != nil {
		return nil, err
	}
	now, err := t.repo.conversions(ctx, t.Tree, t.temp, slices.Sorted(maps.Keys(entries)))
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if now[file] != applied[file] { // A stored .gitattributes can read otherwise than the file: it ends at a NUL.
			distorted = append(distorted, file)
		}
	}
	for _, file := range t.Paths {
		delete(entries, file)
	}
	maps.DeleteFunc(entries, func(_ string, entry treeEntry) bool { return entry.mode != modeFile && entry.mode != modeExecutable })
	others := slices.Sorted(maps.Keys(entries))
	then, err := t.repo.conversions(ctx, t.Base, t.temp, others)
	if err != nil {
		return nil, err
	}
	others = slices.DeleteFunc(others, func(file string) bool { return now[file].content() == then[file].content() })
	before, err := t.checkOut(ctx, t.Base, others)
	if err != nil {
		return nil, err
	}
	differing, err := t.differing(ctx, before, others)
	return append(distorted, differing...), err
}

// checkOut writes some files of a tree to a new folder. Where a filter fails, files are missing there.
func (t roundTrip) checkOut(ctx context.Context, tree string, files []string) (dir string, err error) {
	if dir, err = os.MkdirTemp(t.temp, ""); err != nil || len(files) == 0 {
		return dir, err
	}
	slices.Sort(files)
	if err := t.repo.Furnish(ctx, tree, dir, files); err != nil {
		return "", err
	}
	if err := t.repo.ExportFiles(ctx, tree, dir, files); err != nil && (ctx.Err() != nil || !aboutFile(err)) {
		return "", err
	}
	return dir, nil
}

// differing returns the files that a checkout of the tree has otherwise than the folder want.
func (t roundTrip) differing(ctx context.Context, want string, files []string) ([]string, error) {
	got, err := t.checkOut(ctx, t.Tree, files)
	if err != nil {
		return nil, err
	}
	var differing []string
	for _, file := range files {
		same, err := sameContent(filepath.Join(want, file), filepath.Join(got, file))
		if err != nil && !isMissing(err) {
			return nil, err
		} else if !same {
			differing = append(differing, file)
		}
	}
	return differing, nil
}

var (
	identHash  = lazy.Regexp(`\$Id: [0-9a-f]{40}([0-9a-f]{24})? \$`)
	identText  = lazy.Regexp(`\$Id:[^$\n]*\$`)
	lineEnding = lazy.Regexp(`\r+\n`)
)

func withoutIdentHashes(text []byte) []byte {
	return identHash().ReplaceAllLiteral(text, []byte("$Id$"))
}

// sameContent reports whether the file got gives back the file want. Only unequal files are read whole.
func sameContent(want, got string) (bool, error) {
	wantSum, err := sha256Of(want)
	if err != nil {
		return false, err
	}
	if gotSum, err := sha256Of(got); err != nil || gotSum == wantSum {
		return err == nil, err
	}
	gotText, err := os.ReadFile(got)
	if err != nil {
		return false, err
	}
	// LFS can be told to check out pointers.
	if bytes.HasPrefix(gotText, []byte("version https://git-lfs")) && bytes.Contains(gotText, []byte("\noid sha256:"+wantSum+"\n")) {
		return true, nil
	}
	wantText, err := os.ReadFile(want)
	if err != nil || bytes.IndexByte(wantText, 0) >= 0 { // A binary file has no lines.
		return false, err
	}
	plain := func(text []byte) []byte {
		return withoutIdentHashes(lineEnding().ReplaceAllLiteral(text, []byte("\n")))
	}
	return bytes.Equal(plain(wantText), plain(gotText)), nil
}

func sha256Of(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
