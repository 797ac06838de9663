package cluster

import (
	"bytes"
	"context"
	"encoding/base64"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

var save = flag.Bool("save-histories", false, "add the histories that testdata lacks")

var quiet = log.NewStructuredLogger(slog.New(slog.DiscardHandler))

func replayWith(register func(worker.WorkflowReplayer), text []byte) error {
	history, err := client.HistoryFromJSON(bytes.NewReader(text), client.HistoryJSONOptions{})
	if err != nil {
		return err
	}
	replayer := worker.NewWorkflowReplayer()
	register(replayer)
	return replayer.ReplayWorkflowHistory(quiet, history)
}

func asItIs(r worker.WorkflowReplayer) { registerWorkflows(r) }

var payload = regexp.MustCompile(`"data": *"([^"]*)"`)

// replay takes a job's history from the server, which must hold ids alone and replay.
func (w *world) replay(name, id string) {
	w.Helper()
	var text []byte
	w.Eventually("the workflow has ended", func() bool {
		text, _ = w.commandOn("temporal", w.temporal, "workflow", "show", "--address", w.address, "--workflow-id", id, "--output", "json").Output()
		return regexp.MustCompile(`WORKFLOW_EXECUTION_(COMPLETED|FAILED|CANCELED)`).Match(text)
	})
	for _, found := range payload.FindAllSubmatch(text, -1) {
		data, err := base64.StdEncoding.DecodeString(string(found[1]))
		if w.Check(err); !regexp.MustCompile(`^(\{"job":"[\w-]+","coordinator":"drive","queue":"[\w-]+"\}|"job"|1|\["job-1"\])$`).Match(data) {
			w.Errorf("Temporal was told %s", data)
		}
	}
	w.Check(replayWith(asItIs, text))
	if _, missing := os.Stat("testdata/1-" + name + ".json"); *save && missing != nil {
		host, _ := os.Hostname() // The sticky queue has it.
		w.Check(os.WriteFile("testdata/1-"+name+".json", bytes.ReplaceAll(text, []byte(`"`+host+":"), []byte(`"host:`)), 0o644))
	}
}

func TestSavedHistoriesReplay(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.json")
	if len(files) < 3 {
		t.Fatalf("the saved histories are %v", files)
	}
	changed := func(r worker.WorkflowReplayer) {
		r.RegisterWorkflowWithOptions(func(ctx workflow.Context, job ticket) error {
			workflow.GetVersion(ctx, "job", 1, 1)
			return workflow.ExecuteActivity(workflow.WithStartToCloseTimeout(ctx, heartbeatTimeout), "another", job).Get(ctx, nil)
		}, workflow.RegisterOptions{Name: jobWorkflow})
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err == nil {
			err = replayWith(asItIs, text)
		}
		if err != nil {
			t.Errorf("%s: %v", file, err)
		} else if replayWith(changed, text) == nil {
			t.Errorf("%s would not notice a changed workflow", file)
		}
	}
}

// It reads the source, so that an activity on a rare path is not missed.
func TestEveryActivityIsRegistered(t *testing.T) {
	names, called := map[string]string{}, []string{}
	files, _ := filepath.Glob("*.go")
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		} else if strings.HasSuffix(name, "_test.go") {
			continue
		}
		ast.Inspect(file, func(n ast.Node) bool {
			if spec, ok := n.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
				if text, ok := spec.Values[0].(*ast.BasicLit); ok {
					names[spec.Names[0].Name] = strings.Trim(text.Value, `"`)
				}
			} else if call, ok := n.(*ast.CallExpr); ok {
				if fn, ok := call.Fun.(*ast.SelectorExpr); ok && strings.HasPrefix(fn.Sel.Name, "Execute") && strings.HasSuffix(fn.Sel.Name, "Activity") {
					called = append(called, fmt.Sprint(call.Args[1]))
				}
			}
			return true
		})
	}
	if len(called) == 0 {
		t.Fatal("no activity is called")
	}
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(quiet)
	for _, constant := range called {
		env := suite.NewTestWorkflowEnvironment()
		registerActivities(env, func(context.Context, ticket) error { return nil })
		env.ExecuteWorkflow(func(ctx workflow.Context) error {
			return workflow.ExecuteActivity(workflow.WithStartToCloseTimeout(ctx, heartbeatTimeout), names[constant], ticket{}).Get(ctx, nil)
		})
		if err := env.GetWorkflowError(); err != nil {
			t.Errorf("%s: %v", constant, err)
		}
	}
}
