package git

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// The hooks that judge a commit, in the order in which git runs them.
const (
	PreCommit = "pre-commit"
	CommitMsg = "commit-msg"
)

// Hook is a program that `git commit` would run.
type Hook struct {
	// Name is PreCommit or CommitMsg.
	Name string
	// Args start it from the top of a checkout. A relative path is a file of that checkout.
	Args []string
}

// Hooks are a repository's commit hooks, as they are for one commit of it.
type Hooks struct {
	// Runnable are in the order in which they run.
	Runnable []Hook
	// Idle has a sentence for each hook that exists and is not among them.
	Idle []string
	// Installed gives the files that the hooks need and no commit holds: by their path in a
	// checkout, where they are on disk.
	Installed map[string]string
	// Linked gives the symlinks among them: by their path in a checkout, their target.
	Linked map[string]string
	// Executable lists the tracked hooks that are executable on disk, though not as committed.
	Executable []string

	// folders hold nothing but hooks, and files are the tracked ones that define a hook.
	folders, files []string
}

// hookManagers gives the configuration files of the programs that run hooks, and how each is installed.
var hookManagers = map[string]string{
	".pre-commit-config.yaml": "pre-commit install",
	"lefthook.yml":            "lefthook install",
	"lefthook.yaml":           "lefthook install",
	"lefthook.toml":           "lefthook install",
	".lefthook.yml":           "lefthook install",
}

// AlsoDefines returns the hooks with further tracked files that say what they do.
func (h Hooks) AlsoDefines(files ...string) Hooks {
	h.files = slices.Concat(h.files, files)
	return h
}

// Defines reports whether a path of the working tree says what the hooks do.
func (h Hooks) Defines(name string) bool {
	return hookManagers[name] != "" || slices.ContainsFunc(h.files, func(file string) bool { return isWithin(file, name) }) ||
		slices.ContainsFunc(h.folders, func(folder string) bool { return strings.HasPrefix(name, folder+"/") })
}

// Names lists the names of the runnable hooks, once each.
func (h Hooks) Names() (names []string) {
	for _, hook := range h.Runnable {
		names = append(names, hook.Name)
	}
	return slices.Compact(names)
}

// NotRun has a sentence for each hook that exists and would not run, if hooks are enabled or if they are not.
func (h Hooks) NotRun(enabled bool) []string {
	if enabled || len(h.Runnable) == 0 {
		return h.Idle
	}
	return append([]string{fmt.Sprintf("its git hooks (%s) do not run on the commit that lands: to run them, give the repository `commit: {hooks: true}`",
		strings.Join(h.Names(), ", "))}, h.Idle...)
}

// Hooks finds the hooks that git is configured to run in this working tree. One that is a tracked
// file counts as the commit has it. Where none of a name is installed, the commit's .husky or
// .githooks is used, since a fresh clone has not installed them yet.
func (r Repo) Hooks(ctx context.Context, commit string) (Hooks, error) {
	config, err := r.config(ctx)
	if err != nil {
		return Hooks{}, err
	}
	finder, err := r.newHookFinder(ctx, commit, config)
	if err != nil {
		return Hooks{}, err
	}
	for _, name := range []string{PreCommit, CommitMsg} {
		finder.configured(name, config)
		if args := finder.find(name); args != nil {
			finder.Runnable = append(finder.Runnable, Hook{name, args})
		}
	}
	if isExecutable(filepath.Join(finder.dir, "prepare-commit-msg")) && !finder.usesHusky() || finder.tracked[".husky/prepare-commit-msg"].id != "" {
		finder.Idle = append(finder.Idle, "the prepare-commit-msg hook never runs: write the message with `commit.message`")
	}
	if !slices.ContainsFunc(finder.Runnable, func(h Hook) bool { return h.Name == PreCommit }) {
		for _, file := range slices.Sorted(maps.Keys(hookManagers)) {
			if finder.tracked[file].id != "" {
				finder.Idle = append(finder.Idle, fmt.Sprintf("the hooks in %s do not run, as they are not installed: run `%s`", file, hookManagers[file]))
			}
		}
	}
	return finder.Hooks, nil
}

type hookFinder struct {
	Hooks
	// top is the working tree, dir the folder in which git looks for hooks, and ownDir the default for that.
	top, dir, ownDir string
	tracked          map[string]treeEntry
}

func (r Repo) newHookFinder(ctx context.Context, commit string, config settings) (f *hookFinder, err error) {
	f = &hookFinder{Hooks: Hooks{Installed: map[string]string{}, Linked: map[string]string{}}}
	if f.top, err = realPath(r.Dir); err != nil {
		return nil, err
	}
	commonDir, err := r.commonDir(ctx)
	if err != nil {
		return nil, err
	}
	f.ownDir = filepath.Join(commonDir, "hooks")
	if config.get("core.hookspath") != "" {
		f.dir, err = r.userSetting(ctx, "path", "core.hooksPath")
	}
	switch {
	case err != nil:
		return nil, err
	case f.dir == "":
		f.dir = f.ownDir
	case !filepath.IsAbs(f.dir):
		f.dir = filepath.Join(f.top, f.dir)
	}
	if resolved, err := realPath(f.dir); err == nil {
		f.dir = resolved
	}
	f.tracked, err = r.treeEntries(ctx, commit)
	return f, err
}

