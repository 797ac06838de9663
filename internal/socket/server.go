// Package socket lets the processes of a run call their launcher over a private unix socket.
package socket

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/runagent/runagent/internal/socket/wire"
)

const (
	// maxCalls bounds the memory of calls in progress; further callers wait.
	maxCalls = 32
	// transferTime keeps a stalled caller from holding one of those places.
	transferTime = 30 * time.Second
)

// Inside reports whether the environment names a launcher's socket.
func Inside() bool { return wire.Inside() }

// Server answers the calls of one run.
type Server struct {
	dir, token string
	listener   net.Listener
	handle     func(context.Context, []byte) []byte
	cancel     context.CancelFunc
	running    sync.WaitGroup
}

// Root returns the folder that holds all of this user's sockets. It does not follow TMPDIR,
// because a socket's path is limited to about 100 bytes.
func Root() string { return fmt.Sprintf("/tmp/runagent-%d", os.Getuid()) }

// Listen opens a socket in a new folder beneath Root. Calls to handle may overlap, and the ctx
// of each ends when its caller hangs up or the server closes.
func Listen(handle func(ctx context.Context, request []byte) []byte) (*Server, error) {
	dir, err := TempDir("")
	if err != nil {
		return nil, fmt.Errorf("prepare the folder for sockets: %w", err)
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{dir: dir, token: rand.Text(), listener: listener, handle: handle, cancel: cancel}
	s.running.Go(func() { s.accept(ctx) })
	return s, nil
}

// TempDir makes a new folder beneath Root, where no other confined command can reach it.
func TempDir(prefix string) (string, error) {
	if err := makePrivate(Root()); err != nil {
		return "", err
	}
	return os.MkdirTemp(Root(), prefix)
}

// makePrivate refuses a folder that someone else could have prepared: anyone may write in /tmp.
func makePrivate(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || int(stat.Uid) != os.Getuid() || !info.IsDir() || info.Mode().Perm() != 0o700 {
		return fmt.Errorf("%s must be a folder of your own with mode 0700: remove it and try again", dir)
	}
	return nil
}

// Dir returns the folder that holds this server's socket and nothing else.
func (s *Server) Dir() string { return s.dir }

// Path returns the socket's path.
func (s *Server) Path() string { return s.listener.Addr().String() }

// Env returns the variables by which [wire.Call] finds this server.
func (s *Server) Env() []string {
	return []string{wire.PathVariable + "=" + s.Path(), wire.TokenVariable + "=" + s.token}
}

// Close cancels the handlers, waits for them and removes the socket's folder. No handler starts
// afterwards. It may be called again.
func (s *Server) Close() error {
	s.cancel()
	_ = s.listener.Close()
	s.running.Wait()
	return os.RemoveAll(s.dir)
}

func (s *Server) accept(ctx context.Context) {
	places := make(chan struct{}, maxCalls)
	for ctx.Err() == nil {
		conn, err := s.listener.Accept()
		if err != nil {
			// A shortage of descriptors passes, and the run still needs its launcher.
			select {
			case <-ctx.Done():
			case <-time.After(50 * time.Millisecond):
			}
			continue
		}
		places <- struct{}{}
		s.running.Go(func() {
			defer func() { <-places }()
			s.serve(ctx, conn)
		})
	}
}

func (s *Server) serve(ctx context.Context, conn net.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	request, err := s.receive(conn)
	if err != nil {
		_ = wire.WriteFrames(conn, []byte(err.Error()))
		return
	}
	go func() {
		_, _ = conn.Read(make([]byte, 1)) // The caller has nothing more to send.
		hangUp()
	}()
	if ctx.Err() != nil {
		return
	}
	response := s.handle(ctx, request)
	_ = conn.SetWriteDeadline(time.Now().Add(transferTime))
	if err := wire.Fits(len(response), wire.MaxResponse); err != nil {
		_ = wire.WriteFrames(conn, []byte("the response: "+err.Error()))
		return
	}
	_ = wire.WriteFrames(conn, nil, response)
}

func (s *Server) receive(conn net.Conn) ([]byte, error) {
	_ = conn.SetReadDeadline(time.Now().Add(transferTime))
	defer func() { _ = conn.SetReadDeadline(time.Time{}) }()
	token, err := wire.ReadFrame(conn, wire.MaxNote)
	if err != nil || subtle.ConstantTimeCompare(token, []byte(s.token)) != 1 {
		return nil, fmt.Errorf("%s is not the token of this run", wire.TokenVariable)
	}
	return wire.ReadFrame(conn, wire.MaxRequest)
}
