package project

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// readBack wants YAML that holds config's commands as they are.
func readBack(t *testing.T, config Config) (ids []string) {
	t.Helper()
	config.Kinds = []string{"worker"}
	config.Runner = "command"
	for i := range config.Repos {
		config.Repos[i].Hooks = true // The long form, which is the one decoded below.
	}
	var got struct {
		Criteria []Criterion
		Exclude  map[string][]string
		Repos    map[string]struct {
			Setup  string
			Commit struct{ Message string }
		}
	}
	text := config.YAML()
	if err := yaml.Unmarshal(text, &got); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	same := slices.EqualFunc(got.Criteria, config.Criteria(), func(read, written Criterion) bool {
		written.Advice = "" // It is a comment.
		return read == written
	})
	for _, repo := range config.Repos {
		read := got.Repos[repo.Name]
		same = same && strings.TrimSuffix(read.Setup, "\n") == repo.Setup() && read.Commit.Message == repo.Message &&
			slices.Equal(got.Exclude[repo.Name], repo.Exclude)
	}
	if !same {
		t.Errorf("read %+v from\n%s", got, text)
	}
	for _, criterion := range got.Criteria {
		ids = append(ids, criterion.ID)
		if len(criterion.ID) > 64 || strings.ContainsAny(criterion.ID, " ./") {
			t.Errorf("%q is no id", criterion.ID)
		}
	}
	return ids
}

func TestConfigHoldsAnyCommand(t *testing.T) {
	survey := Survey{Serial: true, Exclude: []string{"**/a", "a, b"}, Projects: []Project{
		{Tool: "pip", Dir: ".", Setup: borrowingVenv, Tests: Tests{Test: `! a "$b" 'c' # {d}: e`, Report: "junit"}},
		{Tool: "go", Dir: "é #1", Tests: Tests{Test: `a "\n"`, Advice: anyRunnerAdvice}},
		{Tool: "npm", Dir: "é #1", Setup: []string{"npm ci"}, Tests: Tests{Test: "true"}},
	}}
	ids := readBack(t, Config{Repos: []Repo{
		{Name: "123", Path: ".", Survey: survey, Message: ConventionalTemplate},
		{Name: strings.Repeat("n", 64), Path: "../n", Survey: survey},
	}})
	if slices.Sort(ids); len(slices.Compact(ids)) != 6 {
		t.Errorf("the ids are not distinct: %v", ids)
	}
}

func TestCommandsStopAtAFailure(t *testing.T) {
	later := Project{Dir: ".", Setup: []string{"echo went on"}}
	for _, script := range []string{
		Survey{Projects: []Project{{Dir: ".", Setup: []string{"false", "echo went on"}}}}.Setup(),
		Survey{Projects: []Project{{Dir: "..", Setup: []string{"false", "echo went on"}}, later}}.Setup(),
		Survey{Projects: []Project{{Dir: "missing", Setup: []string{"echo went on"}}}}.Setup(),
		Survey{Projects: []Project{{Dir: ".", Setup: []string{"if true; then false; echo went on; fi"}}}}.Setup(),
		inEach([]string{"missing", "."}, "echo went on") + " && echo went on",
	} {
		if out, err := exec.Command("/bin/sh", "-c", script).Output(); err == nil || len(out) > 0 {
			t.Errorf("%s\nprinted %q and ended with %v", script, out, err)
		}
	}
}
