package proxy

import "golang.org/x/sys/unix"

// peerClosed reports whether the other side has closed or reset a socket, even
// if bytes that it sent are still unread.
func peerClosed(fd uintptr) bool {
	socket := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}
	for {
		if ready, err := unix.Poll(socket, 0); err != unix.EINTR { //nolint:errorlint // a bare errno
			return ready > 0
		}
	}
}
