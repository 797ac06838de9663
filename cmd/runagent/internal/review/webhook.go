package review

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"

	"github.com/runagent/runagent/internal/forge"
)

// maxDelivery bounds the body of a webhook delivery.
const maxDelivery = 5 << 20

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
	if r.ContentLength > maxDelivery {
		return http.StatusRequestEntityTooLarge, tooLarge, event
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxDelivery))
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
	} else if event.Pull == nil && s.follow(forge.ParseHint(r.Header, body)) {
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
	_ = s.queue.add(event.Pull.Ref, request{}) // If the server is stopping, its next start finds the record.
	nudge(s.wakes...)
	return http.StatusAccepted, "stored", event
}

// follow reports whether a hint is of concern. None is stored: a sync finds the same.
func (s *Server) follow(hint forge.Hint) bool {
	if _, enabled := s.e.repo(hint.Reviewed.Repo); enabled {
		nudge(s.wakes...)
		return s.queue.add(hint.Reviewed, request{}) == nil
	}
	_, minded := s.e.minded.Load(hint.Pushed)
	if minded {
		nudge(s.wake)
	}
	return minded
}
