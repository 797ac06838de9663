package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// JoinOptions say how a machine joins.
type JoinOptions struct {
	Invitation string
	// Name goes into the records. The default is the host's.
	Name string
	// Jobs bounds the runs at a time, and apart from those, the checks.
	Jobs int
	// Address replaces the invitation's for Temporal, and the files are a client certificate for it.
	Address, CertFile, KeyFile string
	Log                        *slog.Logger
}

// machine is one joined process. Several may share a folder.
type machine struct {
	JoinOptions
	invitation invitation
	client     *http.Client
	// dir holds the jobs' folders, the caches and the mirror, and is hidden from runs as a campaign's
	// state is. checkouts holds what stands for the canonical checkouts, which are not.
	dir, checkouts string
	// life ends when the machine leaves, with the cause if that was not a person.
	life context.Context
	quit context.CancelCauseFunc
}

// Join takes jobs until ctx ends. Then it stops them, and hands in their work.
func Join(ctx context.Context, o JoinOptions) error {
	m, err := newMachine(o)
	if err != nil {
		return err
	}
	m.life, m.quit = context.WithCancelCause(ctx)
	defer m.quit(nil)
	greeted, err := m.greet(ctx)
	if err != nil {
		return err
	}
	server := m.invitation.Temporal
	server.Address = cmp.Or(o.Address, server.Address)
	client, err := server.dial(ctx, o.CertFile, o.KeyFile)
	if err != nil {
		return err
	}
	defer client.Close()
	m.sweep()
	for _, kind := range []string{runQueue, checkQueue} {
		w := worker.New(client, m.invitation.queue(kind), worker.Options{
			Identity: m.Name, DisableWorkflowWorker: true, MaxConcurrentActivityExecutionSize: o.Jobs, WorkerStopTimeout: stopPatience,
			MaxHeartbeatThrottleInterval: time.Second, OnFatalError: func(err error) { m.quit(err) },
		})
		registerActivities(w, m.visit)
		if err := w.Start(); err != nil {
			return err
		}
		defer w.Stop()
	}
	m.Log.Info("joined", "name", m.Name, "jobs", o.Jobs, "folder", m.dir, "coordinator_answers", greeted)
	for m.life.Err() == nil {
		select {
		case <-m.life.Done():
		case <-time.After(10 * time.Second):
			if _, err := m.greet(m.life); err != nil {
				m.quit(err)
			}
		}
	}
	if m.Log.Info("leaving"); ctx.Err() != nil {
		return nil
	}
	return context.Cause(m.life)
}

func newMachine(o JoinOptions) (m *machine, err error) {
	m = &machine{JoinOptions: o}
	if m.invitation, err = parseInvitation(o.Invitation); err != nil {
		return nil, err
	} else if m.client, err = m.invitation.client(); err != nil {
		return nil, err
	}
	if m.Name == "" {
		m.Name, _ = os.Hostname()
	}
	if !machineForm().MatchString(m.Name) {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent cluster join --name machine-1", "%q is no name for a machine: use letters, digits, dots, - and _", m.Name))
	}
	state, err := campaign.StateDir()
	if err != nil {
		return nil, err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	name := "machine-" + m.invitation.id()
	m.dir, m.checkouts = filepath.Join(state, name), filepath.Join(cache, "runagent", name)
	for _, dir := range []*string{&m.dir, &m.checkouts} {
		if err := os.MkdirAll(*dir, 0o700); err != nil {
			return nil, err
		} else if *dir, err = filepath.EvalSymlinks(*dir); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *machine) uplink(coordinator, path string) uplink {
	return uplink{m.client, "https://" + m.invitation.Endpoints[coordinator] + api + path, m.invitation.Token, store(filepath.Join(m.dir, "_mirror"))}
}

// greet refuses if the coordinators that answer all turn the invitation down. None need be up.
func (m *machine) greet(ctx context.Context) (greeted bool, refusal error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for _, name := range []string{Drive, Serve} {
		err := m.uplink(name, "").once(ctx, "/hello", nil, nil, nil)
		if err == nil {
			return true, nil
		} else if _, refused := errors.AsType[schema.Refusal](err); refused {
			refusal = err
		}
	}
	return false, refusal
}

// sweep clears away the jobs whose process died. What a run had not handed in is kept.
func (m *machine) sweep() {
	locks, _ := filepath.Glob(filepath.Join(m.dir, "runagent-*.lock"))
	for _, lock := range locks {
		if disk.Held(lock) {
			continue
		}
		job := strings.TrimSuffix(filepath.Base(lock), ".lock")
		if run, err := os.ReadFile(filepath.Join(m.dir, job, writerFile)); err == nil {
			aside := m.aside(job)
			if err := errors.Join(os.MkdirAll(aside, 0o700), os.Rename(filepath.Join(m.dir, job, "candidate"), filepath.Join(aside, "files"))); err != nil {
				continue
			}
			m.Log.Warn("a run was cut off here, and its source is kept", "run", string(run), "folder", aside)
		}
		m.remove(job)
	}
}

// writerFile, in a job's folder, names its run if that may write.
const writerFile = "run"

func (m *machine) aside(job string) string { return filepath.Join(m.dir, "_aside", job) }

func (m *machine) remove(job string) {
	for _, path := range []string{filepath.Join(m.dir, job), filepath.Join(m.checkouts, job), filepath.Join(m.dir, job+".lock")} {
		_ = disk.RemoveAll(path)
	}
}

// visit is the activity. Its error has none of the job's text, since Temporal keeps it.
func (m *machine) visit(ctx context.Context, t ticket) error {
	beating, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	go func() {
		for tick := time.Tick(time.Second); beating.Err() == nil; <-tick {
			activity.RecordHeartbeat(ctx)
		}
	}()
	work, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	err := m.do(work, t)
	if err == nil || errors.Is(err, errOver) {
		return ctx.Err()
	}
	m.Log.Warn("the job failed", "job", t.Job, "error", err.Error())
	why := "see the log of the machine " + m.Name
	if errors.Is(err, errUnreachable) {
		why = m.Name + " cannot reach the coordinator at " + m.invitation.Endpoints[t.Coordinator] + ": check cluster.listen, cluster.host and any firewall"
	} else if schema.Reasons(err)[0].Code == schema.InvalidInput {
		// A machine that lacks something always has room, and would draw every job.
		select {
		case <-m.life.Done():
		case <-time.After(10 * time.Second):
		}
	}
	return temporal.NewNonRetryableApplicationError(why, "failed", nil)
}
