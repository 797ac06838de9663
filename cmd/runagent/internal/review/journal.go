package review

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/ledger"
	"github.com/runagent/runagent/schema"
)

// journal keeps each pull request's records.
type journal interface {
	// update reads the state under the pull request's lock, and appends what decide returns, if anything.
	update(ctx context.Context, ref forge.Ref, decide func(*state) entry) (*state, error)
	// read takes no lock, so nothing that it returns may allow a write to the forge.
	read(ref forge.Ref) (*state, error)
	refs() ([]forge.Ref, error)
	// hold marks a review as alive until release is called or the process dies.
	hold(id string) (release func(), err error)
	held(id string) bool
}

// files is the journal in a campaign's ledger: a stream reviews/OWNER/REPO/N for each pull request.
type files struct {
	home  string
	store ledger.Store
}

func journalOf(c *campaign.Campaign) files {
	return files{c.Home, ledger.Store{Dir: filepath.Join(c.Dir(), "runtime")}}
}

// A Ref with no number names a stream of its own. The zero Ref stands for local branches, which share one.
func stream(ref forge.Ref) string {
	if ref.Number == 0 {
		return "reviews/" + cmp.Or(ref.Repo, "local")
	}
	return path.Join("reviews", ref.Repo, strconv.Itoa(ref.Number))
}

func (f files) read(ref forge.Ref) (*state, error) {
	s := &state{}
	err := recordTypes.Read(f.store, stream(ref), s.applyRecord)
	if damage, ok := errors.AsType[*ledger.CorruptError](err); ok {
		err = f.refuseDamaged(ref, damage)
	}
	return s, err
}

// refuseDamaged says how to start a damaged stream again, and what that costs.
func (f files) refuseDamaged(ref forge.Ref, damage *ledger.CorruptError) error {
	afterwards := "the next sync then reviews the pull request anew"
	switch ref {
	case enabledRef:
		afterwards = "then enable each repository and channel again"
	case digestRef:
		afterwards = "the next digest then tells every merge again"
	}
	if isCommitRef(ref) {
		afterwards = "the next sync then writes the commit's status again"
	}
	file, _ := filepath.Rel(f.home, damage.File)
	head := filepath.Join(f.store.Dir, "heads", stream(ref)+".json")
	return schema.Refuse(schema.Because(schema.LedgerCorrupt, campaign.Command("rm", "-f", f.store.File(stream(ref)), head),
		"%s:%d: %s. Restore the file from a backup, or remove it: %s", file, damage.Line, damage.Problem, afterwards).About(file))
}

func (f files) update(ctx context.Context, ref forge.Ref, decide func(*state) entry) (*state, error) {
	if err := f.store.Prepare(); err != nil {
		return nil, err
	}
	lock, err := disk.Acquire(ctx, filepath.Join(f.store.Dir, "locks", stream(ref)+".lock"))
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	s, err := f.read(ref)
	if err != nil {
		return nil, err
	}
	if data := decide(s); data != nil {
		err = recordTypes.Append(f.store, stream(ref), data, s.applyRecord)
	}
	return s, err
}

func (f files) refs() (refs []forge.Ref, err error) {
	folders := map[string]bool{}
	for _, kind := range []string{"ledger", "heads"} {
		found, err := fs.Glob(os.DirFS(filepath.Join(f.store.Dir, kind)), "reviews/*/*")
		if err != nil {
			return nil, err
		}
		for _, folder := range found {
			if folders[folder] {
				continue
			}
			folders[folder] = true
			names, err := f.store.Streams(folder)
			if err != nil {
				return nil, err
			}
			for _, name := range names {
				if ref, ok := forge.ParseRef(strings.TrimPrefix(folder, "reviews/") + "#" + name); ok {
					refs = append(refs, ref)
				}
			}
		}
	}
	return refs, nil
}

// commitRefs names the streams of a repository's commit statuses.
func (f files) commitRefs(repo string) (refs []forge.Ref, err error) {
	commits, err := f.store.Streams(path.Clean("reviews/" + repo + commitsFolder))
	for _, commit := range commits {
		refs = append(refs, commitRef(repo, commit))
	}
	return refs, err
}

func (f files) liveLock(id string) string {
	return filepath.Join(f.store.Dir, "locks", "reviewing", fileName(id))
}

// fileName makes one segment of a review's id.
func fileName(id string) string { return strings.NewReplacer("/", "+", "#", "+").Replace(id) }

func (f files) hold(id string) (func(), error) {
	lock, err := disk.Try(f.liveLock(id))
	if err != nil {
		return func() {}, err // The file is its holder's.
	}
	return func() {
		_ = os.Remove(f.liveLock(id))
		lock.Release()
	}, nil
}

func (f files) held(id string) bool { return disk.Held(f.liveLock(id)) }
