// Package wire is the caller's end of a run's socket, and the form of what crosses it. It does without
// the package net, which is initialised late, so that a call can be made before the large libraries start.
//
// A connection carries one call. The caller sends two frames, the token and the request, and gets
// two back: a refusal, which is normally empty, and the response. A frame is a 32-bit big-endian
// length and that many bytes. Requests and responses are JSON, which this package does not read.
package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// The largest request and response, in bytes.
const (
	MaxRequest  = 4 << 20
	MaxResponse = 64 << 20
	MaxNote     = 1 << 10 // of a token or a refusal
)

// The variables that name the socket and hold its token.
const (
	PathVariable  = "RUNAGENT_SOCKET"
	TokenVariable = "RUNAGENT_TOKEN"
)

// ErrTooLarge marks a request that is longer than MaxRequest.
var ErrTooLarge = errors.New("message too large")

// Inside reports whether the environment names a launcher's socket.
func Inside() bool { return os.Getenv(PathVariable) != "" }

// Call sends a request to the launcher that the environment names, and returns its response.
// When ctx ends it hangs up, which cancels the handler.
func Call(ctx context.Context, request []byte) ([]byte, error) {
	if !Inside() {
		return nil, fmt.Errorf("%s is not set: this is not a run", PathVariable)
	}
	if err := Fits(len(request), MaxRequest); err != nil {
		return nil, err
	}
	conn, err := dial(os.Getenv(PathVariable))
	if err != nil {
		return nil, fmt.Errorf("reach the launcher of this run: %w", err)
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	response, err := Exchange(conn, os.Getenv(TokenVariable), request)
	if err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return nil, fmt.Errorf("call the launcher of this run: %w", err)
	}
	return response, nil
}

// dial returns a connection whose Close interrupts a read or write.
func dial(path string) (*os.File, error) {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	if err = syscall.SetNonblock(fd, true); err == nil {
		err = syscall.Connect(fd, &syscall.SockaddrUnix{Name: path})
	}
	if err != nil {
		_ = syscall.Close(fd)
		return nil, &os.PathError{Op: "connect to", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Exchange makes one call over an open connection.
func Exchange(conn io.ReadWriter, token string, request []byte) ([]byte, error) {
	// A refusal can cut the request short, and then says more than the broken pipe does.
	sendErr := WriteFrames(conn, []byte(token), request)
	refusal, err := ReadFrame(conn, MaxNote)
	if err != nil {
		return nil, fmt.Errorf("it ended without an answer: %w", errors.Join(sendErr, err))
	}
	if len(refusal) > 0 {
		return nil, fmt.Errorf("refused: %s", refusal)
	}
	return ReadFrame(conn, MaxResponse)
}

// Fits returns an error that matches ErrTooLarge if size is beyond limit.
func Fits(size, limit int) error {
	if size < 0 || size > limit {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, size, limit)
	}
	return nil
}

// WriteFrames sends the frames in one write.
func WriteFrames(w io.Writer, frames ...[]byte) error {
	var all []byte
	for _, frame := range frames {
		all = append(binary.BigEndian.AppendUint32(all, uint32(len(frame))), frame...)
	}
	_, err := w.Write(all)
	return err
}

// ReadFrame receives one frame of at most limit bytes.
func ReadFrame(r io.Reader, limit int) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if err := Fits(int(size), limit); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil, err
	}
	return frame, nil
}
