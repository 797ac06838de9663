package forgetest

import (
	"net/http"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/tidwall/gjson"
)

// FailGiteaJobs turns on Actions in a repository of a Gitea World, commits a workflow with one job for
// each log, and plays the runner: each job fails with the log under its name. It returns the commit.
func FailGiteaJobs(world World, repo, branch string, logs map[string]string) (commit string) {
	w := world.(*giteaWorld)
	w.t.Helper()
	owner, name := giteaNames(repo)
	_, _, err := w.as(giteaAdmin).EditRepo(owner, name, gitea.EditRepoOption{HasActions: new(true)})
	w.must(err)
	workflow := "name: ci\non: push\njobs:\n"
	for job := range logs {
		workflow += "  " + job + ": {runs-on: any, steps: [{run: 'false'}]}\n"
	}
	commit = w.Commit(repo, branch, "", map[string]string{".gitea/workflows/ci.yml": workflow})

	_, invitation := w.post(giteaAdmin, "/repos/"+repo+"/actions/runners/registration-token", nil)
	runner := w.asRunner(gjson.Result{}, "Register", runnerMessage{
		Name: "runner", Token: gjson.Get(invitation, "token").String(), Labels: []string{"any"},
	}).Get("runner")
	for range logs {
		var task gjson.Result
		w.await("a job", func() bool {
			task = w.asRunner(runner, "FetchTask", runnerMessage{}).Get("task")
			return task.Exists()
		})
		log := runnerMessage{TaskID: task.Get("id").String(), NoMore: true}
		for line := range strings.SplitSeq(logs[task.Get("context.job").String()], "\n") {
			log.Rows = append(log.Rows, runnerRow{time.Now(), line})
		}
		w.asRunner(runner, "UpdateLog", log)
		w.asRunner(runner, "UpdateTask", runnerMessage{State: &runnerState{log.TaskID, "RESULT_FAILURE", time.Now()}})
	}
	return commit
}

// runnerMessage has the fields of all the requests that a runner makes here.
type runnerMessage struct {
	Name   string       `json:"name,omitempty"`
	Token  string       `json:"token,omitempty"`
	Labels []string     `json:"labels,omitempty"`
	TaskID string       `json:"taskId,omitempty"`
	Rows   []runnerRow  `json:"rows,omitempty"`
	NoMore bool         `json:"noMore,omitempty"`
	State  *runnerState `json:"state,omitempty"`
}

type runnerRow struct {
	Time    time.Time `json:"time"`
	Content string    `json:"content"`
}

type runnerState struct {
	ID      string    `json:"id"`
	Result  string    `json:"result"`
	Stopped time.Time `json:"stoppedAt"`
}

func (w *giteaWorld) asRunner(runner gjson.Result, method string, in runnerMessage) gjson.Result {
	w.t.Helper()
	header := http.Header{"X-Runner-Uuid": {runner.Get("uuid").String()}, "X-Runner-Token": {runner.Get("token").String()}}
	status, answer := w.send("/api/actions/runner.v1.RunnerService/"+method, header, in)
	if status != http.StatusOK {
		w.t.Fatalf("gitea refuses a runner's %s: %d %s", method, status, answer)
	}
	return gjson.Parse(answer)
}
