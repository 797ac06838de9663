//go:build !linux

package forgetest

import "syscall"

// endWithParent has no means here: only Stop ends the server.
func endWithParent(*syscall.SysProcAttr) {}
