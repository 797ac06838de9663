package sandbox

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Loan makes what the user has installed in their own cache, From, appear in a command's cache, To.
// It does so by links, so the command can add to its own cache and still cannot change the user's.
type Loan struct{ From, To string }

// installs are globs, within a cache, of the folders that each hold one installed browser or tool.
var installs = strings.Fields(`ms-playwright/* ms-playwright-go/* Cypress/* puppeteer/*/* selenium/*/*/* rod/browser/*
	electron/* prisma/*/* node/corepack/v1/*/*`)

// buildCaches are written on every use, and hold no tool that is lent.
var buildCaches = strings.Fields("go-build pip uv pypoetry pre-commit yarn pnpm deno bazel ccache sccache zig runagent")

// preCommitIndex says where pre-commit has installed each hook. It is written on every use, so it is copied.
const preCommitIndex = "pre-commit/db.db"

// installed lists the known installs, as paths within From.
func (l Loan) installed() (names []string) {
	for _, pattern := range installs {
		found, _ := fs.Glob(os.DirFS(l.From), pattern) // The patterns are well formed.
		for _, name := range found {
			// The others are the installer's own locks and notes.
			if !strings.HasPrefix(path.Base(name), ".") && !strings.HasPrefix(path.Base(name), "__") {
				names = append(names, name)
			}
		}
	}
	return names
}

// programs lists the executable files that other tools keep near the top of their folder. A program
// finds its neighbours through the link. A crowded folder is a cache of data, and is passed over.
func (l Loan) programs(folder string, depth int) (names []string) {
	const deepest, crowded = 4, 200
	dir, err := os.Open(filepath.Join(l.From, folder))
	if err != nil {
		return nil
	}
	entries, _ := dir.ReadDir(crowded + 1)
	_ = dir.Close()
	if len(entries) > crowded && depth > 1 {
		return nil
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		known := slices.ContainsFunc(installs, func(pattern string) bool { return strings.HasPrefix(pattern, name+"/") })
		if entry.IsDir() && depth < deepest && !known && !slices.Contains(buildCaches, name) {
			names = append(names, l.programs(name, depth+1)...)
		} else if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Mode()&0o100 != 0 {
			names = append(names, name)
		}
	}
	return names
}

// lend replaces nothing, and passes over what it cannot link: the tool is then downloaded as on a
// new machine. A sealed command is shown the known installs only, and so is lent no more.
func (l Loan) lend(sealed bool) {
	set, err := os.OpenRoot(filepath.Dir(l.To)) // Earlier commands could have left links that lead out.
	if err != nil {
		return
	}
	defer func() { _ = set.Close() }()
	names := l.installed()
	if !sealed {
		names = append(names, l.programs(".", 1)...)
	}
	for _, name := range names {
		if link := path.Join(filepath.Base(l.To), name); set.MkdirAll(path.Dir(link), 0o700) == nil {
			_ = set.Symlink(filepath.Join(l.From, name), link)
		}
	}
	index := path.Join(filepath.Base(l.To), preCommitIndex)
	if _, err := set.Lstat(index); err == nil || sealed {
		return
	}
	if data, err := os.ReadFile(filepath.Join(l.From, preCommitIndex)); err == nil && set.MkdirAll(path.Dir(index), 0o700) == nil {
		_ = set.WriteFile(index, data, 0o600)
	}
}
