package lab

import (
	"os/exec"
	"syscall"
)

// DieWithParent has the kernel kill the command if this program dies first. It works on Linux only.
func DieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
