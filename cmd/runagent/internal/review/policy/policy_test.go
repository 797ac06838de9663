package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/mirror"
)

func read(t *testing.T, text string) *Policy {
	t.Helper()
	p, err := Read(Files[0], []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestDeniedPaths(t *testing.T) {
	p := read(t, "\ufeffdeny: [/core/, '*.sql']\r\nallow: [src/api, campaign, .runagent/**, '**/*.sql']\r\n")
	for want, files := range map[string]string{
		"":                         "src/author.go src/tokenizer.go src/rapid/x.go docs/secretary.md src/city/x.go src/block.go src/api/x.go src/campaign/x.go x/core/y.go",
		"authentication":           "auth/x.go src/auth.go src/user_auth_test.py src/OAuth2Client.java src/parseJWTHeader.ts AUTH.c src/oauth2/x.go",
		"secrets and cryptography": ".env web/.env.local certs/a.PEM src/crypto/x.go",
		"migrations":               "db/migrations/001.py",
		"CI and infrastructure":    ".github/workflows/x.yml Dockerfile.dev k8s/a.yaml main.tf",
		"billing":                  "src/billingService.ts",
		"public API":               "api/x.go x.proto",
		"lock files and toolchain": "go.sum web/package-lock.json Cargo.lock requirements-dev.txt",
		"code owners":              "docs/CODEOWNERS",
		"agent instructions":       "src/AGENTS.md GEMINI.md .agents/skills/a/SKILL.md",
		"review policy":            ".runagent/review.yaml",
		"campaign":                 "campaign/roles/worker.md Campaign/x",
		"the policy's deny":        "core/x.go deep/query.sql",
	} {
		for file := range strings.FieldsSeq(files) {
			if got := p.denied(file); got != want {
				t.Errorf("%s is %q, not %q", file, got, want)
			}
		}
	}
}

func TestProseAndTests(t *testing.T) {
	p := read(t, "tests: [e2e]")
	for want, files := range map[bool]string{
		true:  "README.md docs/a/notes.txt src/x_test.go tests/x.py src/x.test.ts src/__snapshots__/x.snap src/RoundTest.java e2e/x.ts",
		false: "src/mydocs/x.go docs/conf.py src/latest/x.go src/contest.go words.txt src/Latest.java src/readme.go src/attests/x.go",
	} {
		for file := range strings.FieldsSeq(files) {
			if p.light(file) != want {
				t.Errorf("%s: want %v", file, want)
			}
		}
	}
}

func TestMalformedPolicies(t *testing.T) {
	for _, text := range []string{"max_lines: many", "version: 2", "tiers: [never]", "deny: ['[']", "allow: [../x]", "deny: src", "{", "bots: [a]\nbots: [b]"} {
		if _, err := Read(Files[0], []byte(text)); err == nil || !strings.Contains(err.Error(), Files[0]) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestRules(t *testing.T) {
	now := time.Unix(1e9, 0)
	change := func(lines int, paths ...string) func(*Facts) {
		return func(f *Facts) { f.Diff.Changes = append(f.Diff.Changes, mirror.Change{Paths: paths, Lines: lines}) }
	}
	files := func(n int) func(*Facts) {
		return func(f *Facts) {
			for i := range n {
				change(0, fmt.Sprint("src/", i))(f)
			}
		}
	}
	reviews := func(states ...forge.State) func(*Facts) {
		return func(f *Facts) {
			for _, state := range states {
				f.Reviews = append(f.Reviews, forge.Review{Author: forge.User{Login: "owner"}, State: state})
			}
		}
	}
	eyes := func(login string, age time.Duration) func(*Facts) {
		return func(f *Facts) {
			f.Reactions = []forge.Reaction{{Author: forge.User{Login: login}, Content: "eyes", Created: now.Add(-age)}}
		}
	}
	imported := func(f *Facts) { f.Instructing = map[string]bool{"README.md": true} }
	mergeable := func(m forge.Mergeable, overlaps bool) func(*Facts) {
		return func(f *Facts) { f.Pull.Mergeable, f.Diff.Overlaps = m, overlaps }
	}
	for i, c := range []struct {
		edit         func(*Facts)
		policy, want string
	}{
		{change(800, "src/x.go"), "", ""}, {change(801, "src/x.go"), "", "size"}, {change(5000, "src/x_test.go"), "", ""},
		{change(801, "src/x.go", "docs/x.md"), "", "size"}, {change(0, "auth/x.go", "src/x.go"), "", "paths tier"},
		{files(30), "", ""}, {files(31), "", "size"}, {files(1), "tiers: [docs-or-tests]", "tier"}, {files(0), "tiers: [docs-or-tests]", ""},
		{reviews(forge.ChangesRequested, forge.Commented), "", "changes-requested"}, {reviews(forge.ChangesRequested, forge.Approved), "", ""},
		{eyes("Rabbit[bot]", 44*time.Minute), "", "reviewing-bots?"}, {eyes("rabbit", 45*time.Minute), "", ""}, {eyes("owner", 0), "", ""},
		{mergeable(forge.Conflicted, false), "", "conflict"}, {mergeable(forge.Checking, true), "", "conflict?"},
		{mergeable(forge.ConflictedOrChecking, true), "", "conflict"}, {mergeable(forge.ConflictedOrChecking, false), "", ""},
		{func(f *Facts) {
			f.Pull.Draft, f.Pull.Author.Bot, f.Diff.Patch = true, true, strings.Repeat("x", maxPatch+1)
		}, "", "author draft readable"},
		{files(0), "bots: ['@Dev']", "author"},
		{imported, "", "paths tier"}, {imported, "allow: [README.md]", ""},
	} {
		f := Facts{Pull: forge.Pull{Author: forge.User{Login: "dev"}}, Diff: &mirror.Diff{Changes: []mirror.Change{{Paths: []string{"README.md"}, Lines: 1}}}, Now: now}
		c.edit(&f)
		var failed []string
		for _, rule := range read(t, "reviewing_bots: [rabbit]\n"+c.policy).Rules(f) {
			if !rule.Passed {
				failed = append(failed, rule.Name+map[bool]string{true: "?"}[rule.Waits])
			}
		}
		if got := strings.Join(failed, " "); got != c.want {
			t.Errorf("case %d fails %q, not %q", i, got, c.want)
		}
	}
}

func TestOwners(t *testing.T) {
	const github = "# All\r\n* @all\r\n*.js @js # inline\r\n/docs/* @writers @acme/docs\r\nbuild/ @build\r\n/free\r\nmy\\ files/ @spaced\r\n"
	const gitea = ".*\\\\.go @go\nsrc/.* @acme/core\n!src/.* @rest\n"
	for _, c := range []struct{ kind, text, file, want string }{
		{forge.GitHub, github, "a/b.js", "@js"}, {forge.GitHub, github, "docs/a.md", "@acme/docs @writers"}, {forge.GitHub, github, "docs/deep/a.md", "@all"},
		{forge.GitHub, github, "a/build/b", "@build"}, {forge.GitHub, github, "build", "@all"}, {forge.GitHub, github, "free/a", ""}, {forge.GitHub, github, "my files/a", "@spaced"},
		{forge.Gitea, gitea, "src/a.go", "@acme/core @go"}, {forge.Gitea, gitea, "ago", "@rest"},
	} {
		if got := Owners(c.kind, c.text, c.file); !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%s: %s is owned by %v, not %s", c.kind, c.file, got, c.want)
		}
	}
}
