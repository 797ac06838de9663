package forgetest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage"
)

// hubGit is a bare repository. Commits are written in process, as a benchmark makes thousands;
// git itself serves and merges them.
type hubGit struct {
	program, dir string
	store        storage.Storer
}

// hubGitEnv lets any commit be fetched by its id, and keeps pushed objects loose, where store finds them.
var hubGitEnv = []string{
	"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_HTTP_EXPORT_ALL=1",
	"GIT_CONFIG_PARAMETERS='uploadpack.allowAnySHA1InWant=true' 'http.receivepack=true' 'receive.unpackLimit=1000000' " +
		"'receive.autogc=false' 'receive.hideRefs=refs/pull' 'receive.denyDeletes=true'",
}

func newHubGit(program, root, name string) (*hubGit, error) {
	dir := filepath.Join(root, name+".git")
	repo, err := git.PlainInitWithOptions(dir, &git.PlainInitOptions{Bare: true, InitOptions: git.InitOptions{DefaultBranch: plumbing.Main}})
	if err != nil {
		return nil, err
	}
	return &hubGit{program, dir, repo.Storer}, nil
}

// commit writes one whose id the serial makes unique. With no parent it is a root.
func (h *hubGit) commit(parent, author string, serial int64, files map[string]string) (string, error) {
	by := object.Signature{Name: author, Email: author + "@example.com", When: time.Now()}
	commit := &object.Commit{Author: by, Committer: by, Message: fmt.Sprintf("Change %d\n", serial)}
	if parent != "" {
		p, err := object.GetCommit(h.store, plumbing.NewHash(parent))
		if err != nil {
			return "", fmt.Errorf("%s: %w", parent, err)
		}
		commit.ParentHashes, commit.TreeHash = []plumbing.Hash{p.Hash}, p.TreeHash
	}
	var err error
	if commit.TreeHash, _, err = h.tree(commit.TreeHash, files); err != nil {
		return "", err
	}
	id, err := h.write(commit.Encode)
	return id.String(), err
}

// tree writes old, which may be zero, with the files changed.
func (h *hubGit) tree(old plumbing.Hash, files map[string]string) (id plumbing.Hash, empty bool, err error) {
	entries := map[string]object.TreeEntry{}
	if !old.IsZero() {
		tree, err := object.GetTree(h.store, old)
		if err != nil {
			return id, false, err
		}
		for _, entry := range tree.Entries {
			entries[entry.Name] = entry
		}
	}
	below := map[string]map[string]string{}
	for name, content := range files {
		if dir, rest, nested := strings.Cut(name, "/"); nested {
			if below[dir] == nil {
				below[dir] = map[string]string{}
			}
			below[dir][rest] = content
		} else if content == "" {
			delete(entries, name)
		} else {
			blob := &plumbing.MemoryObject{}
			blob.SetType(plumbing.BlobObject)
			_, _ = blob.Write([]byte(content))
			if id, err = h.put(blob); err != nil {
				return id, false, err
			}
			entries[name] = object.TreeEntry{Name: name, Mode: filemode.Regular, Hash: id}
		}
	}
	for dir, files := range below {
		var old plumbing.Hash
		if entries[dir].Mode == filemode.Dir {
			old = entries[dir].Hash
			delete(entries, dir)
		}
		if id, empty, err = h.tree(old, files); err != nil {
			return id, false, err
		} else if !empty {
			entries[dir] = object.TreeEntry{Name: dir, Mode: filemode.Dir, Hash: id}
		}
	}
	tree := &object.Tree{Entries: slices.Collect(maps.Values(entries))}
	sort.Sort(object.TreeEntrySorter(tree.Entries))
	id, err = h.write(tree.Encode)
	return id, len(entries) == 0, err
}

func (h *hubGit) write(encode func(plumbing.EncodedObject) error) (plumbing.Hash, error) {
	encoded := &plumbing.MemoryObject{}
	if err := encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	return h.put(encoded)
}

func (h *hubGit) put(encoded plumbing.EncodedObject) (plumbing.Hash, error) {
	if h.store.HasEncodedObject(encoded.Hash()) == nil {
		return encoded.Hash(), nil
	}
	return h.store.SetEncodedObject(encoded)
}

// setRef renames, where go-git would write in place and let a fetch see an empty file.
func (h *hubGit) setRef(name, commit string) error {
	temporary, file := filepath.Join(h.dir, "new-ref"), filepath.Join(h.dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(temporary, []byte(commit+"\n"), 0o644), os.Rename(temporary, file))
}

// contains reports whether commit is tip or one of its ancestors.
func (h *hubGit) contains(tip, commit string) bool {
	t, err := object.GetCommit(h.store, plumbing.NewHash(tip))
	if err != nil {
		return false
	}
	c, err := object.GetCommit(h.store, plumbing.NewHash(commit))
	if err != nil {
		return false
	}
	found, _ := c.IsAncestor(t)
	return found
}

