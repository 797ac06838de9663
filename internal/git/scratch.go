package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/runagent/runagent/internal/lazy"
)

// Scratch asks for a repository of its own around a copy of some work. It reads the user's
// objects, and shares nothing else with the user's repository.
type Scratch struct {
	// Dir holds exactly Files, and no .git. Changed are the paths in which those differ from Parent.
	Dir            string
	Files, Changed []string
	Parent         string
	// Branch is checked out. Target, if set, is a branch that stands at Parent, here and on "origin".
	Branch, Target string
	// Message is that of the commit of Files, which becomes HEAD.
	Message string

	// Staged, if set, is a tree to stage instead, with HEAD left at Parent, as a hook expects.
	// Stale are then the files of Dir that are not as it has them, and that git is to overlook.
	Staged string
	Stale  []string
}

// MakeScratch makes the folder a repository with a clean working tree and r's tags.
func (r Repo) MakeScratch(ctx context.Context, s Scratch) error {
	gitDir := filepath.Join(s.Dir, ".git")
	borrowed, err := r.newGitDir(ctx, gitDir, s.Staged != "")
	if err != nil {
		return err
	}
	head, tree := s.Parent, s.Staged
	if tree == "" {
		if tree, err = borrowed.scratchTree(ctx, s); err != nil {
			return err
		}
		if head, err = borrowed.CommitTree(ctx, tree, s.Message, s.Parent); err != nil {
			return err
		}
	}
	refs := map[string]string{}
	if s.Target != "" {
		refs["refs/heads/"+s.Target] = s.Parent
		refs["refs/remotes/origin/"+s.Target] = s.Parent
	}
	refs["refs/heads/"+s.Branch] = head
	if err := r.writeRefs(ctx, gitDir, "ref: refs/heads/"+s.Branch, refs); err != nil {
		return err
	}
	return borrowed.indexScratch(ctx, s.Dir, tree, s.Stale)
}

// scratchTree stores the tree that holds just the files, as git would store them on landing.
func (r Repo) scratchTree(ctx context.Context, s Scratch) (string, error) {
	entries, err := r.treeEntries(ctx, s.Parent)
	if err != nil {
		return "", err
	}
	paths, absent := slices.Clone(s.Changed), maps.Clone(entries)
	for _, file := range s.Files {
		if delete(absent, file); entries[file].id == "" {
			paths = append(paths, file)
		}
	}
	for file, entry := range absent {
		if entry.mode != modeGitlink {
			paths = append(paths, file)
		}
	}
	slices.Sort(paths)
	paths = slices.DeleteFunc(slices.Compact(paths), func(file string) bool { return gitlinkAbove(entries, file) != "" })
	if len(paths) == 0 {
		return s.Parent + "^{tree}", nil
	}
	// This commit never lands, so a stray file's line endings need not stop it.
	return r.lay(ctx, s.Parent, s.Dir, paths, "-c", "core.safecrlf=false")
}

// indexScratch writes the index of a tree whose files are in dir, and makes a repository of each
// submodule that has files there.
func (r Repo) indexScratch(ctx context.Context, dir, tree string, stale []string) error {
	entries, err := r.treeEntries(ctx, tree)
	if err != nil {
		return err
	}
	// The scratch repository has no filter's program or key, so it cannot compare those files.
	filtered, err := r.filtered(ctx, dir, entries)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for name, entry := range entries {
		if entry.mode != modeGitlink || root.MkdirAll(name, 0o777) != nil { // A file may have taken its place.
			continue
		}
		if err := r.scratchSubmodule(ctx, dir, name, entry.id); err != nil {
			return fmt.Errorf("submodule %q: %w", name, err)
		}
	}
	return writeIndex(dir, filepath.Join(dir, ".git"), entries, len(strings.TrimSuffix(tree, "^{tree}"))/2, slices.Concat(filtered, stale))
}

func (r Repo) scratchSubmodule(ctx context.Context, top, name, commit string) error {
	sub, filled := r.submoduleAt(name)
	info, err := lstatIn(top, name)
	if err != nil || !filled || info == nil || !info.IsDir() {
		return err
	}
	dir := filepath.Join(top, name)
	if requireEmpty(dir) == nil || !sub.HasCommit(ctx, commit) {
		return nil
	}
	gitDir := filepath.Join(dir, ".git")
	if sub, err = sub.newGitDir(ctx, gitDir, false); err != nil {
		return err
	}
	if err := sub.writeRefs(ctx, gitDir, commit, nil); err != nil {
		return err
	}
	return sub.indexScratch(ctx, dir, commit, nil)
}

