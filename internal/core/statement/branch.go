package statement

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/schema"
)

// Branch holds a repository's statements. It is an ordinary branch, so that every clone gets it.
const Branch = "runagent-evidence"

// Anyone who may push can write the branch, so these bound what is read.
const (
	// MaxSize is that of one file.
	MaxSize    = 16 << 20
	maxTotal   = 256 << 20
	maxEntries = 110_000
)

// File is a file of the branch that is named as a statement. Only its content can say whether it is one.
type File struct {
	git.StoredFile
	// Contract and Commit are as its name gives them. Commit is abbreviated, and may be a tree.
	Contract, Commit string
}

// fileName matches CONTRACT.COMMIT.CONTENT.json.
var fileName = lazy.Regexp(`^([A-Za-z0-9][\w.-]{0,63})\.([0-9a-f]{12})\.[0-9a-f]+\.json$`)

// pathOf spreads the files over small folders, so that a commit adds little. Two statements never share a path.
func pathOf(contract string, step Step, signed []byte) string {
	folder := fmt.Sprintf("%x", sha256.Sum256([]byte(contract)))
	return fmt.Sprintf("%c/%c/%c/%s.%.12s.%.4x.json", folder[0], folder[1], folder[2],
		contract, cmp.Or(step.After.Commit, step.After.Tree), sha256.Sum256(signed))
}

// List returns the files of the branch, here and under every remote, each once. found says that there is such a branch.
func List(ctx context.Context, repo git.Repo) (files []File, found bool, err error) {
	tips, err := repo.BranchTips(ctx, Branch)
	if err != nil {
		return nil, false, err
	}
	files, err = filesOf(ctx, repo, tips...)
	return files, len(tips) > 0, err
}

func filesOf(ctx context.Context, repo git.Repo, commits ...string) (files []File, err error) {
	seen, total := map[string]bool{}, int64(0)
	for _, commit := range commits {
		tooLarge := func(format string, args ...any) error {
			return schema.Refuse(schema.Because(schema.InvalidInput, shellquote.Join("git", "-C", repo.Dir, "log", "--oneline", "-5", commit),
				"the branch %s (%.12s) is past a limit: %s. Remove what does not belong there", Branch, commit, fmt.Sprintf(format, args...)))
		}
		stored, err := repo.StoredFiles(ctx, commit, maxEntries)
		if errors.Is(err, git.ErrTooManyEntries) {
			return nil, tooLarge("it has more than %d files and folders, or their paths are too long", maxEntries)
		} else if err != nil {
			return nil, fmt.Errorf("list the branch %s: %w", Branch, err)
		}
		for _, file := range stored {
			name := fileName().FindStringSubmatch(path.Base(file.Path))
			if name == nil || seen[file.Blob] {
				continue
			}
			seen[file.Blob] = true
			if total += file.Size; file.Size > MaxSize {
				return nil, tooLarge("%.200q has more than %d MiB", file.Path, MaxSize>>20)
			} else if total > maxTotal {
				return nil, tooLarge("its statements have more than %d MiB", maxTotal>>20)
			}
			files = append(files, File{StoredFile: file, Contract: name[1], Commit: name[2]})
		}
	}
	return files, nil
}

// Signed is a statement about one step, with its file's content.
type Signed struct {
	*Statement
	Content []byte
}

// tries bounds how often a branch is read again because another writer was first.
const tries = 8

// Add puts statements on the local branch, in one commit. A new branch starts from a remote's.
func Add(ctx context.Context, repo git.Repo, statements []Signed) (err error) {
	addition := git.Addition{Message: fmt.Sprintf("Attest %d landings\n", len(statements))}
	if len(statements) == 1 {
		addition.Message = "Attest " + statements[0].Contract + "\n"
	}
	for _, s := range statements {
		addition.Files = append(addition.Files, git.NewFile{Path: pathOf(s.Contract, s.Steps[0], s.Content), Content: s.Content})
	}
	for range tries {
		tip, unread := repo.RefTip(ctx, "refs/heads/"+Branch)
		if addition.Parents = []string{tip}; tip == "" && unread == nil {
			addition.Parents, unread = repo.BranchTips(ctx, Branch)
			addition.Parents = addition.Parents[:min(len(addition.Parents), 1)]
		}
		if unread != nil {
			return unread
		}
		if err = repo.AddToBranch(ctx, Branch, addition); err == nil {
			return nil
		}
	}
	return fmt.Errorf("add to the branch %s: %w", Branch, err)
}

// fetched is where a peer's branch is kept while it is joined.
const fetched = "refs/runagent/evidence"

// Share fetches a peer's branch, joins it with the local one, and pushes that. It reports whether the peer lacked anything.
func Share(ctx context.Context, repo git.Repo, peer git.Peer) (pushed bool, err error) {
	last := "none yet"
	for range tries {
		theirs, unread := repo.FetchShared(ctx, peer, Branch, fetched)
		if unread != nil {
			return false, fmt.Errorf("fetch the branch %s: %w", Branch, unread)
		}
		joined, unjoined := join(ctx, repo, theirs)
		if unjoined != nil || joined == theirs {
			return false, unjoined
		} else if theirs == last { // Nobody else was first, so it would fail in the same way.
			break
		}
		if err = repo.PushShared(ctx, peer, joined, Branch); err == nil {
			return true, nil
		}
		last = theirs
	}
	return false, fmt.Errorf("push the branch %s: %w", Branch, err)
}

// join makes the local branch hold a commit, and every statement that either has. It returns the branch's tip.
// So a statement that someone deleted or overwrote there comes back.
func join(ctx context.Context, repo git.Repo, theirs string) (string, error) {
	const ref = "refs/heads/" + Branch
	ours, err := repo.RefTip(ctx, ref)
	if err != nil || theirs == "" || ours == theirs {
		return ours, err
	}
	held, err := filesOf(ctx, repo, theirs)
	if err != nil {
		return "", err
	}
	if ours == "" {
		return theirs, repo.MoveRef(ctx, ref, "", theirs)
	}
	all, err := filesOf(ctx, repo, theirs, ours)
	if err != nil {
		return "", err
	}
	lacking := all[len(held):]
	if behind, err := repo.IsAncestor(ctx, ours, theirs); err != nil {
		return "", err
	} else if behind && len(lacking) == 0 {
		return theirs, repo.MoveRef(ctx, ref, ours, theirs)
	}
	if ahead, err := repo.IsAncestor(ctx, theirs, ours); err != nil || ahead {
		return ours, err
	}
	addition := git.Addition{Message: "Join the evidence of two clones\n", Parents: []string{theirs, ours}}
	taken := map[string]bool{}
	for _, file := range held {
		taken[file.Path] = true
	}
	for _, file := range lacking {
		if taken[file.Path] || strings.ContainsAny(file.Path, "\n\"") {
			file.Path = fmt.Sprintf("joined/%s.%s.%s.json", file.Contract, file.Commit, file.Blob)
		}
		addition.Files = append(addition.Files, git.NewFile{Path: file.Path, Blob: file.Blob})
	}
	if err := repo.AddToBranch(ctx, Branch, addition); err != nil {
		return "", fmt.Errorf("join the branch %s: %w", Branch, err)
	}
	return repo.RefTip(ctx, ref)
}
