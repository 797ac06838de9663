package promotion

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/setup"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/yardstick"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/internal/socket"
	"github.com/runagent/runagent/internal/testreport"
	"github.com/runagent/runagent/schema"
)

// repoOf is the repository of a snapshot in which a criterion's command runs.
func repoOf(s *campaign.State, snap *campaign.Snapshot, criterion campaign.Criterion) string {
	return cmp.Or(criterion.Repo, s.Contract.StartRepo(slices.Sorted(maps.Keys(snap.Manifests))))
}

// run runs one criterion with its output in the named log, and returns what came of it. Whether
// that is a pass is left to the caller.
func (p *scratch) run(ctx context.Context, criterion campaign.Criterion, logID string) (run yardstick.Run, err error) {
	e := &run.Result
	*e = campaign.Evidence{Criterion: criterion.ID, Sandbox: p.in.Name, Log: logID}
	dir := p.dirs[repoOf(p.s, p.snap, criterion)]
	if dir == "" {
		return run, schema.Refuse(remedy.Rebase(p.s.ID).Because(schema.BaselineMoved,
			"the candidate has no worktree for criterion %s yet", criterion.ID))
	}
	in, source := p.in, testreport.Source{Format: testreport.Format(criterion.Report), Root: dir}
	if source.Format == testreport.JUnit {
		// A new folder, so that no report is left from another command, or brought by the work.
		folder, err := socket.TempDir("report-")
		if err != nil {
			return run, fmt.Errorf("make a folder for the report: %w", err)
		}
		defer func() { _ = disk.RemoveAll(folder) }()
		source.Path = filepath.Join(folder, "report.xml")
		in = in.Writing(folder)
		in.Env = slices.Concat(in.Env, []string{testreport.Variable + "=" + source.Path})
	}
	log, err := p.c.CreateLog(logID)
	if err != nil {
		return run, err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	if e.Exit, e.TimedOut, err = setup.Shell(ctx, site.Of(p.c), in, dir, criterion.Run, log); err != nil {
		return run, err
	}
	if e.Exit != 0 {
		e.Reached = sandbox.PolicyOf(p.in).Reached(p.c.LogTail(logID, logWindow), dir)
		e.ReachedCandidate = sandbox.Within(sandbox.Resolve(filepath.Join(dir, "..", "..")), e.Reached)
	}
	if source.Format != "" {
		if err := p.readReport(&run, source, log); err != nil {
			return run, fmt.Errorf("read the report of criterion %s: %w", criterion.ID, err)
		}
	}
	e.Altered, err = p.changed(ctx)
	return run, err
}

// readReport adds a command's report to its run, and to the end of its log what that says of each failure.
func (p *scratch) readReport(run *yardstick.Run, source testreport.Source, log *os.File) error {
	size, err := log.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	source.Output = io.NewSectionReader(log, 0, size)
	secrets := sandbox.PassedNames(p.c.Config.Env)
	report, err := testreport.Read(source)
	if err != nil {
		run.Result.Tests = &campaign.TestResults{Problem: agent.Redact(secrets, err.Error())}
		return nil
	}
	if run.Report = report; len(secrets) > 0 && source.Path != "" { // The output is masked already.
		run.Report = &testreport.Report{}
		text, _ := json.Marshal(report) // Strings cannot fail.
		if err := json.Unmarshal([]byte(agent.Redact(secrets, string(text))), run.Report); err != nil {
			return err
		}
	}
	run.Result.Tests = yardstick.Summarize(run.Report)
	for _, name := range slices.Sorted(maps.Keys(run.Report.Failures)) {
		if _, err := fmt.Fprintf(log, "\nrunagent: the report says of %s:\n%s\n", name, strings.TrimRight(run.Report.Failures[name], "\n")); err != nil {
			return err
		}
	}
	return nil
}

// appendLog adds a heading and then all of one log to the end of another, which it makes if need be.
func appendLog(c *campaign.Campaign, to, heading, from string) error {
	source, err := os.Open(c.LogFile(from))
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	log, err := os.OpenFile(c.LogFile(to), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = io.Copy(log, io.MultiReader(strings.NewReader(heading), source))
	return errors.Join(err, log.Close())
}
