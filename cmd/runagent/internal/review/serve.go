package review

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/schema"
)

// MaxDelivery bounds the body of a webhook delivery.
const MaxDelivery = 5 << 20

// Server is the engine behind webhooks and a periodic sync.
type Server struct {
	e      *Engine
	secret string
	queue  *queue
	// wake asks for a sync before its time.
	wake   chan struct{}
	health atomic.Pointer[health]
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
func NewServer(ctx context.Context, e *Engine, chores ...Chore) (*Server, error) {
	if e.settings.WebhookSecretEnv == "" {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent review serve --help",
			"only signed webhooks are taken: name the secret's variable as forge.webhook_secret_env in campaign/campaign.yaml"))
	}
	var found schema.Findings
	c := e.assessor.Campaign
	key, err := account.Secret(e.settings.WebhookSecretEnv, "the webhook's secret")
	found.Take(err)
	if c.Cluster == nil { // Otherwise each machine refuses for itself.
		found.Take(launch.CheckSealed(ctx, c, c.Config.Judge()))
	}
	s := &Server{e: e, secret: key, wake: make(chan struct{}, 1), chores: chores}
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
	routes := http.NewServeMux()
	routes.HandleFunc("POST /webhook", s.webhook)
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
		if s.health.Store(&health{err == nil, time.Now().UTC()}); err == nil {
			s.e.log.Info("synced", "open", open)
		} else if ctx.Err() == nil {
			s.e.warn("the sync failed", err)
		}
		select {
		case <-ctx.Done():
		case <-s.wake:
			installed = true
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

func (s *Server) webhook(w http.ResponseWriter, r *http.Request) {
	status, text, event := s.take(w, r)
	level, about := slog.LevelInfo, []any{"status", status, "answer", text, "from", r.RemoteAddr}
	if event.Delivery != "" {
		about = append(about, "delivery", event.Delivery)
	}
	if status >= http.StatusBadRequest {
		level = slog.LevelWarn
	}
	if event.Pull != nil {
		about = append(about, "pull", event.Pull.String(), "action", event.Action)
	}
	s.e.log.Log(r.Context(), level, "delivery", about...)
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text+"\n")
}

// take reads nothing of a delivery before its signature holds, and says yes only once it is durable.
func (s *Server) take(w http.ResponseWriter, r *http.Request) (status int, text string, event forge.Event) {
	const tooLarge = "a delivery may have at most 5 MiB; the next sync finds what it said"
	if r.ContentLength > MaxDelivery {
		return http.StatusRequestEntityTooLarge, tooLarge, event
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxDelivery))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return http.StatusRequestEntityTooLarge, tooLarge, event
	} else if err != nil {
		return http.StatusBadRequest, "the body was cut off", event
	}
	if !forge.Signed(s.secret, r.Header, body) {
		return http.StatusUnauthorized, "the signature is missing or wrong: give the webhook the same secret as runagent", event
	}
	if event, err = forge.ParseEvent(s.e.settings.Kind, r.Header, body); err != nil {
		return http.StatusBadRequest, s.e.failure(err).Reason, forge.Event{}
	}
	if event.Installation {
		nudge(s.wake)
		return http.StatusOK, "noted", event
	} else if event.Pull == nil {
		return http.StatusOK, "ignored: it is no change to a pull request that runagent knows of", event
	}
	news, err := s.e.hear(context.WithoutCancel(r.Context()), event)
	if err != nil {
		s.e.warn("cannot store a delivery", err)
		return http.StatusInternalServerError, "it could not be stored; see runagent's log", event
	} else if !news {
		return http.StatusOK, "ignored: it is a repeat, or older than one already stored", event
	}
	s.queue.add(event.Pull.Ref, false)
	nudge(s.wakes...)
	return http.StatusAccepted, "stored", event
}
