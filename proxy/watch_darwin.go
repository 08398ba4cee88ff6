package proxy

import "golang.org/x/sys/unix"

// tcpEstablished is TCPS_ESTABLISHED in netinet/tcp_fsm.h.
const tcpEstablished = 4

// peerClosed reports whether the other side has closed or reset a socket, even
// if bytes that it sent are still unread.
func peerClosed(fd uintptr) bool {
	info, err := unix.GetsockoptTCPConnectionInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_CONNECTION_INFO)
	// A reset takes the connection's state with it.
	return err == unix.ECONNRESET || err == unix.EINVAL || (err == nil && info.State != tcpEstablished) //nolint:errorlint // bare errnos
}