// mergeBase is "" if there is none.
func (h *hubGit) mergeBase(a, b string) string {
	find := exec.Command(h.program, "--git-dir", h.dir, "merge-base", a, b)
	find.Env = hubGitEnv
	out, _ := find.Output()
	return strings.TrimSpace(string(out))
}

// signed reports whether a commit carries a signature, whoever made it.
func (h *hubGit) signed(commit string) bool {
	c, err := object.GetCommit(h.store, plumbing.NewHash(commit))
	return err == nil && c.PGPSignature != ""
}

func (h *hubGit) merges(base, head string) (bool, error) {
	if h.contains(head, base) {
		return true, nil
	}
	tree, err := h.mergeTree(base, head)
	return tree != "", err
}

// mergeTree gives "" for a conflict.
func (h *hubGit) mergeTree(base, head string) (string, error) {
	merge := exec.Command(h.program, "--git-dir", h.dir, "merge-tree", "--write-tree", "--allow-unrelated-histories", base, head)
	merge.Env = hubGitEnv
	switch out, err := merge.CombinedOutput(); {
	case err == nil:
		return strings.TrimSpace(string(out)), nil
	case merge.ProcessState.ExitCode() == 1:
		return "", nil
	default:
		return "", fmt.Errorf("git merge-tree, which needs git 2.38: %w: %s", err, out)
	}
}

// merge writes the commit that brings head into base.
func (h *hubGit) merge(base, head, message string, squash bool) (string, error) {
	tree, err := h.mergeTree(base, head)
	if tree == "" {
		return "", cmp.Or(err, fmt.Errorf("%s conflicts with %s", head, base))
	}
	by := object.Signature{Name: "owner", Email: "owner@example.com", When: time.Now()}
	commit := &object.Commit{Author: by, Committer: by, Message: message, TreeHash: plumbing.NewHash(tree), ParentHashes: []plumbing.Hash{plumbing.NewHash(base)}}
	if !squash {
		commit.ParentHashes = append(commit.ParentHashes, plumbing.NewHash(head))
	}
	id, err := h.write(commit.Encode)
	return id.String(), err
}

// Clone implements World.
func (g *FakeGitHub) Clone(repo, dir string) {
	g.t.Helper()
	source := func() string {
		defer g.lock()()
		return g.repo(repo).git.dir
	}()
	clone(g.t, g, g.git, source, repo, dir)
}

var hubGitPath = regexp.MustCompile(`^/([^/]+/[^/]+?)(?:\.git)?(/info/refs|/git-upload-pack|/git-receive-pack)$`)

// serveGit takes a token as the password. A push moves the pull requests of its branches.
func (g *FakeGitHub) serveGit(w http.ResponseWriter, r *http.Request) {
	m := hubGitPath.FindStringSubmatch(r.URL.Path)
	if m == nil {
		http.NotFound(w, r)
		return
	}
	_, secret, _ := r.BasicAuth()
	push := m[2] == "/git-receive-pack"
	repo, status := g.admitGit(m[1], secret, push || r.URL.Query().Get("service") == "git-receive-pack")
	if repo == nil {
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		http.Error(w, http.StatusText(status), status)
		return
	}
	body, err := io.ReadAll(r.Body) // CGI takes no chunks.
	if err != nil {
		return
	}
	r = r.Clone(r.Context())
	r.URL.Path, r.Body, r.ContentLength, r.TransferEncoding = "/"+repo.name+".git"+m[2], io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	backend := &cgi.Handler{Path: g.git, Dir: g.root, Args: []string{"http-backend"}, Env: append([]string{"GIT_PROJECT_ROOT=" + g.root}, hubGitEnv...), Stderr: io.Discard}
	if push {
		defer g.lock()() // The API shows the push as soon as git has its answer.
		defer g.pushed(repo)
		env, err := g.pushEnv(secret)
		if err != nil {
			g.t.Errorf("fake GitHub: before a push: %v", err)
		}
		backend.Env = append(backend.Env, env...)
	}
	backend.ServeHTTP(w, r)
}

func (g *FakeGitHub) admitGit(name, secret string, push bool) (*hubRepo, int) {
	defer g.lock()()
	login, repo := g.bearer(secret), g.repos[strings.ToLower(name)]
	switch {
	case login == "":
		return nil, http.StatusUnauthorized
	case repo == nil || g.right(repo, login) == "none":
		return nil, http.StatusNotFound
	case push && !g.canWrite(repo, login), !g.permits(login, "contents", push):
		return nil, http.StatusForbidden
	}
	return repo, http.StatusOK
}

func (g *FakeGitHub) pushed(repo *hubRepo) {
	refs, err := repo.git.store.IterReferences()
	if err == nil {
		err = refs.ForEach(func(ref *plumbing.Reference) error {
			branch, ok := strings.CutPrefix(ref.Name().String(), "refs/heads/")
			if !ok || repo.branches[branch] == ref.Hash().String() {
				return nil
			}
			return g.moveBranch(repo, branch, ref.Hash().String())
		})
	}
	if err != nil {
		g.t.Errorf("fake GitHub: after a push: %v", err)
	}
}
