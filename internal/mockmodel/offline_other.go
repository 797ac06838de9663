//go:build !linux

package mockmodel

import (
	"errors"
	"os/exec"
)

var errNoNamespaces = errors.New("only Linux has network namespaces")

func startIsolated(*exec.Cmd) error { return errNoNamespaces }
func raiseLoopback() error          { return errNoNamespaces }
