package sandbox

import (
	"io"
	"net"
	"time"

	"github.com/runagent/runagent/internal/sandbox/supervisor"
)

func init() { supervisor.BecomeInside(relay) }

// relay carries each connection to GatewayAddress to the gateway's socket.
func relay() error {
	listener, err := net.Listen("tcp", GatewayAddress)
	if err != nil {
		return err
	}
	go func() {
		for {
			if conn, err := listener.Accept(); err == nil {
				go carry(conn)
			} else {
				time.Sleep(5 * time.Millisecond) // A shortage of descriptors passes.
			}
		}
	}()
	return nil
}

func carry(conn net.Conn) {
	gateway, err := net.Dial("unix", insideSocket)
	if err != nil {
		_ = conn.Close()
		return
	}
	Splice(conn, gateway)
}

// Splice copies between two connections until both have said all, and closes them.
func Splice(a, b net.Conn) {
	pour := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
			_ = to.Close()
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		pour(a, b)
	}()
	pour(b, a)
	<-done
	_, _ = a.Close(), b.Close()
}
