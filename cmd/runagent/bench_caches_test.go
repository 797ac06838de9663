package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// leadOfApp is a user in the folder app, with the programs and the agent that `init --runner command` names.
func leadOfApp(b *testing.B, programs ...string) *lead {
	b.Helper()
	work, err := filepath.EvalSymlinks(b.TempDir())
	l := leadIn(b, work)
	l.Check(err)
	l.Check(writeHome(work))
	l.Dir = filepath.Join(work, "app")
	l.Env = append(l.Env, "PATH="+work+"/bin:"+binDir+":"+pathWith(b, append(programs, "git")))
	l.Write("bin/agent", `#!/bin/sh -e
echo "{\"type\":\"session\",\"id\":\"$RUNAGENT_RUN\"}"
if [ "$RUNAGENT_ROLE" = worker ]; then echo new > "$RUNAGENT_CONTRACT.txt"; else runagent verdict approve --reason Good.; fi
runagent checkpoint --summary Done.
echo '{"type":"done"}'
`)
	l.Write("app/.gitignore", "node_modules\n")
	l.Sh("chmod +x ../bin/agent")
	return l
}

func (l *lead) useRegistry(packages *npmPackages) {
	const quiet = "\nlegacy-peer-deps=true\naudit=false\nfund=false\nupdate-notifier=false\n"
	l.Write("home/.npmrc", "registry="+serveRegistry(l.TB, packages)+quiet)
}

func (l *lead) initCampaign() {
	l.Run("init", "--runner", "command")
	l.Sh("git add campaign; git commit -qm 'chore: start a campaign'")
}

func (l *lead) megabytes(paths string) float64 {
	bytes, err := strconv.ParseFloat(l.Sh("du -scB1 "+paths+" | tail -1 | cut -f1"), 64)
	l.Check(err)
	return bytes / 1e6
}

// BenchmarkNineContractsOnNodeModules reports what a driven campaign leaves on disk, with the
// configuration that init writes. The packages are random bytes, so their tarballs are as large.
func BenchmarkNineContractsOnNodeModules(b *testing.B) {
	const packageCount, filesInEach, fileSize = 99, 100, 8000
	for b.Loop() {
		l := leadOfApp(b, "node", "npm")
		packages := &npmPackages{manifests: map[string]map[string]map[string]json.RawMessage{}, tarballs: map[string][]byte{}}
		var names []string
		for i := range packageCount {
			name := fmt.Sprint("p", i)
			names = append(names, name)
			l.Write(name+"/package.json", fmt.Sprintf(`{"name": %q, "version": "1.0.0"}`, name))
			for n := range filesInEach {
				content := make([]byte, fileSize)
				_, _ = rand.Read(content)
				l.Write(fmt.Sprintf("%s/%d.bin", name, n), string(content))
			}
			l.Check(packages.add(filepath.Join(l.Work, name)))
		}
		l.useRegistry(packages)
		l.Write("app/package.json", `{"scripts": {"test": "test -f node_modules/p0/0.bin"}}`)
		l.Sh("git init -q; npm install " + strings.Join(names, " ") + "; git add -A; git commit -qm Start")
		l.initCampaign()
		for i := range 9 {
			l.accept(fmt.Sprintf(`{id: c%d, goal: Add a file., write: {app: [c%[1]d.txt]}}`, i))
		}
		took := l.measure(l.Command("runagent", "drive", "--jobs", "3"))
		if landed := l.Sh("ls c?.txt | wc -l"); landed != "9" {
			b.Fatalf("%s contracts landed", landed)
		}
		installed := l.megabytes("node_modules")
		left := l.megabytes("~/.local/state/runagent campaign/runtime")
		b.ReportMetric(installed, "node_modules-MB")
		b.ReportMetric(left, "left-MB")
		b.ReportMetric(left/installed, "copies")
		b.ReportMetric(took.wall.Seconds(), "drive-s")
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkCheckAgainstHand compares the check of each further contract with the criterion's command,
// run in the user's checkout after the same edit. The bar is one second plus 1.3 times that.
func BenchmarkCheckAgainstHand(b *testing.B) {
	b.Run("go", func(b *testing.B) { checkAgainstHand(b, leadOfApp(b, "go", "git-lfs"), "go", "calc.go") })
	b.Run("npm", func(b *testing.B) {
		packages := installedPackages(b)
		packages.load(b)
		l := leadOfApp(b, "node", "npm", "ssh-keygen")
		l.useRegistry(packages)
		checkAgainstHand(b, l, "javascript", "packages/calc/src/index.js")
	})
}

func checkAgainstHand(b *testing.B, l *lead, project, source string) {
	b.Helper()
	archive, err := txtar.ParseFile("testdata/projects/" + project + ".txtar")
	l.Check(err)
	for _, file := range archive.Files {
		l.Write("app/"+file.Name, string(file.Data))
	}
	l.Sh(string(archive.Comment))
	l.initCampaign()
	n := 0
	next := func() (check, hand float64) {
		n++
		id := fmt.Sprint("c", n)
		l.accept(fmt.Sprintf(`{id: %s, goal: Add a comment., write: {app: [%q]}}`, id, source))
		contract := l.Run("rebase", id).Get("contract")
		const edit = `echo "// $2" >> "$1"`
		l.Sh(edit, contract.Get("worktrees.app").String()+"/"+source, id)
		l.Run("checkpoint", id, "--summary", "Done.")
		l.Sh(edit+"; sync", source, id)
		hand = l.measure(l.Command("/bin/sh", "-c", contract.Get("criteria.0.run").String())).wall.Seconds()
		l.Sh(`git checkout -q "$1"`, source)
		return l.measure(l.Command("runagent", "check", id)).wall.Seconds(), hand
	}
	first, cold := next()
	var checks, hands []float64
	for b.Loop() {
		check, hand := next()
		checks = append(checks, check)
		hands = append(hands, hand)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(cold, "first-hand-s")
	b.ReportMetric(first, "first-check-s")
	b.ReportMetric(median(hands), "hand-s")
	b.ReportMetric(median(checks), "check-s")
	b.ReportMetric(1+1.3*median(hands), "bar-s")
}
