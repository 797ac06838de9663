// Package campaign holds a campaign's configuration, its contracts, the ledger, and the state
// folded from the ledger.
//
// Operations that say no return a [schema.Refusal]; any other error is a fault of the machine.
// A Campaign is safe for concurrent use, also beside other processes.
package campaign

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/ledger"
	"github.com/runagent/runagent/schema"
)

// Campaign is an open campaign, with its configuration as it was when opened.
type Campaign struct {
	// Home is the top of the home repository, with symlinks resolved.
	Home   string
	Config Config
	// Here is the contract whose candidate the campaign was opened from, if any.
	Here string
	// Progress, if set, hears how far the hashing of an input or artifact has come.
	Progress func(path string, done, total int64)
	// Cluster, if set, does the runs and checks.
	Cluster Cluster

	document *schema.Document
	store    ledger.Store
	// standalone marks a configuration that is in no file.
	standalone bool

	mu        sync.Mutex
	checkouts map[string]checkout
	bases     map[string]evidence.Manifest
	runs      map[string]sizedRuns
}

// pointerFile leads from a candidate, or from another repository's git folder, to the campaign.
const pointerFile = "runagent-campaign.json"

type pointer struct {
	Version int `json:"version"`
	// Home may be relative to the pointer's folder.
	Home     string `json:"home"`
	Contract string `json:"contract,omitempty"`
}

// Open finds the campaign that dir belongs to: dir may be any folder of the home repository,
// of another of its repositories, or of a candidate. It writes nothing.
func Open(dir string) (*Campaign, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	at, ok := locate(dir)
	if !ok {
		return nil, schema.Refuse(noCampaign(dir))
	}
	c := newCampaign(at.Home)
	c.Here = at.Contract
	if err := c.readConfig(); err != nil {
		return nil, err
	}
	return c, nil
}

// noCampaign names a configuration that an editor saved with a further extension.
func noCampaign(dir string) schema.Reason {
	reason := schema.Because(schema.InvalidInput, "runagent init", "there is no campaign/campaign.yaml in %s or above it", dir)
	if near, _ := fs.Glob(os.DirFS(dir), "campaign/campaign.*.txt"); len(near) > 0 {
		reason.Message += "; " + near[0] + " has .txt added to its name"
		reason.Next = Command("mv", near[0], strings.TrimSuffix(near[0], ".txt"))
	}
	return reason
}

// Reopen is [Open] for the same campaign. It does not look again for the repositories that stayed in place.
func (c *Campaign) Reopen() (*Campaign, error) {
	if c.standalone {
		return c, nil
	}
	now, err := Open(c.Home)
	if err != nil {
		return nil, err
	}
	now.Cluster = c.Cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, known := range c.checkouts {
		if now.Config.Repos[name].dir == known.Dir {
			now.checkouts[name] = known
		}
	}
	return now, nil
}

func newCampaign(home string) *Campaign {
	return &Campaign{
		Home: home, store: ledger.Store{Dir: filepath.Join(home, "campaign", "runtime")},
		checkouts: map[string]checkout{}, bases: map[string]evidence.Manifest{}, runs: map[string]sizedRuns{},
	}
}

// locate prefers a candidate's pointer to any configuration beneath it, because the candidate
// of the home repository holds a copy of campaign/ that must never be used.
func locate(dir string) (pointer, bool) {
	var found pointer
	for ; ; dir = filepath.Dir(dir) {
		if p, ok := readPointer(dir); ok && p.Contract != "" {
			return p, true
		}
		if found.Home == "" && ConfigFile(dir) != "" {
			found.Home = dir
		}
		if p, ok := readPointer(filepath.Join(dir, ".git")); ok && found.Home == "" {
			found = p
		}
		if dir == filepath.Dir(dir) {
			return found, found.Home != ""
		}
	}
}

func readPointer(dir string) (p pointer, ok bool) {
	data, err := os.ReadFile(filepath.Join(dir, pointerFile))
	ok = err == nil && json.Unmarshal(data, &p) == nil && p.Version == 1
	if ok && !filepath.IsAbs(p.Home) {
		p.Home = filepath.Join(dir, p.Home)
	}
	return p, ok
}

