package review

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/runagent/runagent/cmd/runagent/internal/review/policy"
	"github.com/runagent/runagent/internal/core/instructions"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/mirror"
	"github.com/runagent/runagent/schema"
)

// material is what the mirror holds about a subject.
type material struct {
	policy                   *policy.Policy
	policyFile, policyCommit string
	// malformed is why the policy could not be read, if it could not.
	malformed                error
	base                     string
	diff                     *mirror.Diff
	codeowners, instructions string
	// instructing has the paths that the instructions were read from, or would be if there were a file.
	instructing map[string]bool
}

// folder is beside the campaign's candidates, where no run can read unless it is let in.
func (a *assessor) folder(parts ...string) (string, error) {
	own, err := site.Of(a.Campaign).OwnFolder()
	return filepath.Join(append([]string{filepath.Dir(own)}, parts...)...), err
}

func (a *assessor) open(ctx context.Context, s subject) (*mirror.Mirror, error) {
	dir, err := a.folder("_mirrors", s.mirror+".git")
	if err != nil {
		return nil, err
	}
	return mirror.Open(ctx, dir)
}

func (a *assessor) requestTimeout() time.Duration {
	return cmp.Or(time.Duration(a.Campaign.Config.Forge.Timeout), 30*time.Second)
}

// gather adds the diff and the instructions, unless the subject has no head.
func (a *assessor) gather(ctx context.Context, s subject) (whole material, err error) {
	err = a.inMirror(ctx, s, func(ctx context.Context, repo *mirror.Mirror, m material) (err error) {
		if whole = m; s.head.commit == "" {
			return nil
		}
		if whole.diff, err = repo.Diff(ctx, m.base, s.head.commit); err != nil {
			return err
		}
		var changed []string
		for _, change := range whole.diff.Changes {
			changed = append(changed, change.Paths...)
		}
		read := repo.Reader(m.policyCommit)
		whole.instructing = map[string]bool{}
		whole.instructions, err = instructions.Gather(func(path string) (string, bool, error) {
			whole.instructing[path] = true
			return read(path)
		}, instructions.Above(changed))
		return err
	})
	return whole, err
}

// inMirror fetches a subject, and calls use with the rest of its material. The policy and the
// owners, like the instructions, are from the trusted revision alone.
func (a *assessor) inMirror(ctx context.Context, s subject, use func(context.Context, *mirror.Mirror, material) error) error {
	var m material
	repo, err := a.open(ctx, s)
	if err != nil {
		return err
	}
	defer repo.Close()
	ctx, cancel := context.WithTimeout(ctx, 20*a.requestTimeout())
	defer cancel()
	commits := map[revision]string{}
	for _, r := range []revision{s.trusted, s.base, s.head} {
		if commits[r] != "" || r == (revision{}) {
			continue
		} else if commits[r] = r.commit; r.commit != "" {
			err = repo.Fetch(ctx, s.remote, r.commit, r.ref)
		} else {
			commits[r], err = repo.Tip(ctx, s.remote, r.ref)
		}
		if err != nil {
			return err
		}
	}
	m.policyCommit, m.base = commits[s.trusted], commits[s.base]
	name, content, err := repo.File(m.policyCommit, policy.Files...)
	if m.policyFile, m.malformed = name, err; err == nil {
		m.policy, m.malformed = policy.Read(name, content)
	}
	if m.malformed != nil {
		m.policy, _ = policy.Read("", nil) // The other rules still report.
	}
	name, content, _ = repo.File(m.policyCommit, policy.OwnersFiles[s.kind]...) // It only informs the judge.
	m.codeowners, _ = schema.Text(name, bytes.NewReader(content))
	return use(ctx, repo, m)
}

// export writes the head's files for the judge, and clears away those of reviews that died.
func (a *assessor) export(ctx context.Context, s subject) (string, error) {
	trees, err := a.folder("_reviews")
	if err != nil {
		return "", err
	}
	left, _ := os.ReadDir(trees)
	for _, entry := range left {
		if !a.journal.held(entry.Name()) {
			_ = disk.RemoveAll(filepath.Join(trees, entry.Name()))
		}
	}
	repo, err := a.open(ctx, s)
	if err != nil {
		return "", err
	}
	defer repo.Close()
	dir := filepath.Join(trees, fileName(s.id))
	if err := repo.Fetch(ctx, s.remote, s.head.commit, s.head.ref); err != nil { // The mirror may have started afresh.
		return "", err
	}
	return dir, repo.Export(ctx, s.head.commit, dir)
}
