package review

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/cmd/runagent/internal/monitor"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/schema"
)

// Server is the engine behind webhooks and a periodic sync.
type Server struct {
	e      *Engine
	secret string
	queue  *queue
	// wake asks for a sync before its time.
	wake   chan struct{}
	health atomic.Pointer[health]
	ready  *readiness
	// chores each have an entry in wakes.
	chores []Chore
	wakes  []chan struct{}
}

// health is the answer of /health, and tells of the last sync.
type health struct {
	OK     bool      `json:"ok"`
	Synced time.Time `json:"synced,omitzero"`
}

// NewServer refuses unless deliveries can be verified, and the judge can run sealed.
func NewServer(ctx context.Context, e *Engine, m *monitor.Monitor, chores ...Chore) (*Server, error) {
	c := e.assessor.Campaign
	secret := config.WebhookSecret(c.Config)
	if !secret.Given() {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent review serve --help",
			"only signed webhooks are taken: give forge.webhook_secret_env or forge.webhook_secret_file in campaign/campaign.yaml"))
	}
	var found schema.Findings
	key, err := account.Secret(secret)
	found.Take(err)
	if c.Cluster == nil { // Otherwise each machine refuses for itself.
		found.Take(launch.CheckSealed(ctx, c, c.Config.Judge()))
	}
	s := &Server{e: e, secret: key, wake: make(chan struct{}, 1), chores: chores}
	s.ready = newReadiness(e, m)
	for range chores {
		s.wakes = append(s.wakes, make(chan struct{}, 1))
	}
	s.health.Store(&health{OK: true})
	return s, found.Err()
}

// Serve works until ctx ends. Reviews that are cut short then are taken up by the first sync of the next start.
func (s *Server) Serve(ctx context.Context, listener net.Listener, jobs int, every time.Duration) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.queue = newQueue(ctx, s.e, jobs)
	s.queue.ready = s.ready
	routes := s.ready.monitor.Routes()
	routes.HandleFunc("POST /webhook", s.ready.counting(s.webhook))
	routes.HandleFunc("GET /health", s.reportHealth)
	server := &http.Server{
		Handler: routes, ReadTimeout: 30 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.e.log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() {
		failed <- server.Serve(listener)
		cancel()
	}()
	s.e.log.Info("listening", "address", listener.Addr().String(), "jobs", jobs, "sync", every.String())
	var chores sync.WaitGroup
	for i, chore := range s.chores {
		chores.Go(func() { s.repeat(ctx, chore, s.wakes[i], every) })
	}
	s.keepInSync(ctx, every)
	chores.Wait()

	closing, stop := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer stop()
	if server.Shutdown(closing) != nil {
		_ = server.Close()
	}
	s.queue.wait()
	s.e.log.Info("stopped")
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) keepInSync(ctx context.Context, every time.Duration) {
	for installed := true; ctx.Err() == nil; {
		if installed {
			if disabled, err := s.e.disabled(ctx); err != nil {
				s.e.warn("cannot list the installations", err)
			} else if len(disabled) > 0 {
				s.e.log.Info("installed, and disabled until `runagent review enable`", "repos", disabled)
			}
		}
		open, err := s.e.survey(ctx, s.queue.add)
		s.ready.synced(open, err)
		if s.health.Store(&health{err == nil, time.Now().UTC()}); err == nil {
			s.e.log.Info("synced", "open", open)
		} else if ctx.Err() == nil {
			s.e.warn("the sync failed", err)
		}
		select {
		case <-ctx.Done():
		case <-s.wake:
			installed = true
		case <-s.ready.failing:
			pause(ctx, min(every, s.ready.nextRetry()))
			installed = false
		case <-time.After(every):
			installed = false
		}
	}
}

// reportHealth answers 200 while deliveries are taken: restarting would not mend a forge that is down.
func (s *Server) reportHealth(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(s.health.Load())
}
