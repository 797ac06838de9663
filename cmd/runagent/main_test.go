package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/runagent/runagent/internal/forge/forgetest"
)

// binDir holds the real binary, built once for all tests.
var binDir string

// builtVariable hands the binary to a test process that runs itself again.
const builtVariable = "RUNAGENT_TEST_BIN"

func TestMain(m *testing.M) {
	if binDir = os.Getenv(builtVariable); binDir != "" {
		os.Exit(runTests(m))
	}
	if err := build(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := runTests(m)
	_ = os.RemoveAll(binDir)
	os.Exit(code)
}

func runTests(m *testing.M) int {
	defer forgetest.Stop()
	return m.Run()
}

func build() (err error) {
	if binDir, err = os.MkdirTemp("", "runagent-bin-"); err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-o", binDir, ".")
	if cmd.Env = append(os.Environ(), "CGO_ENABLED=0"); os.Getenv("RUNAGENT_TEST_RACE") != "" {
		cmd.Args, cmd.Env = slices.Insert(cmd.Args, 2, "-race"), nil
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return os.Setenv(builtVariable, binDir)
}

// cleanEnv is the whole environment of a test whose files are in work.
func cleanEnv(work string) []string {
	git, _ := exec.LookPath("git")
	return []string{
		"PATH=" + binDir + ":" + filepath.Dir(git) + ":/usr/bin:/bin",
		"HOME=" + filepath.Join(work, "home"),
		"GIT_CONFIG_NOSYSTEM=1",
	}
}

// TestScripts runs the transcripts in testdata/script. script_test.go describes their commands.
func TestScripts(t *testing.T) { runScripts(t, "testdata/script") }

func runScripts(t *testing.T, dir string) {
	t.Helper()
	testscript.Run(t, testscript.Params{
		Dir: dir, Cmds: scriptCommands, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, cleanEnv(env.WorkDir)...)
			return writeHome(env.WorkDir)
		},
	})
}

func writeHome(work string) error {
	home := filepath.Join(work, "home")
	if err := os.MkdirAll(home, 0o755); err != nil {
		return err
	}
	const config = "[user]\nname = Lead\nemail = lead@example.invalid\n[init]\ndefaultBranch = main\n"
	return os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(config), 0o644)
}
