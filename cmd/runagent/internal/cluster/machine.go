package cluster

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/cmd/runagent/internal/machines"
	"github.com/runagent/runagent/cmd/runagent/internal/monitor"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// JoinOptions say how a machine joins.
type JoinOptions struct {
	// InvitationFile takes the place of [InvitationVariable].
	InvitationFile string
	// Name goes into the records. The default is the host's.
	Name    string
	Version string
	// Jobs bounds the runs at a time, and apart from those, the checks.
	Jobs int
	// Address replaces the invitation's for Temporal, and the files are a client certificate and an API key for it.
	Address, CertFile, KeyFile, APIKeyFile string
	// Listener, if set, gets /ready and /metrics. They can tell of a Temporal that is down, so the machine then waits for it.
	Listener net.Listener
	Log      *slog.Logger
}

// machine is one joined process. Several may share a folder.
type machine struct {
	JoinOptions
	invitation invitation
	// key is its own secret, by which the coordinators know it.
	key      string
	client   *http.Client
	temporal client.Client
	workers  []worker.Worker
	drained  atomic.Bool
	// dir holds the jobs' folders, the caches and the mirror, and is hidden from runs as a campaign's
	// state is. checkouts holds what stands for the canonical checkouts, which are not.
	dir, checkouts string
	// life ends when the machine leaves, with the cause if that was not a person.
	life context.Context
	quit context.CancelCauseFunc

	monitor             *monitor.Monitor
	running, answers    *prometheus.GaugeVec
	results, heartbeats *prometheus.CounterVec
}

// Join takes jobs until ctx ends. Then it stops them, and hands in their work.
func Join(ctx context.Context, o JoinOptions) error {
	m, err := newMachine(ctx, o)
	if err != nil {
		return err
	}
	m.life, m.quit = context.WithCancelCause(ctx)
	defer m.quit(nil)
	greeted, err := m.greet(ctx, false)
	if err != nil {
		return err
	}
	server := m.invitation.Temporal
	server.Address = cmp.Or(o.Address, server.Address)
	as := login{certFile: m.CertFile, keyFile: m.KeyFile, apiKeyFile: m.APIKeyFile}
	m.measure(account.ScrubberOf(server.apiKey(as)))
	if o.Listener != nil {
		defer m.monitor.Serve(o.Listener)()
		m.Log.Info("listening", "address", o.Listener.Addr().String())
		m.temporal, err = server.client(as)
	} else {
		m.temporal, err = server.dial(ctx, as)
	}
	if err != nil {
		return err
	}
	defer m.temporal.Close()
	m.sweep()
	var background sync.WaitGroup
	background.Go(func() {
		server.watch(m.life, m.temporal, func() error { return m.startWorkers(greeted) }, m.temporalIs())
	})
	m.keepGreeting()

	m.Log.Info("leaving")
	background.Wait()
	background.Go(func() { _, _ = m.greet(context.WithoutCancel(ctx), true) }) // Otherwise its silence tells.
	for _, w := range m.workers {
		background.Go(w.Stop)
	}
	if background.Wait(); ctx.Err() != nil {
		return nil
	}
	return context.Cause(m.life)
}

func (m *machine) measure(scrub func(string) string) {
	m.monitor = monitor.New(m.Version, scrub)
	m.monitor.Report(monitor.Temporal, errNotProbed)
	m.running = m.monitor.Gauge("machine_jobs_running", "The jobs that this machine is doing.", "kind")
	m.answers = m.monitor.Gauge("machine_coordinator_answers", "1 while a coordinator answers.")
	m.results = m.monitor.Counter("machine_jobs_total", "The jobs that this machine drew, by how they ended.", "result")
	m.heartbeats = m.monitor.Counter("temporal_heartbeats_total", "The heartbeats sent to Temporal.")
	m.heartbeats.WithLabelValues()
}

// temporalIs returns the function that hears how each probe went, and logs each change.
func (m *machine) temporalIs() func(error) {
	down := false
	return func(err error) {
		if m.monitor.Report(monitor.Temporal, err); err != nil && !down {
			m.Log.Warn("waiting for Temporal", "error", schema.Reasons(err)[0].Message)
		} else if err == nil && down {
			m.Log.Info("Temporal answers")
		}
		down = err != nil
	}
}