func writePointer(dir, home, contract string) error {
	file := filepath.Join(dir, pointerFile)
	data, err := json.Marshal(pointer{Version: 1, Home: home, Contract: contract})
	if have, _ := os.ReadFile(file); err != nil || bytes.Equal(have, data) {
		return err
	}
	return disk.WriteFile(file, data)
}

// Dir is the campaign's folder.
func (c *Campaign) Dir() string { return filepath.Join(c.Home, "campaign") }

func (c *Campaign) runtime(parts ...string) string {
	return filepath.Join(append([]string{c.store.Dir}, parts...)...)
}

// Checkout is where a canonical checkout lies.
type Checkout struct {
	// Dir is its top, and CommonDir its .git folder, which its worktrees share.
	Dir, CommonDir string
}

// Checkout finds the canonical checkout of a repository, or refuses if it is none.
func (c *Campaign) Checkout(ctx context.Context, name string) (Checkout, error) {
	found, err := c.checkout(ctx, name)
	return Checkout{Dir: found.Dir, CommonDir: found.CommonDir}, err
}

// checkout is a canonical checkout to run git in.
type checkout struct {
	git.Repo
	CommonDir string
}

func (c *Campaign) checkout(ctx context.Context, name string) (checkout, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.checkouts[name]; ok {
		return known, nil
	}
	repo, ok := c.Config.Repos[name]
	if !ok {
		return checkout{}, c.invalid([]string{"repos"}, "the repository %q is in use by a contract: add it again", name)
	}
	top, common, err := git.Find(ctx, repo.dir)
	switch {
	case errors.Is(err, git.ErrNoRepo):
		return checkout{}, c.invalid([]string{"repos", name}, "%s is not a git repository: correct the path, or run git init there", repo.dir)
	case err != nil:
		return checkout{}, err
	case top.Dir != repo.dir:
		return checkout{}, c.invalid([]string{"repos", name}, "%s is inside a repository: name its top folder, %s", repo.dir, top.Dir)
	}
	c.checkouts[name] = checkout{top, common}
	return c.checkouts[name], nil
}

// CheckRepos refuses unless every repository exists and has a commit.
func (c *Campaign) CheckRepos(ctx context.Context) error {
	var found schema.Findings
	for _, name := range c.Config.RepoNames() {
		checkout, err := c.checkout(ctx, name)
		if err == nil {
			_, err = checkout.Head(ctx)
		}
		if errors.Is(err, git.ErrNoCommit) {
			reason := c.Invalid([]string{"repos", name}, "the repository %s has no commit yet: make one", checkout.Dir)
			reason.Next = Command("git", "-C", checkout.Dir, "commit", "--allow-empty", "-m", "Start")
			err = schema.Refuse(reason)
		}
		found.Take(err)
	}
	return found.Err()
}

// Invalid words a problem with the configuration, with the line of the key at the given path.
func (c *Campaign) Invalid(at []string, format string, args ...any) schema.Reason {
	return c.document.Invalid(at, format, args...)
}

func (c *Campaign) invalid(at []string, format string, args ...any) error {
	return schema.Refuse(c.Invalid(at, format, args...))
}

// Folder is where a contract's candidate, scratch checkout and agent sessions are kept:
// under $XDG_STATE_HOME, outside every repository.
func (c *Campaign) Folder(s *State) (string, error) {
	if s.folder != "" {
		return s.folder, nil
	}
	root, err := StateDir()
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("%s-%s", filepath.Base(c.Home), evidence.Digest([]byte(c.Home))[:8])
	if s.ID == "" {
		return filepath.Join(root, name, "_campaign"), nil
	}
	// The first record's hash keeps a new campaign at the same path out of an old one's work.
	return filepath.Join(root, name, s.ID+"-"+s.first[:6]), nil
}

// StateDir is the folder beneath which every campaign of this user keeps its candidates.
func StateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "runagent"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "runagent"), err
}
