package main

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/statement"
	"github.com/runagent/runagent/internal/git"
)

// landings adds n commits to engine, each of which changes three of its files, and signs each as a promotion would.
// perCommit says how many statements go in one commit of the evidence branch.
func (l *lead) landings(n, files, perCommit int) {
	var script strings.Builder
	for i := range n + 1 {
		fmt.Fprintf(&script, "commit refs/heads/landed\ncommitter Lead <lead@example.invalid> %d +0000\ndata <<END\nLanding %d\nEND\n", 1e9+int64(i), i)
		for j := range map[bool]int{true: files, false: 3}[i == 0] {
			file := (i*7919 + j) % files
			fmt.Fprintf(&script, "M 100644 inline src/part%d/file%d.go\ndata <<END\n%d %d\nEND\n", file/100, file, file, i)
		}
	}
	l.Write("import", script.String())
	l.Sh(`cd ../engine; git fast-import --quiet < ../import; rm ../import; ssh-keygen -q -t ed25519 -N '' -f ../key`)
	signer, err := statement.SSHSigner(l.Work + "/key")
	l.Check(err)
	repo := git.Repo{Dir: l.Work + "/engine"}
	chain, err := repo.Chain(l.Context(), "landed", "", 0)
	l.Check(err)
	slices.Reverse(chain)
	digest := func() string { return evidence.Digest([]byte(rand.Text())) }
	var due []statement.Signed
	l.Check(repo.EachChange(l.Context(), chain[1:], func(i int, changes []git.FileChange) {
		about := &statement.Statement{
			Contract: fmt.Sprint("fix-the-rounding-", i), ContractDigest: digest(), Time: time.Now(), Bundle: statement.Digests{SHA256: digest(), BLAKE3: digest()},
			Criteria: []statement.Criterion{{ID: "tests", Result: "passed", TestsPassed: i}, {ID: "clear", Result: "reviewed"}},
			Workers:  []statement.Actor{{Role: "worker", Runner: "claude", Model: "a-model-of-some-name"}},
			Steps: []statement.Step{{
				Repo: "engine", Branch: "main", Root: chain[0].Commit, Changes: statement.ChangesOf(changes),
				Before: statement.Point{Commit: chain[i].Commit, Tree: chain[i].Tree}, After: statement.Point{Commit: chain[i+1].Commit, Tree: chain[i+1].Tree},
			}},
		}
		about.Reviewers = about.Workers
		content, err := about.Sign(signer)
		l.Check(err)
		if due = append(due, statement.Signed{Statement: about, Content: content}); len(due) == perCommit {
			l.Check(statement.Add(l.Context(), repo, due))
			due = nil
		}
	}))
	l.Sh(`cd ..; git clone -q --no-local --no-checkout engine stranger`)
}

// BenchmarkAudit audits a fresh clone, beside git's own listing of the same range.
func BenchmarkAudit(b *testing.B) {
	for _, size := range []struct{ landings, files, perCommit int }{{1000, 1000, 1}, {10000, 1000, 100}, {1000, 80000, 100}} {
		b.Run(fmt.Sprintf("%d landings in %d files", size.landings, size.files), func(b *testing.B) {
			l := newLead(b)
			l.landings(size.landings, size.files, size.perCommit)
			l.Dir = l.Work + "/stranger"
			revisions := fmt.Sprintf("origin/landed~%d..origin/landed", size.landings)
			sideBySide(b,
				func() cost {
					return l.measure(l.Command("runagent", "audit", revisions, "--key", "../key.pub", "--strict"))
				},
				func() cost { return l.measure(l.Command("git", "log", "--first-parent", "--raw", revisions)) })
			newest := l.measure(l.Command("runagent", "audit", "origin/landed~1..origin/landed", "--key", "../key.pub"))
			b.ReportMetric(newest.wall.Seconds(), "newest-s")
			packed, err := strconv.ParseFloat(l.Sh("git rev-list --objects --disk-usage origin/runagent-evidence"), 64)
			if l.Check(err); size.perCommit == 1 {
				b.ReportMetric(packed/1024/float64(size.landings), "KiB/landing")
			}
		})
	}
}
