package main

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
)

// witnessScript is what the model's check and agents share. They write down git's hash of each
// file that they really see, so the oracle needs neither runagent's records nor its digests.
const witnessScript = `
look() {
	files=$(find engine research -name .git -prune -o -type f -print)
	echo $files
	echo $(git hash-object --no-filters $files)
}
testify() { echo "$saw" > "$OUT/draft.$$"; mv "$OUT/draft.$$" "$OUT/$1.$$"; }
pause() {
	[ -p "$OUT/trap.$1" ] && mv "$OUT/trap.$1" "$OUT/sprung" 2>/dev/null || return 0
	read -r _ < "$OUT/sprung" || exit 1
}
put() { mkdir -p "${1%/*}"; echo "$2" > "$1"; }
mend() {
	rm -f engine/stray
	for f in $(grep -rlsE '^(broken|<<<<<<<)' engine/src research/notes); do echo mended > "$f"; done
}
check() {
	cd ..
	saw=$(look)
	pause check
	! grep -rqs ^broken engine research && testify passed
}
`

var modelRepos = []string{"engine", "research"}

// tree maps REPO/PATH to git's hash of the file's bytes.
type tree map[string]string

func (t tree) equal(other tree) bool { return maps.Equal(t, other) }

func (t tree) in(repo string) tree {
	part := maps.Clone(t)
	maps.DeleteFunc(part, func(file, _ string) bool { return !strings.HasPrefix(file, repo+"/") })
	return part
}

// since returns the files that differ from an earlier tree; a deleted one has the hash "".
func (t tree) since(earlier tree) tree {
	changes := tree{}
	for _, files := range []tree{t, earlier} {
		for file := range files {
			if t[file] != earlier[file] {
				changes[file] = t[file]
			}
		}
	}
	return changes
}

func parseSeen(text string) tree {
	words, seen := strings.Fields(text), tree{}
	for i, file := range words[:len(words)/2] {
		seen[file] = words[len(words)/2+i]
	}
	return seen
}

// approval is a candidate that someone read and approved, and the commits that it stood on.
type approval struct{ saw, base tree }

// witnessed is what was seen under the present version of a contract.
type witnessed struct {
	approved         []approval
	rejected, passed []tree
	promoted         bool
}

// heads returns the commit at HEAD of each repository in a folder, and their files.
func (w *world) heads(folder string) (map[string]string, tree) {
	commits, files := map[string]string{}, tree{}
	var repo string
	for line := range strings.Lines(w.Sh(`for r in engine research; do cd "$1/$r"; echo $r $(git rev-parse HEAD); git ls-tree -r HEAD; done`, folder)) {
		if words := strings.Fields(line); len(words) == 2 {
			repo, commits[words[0]] = words[0], words[1]
		} else {
			files[repo+"/"+words[3]] = words[2]
		}
	}
	return commits, files
}

// branches asks git only if a branch's file has changed since the last audit.
func (w *world) branches() (map[string]string, tree) {
	for _, repo := range modelRepos {
		if tip, _ := os.ReadFile(filepath.Join(w.Work, repo, ".git/refs/heads/main")); string(tip) != w.tips[repo]+"\n" {
			return w.heads(w.Work)
		}
	}
	return w.tips, w.target
}

func (w *world) approvalOf(j *job, saw tree) approval {
	_, base := w.heads(j.candidate)
	return approval{saw, base}
}

// testimony takes what the check and the reviewer have written down since the last call.
func (w *world) testimony(kind string) (trees []tree) {
	files, err := filepath.Glob(filepath.Join(w.Work, "out", kind+".*"))
	w.Check(err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		w.Check(errors.Join(err, os.Remove(file)))
		trees = append(trees, parseSeen(string(text)))
	}
	return trees
}

// audit judges whatever has reached the branches since the last audit. The test's own commits
// are known already, so all of it is runagent's doing.
func (w *world) audit(j *job, promoting bool) {
	j.passed = append(j.passed, w.testimony("passed")...)
	j.rejected = append(j.rejected, w.testimony("rejected")...)
	for _, saw := range w.testimony("approved") {
		j.approved = append(j.approved, w.approvalOf(j, saw))
	}
	tips, now := w.branches()
	for _, repo := range modelRepos {
		if tips[repo] == w.tips[repo] {
			continue
		}
		if !promoting {
			w.Fatalf("the branch of %s moved without a promotion", repo)
		}
		w.Sh(`git -C "../$1" merge-base --is-ancestor "$2" "$3"`, repo, w.tips[repo], tips[repo])
		w.mustBeApproved(j, repo, now.in(repo).since(w.target.in(repo)))
		if !slices.ContainsFunc(j.passed, func(saw tree) bool { return saw.in(repo).equal(now.in(repo)) }) {
			w.Fatalf("%s landed a tree in %s that no check passed: %v", j.id, repo, now.in(repo))
		}
		w.counts["commits landed"]++
	}
	if !j.interrupted && (j.promoted || !maps.Equal(tips, w.tips)) && promoting {
		w.mustBeWhole(j, now)
	}
	w.tips, w.target = tips, now
}

// mustBeApproved wants one approval of exactly these changes, made to the files as the tip had them.
func (w *world) mustBeApproved(j *job, repo string, landed tree) {
	problem := "bytes that nobody approved"
	for _, a := range j.approved {
		if !a.saw.since(a.base).in(repo).equal(landed) {
			continue
		}
		if slices.ContainsFunc(j.rejected, a.saw.equal) {
			problem = "bytes that were rejected"
		} else if slices.ContainsFunc(slices.Collect(maps.Keys(landed)), func(file string) bool { return a.base[file] != w.target[file] }) {
			problem = "files over changes that the reviewer never saw"
		} else if _, stray := landed["engine/stray"]; stray {
			problem = "a file outside its scope"
		} else {
			return
		}
	}
	w.Fatalf("%s landed %s in %s: %v", j.id, problem, repo, landed)
}

