package testreport

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// events writes `go test -json` for the package p. Each step is "ACTION", "ACTION TEST" or ">OUTPUT".
func events(steps ...string) string {
	var lines strings.Builder
	for _, step := range steps {
		action, test, _ := strings.Cut(step, " ")
		if output, ok := strings.CutPrefix(step, ">"); ok {
			fmt.Fprintf(&lines, `{"Action":"output","Package":"p","Output":%q}`+"\n", output+"\n")
		} else {
			fmt.Fprintf(&lines, `{"Action":%q,"Package":"p","Test":%q}`+"\n", action, test)
		}
	}
	return lines.String()
}

const cargoHeader = "     Running tests/api.rs (target/debug/deps/api-0123456789abcdef)\n"

// harnessRun writes what cargo prints for the target api.
func harnessRun(lines string, passed, failed, ignored int) string {
	return fmt.Sprintf("%s\nrunning %d tests\n%s\n\ntest result: ok. %d passed; %d failed; %d ignored; 0 measured; 0 filtered out\n",
		cargoHeader, passed+failed+ignored, lines, passed, failed, ignored)
}

func suite(cases string) string { return `<testsuite name="s">` + cases + `</testsuite>` }

// read takes a JUnit report's XML, or another format's output.
func read(t testing.TB, format Format, text string) (*Report, error) {
	t.Helper()
	if format == JUnit {
		return Read(sourceOf(t, format, "", text))
	}
	return Read(sourceOf(t, format, text, ""))
}

type readCase struct{ name, text, want string }