// startWorkers starts those that are not running yet.
func (m *machine) startWorkers(greeted bool) error {
	for _, kind := range []string{runQueue, checkQueue}[len(m.workers):] {
		tuner, err := m.tuner()
		if err != nil {
			return err
		}
		w := worker.New(m.temporal, m.invitation.queue(kind), worker.Options{
			Identity: m.Name, DisableWorkflowWorker: true, Tuner: tuner, WorkerStopTimeout: stopPatience,
			OnFatalError: func(err error) { m.quit(err) },
		})
		registerActivities(w, m.visit)
		if err := w.Start(); err != nil {
			return err
		}
		m.workers = append(m.workers, w)
	}
	m.Log.Info("joined", "name", m.Name, "jobs", m.Jobs, "folder", m.dir, "coordinator_answers", greeted)
	return nil
}

// keepGreeting returns when the machine leaves, as it does once it is turned down.
func (m *machine) keepGreeting() {
	for drained := false; m.life.Err() == nil; pause(m.life, greetEvery) {
		greeted, err := m.greet(m.life, false)
		if err != nil {
			m.quit(err)
		}
		if m.answers.WithLabelValues().Set(0); greeted {
			m.answers.WithLabelValues().Set(1)
		}
		if m.drained.Load() == drained {
			continue
		}
		if drained = !drained; drained {
			m.Log.Info("drained: it takes no new job")
			m.monitor.Report(monitor.Machines, errors.New("this machine is drained, and takes no new job"))
		} else {
			m.Log.Info("resumed")
			m.monitor.Report(monitor.Machines, nil)
		}
	}
}

func newMachine(ctx context.Context, o JoinOptions) (m *machine, err error) {
	m = &machine{JoinOptions: o}
	for _, file := range []*string{&m.InvitationFile, &m.KeyFile, &m.APIKeyFile} {
		if *file != "" {
			*file = disk.Physical(disk.ExpandHome(*file))
		}
	}
	text := os.Getenv(InvitationVariable)
	if m.InvitationFile != "" {
		if text, err = account.SecretText(config.Secret{What: "the invitation", File: m.InvitationFile}); err != nil {
			return nil, err
		}
	}
	if m.invitation, err = parseInvitation(text, cmp.Or(m.InvitationFile, InvitationVariable)); err != nil {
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
	m.key, err = ownKey(ctx, filepath.Join(m.dir, "_keys", m.Name+".key"))
	return m, err
}

// ownKey reads a machine's key, and makes it on first use.
func ownKey(ctx context.Context, file string) (string, error) {
	lock, err := disk.Acquire(ctx, file+".lock")
	if err != nil {
		return "", err
	}
	defer lock.Release()
	key, err := os.ReadFile(file)
	if key = bytes.TrimSpace(key); errors.Is(err, fs.ErrNotExist) || err == nil && len(key) == 0 {
		key = []byte(rand.Text())
		err = disk.WritePrivate(file, key)
	}
	return string(key), err
}

// secretFiles are those that its jobs must not read.
func (m *machine) secretFiles() []string {
	return slices.DeleteFunc([]string{m.InvitationFile, m.KeyFile, m.APIKeyFile}, func(file string) bool { return file == "" })
}

func (m *machine) uplink(coordinator, path string) uplink {
	return uplink{
		client: m.client, url: "https://" + m.invitation.Endpoints[coordinator] + api + path, token: m.invitation.Token,
		who:   machines.Credential{Name: m.Name, Key: m.key, Admission: m.invitation.Admission},
		store: store(filepath.Join(m.dir, "_mirror")),
	}
}

// greet tells both coordinators that the machine is there, or is leaving, and learns whether it is
// drained. It refuses if those that answer all turn it down. None need be up.
func (m *machine) greet(ctx context.Context, leaving bool) (greeted bool, refusal error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var errs [2]error
	var both sync.WaitGroup
	for i, name := range []string{Drive, Serve} {
		both.Go(func() {
			var drained bool
			said := greeting{Version: m.Version, Jobs: m.Jobs, Leaving: leaving}
			if errs[i] = m.uplink(name, "").once(ctx, "/hello", said, nil, &drained); errs[i] == nil {
				m.drained.Store(drained)
			}
		})
	}
	both.Wait()
	for _, err := range errs {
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
