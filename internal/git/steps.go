package git

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// stored prepares git to read history as it is stored: no replacement ref or graft stands in for a
// commit, and nothing that is missing is fetched.
func (r Repo) stored(ctx context.Context, args ...string) *exec.Cmd {
	cmd := r.command(ctx, append([]string{"--no-replace-objects", "-c", "protocol.allow=never", "-c", "advice.graftFileDeprecated=false"}, args...)...)
	cmd.Env = append(cmd.Env, "GIT_GRAFT_FILE="+os.DevNull)
	return cmd
}

// streamStored runs [Repo.stored] while read takes its output. An error of read's ends git.
func (r Repo) streamStored(ctx context.Context, stdin string, read func(*bufio.Reader) error, args ...string) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	from, to := io.Pipe()
	go func() {
		_, err := execute(r.stored(running, args...), strings.NewReader(stdin), to)
		_ = to.CloseWithError(err)
	}()
	err := read(bufio.NewReaderSize(from, 64<<10))
	if err != nil {
		stop()
	}
	_, ended := io.Copy(io.Discard, from) // This waits for git, and gives its error.
	return cmp.Or(err, ended)
}

// Link is a commit in a chain of first parents. Parent is "" for the root, and at the edge of a shallow clone.
type Link struct {
	Commit, Tree, Parent string
	// Merged are its other parents.
	Merged []string
}

// Chain lists a commit and its first parents, newest first. It ends before the first that except can
// reach, or after limit commits. except may be "", and limit 0.
func (r Repo) Chain(ctx context.Context, commit, except string, limit int) (chain []Link, err error) {
	args := []string{"rev-list", "--first-parent", "--no-commit-header", "--format=%H %T %P"}
	if limit > 0 {
		args = append(args, "--max-count="+strconv.Itoa(limit))
	}
	if args = append(args, commit); except != "" {
		args = append(args, "^"+except)
	}
	out, err := output(r.stored(ctx, append(args, "--")...), nil)
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		for len(fields) < 3 {
			fields = append(fields, "")
		}
		chain = append(chain, Link{Commit: fields[0], Tree: fields[1], Parent: fields[2], Merged: fields[3:]})
	}
	return chain, err
}

// BroughtIn lists the commits that a merge has and its first parent lacks, each before its parents.
func (r Repo) BroughtIn(ctx context.Context, merge Link) ([]string, error) {
	args := slices.Concat([]string{"rev-list", "--topo-order"}, merge.Merged, []string{"^" + merge.Parent, "--"})
	out, err := output(r.stored(ctx, args...), nil)
	return strings.Fields(out), err
}

// Root returns the oldest commit among a commit's first parents.
func (r Repo) Root(ctx context.Context, commit string) (string, error) {
	out, err := output(r.stored(ctx, "rev-list", "--first-parent", "--max-parents=0", commit, "--"), nil)
	return strings.TrimSpace(out), err
}

// ErrAmbiguous means that a name has several meanings, as when a tag is named like a branch.
var ErrAmbiguous = errors.New("the name is ambiguous")

// Resolve returns the commit that a revision names, or ErrNoCommit or ErrAmbiguous.
func (r Repo) Resolve(ctx context.Context, revision string) (string, error) {
	var out strings.Builder
	warnings, err := execute(r.stored(ctx, "-c", "core.warnAmbiguousRefs=true", "rev-parse", "--verify", "--end-of-options", revision+"^{commit}"), nil, &out)
	if id := strings.TrimSpace(out.String()); err == nil && !strings.HasPrefix(id, "^") {
		// No ref can stand in for HEAD or for a whole id, though git warns of one that has such a name.
		if strings.Contains(warnings, "is ambiguous") && revision != "HEAD" && revision != id {
			return "", fmt.Errorf("%q: %w", revision, ErrAmbiguous)
		}
		return id, nil
	} else if err != nil && ctx.Err() != nil {
		return "", err
	}
	return "", fmt.Errorf("%q: %w", revision, ErrNoCommit)
}

// IsShallow reports whether the repository lacks the start of some history.
func (r Repo) IsShallow(ctx context.Context) (bool, error) {
	out, err := r.line(ctx, "rev-parse", "--is-shallow-repository")
	return out == "true", err
}

// emptyTrees are the ids of the tree with no entry, in SHA-1 and in SHA-256.
var emptyTrees = []string{"4b825dc642cb6eb9a060e54bf8d69288fbee4904", "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"}