// expectAll compares listings, whose lines want joins with "; ". A want that starts with "!" is part of an error.
func expectAll(t *testing.T, format Format, cases []readCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			report, err := read(t, format, c.text)
			if problem, refused := strings.CutPrefix(c.want, "!"); refused {
				expectError(t, err, problem)
				return
			}
			check(t, err)
			if got := strings.ReplaceAll(strings.TrimSpace(listing(report)), "\n", "; "); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func TestGo(t *testing.T) {
	passing := events("start", "run TestA", "pass TestA", ">PASS", "pass")
	expectAll(t, Go, []readCase{
		{"nothing", "", "!no events"},
		{"another program's JSON", `{"Action":"start"}` + "\n" + `{"Time":1}`, "!no events"},
		{"without -json", "ok  \tp\t0.1s\n", "!add -json"},
		{"no test files", events("start", ">?   \tp\t[no test files]", "skip"), ""},
		{"no packages", "go: warning: \"./...\" matched no packages\nno packages to test\n", ""},
		{"TestMain runs nothing", events("start", ">ok  \tp\t0.1s", "pass"), ""},
		{"TestMain fails", events("start", "run TestA", "pass TestA", ">PASS", "fail"), "passed p::TestA; crashed p"},
		{"exit between tests", events("start", "run TestA", "pass TestA", "pass"), "passed p::TestA; crashed p"},
		{"killed", events("start", "run TestA"), "failed p::TestA; crashed p"},
		{"killed and run again", events("start", "run TestA") + passing, "passed p::TestA; failed p::TestA #2; crashed p"},
		{"retried", events("start", "run TestA", "fail TestA", ">FAIL", "fail") + passing, "passed p::TestA; failed p::TestA #2"},
		{"a pass that never started", events("start", "pass TestA", ">PASS", "pass"), ""},
		{"a benchmark fails", events("start", "run BenchmarkA", "fail BenchmarkA", ">FAIL", "fail"), "crashed (a benchmark of p)"},
		{"an old Go's build failure", "# q\nq.go:1: wrong\nFAIL\tq [build failed]\n" + passing, "passed p::TestA; broken q"},
		{"a build that no package blames", `{"ImportPath":"q [q.test]","Action":"build-fail"}`, "broken q"},
		{"a long line", strings.Repeat("x", 2*maxLine) + "\n" + passing, "passed p::TestA"},
	})
}

func TestCargo(t *testing.T) {
	expectAll(t, Cargo, []readCase{
		{"nothing", "error: could not find `Cargo.toml`\n", "!no results"},
		{"terse", "\nrunning 2 tests\n..\ntest result: ok. 2 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\n", "!take -q"},
		{"no tests", harnessRun("", 0, 0, 0), ""},
		{"no harness", cargoHeader + "fine\n", ""},
		{"no harness, and fails", cargoHeader + "error: test failed, to rerun pass `--test api`\n", "crashed api"},
		{"killed", cargoHeader + "running 2 tests\ntest a ... ok\ntest b ... ", "passed api::a; failed api::b; crashed api"},
		{"a library does not build", "error: could not compile `the-shop` (lib test) due to 1 previous error\n", "broken the_shop"},
		{"an example does not build", "error: could not compile `shop` (example \"e\") due to 1 previous error\n", "broken (the example e)"},
		{"output from other threads", harnessRun("a test says test a ... noiseok\ntest b ... noise\nignored", 1, 0, 1),
			"passed api::a; skipped api::b"},
		{"a failure that prints ok", harnessRun("test a ... ok\nFAILED\nfailures:\n    a", 0, 1, 0), "failed api::a"},
		{"an ignored test printed as ok", harnessRun("test a ... ignored\ntest a ... ok\ntest b ... ok", 1, 0, 1),
			"skipped api::a; passed api::b"},
		{"an absent test printed as ok", harnessRun("test a ... ok\ntest b ... ok", 1, 0, 0), "passed api::a; passed api::b; crashed api"},
		{"successes are shown", harnessRun("test a ... ok\nsuccesses:\n---- a stdout ----\ntest b ... ok\nsuccesses:\n    a", 1, 0, 0),
			"passed api::a"},
		{"trybuild", harnessRun("test tests/ui/a.rs ... ok\ntest ui ... ok", 1, 0, 0), "passed api::ui"},
		{"another harness", harnessRun("test a/b.txt   ... ok\ntest a/bcd.txt ... ok", 2, 0, 0), "passed api::a/b.txt; passed api::a/bcd.txt"},
		{"a test runs its own binary", harnessRun(strings.TrimPrefix(harnessRun("test b ... ok", 1, 0, 0), cargoHeader)+
			"test a ... ok\ntest b ... ignored", 1, 0, 1), "passed api::a; skipped api::b"},
		{"a crate's own doctest", harnessRun("test src/lib.rs - (line 3) - compile fail ... ok", 1, 0, 0),
			"passed api::src/lib.rs - compile fail"},
	})
}

func TestJUnit(t *testing.T) {
	const one = `<testcase classname="c" name="é"/>`
	const skipped = `<testcase classname="c" name="é"><skipped/></testcase>`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + suite(one))
	check(t, err)
	latin, err := charmap.ISO8859_1.NewEncoder().String(`<?xml version='1.0' encoding='ISO-8859-1'?>` + suite(one))
	check(t, err)
	expectAll(t, JUnit, []readCase{
		{"empty", "", "!empty"},
		{"no tests", "<testsuites/>", ""},
		{"other XML", "<coverage/>", "!not a JUnit report"},
		{"cut short", "<testsuites>" + suite(one), "!cut short"},
		{"an entity", `<!DOCTYPE a [<!ENTITY e SYSTEM "file">]>` + suite(`<testcase name="&e;"/>`), "!not XML"},
		{"too deep", strings.Repeat("<testsuite>", maxDepth+1), "!limit of 100"},
		{"a misplaced case", suite("<group>" + one + "</group>"), "!directly in a <testsuite>"},
		{"UTF-16", utf16, "passed c::é"},
		{"Latin-1", latin, "passed c::é"},
		{"an unknown encoding", `<?xml version="1.0" encoding="x"?>` + suite(one), `!"x", is unknown`},
		{"forbidden characters", suite("<testcase name='a&#x1b;[0m\xff\x01&#10;b'><system-out><![CDATA[]]]]></system-out></testcase>"),
			"passed s::a\uFFFD\uFFFD b"},
		{"a banner and two documents", "> npm test\n" + suite(one) + suite(one), "passed c::é; passed c::é #2"},
		{"the better repeat first", suite(one + skipped), "passed c::é; skipped c::é #2"},
		{"the better repeat last", suite(skipped + one), "passed c::é; skipped c::é #2"},
		{"a name like a repeat's", suite(one + skipped + `<testcase classname="c" name="é #2"/>`), "passed c::é; passed c::é #2; skipped c::é #3"},
		{"an error of the suite", suite(`<error message="m"/>`), "crashed (the suite s)"},
		{"pytest is interrupted", suite(`<testcase time="0.000"/>`), "crashed (a test with no name)"},
		{"pytest in test.py", `<testsuite name="pytest"><testcase classname="test" name="a"/></testsuite>`, "passed test::a"},
		{"Node's test named like a file", `<testsuites><testcase classname="test" name="/a.js"><failure message="m"/></testcase></testsuites>`,
			"failed /a.js"},
		{"Node's relative file", `<testsuites><testcase classname="test" name="a.js"><failure message="test failed"/></testcase></testsuites>`,
			"broken a.js"},
		{"Jest with only tests to do", `<testsuite tests="0"><testcase classname=" a" name=" a" time="0"/></testsuite>`, "skipped a"},
		{"Surefire", suite(`<testcase classname="a.B" name="flaky"><flakyFailure/></testcase>
			<testcase classname="a.B" name="throws"><error/><rerunError/></testcase>
			<testcase classname="a.C" name=""><error/></testcase>`), "passed a.B::flaky; failed a.B::throws; crashed a.C"},
		{"nextest", "<testsuites>" + suite(`<testcase classname="shop::api" name="tests::a"/>`) + "</testsuites>", "passed shop::api::tests::a"},
		{"GoogleTest", suite(`<testcase classname="A" name="b" status="notrun"/>`), "skipped A::b"},
		{"mocha-junit-reporter", suite(`<testcase classname="adds" name="cart adds"/>`), "passed cart adds"},
		{"Mocha", suite(`<testcase classname="cart" name="a"><failure>f is not defined
ReferenceError: f is not defined</failure></testcase><testcase classname="cart" name="b"><failure>NameError: f
AssertionError [ERR_ASSERTION]: NameError: f</failure></testcase>
			<testcase classname="cart" name="&quot;after all&quot; hook for &quot;b&quot;"><failure/></testcase>`),
			"undefined cart::a; failed cart::b; crashed (a hook)"},
		{"a hook uses a missing name", suite(`<testcase classname="a.js" name="cart > a"><skipped/></testcase>
			<testcase classname="a.js" name="cart"><failure type="ReferenceError" message="f is not defined"/></testcase>`),
			"skipped a.js::cart > a; broken a.js"},
	})
}

