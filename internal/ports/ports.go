// Package ports gives each run and each check ten TCP ports of its own.
package ports

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"syscall"
)

// The blocks lie below the ports that the kernel hands out by itself. The port after a block's ten
// stays bound while the block is in use, which every other runagent on this network sees.
const (
	lowest, stride, blocks = 20000, 20, 600
	size                   = 10
)

type contextKey struct{}

// Reserve returns a context that has a block until release is called or this process dies.
// One that has a block already keeps it, so that setup, checks and teardown share theirs.
func Reserve(ctx context.Context) (_ context.Context, release func(), err error) {
	if ctx.Value(contextKey{}) != nil {
		return ctx, func() {}, nil
	}
	start := rand.IntN(blocks)
	for i := range blocks {
		first := lowest + (start+i)%blocks*stride
		claim, err := bind(first + size)
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		} else if err != nil {
			return nil, nil, fmt.Errorf("reserve ports: %w", err)
		}
		if release = func() { _ = syscall.Close(claim) }; free(first) {
			return context.WithValue(ctx, contextKey{}, first), release, nil
		}
		release()
	}
	return nil, nil, fmt.Errorf("reserve ports: no ten in a row are free from %d to %d", lowest, lowest+blocks*stride)
}

// Variable names the first port of a context from [Reserve], as NAME=value.
func Variable(ctx context.Context) string {
	return "RUNAGENT_PORT=" + strconv.Itoa(ctx.Value(contextKey{}).(int))
}

func free(first int) bool {
	for port := first; port < first+size; port++ {
		fd, err := bind(port)
		if err != nil {
			return false
		}
		_ = syscall.Close(fd)
	}
	return true
}

// bind takes a port on every address. It does not listen, so nothing can connect.
func bind(port int) (fd int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var address syscall.Sockaddr = &syscall.SockaddrInet6{Port: port}
	if fd, err = syscall.Socket(syscall.AF_INET6, syscall.SOCK_STREAM, 0); err == nil {
		_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_IPV6, syscall.IPV6_V6ONLY, 0) // Without it, the system's default holds.
	} else { // This kernel has no IPv6.
		address = &syscall.SockaddrInet4{Port: port}
		if fd, err = syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0); err != nil {
			return 0, err
		}
	}
	syscall.CloseOnExec(fd)
	if err = syscall.Bind(fd, address); err != nil {
		_ = syscall.Close(fd)
	}
	return fd, err
}