// filtered returns the files that have a filter, under the attributes in dir.
func (r Repo) filtered(ctx context.Context, dir string, entries map[string]treeEntry) (files []string, err error) {
	names := slices.Collect(maps.Keys(entries))
	if !slices.ContainsFunc(names, func(name string) bool { return path.Base(name) == ".gitattributes" }) && !exists(dir+"/.git/info/attributes") {
		return nil, nil
	}
	out, err := output(Repo{Dir: dir, GitDir: ".git"}.command(ctx, "check-attr", "-z", "--stdin", "filter"), joinNUL(names))
	for fields := strings.Split(out, "\x00"); len(fields) >= 3; fields = fields[3:] {
		if fields[2] != "unspecified" && fields[2] != "unset" {
			files = append(files, fields[0])
		}
	}
	return files, err
}

// newGitDir makes a git folder with no refs and no index yet, and returns r storing its new objects there.
func (r Repo) newGitDir(ctx context.Context, gitDir string, forHooks bool) (Repo, error) {
	commonDir, err := r.commonDir(ctx)
	if err != nil {
		return r, err
	}
	config, err := r.config(ctx)
	if err != nil {
		return r, err
	}
	borrowed, err := r.Borrow(commonDir, gitDir)
	for _, folder := range []string{"hooks", "info", "refs/heads", "refs/tags"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(gitDir, folder), 0o777))
	}
	for _, file := range []string{"shallow", "info/exclude", "info/attributes"} {
		err = errors.Join(err, copyIfPresent(filepath.Join(commonDir, file), filepath.Join(gitDir, file)))
	}
	return borrowed, errors.Join(err, os.WriteFile(filepath.Join(gitDir, "config"), config.forScratch(forHooks), 0o666))
}

// writeRefs writes HEAD, r's tags and the given refs.
func (r Repo) writeRefs(ctx context.Context, gitDir, head string, refs map[string]string) error {
	var packed string
	var err error
	if dir := r.plainDir(); dir == "" || mayHaveRefs(dir, "refs/tags") {
		packed, err = output(r.command(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"), nil)
	}
	for name, commit := range refs {
		packed += commit + " " + name + "\n"
	}
	return errors.Join(err,
		os.WriteFile(filepath.Join(gitDir, "packed-refs"), []byte(packed), 0o666),
		os.WriteFile(filepath.Join(gitDir, "HEAD"), []byte(head+"\n"), 0o666))
}

var (
	// scratchKeys say how files are compared, and who the user is.
	scratchKeys = strings.Fields("core.autocrlf core.eol core.whitespace user.name user.email")
	// notForHooks matches the keys that lead out of the repository, run a program or may hold a login.
	notForHooks = lazy.Regexp(`^(?:branch|commit|core|credential|diff|extensions|filter|gpg|hook|http|imap|include|includeif|index|lfs|` +
		`maintenance|merge|remote|sendemail|submodule|tag|url|user)\.|(?:token|pass|password|secret|key)$`)
)

// forScratch returns a scratch repository's configuration. Hooks also get the repository's keys
// that are not git's own, which is where they keep their settings.
func (all settings) forScratch(forHooks bool) []byte {
	config := gitconfig.New()
	config.Section("core").SetOption("repositoryformatversion", "0").SetOption("filemode", "true").SetOption("bare", "false")
	config.Section("gc").SetOption("auto", "0")
	if format := all.get("extensions.objectformat"); format != "" {
		config.Section("core").SetOption("repositoryformatversion", "1")
		config.Section("extensions").SetOption("objectformat", format)
	}
	for _, s := range all {
		own := s.scope == "local" || s.scope == "worktree"
		if slices.Contains(scratchKeys, s.key) || forHooks && own && !notForHooks().MatchString(s.key) {
			first, last := strings.IndexByte(s.key, '.'), strings.LastIndexByte(s.key, '.')
			config.AddOption(s.key[:first], s.key[min(first+1, last):last], s.key[last+1:], s.value)
		}
	}
	var text strings.Builder
	_ = gitconfig.NewEncoder(&text).Encode(config) // A builder takes all.
	return []byte(text.String())
}

func copyIfPresent(from, to string) error {
	data, err := os.ReadFile(from)
	if isMissing(err) {
		return nil
	} else if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o666)
}
