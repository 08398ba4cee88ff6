//go:build !linux && !darwin

package proxy

// peerClosed cannot tell on this system, so a client that goes is noticed only
// when a write to it fails, or by its silence.
func peerClosed(uintptr) bool { return false }
