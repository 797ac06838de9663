package cluster

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"sync"

	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/machines"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// answer is a pack's content.
type answer struct {
	value any
	blobs map[string]blob
}

func (co *coordinator) routes() http.Handler {
	routes := http.NewServeMux()
	route := func(path string, handle func(*http.Request) (answer, error)) {
		routes.HandleFunc("POST "+api+path, func(w http.ResponseWriter, r *http.Request) {
			if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+co.invitation.Token)) != 1 {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			var a answer
			err := co.admit(r)
			if err == nil {
				a, err = handle(r)
			}
			if errors.Is(err, errOver) {
				w.WriteHeader(http.StatusGone)
				return
			} else if err != nil {
				w.WriteHeader(http.StatusUnprocessableEntity)
				a = answer{value: schema.Reasons(err)}
			}
			if pack(w, a.value, a.blobs) != nil {
				panic(http.ErrAbortHandler) // The machine must see that the answer is cut off.
			}
		})
	}
	route("/hello", co.serveHello)
	route("/jobs/{job}/aside", co.putAside)
	for name, handle := range map[string]func(*seat, *http.Request) (answer, error){
		"order": (*seat).serveOrder, "blobs": (*seat).serveBlobs, "ready": (*seat).serveReady, "report": (*seat).serveReport, "call": (*seat).serveCall,
		"alive": (*seat).serveAlive,
	} {
		route("/jobs/{job}/"+name, func(r *http.Request) (answer, error) {
			s := co.seat(r.PathValue("job"))
			if s == nil || !s.claim(credentialOf(r)) {
				return answer{}, errOver
			}
			return handle(s, r)
		})
	}
	return routes
}

func credentialOf(r *http.Request) machines.Credential {
	return machines.Credential{Name: r.Header.Get(nameHeader), Key: r.Header.Get(keyHeader), Admission: r.Header.Get(admissionHeader)}
}

// admit refuses a machine that the roster keeps out. A job that it drew from the queue goes to another.
func (co *coordinator) admit(r *http.Request) error {
	who := credentialOf(r)
	if who.Name != "" && (!machineForm().MatchString(who.Name) || who.Key == "") {
		return errors.New("the machine's name or key is malformed")
	}
	err := co.roster.Admit(r.Context(), who)
	if err != nil && !shutOut(err) {
		co.note(schema.Reasons(err)[0].Message)
		panic(http.ErrAbortHandler) // The fault is here, so the machine is to try again.
	}
	// This comes before the answer, or the machine's own failure would be taken for the cause, and cost an attempt.
	if s := co.seat(r.PathValue("job")); err != nil && s != nil {
		if holder := s.holder.Load(); holder == nil || *holder == who {
			s.finish(errRevoked)
		}
	}
	return err
}

func (co *coordinator) serveHello(r *http.Request) (answer, error) {
	var said greeting
	if err := unpack(r.Body, &said, ""); err != nil {
		return answer{}, err
	}
	who := credentialOf(r)
	co.heard(who, said)
	return answer{value: co.stateOf(who) != machines.Joined}, nil
}

func (s *seat) serveAlive(*http.Request) (answer, error) {
	return answer{value: s.stopping.Load()}, nil
}

func (s *seat) serveOrder(*http.Request) (answer, error) { return answer{value: s.order}, nil }

func (s *seat) serveBlobs(r *http.Request) (answer, error) {
	var hashes []string
	a := answer{blobs: map[string]blob{}}
	err := unpack(r.Body, &hashes, "")
	for _, hash := range hashes {
		b, shipped := s.blobs[hash]
		if !shipped {
			return a, fmt.Errorf("the job has no blob %.64q", hash)
		}
		a.blobs[hash] = b
	}
	return a, err
}

var machineForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.@-]{1,100}$`) })

func (s *seat) serveReady(r *http.Request) (answer, error) {
	var said ready
	if err := unpack(r.Body, &said, ""); err != nil {
		return answer{}, err
	} else if !machineForm().MatchString(said.Host.Machine) {
		return answer{}, errors.New("the machine's name is malformed")
	}
	said.Host.Machine = cmp.Or(credentialOf(r).Name, said.Host.Machine)
	s.take.Do(func() {
		s.ready, s.ready.Host.Job = said, s.id
		close(s.taken)
	})
	select {
	case <-s.begun:
		return answer{value: s.task}, nil
	case <-s.life.Done():
	case <-r.Context().Done():
	}
	return answer{}, errOver
}

// serveReport reads before it takes the fence, so that a machine that hangs holds nothing.
func (s *seat) serveReport(r *http.Request) (answer, error) {
	var said report
	err := unpack(r.Body, &said, s.store())
	if s.life.Err() != nil {
		_ = disk.RemoveAll(s.temp) // The blobs may have made it again.
	} else if _, refused := errors.AsType[schema.Refusal](err); err != nil && !refused {
		panic(http.ErrAbortHandler) // It broke off, and will be sent again.
	}
	return answer{value: s.stopping.Load()}, s.act(func() error { return s.accept(said, err) })
}

func (s *seat) serveCall(r *http.Request) (a answer, err error) {
	var req call.Request
	if err := unpack(r.Body, &req, ""); err != nil {
		return a, err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	err = s.act(func() error {
		if s.link.Call == nil || closed(s.ended) {
			return errOver
		}
		here := s.paths(false)
		req.Dir = here.Replace(req.Dir)
		for i, path := range req.Artifacts {
			req.Artifacts[i] = here.Replace(path)
		}
		for i, finding := range req.Findings {
			req.Findings[i] = here.Replace(finding)
		}
		data, err := json.Marshal(req)
		if err == nil {
			a.value = json.RawMessage(s.link.Call(ctx, data))
		}
		return err
	})
	return a, err
}
