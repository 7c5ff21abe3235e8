package cluster

import "syscall"

// childAttributes ends a child with its parent, and keeps Ctrl-C for the parent to handle.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