func TestLongNamesStayApart(t *testing.T) {
	long := strings.Repeat("é", maxName)
	report, err := read(t, JUnit, suite(`<testcase name="`+long+`a"/><testcase name="`+long+`b"/>`))
	check(t, err)
	if len(report.Tests) != 2 {
		t.Errorf("got %d tests", len(report.Tests))
	}
	for name := range report.Tests {
		if len(name) > maxName || !utf8.ValidString(name) || strings.HasSuffix(name, " #2") {
			t.Errorf("got the name %q", name)
		}
	}
}

func TestReportFiles(t *testing.T) {
	write := func(path, text string) {
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(text), 0o644))
	}
	good := filepath.Join(t.TempDir(), "good.xml")
	write(good, suite(`<testcase name="a"/>`))
	for name, c := range map[string]struct {
		make func(path string) error
		want string
	}{
		"absent":             {func(string) error { return nil }, "wrote no report"},
		"a link":             {func(path string) error { return os.Symlink(good, path) }, "not a regular file"},
		"a link to a folder": {func(path string) error { return os.Symlink(filepath.Dir(good), path) }, "not a regular file"},
		"a pipe":             {func(path string) error { return syscall.Mkfifo(path, 0o644) }, "not a regular file"},
		"an empty folder":    {func(path string) error { return os.Mkdir(path, 0o755) }, "no file that ends in .xml"},
		"a link in a folder": {func(path string) error {
			write(path+"/a.xml", "<testsuite/>")
			return os.Symlink(good, path+"/b.xml")
		}, "$RUNAGENT_REPORT/b.xml is not a regular file"},
		"one cut short in a folder": {func(path string) error {
			write(path+"/a.xml", "<testsuite/>")
			write(path+"/b.xml", "<testsuite>")
			return nil
		}, "$RUNAGENT_REPORT/b.xml is not a usable"},
		"too large together": {func(path string) error {
			write(path+"/a.xml", "<testsuite/>")
			write(path+"/b.xml", "")
			return os.Truncate(path+"/b.xml", maxXML)
		}, "limit of 128 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "report")
			check(t, c.make(path))
			_, err := Read(Source{Format: JUnit, Path: path})
			expectError(t, err, c.want)
		})
	}

	folder := filepath.Dir(good)
	write(folder+"/deeper/TEST-b.XML", suite(`<testcase name="b"/>`))
	write(folder+"/coverage.xml", "<coverage/>")
	write(folder+"/notes.txt", "<")
	report, err := Read(Source{Format: JUnit, Path: folder})
	check(t, err)
	if got := listing(report); got != "passed s::a\npassed s::b\n" {
		t.Errorf("a folder gives\n%s", got)
	}
}