// EachChange gives visit, in order, what each commit changes from its first parent, in git's order of paths.
// A new empty folder is a change too, though git shows none: only a tree that was made by hand has one.
func (r Repo) EachChange(ctx context.Context, links []Link, visit func(i int, changes []FileChange)) error {
	if len(links) == 0 {
		return nil
	}
	var pairs strings.Builder
	for _, link := range links {
		pairs.WriteString(strings.TrimSpace(link.Commit+" "+link.Parent) + "\n")
	}
	read := func(out *bufio.Reader) error {
		i := -1
		var changes []FileChange
		for {
			head, err := out.ReadString(0)
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			if fields := strings.Fields(strings.TrimSuffix(head, "\x00")); len(fields) == 5 {
				path, err := out.ReadString(0)
				if err != nil {
					return err
				}
				if isFolder := fields[0] == ":040000" || fields[1] == "040000"; !isFolder || slices.Contains(emptyTrees, fields[3]) {
					changes = append(changes, rawChange(fields, strings.TrimSuffix(path, "\x00")))
				}
				continue
			}
			if i >= 0 {
				visit(i, changes)
			}
			if i, changes = i+1, nil; i == len(links) && head == "" {
				return nil
			} else if i == len(links) || head != links[i].Commit+"\x00" {
				return fmt.Errorf("git in %s listed the changes of %.80q out of turn", r.Dir, head)
			}
		}
	}
	return r.streamStored(ctx, pairs.String(), read, "diff-tree", "--stdin", "--always", "--root", "-r", "-t", "-z", "--raw",
		"--no-abbrev", "--no-renames", "--ignore-submodules=none")
}

// ErrMissingObject means that the repository lacks an object, as a partial clone may.
var ErrMissingObject = errors.New("an object is missing")

// EachObject gives visit, in order, the content of each object, or its first limit bytes and whole false.
// The content is valid only during the call.
func (r Repo) EachObject(ctx context.Context, ids []string, limit int, visit func(i int, content []byte, whole bool)) error {
	if len(ids) == 0 {
		return nil
	}
	read := func(out *bufio.Reader) error {
		var content []byte
		for i, id := range ids {
			head, err := out.ReadString('\n')
			if err != nil {
				return err
			}
			size, err := strconv.Atoi(strings.TrimSpace(head))
			if err != nil {
				return fmt.Errorf("%s: %w", id, ErrMissingObject)
			}
			content = append(content[:0], make([]byte, min(size, limit))...)
			if _, err := io.ReadFull(out, content); err != nil {
				return err
			}
			if _, err := out.Discard(size - len(content) + 1); err != nil {
				return err
			}
			visit(i, content, size <= limit)
		}
		return nil
	}
	return r.streamStored(ctx, strings.Join(ids, "\n")+"\n", read, "cat-file", "--buffer", "--batch=%(objectsize)")
}

// Origin is the commit that brought in some lines of a file, and the file's path in that commit.
type Origin struct {
	Commit, Path string
	// First and Last count from 1, in the file as it is now.
	First, Last int
}

// Blame returns the origins of all lines of a file as a commit has it, in order, along first parents.
func (r Repo) Blame(ctx context.Context, commit, path string) (origins []Origin, err error) {
	out, err := output(r.stored(ctx, "-c", "core.quotePath=true", "blame", "--incremental", "--first-parent", "--root", "--no-textconv",
		"--no-ignore-revs-file", commit, "--", path), nil)
	var next Origin
	for line := range strings.Lines(out) {
		if name, last := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "filename "); last {
			if unquoted, err := strconv.Unquote(name); err == nil && name[0] == '"' {
				name = unquoted
			}
			next.Path = name
			origins = append(origins, next)
			next = Origin{}
		} else if next.Commit == "" {
			var was, count int
			if _, err := fmt.Sscan(line, &next.Commit, &was, &next.First, &count); err != nil {
				return nil, fmt.Errorf("git in %s blamed %.80q: %w", r.Dir, line, err)
			}
			next.Last = next.First + count - 1
		}
	}
	slices.SortFunc(origins, func(a, b Origin) int { return a.First - b.First })
	return origins, err
}

// IsPartial reports whether the repository may lack objects that a remote has.
func (r Repo) IsPartial(ctx context.Context) bool {
	out, _ := r.line(ctx, "config", "--get-regexp", `^remote\..*\.promisor$`) // Without an answer, it is not.
	return out != ""
}

// IsBare reports whether Dir is a repository with no working tree.
func (r Repo) IsBare(ctx context.Context) bool {
	out, _ := r.line(ctx, "rev-parse", "--is-bare-repository") // Without an answer, it is no repository.
	return out == "true"
}

// Tracks reports whether HEAD has a path.
func (r Repo) Tracks(ctx context.Context, path string) bool {
	ids, _ := r.FileIDs(ctx, "HEAD", []string{path}) // Without an answer, it has not.
	return ids[path] != ""
}
