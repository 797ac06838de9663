package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSetBudgetChangesOnlyThatNumber(t *testing.T) {
	const rest = "version: 1\nrepos: {app: {path: .}}\nroles:\n  worker: {kind: worker, runner: claude, budget_usd: 3}\n"
	const json = `"version": 1, "repos": {"app": {"path": "."}}, "roles": {"worker": {"kind": "worker", "runner": "claude"}}`
	windows := strings.NewReplacer("\n", "\r\n").Replace
	for name, test := range map[string]struct{ before, after string }{
		"after a role's and a comment": {rest + "# budget_usd: 3\nbudget_usd:   3 # a night\n", rest + "# budget_usd: 3\nbudget_usd:   7.5 # a night\n"},
		"quoted, and first":            {"'budget_usd': 1e1\n" + rest, "'budget_usd': 7.5\n" + rest},
		"none":                         {rest, rest + "budget_usd: 7.5\n"},
		"none, and no last newline":    {rest + "# end", rest + "# end\nbudget_usd: 7.5"},
		"none, as Windows saves":       {"\ufeff" + windows(rest), "\ufeff" + windows(rest+"budget_usd: 7.5\n")},
		"as it is":                     {rest + "budget_usd: 7.50\n", rest + "budget_usd: 7.50\n"},
		"JSON":                         {"{" + json + `, "budget_usd":3}`, "{" + json + `, "budget_usd":7.5}`},
		"JSON with none":               {"{\n" + json + "}\n", "{\"budget_usd\": 7.5,\n" + json + "}\n"},
		"shared with a role":           {"budget_usd: &all 3\n" + strings.Replace(rest, "usd: 3", "usd: *all", 1), ""},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			target := filepath.Join(home, "linked")
			if err := os.WriteFile(target, []byte(test.before), 0o600); err != nil {
				t.Fatal(err)
			} else if err := os.Symlink("linked", filepath.Join(home, "campaign.yaml")); err != nil {
				t.Fatal(err)
			}
			cfg, _, err := Parse(home, "campaign.yaml", strings.NewReader(test.before))
			if err != nil {
				t.Fatal(err)
			}
			want := test.after
			if _, err := SetBudget(cfg, 7.5); (err != nil) != (want == "") {
				t.Errorf("got the error %v", err)
			} else if err != nil {
				want = test.before
			}
			if got, _ := os.ReadFile(target); string(got) != want {
				t.Errorf("the file holds %q, and not %q", got, want)
			}
			if info, err := os.Stat(target); err != nil || info.Mode() != 0o600 {
				t.Errorf("the file has lost its mode: %v, %v", info, err)
			}
		})
	}
}