// inTree returns a path as the working tree names it, or "" if it lies outside or in .git.
func (f *hookFinder) inTree(file string) string {
	name, err := filepath.Rel(f.top, file)
	if err != nil || !filepath.IsLocal(name) || isWithin(file, filepath.Join(f.top, ".git")) {
		return ""
	}
	return name
}

// usesHusky reports whether git's hooks are husky's stubs, which run the scripts one folder up.
func (f *hookFinder) usesHusky() bool {
	return filepath.Base(f.dir) == "_" && f.inTree(f.dir) != ""
}

// configured adds the hooks that newer versions of git take from hook.NAME.command.
func (f *hookFinder) configured(name string, config settings) {
	for _, s := range config {
		hook, isEvent := strings.CutSuffix(s.key, ".event")
		if isEvent && strings.HasPrefix(hook, "hook.") && s.value == name && config.get(hook+".enabled") != "false" {
			f.Runnable = append(f.Runnable, Hook{name, []string{"/bin/sh", "-c", config.get(hook+".command") + ` "$@"`, name}})
		}
	}
}

// find returns the arguments that start a hook, or nil if there is none.
func (f *hookFinder) find(name string) []string {
	if f.usesHusky() {
		return f.husky(path.Dir(f.inTree(f.dir)), name)
	}
	if args := f.installed(name); args != nil {
		return args
	}
	if f.dir != f.ownDir { // The user has chosen other hooks, or none.
		return nil
	}
	if args := f.husky(".husky", name); args != nil {
		return args
	}
	return f.committed(".githooks/" + name)
}

func (f *hookFinder) husky(folder, name string) []string {
	script := path.Join(folder, name)
	if f.tracked[script].id != "" {
		f.define(script)
	} else if f.usesHusky() && exists(filepath.Join(f.top, script)) {
		f.Installed[script] = filepath.Join(f.top, script)
	} else {
		return nil
	}
	return []string{"/bin/sh", "-c", `PATH="node_modules/.bin:$PATH" exec sh -e "$0" "$@"`, script}
}

// committed starts a tracked file, unless git would pass it over for not being executable.
func (f *hookFinder) committed(file string) []string {
	if mode := f.tracked[file].mode; mode == "" || mode != modeExecutable && !isExecutable(filepath.Join(f.top, file)) {
		return nil
	}
	f.defineProgram(file)
	if target, err := filepath.EvalSymlinks(filepath.Join(f.top, file)); err == nil && f.inTree(target) != file && f.tracked[f.inTree(target)].id != "" {
		f.defineProgram(f.inTree(target))
	}
	return []string{"./" + file}
}

func (f *hookFinder) defineProgram(file string) {
	if f.define(file); f.tracked[file].mode == modeFile && isExecutable(filepath.Join(f.top, file)) {
		f.Executable = append(f.Executable, file)
	}
}

// define notes a hook's file, and its whole folder if that is named for hooks.
func (f *hookFinder) define(file string) {
	f.files = append(f.files, file)
	if folder := path.Dir(file); slices.Contains([]string{"hooks", "githooks", "git-hooks", "git_hooks", "husky"}, strings.TrimPrefix(path.Base(folder), ".")) {
		f.folders = append(f.folders, folder)
	}
}

// installed starts the hook in git's folder for hooks.
func (f *hookFinder) installed(name string) []string {
	file := filepath.Join(f.dir, name)
	if f.tracked[f.inTree(file)].id != "" {
		return f.committed(f.inTree(file))
	}
	if !isExecutable(file) {
		return nil
	}
	place := f.inTree(f.dir)
	if place == "" && !isWithin(f.dir, filepath.Dir(f.ownDir)) {
		return []string{file}
	}
	place = cmp.Or(place, ".git/hooks")
	// A hook may call its neighbours.
	_ = filepath.WalkDir(f.dir, func(found string, entry os.DirEntry, err error) error {
		if name := place + strings.TrimPrefix(found, f.dir); err == nil && !entry.IsDir() && f.tracked[name].id == "" && path.Ext(name) != ".sample" {
			f.install(name, found)
		}
		return nil
	})
	return []string{"./" + path.Join(place, name)}
}

// install notes how a checkout gets, as name, a file or link of the folder for hooks. A link to what
// is tracked stays a link, since a script may go by its own name or by its real place.
func (f *hookFinder) install(name, found string) {
	target, err := filepath.EvalSymlinks(found)
	if err != nil {
		return
	}
	info, err := os.Stat(target)
	inTree := f.inTree(target)
	switch {
	case err != nil:
	case inTree != "" && (info.IsDir() || f.tracked[inTree].id != ""):
		f.Linked[name] = strings.Repeat("../", strings.Count(name, "/")) + inTree
		if info.IsDir() {
			f.folders = append(f.folders, inTree)
		} else {
			f.defineProgram(inTree)
		}
	case target != found && inTree == "" && !isWithin(target, filepath.Dir(f.ownDir)):
		f.Linked[name] = target
	case info.Mode().IsRegular():
		f.Installed[name] = target
	}
}

func isExecutable(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
