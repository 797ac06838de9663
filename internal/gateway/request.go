package gateway

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/runagent/runagent/internal/lazy"
)

// offersTools matches a list of tools that is not empty. Within a JSON string, its quotes would be escaped.
var offersTools = lazy.Regexp(`"tools":\s{0,16}\[\s{0,16}\{`)

// request learns from a call's body, as that passes through, whether it offers the model tools.
type request struct {
	io.ReadCloser
	tail  []byte // of what was read, for a match that spans two reads
	tools bool
	// aside is set once the whole body has passed with no tools. The transport reads from a goroutine of its own.
	aside atomic.Bool
}

func (r *request) Read(p []byte) (int, error) {
	const longestMatch = 64
	n, err := r.ReadCloser.Read(p)
	if !r.tools {
		r.tail = append(r.tail[max(len(r.tail)-longestMatch, 0):], p[:n]...)
		r.tools = offersTools().Match(r.tail)
		r.aside.Store(!r.tools && errors.Is(err, io.EOF))
	}
	return n, err
}
