//go:build !linux

package lab

import "os/exec"

// DieWithParent has the kernel kill the command if this program dies first. It works on Linux only.
func DieWithParent(*exec.Cmd) {}
