package evidence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kballard/go-shellquote"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// controlRecords is the folder that holds the ledger. It is never source and never an artifact.
const controlRecords = "campaign/runtime"

// ScanOptions says which files [Scan] binds besides the ones git lists, and which it leaves out.
type ScanOptions struct {
	// GitDir is the repository's git directory. When it is empty, the tree's .git is used.
	GitDir string
	// Baseline's paths are bound even if git now ignores them or no longer tracks them.
	// When it is nil, the files of HEAD are.
	Baseline Manifest
	// Exclude holds globs, as [Match] reads them, of files that are neither bound nor read.
	Exclude []string
}

// Scan reads every byte of the working tree whose top is dir: each file that is tracked, in the
// baseline, or untracked and not ignored, in submodules and nested repositories too. Git supplies
// only the names, so no index flag, filter or timestamp can hide a change. Left out are .git,
// campaign/runtime at the top, and files that are absent. The result is never nil.
//
// A dir that is no repository, an unreadable file or folder, and a special file at a bound path
// give a [schema.Refusal].
func Scan(ctx context.Context, dir string, o ScanOptions) (Manifest, error) {
	s, err := newScan(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(s.root) }()
	s.exclude, s.withHead = append([]string{controlRecords}, o.Exclude...), o.Baseline == nil
	return s.finish(ctx, s.repository(ctx, git.Repo{Dir: dir, GitDir: o.GitDir}, "", o.Baseline.Paths()))
}

// Hash reads the given paths under dir as [Scan] would, without git. A path that is absent,
// is a folder or lies beneath a symlink has no entry.
func Hash(ctx context.Context, dir string, paths []Path) (Manifest, error) {
	s, err := newScan(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(s.root) }()
	_, err = s.read(ctx, sortedSet(slices.Clone(paths)))
	return s.finish(ctx, err)
}

// scan gathers the entries of one tree, and every reason why it cannot be bound.
type scan struct {
	dir      string
	root     int
	exclude  []string
	withHead bool
	entries  Manifest

	mu      sync.Mutex
	reasons []schema.Reason
}

func newScan(dir string) (*scan, error) {
	root, err := openRoot(dir)
	if absent(err) || errors.Is(err, fs.ErrPermission) {
		next := shellquote.Join("ls", "-ld", "--", dir)
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, next, "%q is not a folder that can be read: %v", dir, errors.Unwrap(err)).About(dir))
	}
	return &scan{dir: dir, root: root, entries: Manifest{}}, err
}