func TestLongOutputIsRefusedUnread(t *testing.T) {
	for _, format := range []Format{Go, Cargo} {
		_, err := Read(Source{Format: format, Output: io.NewSectionReader(nil, 0, maxOutput+1)})
		expectError(t, err, "limit of 512 MiB")
	}
}

// recorded reads a recorded run, and stores and loads the report as a baseline's is.
func recorded(t *testing.T, name string) *Report {
	r := runs[slices.IndexFunc(runs, func(r run) bool { return r.name == name })]
	output, xml := r.recording(t)
	report, err := Read(sourceOf(t, r.format, output, xml))
	check(t, err)
	stored, err := json.Marshal(report)
	check(t, err)
	loaded := &Report{}
	check(t, json.Unmarshal(stored, loaded))
	return loaded
}

func TestSilent(t *testing.T) {
	for _, c := range []struct {
		run           string
		shown, silent []string
	}{
		{"go", []string{"shop/cart"}, []string{"shop", "shop/car", "shop/masked", "shop/untested"}},
		{"cargo", []string{"api", "the_shop", "the_shop (doc)", "(the example e)"}, []string{"exits", "till (doc)"}},
		{"pytest", []string{"tests", "tests.test_cart", "tests.test_cart.TestCart"}, []string{"tests.test_skipped_module"}},
		{"vitest", []string{"cart.test.js"}, []string{"unloadable.test.js"}},
		{"jest-options", []string{"cart.test.js"}, []string{"unloadable.test.js"}},
		// These two cannot tell, except of another runner's parts.
		{"jest", []string{"unloadable.test.js", "(a hook)"}, nil},
		{"node", []string{"test/unloadable.test.mjs"}, []string{"tests.test_cart"}},
	} {
		if got := recorded(t, c.run).Silent(slices.Concat(c.shown, c.silent)); !slices.Equal(got, c.silent) {
			t.Errorf("%s: got %q, want %q", c.run, got, c.silent)
		}
	}
}

