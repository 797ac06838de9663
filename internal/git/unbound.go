package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// BesideSource lists what a working tree and its repository hold that is not source. All paths are absolute.
type BesideSource struct {
	// Ignored are the ignored files, with a folder in place of its files where it has no others.
	Ignored []string
	// Objects are the folders that a repository from [Repo.MakeScratch] reads.
	Objects []string
}

// BesideSource looks into filled submodules too. commonDir is r's shared git folder.
func (r Repo) BesideSource(ctx context.Context, commonDir string) (found BesideSource, err error) {
	ignored, err := output(r.listCommand(ctx, "ls-files", "-z", "--others", "--exclude-standard", "--ignored", "--directory"), nil)
	if err != nil {
		return found, err
	}
	for _, name := range splitNUL(ignored) {
		found.Ignored = append(found.Ignored, filepath.Join(r.Dir, name))
	}
	found.Objects = objectFolders(filepath.Join(commonDir, "objects"), nil)
	if !exists(filepath.Join(r.Dir, ".gitmodules")) {
		return found, nil
	}
	links, err := r.gitlinks(ctx, "HEAD")
	if err != nil {
		return found, err
	}
	for name := range links {
		sub, filled := r.submoduleAt(name)
		if !filled {
			continue
		}
		subCommon, err := sub.commonDir(ctx)
		if err != nil {
			return found, err
		}
		inner, err := sub.BesideSource(ctx, subCommon)
		if err != nil {
			return found, err
		}
		found.Ignored = append(found.Ignored, inner.Ignored...)
		found.Objects = append(found.Objects, inner.Objects...)
	}
	return found, nil
}

// objectFolders adds a folder of objects, LFS's beside it, and those that it borrows from.
func objectFolders(objects string, known []string) []string {
	if slices.Contains(known, objects) {
		return known
	}
	known = append(known, objects, filepath.Join(objects, "..", "lfs", "objects"))
	alternates, _ := os.ReadFile(filepath.Join(objects, "info", "alternates"))
	for line := range strings.Lines(string(alternates)) {
		if line = strings.TrimSpace(line); filepath.IsAbs(line) {
			known = objectFolders(line, known)
		} else if line != "" && line[0] != '#' {
			known = objectFolders(filepath.Join(objects, line), known)
		}
	}
	return known
}

// WorkingTrees lists the tops of all the working trees of the repository whose shared git folder is commonDir.
func WorkingTrees(commonDir string) (tops []string) {
	if filepath.Base(commonDir) == ".git" && exists(filepath.Join(commonDir, "index")) {
		tops = append(tops, filepath.Dir(commonDir))
	}
	entries, _ := os.ReadDir(filepath.Join(commonDir, "worktrees")) // Without the folder, there are no more.
	for _, entry := range entries {
		gitDir := filepath.Join(commonDir, "worktrees", entry.Name())
		dotGit := readLine(filepath.Join(gitDir, "gitdir"))
		if dotGit != "" && !filepath.IsAbs(dotGit) {
			dotGit = filepath.Join(gitDir, dotGit)
		}
		if dotGit != "" && exists(dotGit) {
			tops = append(tops, filepath.Dir(dotGit))
		}
	}
	return tops
}
