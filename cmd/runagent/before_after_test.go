package main

import "testing"

func TestBeforeAndAfterIsShownEverywhere(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := withTests(t, `echo "test ! -e $1/out/unlucky" > tests/lucky.sh`)
	l.works("a", "", fixRounding+`echo 'echo "&lt;b>even"' > tests/even.sh`)
	l.Sh("touch ../out/unlucky")
	l.Holds(l.Sh("! runagent check a --json"), `"check-failed"`, `"remarks":[{`, "!flaky")
	l.Sh("rm ../out/unlucky")

	remarks := []string{"flaky: it failed on these same files, in a.c1", "tests before: ", "after: 3 passed", "tests added (1)"}
	l.Holds(l.Sh("runagent check a"), remarks...)
	l.Holds(l.Sh("runagent status a"), remarks...)
	l.Holds(l.Sh("runagent verify-evidence a"), remarks...)
	l.is("a", "evidence.0.flaky", "", "evidence.1.flaky", "true", "current_logs", `["a.c2"]`, "baseline_results.0.log", "a.b1")
	l.Holds(l.callTool(l.connect(), "check", `{"contract":"a"}`).Raw, append(remarks, `"flaky":true`, `"baseline_results":[{`, `"log":"a.b1"`)...)
	l.Write("agents/reviewer.sh", "runagent check > \"$OUT/checked\"\nrunagent verdict approve --reason Fine.\nrunagent checkpoint --summary Done.\n")
	l.Run("drive")
	l.Holds(l.Sh("cat ../out/checked"), remarks...)

	l.Run("logs", "a.b1")
	l.Holds(l.Sh("runagent __complete logs a. 2>&1"), "a.b1")
	l.Run("clean")
	l.Run("board", "--output", "../board.html")
	l.Holds(l.Sh("cat ../board.html"), append(remarks, "<b>baseline suite</b>", "passed, flaky", `<circle class="warns"`, "&lt;b&gt;even", "!<b>even")...)

	l.Sh("runagent export a --output ../a.json; runagent key > ../key.pem")
	const verify = "runagent verify-evidence --bundle ../a.json --key ../key.pem"
	l.Holds(l.Sh(verify), append(remarks, "note baseline a.b1: criterion suite ")...)
	l.Holds(l.Sh(verify+" --json"), `"baseline_results":[{`, `{"criterion":"suite","passed":true,"flaky":true}`)
	l.Sh("echo more >> campaign/runtime/logs/a.b1.log")
	l.refuses("export a --output ../a.json", `"ledger-corrupt"`, "a.b1")
}
