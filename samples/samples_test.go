package samples

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

type role struct {
	Kind                  roles.Kind
	Runner, Model, Prompt string
}

func read(t *testing.T, name string, data []byte, into any) {
	t.Helper()
	if _, err := schema.Read(name, name, bytes.NewReader(data), into); err != nil {
		t.Fatalf("%v\n%s", err, data)
	}
}

func TestConfig(t *testing.T) {
	repos := map[string]string{"app": ".", "null": "../a b: #é\"\\\n😀", "123": "~", "a": "../engine", "b": "True", "c": "1e3", "d": ".inf"}
	for runner, model := range map[string]string{"opencode": "x/y:z, {w}", "command": ""} {
		var got struct {
			Repos map[string]string
			Roles map[string]role
		}
		read(t, "campaign", Config(repos, runner, model), &got)
		if !maps.Equal(got.Repos, repos) || len(got.Roles) != 6 {
			t.Errorf("got %+v", got)
		}
		for _, k := range roles.Kinds() {
			if r := got.Roles[string(k)]; r != (role{k, runner, model, "roles/" + string(k) + ".md"}) {
				t.Errorf("%s: got %+v", k, r)
			}
		}
	}
}

func TestContractQuotesItsRepository(t *testing.T) {
	var contract struct{ Write map[string][]string }
	if read(t, "contract", Contract("123"), &contract); contract.Write["123"] == nil {
		t.Errorf("got %+v", contract)
	}
}

func TestExampleCampaigns(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, FS); err != nil {
		t.Fatal(err)
	}
	for name, repos := range map[string]int{"single": 1, "paired": 2} {
		var config struct {
			Repos map[string]any
			Roles map[string]role
		}
		data, _ := FS.ReadFile(name + "/campaign/campaign.yaml")
		read(t, "campaign", data, &config)
		for _, r := range config.Roles {
			if _, _, err := roles.Instructions(filepath.Join(dir, name, "campaign"), r.Prompt, r.Kind); err != nil {
				t.Error(err)
			}
		}
		contracts, _ := fs.Glob(FS, name+"/contracts/*")
		if len(contracts) == 0 || len(config.Repos) != repos {
			t.Errorf("%s: contracts %v, repositories %v", name, contracts, config.Repos)
		}
		for _, file := range contracts {
			var contract struct{ Write map[string][]string }
			data, _ := FS.ReadFile(file)
			read(t, "contract", data, &contract)
			for repo := range contract.Write {
				if config.Repos[repo] == nil {
					t.Errorf("%s writes the unknown repository %s", file, repo)
				}
			}
		}
	}
}
