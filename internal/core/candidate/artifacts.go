package candidate

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// readFile hashes a file of a worktree or, with repo "", of the home repository.
func readFile(ctx context.Context, c *site.Site, s *state.State, repo, path string) (evidence.File, error) {
	root := c.Home
	if repo != "" {
		root = s.Worktrees()[repo]
	}
	file, err := evidence.ReadArtifact(ctx, root, path, func(done, total int64) { c.Progress(path, done, total) })
	file.Repo = repo
	return file, err
}

// ReadInputs hashes a contract's inputs, and refuses those that are missing or forbidden.
func ReadInputs(ctx context.Context, c *site.Site, contract state.Contract) (files []evidence.File, err error) {
	var found schema.Findings
	var missing []string
	for _, path := range contract.Inputs {
		file, err := readFile(ctx, c, nil, "", path)
		if errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, path)
			continue
		}
		found.Take(err)
		files = append(files, file)
	}
	if len(missing) > 0 {
		found.Add(missingInputs(c, contract.ID, missing))
	}
	return files, found.Err()
}

// missingInputs leads to dropping the inputs, unless they are only in a new version of the contract.
func missingInputs(c *site.Site, id string, missing []string) schema.Reason {
	next := remedy.Command("runagent", "contract", "amend", id)
	stored, err := c.Fold(id)
	for _, path := range missing {
		if err != nil || !slices.Contains(stored.Contract.Inputs, path) {
			next = "runagent schema contract"
			break
		}
		next += " " + remedy.Command("--drop-input", path)
	}
	return schema.Because(schema.InvalidInput, next,
		"the input %s does not exist in %s: create it, or take it out of the contract",
		strings.Join(missing, ", "), c.Home).About(missing...)
}

func fileName(f evidence.File) evidence.Path {
	if f.Repo != "" {
		return f.Path.In(f.Repo)
	}
	return f.Path
}

// FilesChanged refuses unless the inputs and the artifacts are as last recorded.
func FilesChanged(ctx context.Context, c *site.Site, s *state.State, of state.Subject) error {
	return filesChanged(ctx, c, s, of, "inputs or artifacts", slices.Concat(s.Inputs, s.Identity.Artifacts))
}

// InputsChanged refuses unless the inputs are as pinned.
func InputsChanged(ctx context.Context, c *site.Site, s *state.State, of state.Subject) error {
	return filesChanged(ctx, c, s, of, "inputs", s.Inputs)
}

func filesChanged(ctx context.Context, c *site.Site, s *state.State, of state.Subject, what string, files []evidence.File) error {
	var found schema.Findings
	if of.Integrated && !s.Pinned() && len(s.Inputs) < len(s.Contract.Inputs) {
		found.Add(schema.Because(schema.ArtifactChanged, s.CheckpointCommand(of),
			"the inputs are not pinned yet").About(s.Contract.Inputs...))
	}
	var changed []evidence.Path
	for _, recorded := range files {
		now, err := readFile(ctx, c, s, recorded.Repo, string(recorded.Path))
		if !errors.Is(err, fs.ErrNotExist) {
			found.Take(err)
		}
		if err != nil || now != recorded {
			changed = append(changed, fileName(recorded))
		}
	}
	if len(changed) > 0 {
		found.Add(remedy.About(schema.Because(schema.ArtifactChanged, s.CheckpointCommand(of),
			"these %s are missing or not as last recorded: put them back, or make them yours with a checkpoint", what), changed))
	}
	return found.Err()
}

// Reread hashes the chosen artifacts again, and drops those that are gone or now forbidden.
func Reread(ctx context.Context, c *site.Site, s *state.State, files []evidence.File, chosen func(evidence.File) bool) (now []evidence.File, err error) {
	for _, file := range files {
		if chosen(file) {
			file, err = readFile(ctx, c, s, file.Repo, string(file.Path))
			if _, refused := errors.AsType[schema.Refusal](err); refused || errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		now = append(now, file)
	}
	return now, nil
}

// Latest adds newer records to a list, so that only a path's latest one counts.
func Latest(files, newer []evidence.File) []evidence.File {
	files = slices.Clone(files)
	for _, file := range newer {
		samePath := func(old evidence.File) bool { return old.Repo == file.Repo && old.Path == file.Path }
		files = append(slices.DeleteFunc(files, samePath), file)
	}
	return files
}

// Cite reads an artifact. A relative path is looked for in the home repository, then in its
// worktree (there first, if the work changed that file), then from the caller's folder.
func Cite(ctx context.Context, c *site.Site, s *state.State, snap *state.Snapshot, dir, path string) (evidence.File, error) {
	places := []string{path}
	if !filepath.IsAbs(path) {
		places = []string{filepath.Join(c.Home, path)}
		if worktree := s.Worktrees()[config.HomeRepo(*c.Config)]; worktree != "" && !snap.Integrated {
			places = append(places, filepath.Join(worktree, path))
			if _, changed := snap.Source.Change(evidence.Path(filepath.Clean(path)).In(config.HomeRepo(*c.Config))); changed {
				slices.Reverse(places)
			}
		}
		if dir != "" {
			places = append(places, filepath.Join(dir, path))
		}
	}
	repo, inside := "", path
	for _, place := range places {
		if r, rel, ok := rootOf(c, s, place); ok {
			if _, err := os.Lstat(place); err == nil {
				repo = r
				inside = rel
				break
			}
		}
	}
	if r, rel, ok := rootOf(c, s, inside); ok {
		repo = r
		inside = rel
	}
	file, err := readFile(ctx, c, s, repo, inside)
	if errors.Is(err, fs.ErrNotExist) {
		err = schema.Refuse(schema.Because(schema.InvalidInput, "runagent checkpoint --help",
			"the artifact %s is neither in the home repository nor in the candidate", path).About(path))
	}
	return file, err
}

// rootOf splits an absolute path that lies in the home repository (repo "") or in a worktree.
func rootOf(c *site.Site, s *state.State, path string) (repo, rel string, ok bool) {
	roots := s.Worktrees()
	roots[""] = c.Home
	for repo, root := range roots {
		if rel, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(rel) {
			return repo, rel, true
		}
	}
	// The root may be spelt through a symlink. Links beneath it are left for the artifact rules to judge.
	for dir := filepath.Dir(path); filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		resolved, _ := filepath.EvalSymlinks(dir)
		for repo, root := range roots {
			if rel, err := filepath.Rel(dir, path); err == nil && resolved == root {
				return repo, rel, true
			}
		}
	}
	return "", "", false
}

// FilePath is where an input or artifact lies on disk.
func FilePath(c *site.Site, s *state.State, f evidence.File) string {
	if f.Repo != "" {
		return filepath.Join(s.Worktrees()[f.Repo], string(f.Path))
	}
	return filepath.Join(c.Home, string(f.Path))
}
