package cluster

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// coordinator is a [campaign.Cluster]. It keeps nothing that a restart would miss: a job that it
// does not know is over, and its run is closed from the ledger.
type coordinator struct {
	c          *campaign.Campaign
	name       string
	invitation invitation
	temporal   client.Client
	workflows  worker.Worker
	server     *http.Server
	// say tells a person something, from any goroutine.
	say func(string)
	// noted holds what was said lately, able the machine that last took each role's job, and seats those by id.
	noted, able, seats sync.Map
	leaving            sync.WaitGroup
}

// Coordinate starts the coordinator of this name, [Drive] or [Serve], and sets it as the campaign's
// cluster. Where the configuration has none, it does nothing.
func Coordinate(ctx context.Context, c *campaign.Campaign, name string, say func(string)) (stop func(), err error) {
	if c.Config.Cluster.Address == "" {
		return func() {}, nil
	}
	i, id, err := invite(ctx, c, false)
	if err != nil {
		return nil, err
	}
	host, port, _ := listenAddress(c, name) // The invitation has checked it.
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		next := c.Config.EditCommand()
		if errors.Is(err, syscall.EADDRINUSE) {
			next = "lsof -nP -iTCP:" + port + " -sTCP:LISTEN"
		}
		return nil, schema.Refuse(schema.Because(schema.ClusterFailed, next, "cannot listen for machines: %v; free that port, or set cluster.listen and invite the machines again", err))
	}
	co := &coordinator{c: c, name: name, invitation: i, say: say}
	if co.temporal, err = dialFor(ctx, c, i); err != nil {
		_ = listener.Close()
		return nil, err
	}
	// Workflows are decided here, so that a machine that hangs holds up none.
	co.workflows = worker.New(co.temporal, i.queue(name), worker.Options{LocalActivityWorkerOnly: true})
	registerWorkflows(co.workflows)
	co.server = &http.Server{
		Handler: co.routes(), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute, HTTP2: &http.HTTP2Config{SendPingTimeout: time.Minute},
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{id.Certificate}, PrivateKey: id.Key}}},
		ErrorLog:  slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	go func() { _ = co.server.ServeTLS(listener, "", "") }() // It ends with close.
	if err := co.workflows.Start(); err != nil {
		co.close()
		return nil, err
	}
	c.Cluster = co
	return co.close, nil
}

func dialFor(ctx context.Context, c *campaign.Campaign, i invitation) (client.Client, error) {
	if t := c.Config.Cluster.TLS; t != nil && t.CertFile != "" {
		return i.Temporal.dial(ctx, c.Path(t.CertFile), c.Path(t.KeyFile))
	}
	return i.Temporal.dial(ctx, "", "")
}

// Check refuses unless the campaign's namespace answers.
func Check(ctx context.Context, c *campaign.Campaign) error {
	i, _, err := invite(ctx, c, false)
	if err != nil {
		return err
	}
	temporal, err := dialFor(ctx, c, i)
	if err == nil {
		temporal.Close()
	}
	return err
}

// close is for when every seat has been left. It gives their workflows a moment to end.
func (co *coordinator) close() {
	co.leaving.Wait()
	_ = co.server.Close()
	co.workflows.Stop()
	co.temporal.Close()
}

// maxPlacings bounds how often a job may be turned down, or its machine vanish, before it has cost anything.
const maxPlacings = 4

// Place implements [campaign.Cluster]. A machine's no does not count while another, which has
// taken such a job before, has not had this one.
func (co *coordinator) Place(ctx context.Context, job campaign.Job) (campaign.Seat, error) {
	declined := map[string]bool{}
	for failures := 1; ; failures++ {
		s, err := co.newSeat(ctx, job)
		if err != nil {
			return nil, err
		} else if err = co.wait(ctx, s); err == nil {
			co.able.Store(job.Role, s.Host().Machine)
			return s, nil
		}
		s.Leave()
		if s.isTaken() {
			declined[s.Host().Machine] = true
			if other, known := co.able.Load(job.Role); known && !declined[other.(string)] {
				co.note(schema.Reasons(err)[0].Message + "; its jobs wait for another")
				failures--
			}
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if failures == maxPlacings {
			return nil, err
		}
	}
}

// note says the same thing at most once in ten minutes.
func (co *coordinator) note(text string) {
	if _, said := co.noted.LoadOrStore(text, true); !said {
		time.AfterFunc(10*time.Minute, func() { co.noted.Delete(text) })
		co.say(text)
	}
}

func (co *coordinator) newSeat(ctx context.Context, job campaign.Job) (*seat, error) {
	temp, err := os.MkdirTemp("", "runagent-job-")
	if err != nil {
		return nil, err
	}
	sh, err := ship(ctx, job, temp)
	if err != nil {
		return nil, errors.Join(err, disk.RemoveAll(temp))
	}
	s := newSeat(co, "runagent-"+rand.Text(), job, sh, temp)
	co.seats.Store(s.id, s)
	co.leaving.Go(func() {
		s.cause = co.follow(s)
		close(s.over)
	})
	return s, nil
}

// wait returns once a machine is ready, or with the reason why this attempt has none.
func (co *coordinator) wait(ctx context.Context, s *seat) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.taken:
			return s.refusal(s.ready.Reasons)
		case <-s.over:
			if s.isTaken() && len(s.ready.Reasons) > 0 {
				return s.refusal(s.ready.Reasons)
			}
			return schema.Refuse(schema.Because(schema.ClusterFailed, "runagent drive", "no machine got as far as starting the job: %v", s.cause))
		case <-time.After(10 * time.Second):
			co.note("jobs are waiting for a machine with room: `runagent cluster invite` prints the command that adds one")
		}
	}
}

// follow starts a job's workflow and waits for its end. It outwaits a Temporal that is down.
func (co *coordinator) follow(s *seat) error {
	t := ticket{Job: s.id, Coordinator: co.name, Queue: co.invitation.queue(runQueue)}
	if s.job.Role == "" {
		t.Queue = co.invitation.queue(checkQueue)
	}
	// Its last step is decided here, so it is followed a moment past the attempt's end.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(s.life, func() { time.AfterFunc(5*time.Second, cancel) })()
	var run client.WorkflowRun
	for ; ctx.Err() == nil && (run != nil || s.life.Err() == nil); time.Sleep(time.Second) {
		var err error
		if run == nil {
			// With the same id, a start whose answer was lost is found again.
			run, err = co.temporal.ExecuteWorkflow(s.life, client.StartWorkflowOptions{ID: s.id, TaskQueue: co.invitation.queue(co.name)}, jobWorkflow, t)
		}
		if err == nil {
			err = run.Get(ctx, nil)
		}
		_, ended := errors.AsType[*temporal.WorkflowExecutionError](err)
		_, forgotten := errors.AsType[*serviceerror.NotFound](err)
		switch {
		case err == nil:
			return errors.New("the machine gave it up")
		case temporal.IsTimeoutError(err):
			return fmt.Errorf("it sent no heartbeat for %s", heartbeatTimeout)
		case temporal.IsCanceledError(err):
			return errors.New("its workflow was cancelled")
		case forgotten:
			return errors.New("its workflow is unknown to Temporal")
		case ended:
			if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
				return errors.New(failure.Message())
			}
			return errors.New("its workflow was ended")
		}
	}
	return context.Canceled
}

// cancel asks for a job to stop, which its machine hears with its next heartbeat.
func (co *coordinator) cancel(id string) {
	co.leaving.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = co.temporal.CancelWorkflow(ctx, id, "") // If this fails, the machine learns it from the endpoint.
	})
}
