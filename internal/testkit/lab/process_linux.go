package lab

import (
	"os/exec"
	"syscall"
)

// DieWithParent has the kernel kill the command if this program dies first. It works on Linux only.
// The command does not get the terminal's Ctrl-C, so this program can stop things in order.
func DieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
