package main

import (
	"os"
	"path/filepath"
	"strings"
)

// The model's person uses git on their own branches, as if runagent were not there.

func (w *world) commitOnTarget(*job) {
	if pick(w, "in scope", true, false) {
		w.commit(pick(w, "file", modelFiles...), w.content("good"))
	} else {
		w.commit("engine/README.md", w.content(pick(w, "quality", "good", "good", "broken")))
	}
}

func (w *world) commit(file, text string) {
	w.Logf("commit %q to %s", text, file)
	w.counts["commits on a target"]++
	repo, path, _ := strings.Cut(file, "/")
	w.Write(file, text+"\n")
	w.Sh(`cd "../$1"; git add "$2"; git commit -qm Advance "$2"`, repo, path)
	w.tips, w.target = w.branches()
}

// rewriteHistory takes back or replaces the last commit, whoever made it, unless it is the first.
func (w *world) rewriteHistory(*job) {
	repo := pick(w, "repository", modelRepos...)
	command := pick(w, "rewrite", "reset -q --hard HEAD~", "revert --no-edit HEAD", "commit -q --allow-empty --amend -m Reworded")
	if w.Sh(`git -C "../$1" rev-list --count HEAD`, repo) == "1" {
		return
	}
	w.Logf("in %s: git %s", repo, command)
	w.counts["git "+strings.Fields(command)[0]]++
	// Reverting a commit that changes nothing is git's one way to refuse here.
	w.Sh(`cd "../$1"; git $2 || git diff --quiet HEAD~ HEAD`, repo, command)
	w.tips, w.target = w.branches()
	if w.lastPromoted != nil {
		w.mustAgree(w.lastPromoted)
	}
}

// tidy has git forget all that it may.
func (w *world) tidy(*job) {
	w.Logf("git gc and git clean")
	w.counts["git gc"]++
	w.Sh(`for r in engine research; do cd "../$r"; git reflog expire --expire=now --all; git gc -q --prune=now; git clean -qxfd; done`)
}

// promoteUnderLock leaves a lock in one repository, as a git that crashed does.
func (w *world) promoteUnderLock(j *job) {
	lock := filepath.Join(w.Work, pick(w, "repository", modelRepos...), ".git", pick(w, "lock", "index.lock", "refs/heads/main.lock", "HEAD.lock"))
	w.Logf("leave %s", lock)
	w.counts["locks left"]++
	w.Check(os.MkdirAll(filepath.Dir(lock), 0o755))
	w.Check(os.WriteFile(lock, nil, 0o644))
	w.disturbed(j, "", "promote", j.id)
	w.Check(os.Remove(lock))
}