func (s *scan) finish(ctx context.Context, err error) (Manifest, error) {
	slices.SortFunc(s.reasons, func(a, b schema.Reason) int { return cmp.Compare(a.Message, b.Message) })
	reasons := slices.CompactFunc(s.reasons, func(a, b schema.Reason) bool { return a.Message == b.Message })
	for _, err := range []error{ctx.Err(), err, schema.Refuse(reasons...)} {
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(s.entries, func(a, b Entry) int { return strings.Compare(string(a.Path), string(b.Path)) })
	return slices.CompactFunc(s.entries, func(a, b Entry) bool { return a.Path == b.Path }), nil
}

// repository reads the repository at prefix. The paths known beforehand, from the baseline or from HEAD, are hashed
// while the tree is searched for others.
func (s *scan) repository(ctx context.Context, repo git.Repo, prefix Path, known []Path) error {
	var listed, folders []Path
	group, both := errgroup.WithContext(ctx)
	heads := make(chan []Path, 2) // The first few of HEAD's paths, and then all.
	group.Go(func() (err error) {
		if s.withHead {
			known, err = listHead(both, repo, prefix, heads)
		} else {
			heads <- known
		}
		if close(heads); err != nil {
			return s.explain(err, prefix)
		}
		listing, err := s.list(both, repo, prefix, known)
		listed = s.listed(prefix, listing)
		return s.explain(err, prefix)
	})
	group.Go(func() error {
		var done []Path
		for paths := range heads {
			more, err := s.read(both, notIn(slices.Clone(paths), done))
			if err != nil {
				return err
			}
			done = paths
			folders = append(folders, more...)
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	more, err := s.read(ctx, notIn(listed, known))
	if err != nil {
		return err
	}
	return s.descend(ctx, repo, prefix, append(folders, more...))
}

// list asks git for the files of the repository at prefix, but not for those parts of the tree in which it could
// name no file that exists and is not known.
func (s *scan) list(ctx context.Context, repo git.Repo, prefix Path, known []Path) (git.Listing, error) {
	if prefix != "" {
		return repo.ListFiles(ctx)
	}
	const mostNames = 100
	var within []string
	// Unless its git folder was named, or has just answered, git has yet to say that this is a repository.
	if len(known) > 0 && (s.withHead || repo.GitDir != "") {
		var err error
		if within, err = strangers(s.root, ".", "", known, mostNames); err != nil || len(within) == mostNames {
			within = nil
		} else if len(within) == 0 {
			return git.Listing{}, nil
		}
	}
	return repo.ListWithin(ctx, within, "/"+controlRecords+"/")
}

// listHead returns the paths of HEAD. It sends them on as well, and before that the first few, to be getting on with.
func listHead(ctx context.Context, repo git.Repo, prefix Path, to chan<- []Path) ([]Path, error) {
	head, err := repo.ListHeadEarly(ctx, func(first []string) { to <- under(prefix, first) })
	if err != nil {
		return nil, err
	}
	all := under(prefix, head)
	to <- all
	return all, nil
}

// descend reads the listed paths that turned out to be folders: submodules, checked out or not,
// nested repositories, and folders that took a file's place.
func (s *scan) descend(ctx context.Context, repo git.Repo, prefix Path, folders []Path) error {
	for _, folder := range folders {
		dir := filepath.Join(s.dir, string(folder))
		names, err := os.ReadDir(dir)
		switch {
		case err != nil:
			err = s.cannotRead(folder, err)
		case slices.ContainsFunc(names, func(e fs.DirEntry) bool { return e.Name() == ".git" }):
			err = s.repository(ctx, git.Repo{Dir: dir}, folder+"/", nil)
		case len(names) > 0:
			err = s.plainFolder(ctx, repo, prefix, folder)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) plainFolder(ctx context.Context, repo git.Repo, prefix, folder Path) error {
	listing, err := repo.ListFolder(ctx, string(folder[len(prefix):]))
	if err != nil {
		return s.explain(err, prefix)
	}
	paths := s.listed(prefix, listing)
	if len(paths) > 0 && len(paths[0]) <= len(folder) {
		// The folder lies inside a repository that git lists as one path, and that scan covers it.
		return nil
	}
	folders, err := s.read(ctx, paths)
	if err != nil {
		return err
	}
	return s.descend(ctx, repo, prefix, folders)
}

// listed returns a listing's paths as a sorted set, and notes the folders that git had to skip.
func (s *scan) listed(prefix Path, listing git.Listing) []Path {
	for _, folder := range under(prefix, listing.Unreadable) {
		if !matchFolder(s.exclude, folder) {
			_ = s.cannotRead(folder, fs.ErrPermission)
		}
	}
	return under(prefix, listing.Paths)
}

// read adds the files among paths to the entries, and returns the folders among them.
func (s *scan) read(ctx context.Context, paths []Path) (folders []Path, err error) {
	start := len(s.entries)
	s.entries = slices.Grow(s.entries, len(paths))[:start+len(paths)]
	found := s.entries[start:]
	err = inBatches(ctx, s.root, len(paths), func(ctx context.Context, r *reader, from, to int) (err error) {
		for i := from; i < to && err == nil; i++ {
			found[i], err = s.readOne(ctx, r, paths[i])
		}
		return err
	})
	s.entries = s.entries[:start]
	for _, entry := range found {
		if entry.kind == kindFolder {
			folders = append(folders, entry.Path)
		} else if entry.kind != kindAbsent {
			s.entries = append(s.entries, entry)
		}
	}
	return folders, err
}

func (s *scan) readOne(ctx context.Context, r *reader, p Path) (Entry, error) {
	if !p.valid() {
		s.refuse(p, "runagent status", "%q is not a clean path inside %s and outside .git", p, s.dir)
		return Entry{}, nil
	}
	if Match(s.exclude, p) {
		// A glob such as "out/*" matches a repository at out/x, but not the files in it.
		if !matchFolder(s.exclude, p) && r.isFolder(p) {
			return Entry{Path: p, kind: kindFolder}, nil
		}
		return Entry{}, nil
	}
	entry, err := r.read(ctx, p, nil)
	if err != nil {
		return Entry{}, s.cannotRead(p, err)
	}
	return entry, nil
}

// cannotRead notes a cause that the user can remove, and returns any other as a fault.
func (s *scan) cannotRead(p Path, err error) error {
	switch {
	case errors.Is(err, errSpecial):
		s.refuse(p, s.command(p, "rm", "--"), "%q cannot be bound: %v; remove it, or exclude it", p, err)
	case errors.Is(err, fs.ErrPermission):
		// Name the outermost folder that is closed, because nothing inside it can be changed first.
		for parent := Path(path.Dir(string(p))); parent != "."; parent = Path(path.Dir(string(parent))) {
			if unix.Faccessat(s.root, string(parent), unix.R_OK|unix.X_OK, 0) != nil {
				p = parent
			}
		}
		s.refuse(p, s.command(p, "chmod", "--", "u+rX"), "%q cannot be read, so it cannot be bound; make it readable, or exclude it", p)
	default:
		return fmt.Errorf("read %q in %s: %w", p, s.dir, err)
	}
	return nil
}

// explain turns git's failure to list the repository at prefix into a refusal.
func (s *scan) explain(err error, prefix Path) error {
	if pipe, ok := errors.AsType[*git.PipeError](err); ok {
		p := prefix + Path(pipe.Path)
		return schema.Refuse(schema.Because(schema.InvalidInput, s.command(p, "rm", "--"),
			"%q is a named pipe, on which git would wait forever; remove it", p).About(string(p)))
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || !exit.Exited() {
		return err
	}
	dir := filepath.Join(s.dir, string(prefix))
	if _, missing := os.Lstat(filepath.Join(dir, ".git")); missing != nil {
		return schema.Refuse(schema.Because(schema.InvalidInput, s.command(prefix, "git", "init", "--"),
			"%q is not the top of a git repository; name the top of one, or make one there", dir).About(dir))
	}
	return schema.Refuse(schema.Because(schema.InvalidInput, shellquote.Join("git", "-C", dir, "fsck"),
		"git cannot list the files of %q; repair that repository, or remove its .git: %v", dir, err).About(dir))
}

func (s *scan) refuse(p Path, next, format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reasons = append(s.reasons, schema.Because(schema.InvalidInput, next, format, args...).About(string(p)))
}

// command returns a shell command that ends in p's full name.
func (s *scan) command(p Path, words ...string) string {
	return shellquote.Join(append(words, filepath.Join(s.dir, string(p)))...)
}

// under returns the names, each with prefix before it, as a sorted set.
func under(prefix Path, names []string) []Path {
	paths := make([]Path, len(names))
	for i, name := range names {
		paths[i] = prefix + Path(name)
	}
	return sortedSet(paths)
}

func sortedSet(paths []Path) []Path {
	slices.Sort(paths)
	return slices.Compact(paths)
}

// notIn removes the known paths from paths. Both are sorted.
func notIn(paths, known []Path) []Path {
	rest := paths[:0]
	for _, p := range paths {
		for len(known) > 0 && known[0] < p {
			known = known[1:]
		}
		if len(known) > 0 && known[0] == p {
			known = known[1:]
		} else {
			rest = append(rest, p)
		}
	}
	return rest
}
