package forgetest

import "syscall"

// endWithParent covers a test process that panics or is killed, and so never calls Stop.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