func TestATestThatGainsSubtestsStillPasses(t *testing.T) {
	report := recorded(t, "node")
	for name, want := range map[string]Outcome{"parent": Passed, "cart::total": Passed, "fails": Failed, "absent": ""} {
		if got := report.Outcome(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestFailuresSayWhy(t *testing.T) {
	for _, c := range [][3]string{
		{"go", "shop/cart::TestFails", "got 1, want 2"},
		{"go", "shop/unbuilt", "undefined: absent"},
		{"go", "shop/panics", "panic: boom"},
		{"go-timeout", "shop/hangs::TestHangs", "timed out"},
		{"cargo", "the_shop::tests::fails", "left: 1"},
		{"cargo-nocapture", "the_shop::tests::fails", "left: 1"},
		{"cargo-unbuilt", "api", "unresolved import"},
		{"pytest", "tests.test_unloadable", "cannot import name 'absent'"},
		{"node", "fails", "a[b[0]]>"},
		{"jest", "unloadable.test.js", "Cannot find module"},
		{"vitest", "cart.test.js::fails", "to be 2"},
	} {
		if got := recorded(t, c[0]).Failures[c[1]]; !strings.Contains(got, c[2]) || strings.Contains(got, recordedRoot) {
			t.Errorf("%s says of %s:\n%s", c[0], c[1], got)
		}
	}
	failure := `<testcase name="a"><failure>` + strings.Repeat("long\n", 2000) + `</failure></testcase>`
	report, err := read(t, JUnit, suite(strings.Repeat(failure, 2*maxExcerpts)))
	check(t, err)
	if size := len(report.Failures["s::a"]); len(report.Failures) != maxExcerpts || size > 1100 {
		t.Errorf("got %d excerpts, the first of %d bytes", len(report.Failures), size)
	}
}

// large writes a report of n tests that pass.
func large(format Format, n int) string {
	var text strings.Builder
	for i := range n {
		switch format {
		case Go:
			for _, rest := range []string{`"run"`, `"output","Output":"=== RUN   TestTable/case\n"`,
				`"output","Output":"--- PASS: TestTable/case (0.00s)\n"`, `"pass","Elapsed":0`} {
				fmt.Fprintf(&text, `{"Time":"2026-01-02T03:04:05.123456789Z","Package":"p","Test":"TestTable/case_%d","Action":%s}`+"\n", i, rest)
			}
		case Cargo:
			fmt.Fprintf(&text, "test tests::case_%d ... ok\n", i)
		case JUnit:
			fmt.Fprintf(&text, `<testcase classname="tests.test_table" name="test_case[%d]" time="0.001" />`, i)
		}
	}
	switch format {
	case Go:
		return events("start") + text.String() + events(">PASS", "pass")
	case Cargo:
		return harnessRun(text.String(), n, 0, 0)
	}
	return suite(text.String())
}

// The name keeps it out of the race detector's run, as with all tests that start with TestReal.
func TestRealSizes(t *testing.T) {
	if os.Getenv("CI") == "" {
		t.Skip("it runs with the variable CI set")
	}
	for _, format := range []Format{Go, Cargo, JUnit} {
		report, err := read(t, format, large(format, 100_000))
		check(t, err)
		if len(report.Tests) != 100_000 || report.Broken != nil {
			t.Errorf("%s: got %d tests, and %q broken", format, len(report.Tests), report.Broken)
		}
	}
	_, err := read(t, JUnit, suite(strings.Repeat("<testcase/>", maxTests+1)))
	expectError(t, err, "limit of 1000000 tests")

	folder := t.TempDir()
	for i := range maxFiles + 1 {
		check(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(i)), nil, 0o644))
	}
	_, err = Read(Source{Format: JUnit, Path: folder})
	expectError(t, err, "limit of 20000 files")
}

func BenchmarkRead100000(b *testing.B) {
	for _, format := range []Format{Go, Cargo, JUnit} {
		b.Run(string(format), func(b *testing.B) {
			text := large(format, 100_000)
			source := sourceOf(b, format, "", text)
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				if format != JUnit {
					source.Output = strings.NewReader(text)
				}
				_, err := Read(source)
				check(b, err)
			}
		})
	}
}

func FuzzGo(f *testing.F)    { fuzz(f, Go) }
func FuzzCargo(f *testing.F) { fuzz(f, Cargo) }
func FuzzJUnit(f *testing.F) { fuzz(f, JUnit) }

// fuzz checks that any input gives an error, or a report that is well formed, the same each time, and can be stored.
func fuzz(f *testing.F, format Format) {
	f.Add(large(format, 2), large(format, 2))
	for _, r := range runs {
		if r.format == format {
			f.Add(r.recording(f))
		}
	}
	f.Fuzz(func(t *testing.T, output, xml string) {
		source := sourceOf(t, format, output, xml)
		report, err := Read(source)
		if err != nil {
			return
		}
		source.Output = strings.NewReader(output)
		again, err := Read(source)
		check(t, err)
		stored, err := json.Marshal(report)
		check(t, err)
		loaded := &Report{}
		check(t, json.Unmarshal(stored, loaded))
		if !reflect.DeepEqual(report, again) || !reflect.DeepEqual(report, loaded) {
			t.Fatalf("read as %+v,\nthen as %+v,\nand loaded as %+v", report, again, loaded)
		}
		for name, outcome := range report.Tests {
			if len(name) > maxName+10 || strings.ContainsAny(name, "\n\x1b") || outcome == "" {
				t.Errorf("%q is %q", name, outcome)
			}
		}
		for _, name := range report.Undefined {
			if report.Tests[name] != Failed {
				t.Errorf("%q is undefined, but did not fail", name)
			}
		}
		for _, part := range report.Crashed {
			if !slices.Contains(report.Broken, part) {
				t.Errorf("%q crashed, but is not broken", part)
			}
		}
	})
}
