package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/machines"
	"github.com/runagent/runagent/cmd/runagent/internal/monitor"
	"github.com/runagent/runagent/schema"
)

// Options say how to coordinate. The functions are called from any goroutine.
type Options struct {
	// Name is [Drive] or [Serve].
	Name string
	// Patient starts the coordinator even while Temporal is down. Its jobs then wait.
	Patient bool
	Monitor *monitor.Monitor
	// Say tells a person something.
	Say func(string)
	// OnStall, if set, takes the place of Say where a contract's job cannot start until a person acts.
	// It is called only while that job is being placed.
	OnStall func(contract string, why schema.Reason)
}

// coordinator is a [campaign.Cluster]. It keeps nothing that a restart would miss: a job that it
// does not know is over, and its run is closed from the ledger.
type coordinator struct {
	Options
	c          *campaign.Campaign
	invitation invitation
	roster     *machines.Store
	temporal   client.Client
	// workflows is nil until Temporal has answered.
	workflows worker.Worker
	server    *http.Server
	presence  presence
	lacks     lacks
	// noted holds what was said lately, able the machine that last took each role's job, and seats those by id.
	noted, able, seats sync.Map
	leaving            sync.WaitGroup
}

// Coordinate starts a coordinator, and sets it as the campaign's cluster. Where the configuration
// has none, it does nothing. stop is for when every seat has been left.
func Coordinate(ctx context.Context, c *campaign.Campaign, o Options) (stop func(), err error) {
	if c.Config.Cluster.Address == "" {
		return func() {}, nil
	}
	i, id, err := invite(ctx, c, false)
	if err != nil {
		return nil, err
	}
	co := &coordinator{Options: o, c: c, invitation: i}
	if co.roster, err = machines.Open(c); err != nil {
		return nil, err
	}
	listener, err := co.listen()
	if err != nil {
		return nil, err
	}
	if o.Patient {
		co.temporal, err = i.Temporal.client(loginOf(c))
		o.Monitor.Report(monitor.Temporal, errNotProbed)
	} else {
		co.temporal, err = i.Temporal.dial(ctx, loginOf(c))
	}
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	co.serveOn(listener, id)
	release, err := machines.Announce(ctx, c, o.Name)
	if err != nil {
		co.close()
		return nil, err
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	background.Go(func() { i.Temporal.watch(life, co.temporal, co.startWorkflows, co.temporalIs) })
	background.Go(func() { co.keepView(life) })
	c.Cluster = co
	return func() {
		co.leaving.Wait() // This gives the workflows a moment to end.
		end()
		background.Wait()
		release()
		co.close()
	}, nil
}

// listen takes the port of the endpoint for machines.
func (co *coordinator) listen() (net.Listener, error) {
	host, port, _ := listenAddress(co.c, co.Name) // The invitation has checked it.
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		next := co.c.Config.EditCommand()
		if errors.Is(err, syscall.EADDRINUSE) {
			next = "lsof -nP -iTCP:" + port + " -sTCP:LISTEN"
		}
		return nil, schema.Refuse(schema.Because(schema.ClusterFailed, next,
			"cannot listen for machines: %v; free that port, or set cluster.listen and invite the machines again", err))
	}
	return listener, nil
}

func (co *coordinator) serveOn(listener net.Listener, id identity) {
	co.server = &http.Server{
		Handler: co.routes(), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute, HTTP2: &http.HTTP2Config{SendPingTimeout: time.Minute},
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{id.Certificate}, PrivateKey: id.Key}}},
		ErrorLog:  slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	go func() { _ = co.server.ServeTLS(listener, "", "") }() // It ends with close.
}

// startWorkflows has them decided here, so that a machine that hangs holds up none.
func (co *coordinator) startWorkflows() error {
	w := worker.New(co.temporal, co.invitation.queue(co.Name), worker.Options{LocalActivityWorkerOnly: true})
	registerWorkflows(w)
	err := w.Start()
	if err == nil {
		co.workflows = w
	}
	return err
}

func (co *coordinator) close() {
	_ = co.server.Close()
	if co.workflows != nil {
		co.workflows.Stop()
	}
	co.temporal.Close()
}

// seat returns nil if the job is over.
func (co *coordinator) seat(id string) *seat {
	found, _ := co.seats.Load(id)
	s, _ := found.(*seat)
	return s
}

// note says the same thing at most once in ten minutes.
func (co *coordinator) note(text string) {
	if _, said := co.noted.LoadOrStore(text, true); !said {
		time.AfterFunc(10*time.Minute, func() { co.noted.Delete(text) })
		co.Say(text)
	}
}
