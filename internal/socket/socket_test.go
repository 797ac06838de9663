package socket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/runagent/runagent/internal/socket/wire"
)

func listen(t *testing.T, handle func(context.Context, []byte) []byte) *Server {
	t.Helper()
	s, err := Listen(handle)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	for _, variable := range s.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return s
}

func TestEachCallGetsItsOwnAnswer(t *testing.T) {
	t.Setenv("TMPDIR", "/"+strings.Repeat("long", 50))
	s := listen(t, func(_ context.Context, request []byte) []byte { return request })
	if info, err := os.Stat(s.dir); err != nil || info.Mode().Perm() != 0o700 || filepath.Dir(s.dir) != Root() || !Inside() {
		t.Errorf("folder %s: %v, %v", s.dir, info, err)
	}
	var calls sync.WaitGroup
	for i := range 3 * maxCalls {
		calls.Go(func() {
			request := fmt.Appendf(nil, "%*d", i*1000, i)
			if response, err := wire.Call(t.Context(), request); err != nil || !bytes.Equal(response, request) {
				t.Errorf("call %d: %d bytes, %v", i, len(response), err)
			}
		})
	}
	calls.Wait()
}

func TestRefusals(t *testing.T) {
	s := listen(t, func(context.Context, []byte) []byte {
		t.Error("the handler ran")
		return nil
	})
	large := make([]byte, wire.MaxRequest+1)
	if _, err := wire.Call(t.Context(), large); !errors.Is(err, wire.ErrTooLarge) {
		t.Errorf("a large request: %v", err)
	}
	conn, err := net.Dial("unix", s.listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	if _, err := wire.Exchange(conn, s.token, large); !strings.Contains(fmt.Sprint(err), "too large") {
		t.Errorf("a large request from a caller with no limit: %v", err)
	}
	for _, token := range []string{"", "wrong", s.token + "x"} {
		t.Setenv(wire.TokenVariable, token)
		if _, err := wire.Call(t.Context(), large[1:]); !strings.Contains(fmt.Sprint(err), "not the token") {
			t.Errorf("token %q: %v", token, err)
		}
	}
	t.Setenv(wire.PathVariable, "")
	if _, err := wire.Call(t.Context(), nil); err == nil || Inside() {
		t.Errorf("outside a run: %v", err)
	}
}

func TestALargeResponseIsRefused(t *testing.T) {
	listen(t, func(context.Context, []byte) []byte { return make([]byte, wire.MaxResponse+1) })
	if _, err := wire.Call(t.Context(), nil); !strings.Contains(fmt.Sprint(err), "the response: message too large") {
		t.Errorf("Call = %v", err)
	}
}

func TestHangingUpCancelsTheHandler(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	cancelled := make(chan struct{})
	listen(t, func(ctx context.Context, _ []byte) []byte {
		hangUp()
		<-ctx.Done()
		close(cancelled)
		return nil
	})
	if _, err := wire.Call(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("Call = %v", err)
	}
	<-cancelled
}

func TestCloseWaitsForHandlers(t *testing.T) {
	started, failed, finished := make(chan struct{}), make(chan error), false
	s := listen(t, func(ctx context.Context, _ []byte) []byte {
		close(started)
		<-ctx.Done()
		finished = <-failed != nil
		return nil
	})
	go func() {
		_, err := wire.Call(t.Context(), nil)
		failed <- err
	}()
	<-started
	if err := s.Close(); err != nil || !finished {
		t.Errorf("Close = %v, handler finished: %v", err, finished)
	}
	if _, err := os.Stat(s.dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the folder remains: %v", err)
	}
	if _, err := wire.Call(t.Context(), nil); err == nil {
		t.Error("a call after Close succeeds")
	}
}

func TestTheRootMustBePrivate(t *testing.T) {
	dir := t.TempDir()
	private, open, link := dir+"/private", dir+"/open", dir+"/link"
	if err := errors.Join(makePrivate(private), os.Mkdir(open, 0o700), os.Chmod(open, 0o777), os.Symlink(private, link)); err != nil {
		t.Fatal(err)
	}
	if makePrivate(open) == nil || makePrivate(link) == nil {
		t.Error("an open folder or a link is accepted")
	}
}