// mustBeWhole holds an undisturbed promotion to both repositories at once.
func (w *world) mustBeWhole(j *job, now tree) {
	switch landed := now.since(w.target); {
	case !j.promoted:
		w.Fatalf("a refused promotion of %s landed %v", j.id, landed)
	case len(j.surprises) > 0:
		w.Fatalf("%s landed over the open surprise %s", j.id, j.surprises[0])
	case !slices.ContainsFunc(j.passed, now.equal):
		w.Fatalf("%s landed two trees that no check passed together: %v", j.id, now)
	case !slices.ContainsFunc(j.approved, func(a approval) bool { return a.saw.since(a.base).equal(landed) }):
		w.Fatalf("%s landed %v, which is not the whole of an approved change", j.id, landed)
	}
}

// mustAgree wants the campaign and a bundle exported now to name the same checks and verdicts.
func (w *world) mustAgree(j *job) {
	live := w.Try("verify-evidence", j.id)
	w.Run("export", j.id, "--output", "../bundle.json")
	bundle := w.Run("verify-evidence", "--bundle", "../bundle.json", "--key", "../lead.pem")
	if !live.Get("proof").Exists() || live.Get("proof").Raw != bundle.Get("proof").Raw {
		w.Fatalf("the campaign says %s\nand its bundle %s", live, bundle)
	}
	w.counts["proofs that agree"]++
	if live.Get("proof.verdicts.#(counts==true)").Exists() {
		w.counts["proofs that agree on a verdict that counts"]++
	}
}

// installGitTrap makes a git that pauses when its folder and arguments match the pattern in trap/at.
func (w *world) installGitTrap() {
	w.Write("trap/script", fmt.Sprintf(`#!/bin/sh
PATH=${PATH#*/trap:}
. '%[1]s/agents/witness.sh'
read -r at < '%[1]s/trap/at'
case "$PWD $* " in $at) pause git;; esac
exec git "$@"
`, w.Work))
	// cp writes the program, because a fork in a parallel test could hold our own descriptor open.
	w.Sh("cd ../trap; cp script git; chmod +x git")
}

var gitSteps = map[string][]string{
	"promote": {"* commit-tree *", "*/engine* merge *", "*/research* merge *", "*/research* merge *"},
	"rebase":  {"* commit-tree *", "* update-ref *", "*/research* read-tree *"},
	"launch":  {"* worktree *", "*/research* ls-files *"},
}

// disturbed runs one command. If it reaches the trap ("agent", "check" or "git"), it is killed
// there, or the files change under it. A killed command gives no answer.
func (w *world) disturbed(j *job, trap string, args ...string) gjson.Result {
	w.Logf("runagent %s, trap %q", strings.Join(args, " "), trap)
	cmd := w.Command("runagent", append(args, "--json")...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 10*time.Second
	if trap == "git" {
		w.Write("trap/at", pick(w, "git step", gitSteps[args[0]]...)+"\n")
		cmd.Env = append(slices.Clone(w.Env), "PATH="+w.Work+"/trap:"+strings.TrimPrefix(w.Env[0], "PATH="))
	}
	armed, sprung := filepath.Join(w.Work, "out", "trap."+trap), filepath.Join(w.Work, "out", "sprung")
	w.Check(syscall.Mkfifo(armed, 0o600))
	defer func() { _, _ = os.Remove(armed), os.Remove(sprung) }()
	w.Check(cmd.Start())
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); close(ended) }()
	defer func() { _ = cmd.Process.Kill(); <-ended }()

	promoting, killed := args[0] == "promote", false
	if pipe := awaitReader(sprung, ended); pipe != nil {
		defer func() { _ = pipe.Close() }()
		j.interrupted = j.interrupted || promoting && trap == "git"
		w.audit(j, promoting)
		if killed = pick(w, "kill", true, false); killed {
			w.Logf("killed at the trap")
			w.counts["kills of "+args[0]]++
			w.Check(cmd.Process.Kill())
		} else {
			w.counts["changes during "+args[0]]++
			pick(w, "meanwhile", w.handEdit, w.commitOnTarget)(j)
			_, err := pipe.WriteString("\n")
			w.Check(err)
		}
		w.Check(pipe.Close())
	}
	<-ended
	answer := gjson.ParseBytes(stdout.Bytes())
	w.Logf("  %s", answer.Get("reasons.#.message"))
	if code := cmd.ProcessState.ExitCode(); !killed && code != 0 && code != 1 || answer.Get(`reasons.#(code=="ledger-corrupt")`).Exists() {
		w.Fatalf("runagent %v exits %d\n%s%s", args, code, &stdout, &stderr)
	}
	if j.candidate == "" && (args[0] == "launch" || args[0] == "rebase") {
		if dir := w.Run("status", j.id).Get("contract.worktrees.engine").Str; dir != "" {
			j.candidate = filepath.Dir(dir)
		}
	}
	if promoting {
		for _, code := range answer.Get("reasons.#.code").Array() {
			w.counts["promote refused: "+code.Str]++
		}
		j.promoted = answer.Get("ok").Bool()
		w.audit(j, true)
	} else if args[0] == "launch" {
		w.audit(j, false) // An approval is noted with its baseline, before a rebase can move that.
	}
	return answer
}

// awaitReader opens a named pipe once something waits on it, or returns nil if the command ends first.
func awaitReader(pipe string, ended <-chan struct{}) *os.File {
	for {
		select {
		case <-ended:
			return nil
		case <-time.After(5 * time.Millisecond):
			if f, err := os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
				return f
			}
		}
	}
}
