package campaign

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/schema"
)

func (c *Campaign) readFile(ctx context.Context, s *State, repo, path string) (evidence.File, error) {
	root := c.Home
	if repo != "" {
		root = s.Worktrees()[repo]
	}
	var progress func(done, total int64)
	if c.Progress != nil {
		progress = func(done, total int64) { c.Progress(path, done, total) }
	}
	file, err := evidence.ReadArtifact(ctx, root, path, progress)
	file.Repo = repo
	return file, err
}

func (c *Campaign) readInputs(ctx context.Context, k Contract) (files []evidence.File, err error) {
	var found schema.Findings
	for _, path := range k.Inputs {
		file, err := c.readFile(ctx, nil, "", path)
		if errors.Is(err, fs.ErrNotExist) {
			err = schema.Refuse(schema.Because(schema.InvalidInput, "runagent contract amend --help",
				"the input %s does not exist in %s: create it, or amend the contract", path, c.Home).About(path))
		}
		found.Take(err)
		files = append(files, file)
	}
	return files, found.Err()
}

func fileName(f evidence.File) evidence.Path {
	if f.Repo != "" {
		return f.Path.In(f.Repo)
	}
	return f.Path
}

// FilesChanged refuses unless the inputs and the artifacts are as last recorded.
func (c *Campaign) FilesChanged(ctx context.Context, s *State, of Subject) error {
	return c.filesChanged(ctx, s, of, "inputs or artifacts", slices.Concat(s.Inputs, s.Identity.Artifacts))
}

// InputsChanged refuses unless the inputs are as pinned.
func (c *Campaign) InputsChanged(ctx context.Context, s *State, of Subject) error {
	return c.filesChanged(ctx, s, of, "inputs", s.Inputs)
}

func (c *Campaign) filesChanged(ctx context.Context, s *State, of Subject, what string, files []evidence.File) error {
	var found schema.Findings
	if of.Integrated && !s.Pinned() && len(s.Inputs) < len(s.Contract.Inputs) {
		found.Add(schema.Because(schema.ArtifactChanged, s.CheckpointCommand(of), "the inputs are not pinned yet").About(s.Contract.Inputs...))
	}
	var changed []evidence.Path
	for _, recorded := range files {
		now, err := c.readFile(ctx, s, recorded.Repo, string(recorded.Path))
		if !errors.Is(err, fs.ErrNotExist) {
			found.Take(err)
		}
		if err != nil || now != recorded {
			changed = append(changed, fileName(recorded))
		}
	}
	if len(changed) > 0 {
		found.Add(About(schema.Because(schema.ArtifactChanged, s.CheckpointCommand(of),
			"these %s are missing or not as last recorded: put them back, or answer for them with a checkpoint", what), changed))
	}
	return found.Err()
}

// reread hashes the chosen artifacts again, and drops those that are gone or now forbidden.
func (c *Campaign) reread(ctx context.Context, s *State, files []evidence.File, chosen func(evidence.File) bool) (now []evidence.File, err error) {
	for _, file := range files {
		if chosen(file) {
			file, err = c.readFile(ctx, s, file.Repo, string(file.Path))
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

// latest adds newer records to a list, so that only a path's latest one counts.
func latest(files, newer []evidence.File) []evidence.File {
	files = slices.Clone(files)
	for _, file := range newer {
		files = append(slices.DeleteFunc(files, func(f evidence.File) bool { return f.Repo == file.Repo && f.Path == file.Path }), file)
	}
	return files
}

// cite reads an artifact. A relative path is looked for in the home repository, then in its
// worktree (there first, if the work changed that file), then from the caller's folder.
func (c *Campaign) cite(ctx context.Context, s *State, snap *Snapshot, dir, path string) (evidence.File, error) {
	places := []string{path}
	if !filepath.IsAbs(path) {
		places = []string{filepath.Join(c.Home, path)}
		if worktree := s.Worktrees()[c.HomeRepo()]; worktree != "" && !snap.Integrated {
			places = append(places, filepath.Join(worktree, path))
			if _, changed := snap.Source.Change(evidence.Path(filepath.Clean(path)).In(c.HomeRepo())); changed {
				slices.Reverse(places)
			}
		}
		if dir != "" {
			places = append(places, filepath.Join(dir, path))
		}
	}
	repo, inside := "", path
	for _, place := range places {
		if r, rel, ok := c.rootOf(s, place); ok {
			if _, err := os.Lstat(place); err == nil {
				repo, inside = r, rel
				break
			}
		}
	}
	if r, rel, ok := c.rootOf(s, inside); ok {
		repo, inside = r, rel
	}
	file, err := c.readFile(ctx, s, repo, inside)
	if errors.Is(err, fs.ErrNotExist) {
		err = schema.Refuse(schema.Because(schema.InvalidInput, "runagent checkpoint --help",
			"the artifact %s is neither in the home repository nor in the candidate", path).About(path))
	}
	return file, err
}

// rootOf splits an absolute path that lies in the home repository (repo "") or in a worktree.
func (c *Campaign) rootOf(s *State, path string) (repo, rel string, ok bool) {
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
func (c *Campaign) FilePath(s *State, f evidence.File) string {
	if f.Repo != "" {
		return filepath.Join(s.Worktrees()[f.Repo], string(f.Path))
	}
	return filepath.Join(c.Home, string(f.Path))
}
