// Package socket lets the processes of a run call their launcher over a private unix socket.
//
// A connection carries one call. The caller sends two frames, the token and the request, and gets
// two back: a refusal, which is normally empty, and the response. A frame is a 32-bit big-endian
// length and that many bytes. Requests and responses are JSON, which this package does not read.
package socket

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
)

// The largest request and response, in bytes.
const (
	maxRequest  = 4 << 20
	maxResponse = 64 << 20
)

const (
	pathVariable  = "RUNAGENT_SOCKET"
	tokenVariable = "RUNAGENT_TOKEN"
	maxNote       = 1 << 10 // of a token or a refusal
)

// errTooLarge marks a request that is longer than maxRequest.
var errTooLarge = errors.New("message too large")

// Inside reports whether the environment names a launcher's socket.
func Inside() bool { return os.Getenv(pathVariable) != "" }

// Call sends a request to the launcher that the environment names, and returns its response.
// When ctx ends it hangs up, which cancels the handler.
func Call(ctx context.Context, request []byte) ([]byte, error) {
	if !Inside() {
		return nil, fmt.Errorf("%s is not set: this is not a run", pathVariable)
	}
	if err := fits(len(request), maxRequest); err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", os.Getenv(pathVariable))
	if err != nil {
		return nil, fmt.Errorf("reach the launcher of this run: %w", err)
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	response, err := exchange(conn, os.Getenv(tokenVariable), request)
	if err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return nil, fmt.Errorf("call the launcher of this run: %w", err)
	}
	return response, nil
}

func exchange(conn net.Conn, token string, request []byte) ([]byte, error) {
	// A refusal can cut the request short, and then says more than the broken pipe does.
	sendErr := writeFrames(conn, []byte(token), request)
	refusal, err := readFrame(conn, maxNote)
	if err != nil {
		return nil, fmt.Errorf("it ended without an answer: %w", errors.Join(sendErr, err))
	}
	if len(refusal) > 0 {
		return nil, fmt.Errorf("refused: %s", refusal)
	}
	return readFrame(conn, maxResponse)
}

func fits(size, limit int) error {
	if size < 0 || size > limit {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", errTooLarge, size, limit)
	}
	return nil
}

func writeFrames(w io.Writer, frames ...[]byte) error {
	var all net.Buffers
	for _, frame := range frames {
		all = append(all, binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame)
	}
	_, err := all.WriteTo(w)
	return err
}

func readFrame(r io.Reader, limit int) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if err := fits(int(size), limit); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil, err
	}
	return frame, nil
}
