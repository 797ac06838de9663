package git

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Plant makes the folder top a repository with one commit, and tree a working tree of it. The
// commit holds, for each folder in files, those of its paths.
func Plant(ctx context.Context, top, tree, message string, files map[string][]string) (Repo, error) {
	planted := Repo{Dir: tree, GitDir: filepath.Join(top, ".git")}
	if _, err := output(Repo{Dir: top}.command(ctx, "init", "--quiet", "--template="), nil); err != nil {
		return planted, err
	}
	run := func(dir, stdin string, args ...string) (string, error) {
		cmd := Repo{Dir: dir, GitDir: planted.GitDir}.command(ctx, append([]string{"-c", "core.looseCompression=0", "-c", "core.safecrlf=false", "-c", "core.fsync=none"}, args...)...)
		cmd.Env = append(cmd.Env, ownIdentity...)
		out, err := output(cmd, strings.NewReader(stdin))
		return strings.TrimSpace(out), err
	}
	for _, dir := range slices.Sorted(maps.Keys(files)) {
		if len(files[dir]) == 0 {
			continue
		} else if _, err := run(dir, strings.Join(files[dir], "\x00"), "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
			return planted, err
		}
	}
	id, err := run(tree, "", "write-tree")
	if err == nil {
		id, err = run(tree, message, "commit-tree", id)
	}
	if err == nil {
		_, err = run(tree, "", "update-ref", "--no-deref", "HEAD", id)
	}
	if err != nil {
		return planted, err
	}
	return planted, os.WriteFile(filepath.Join(tree, ".git"), []byte("gitdir: "+planted.GitDir+"\n"), 0o644)
}
