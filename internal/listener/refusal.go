package listener

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	// maxRefusals bounds the descriptors that refused connections hold.
	maxRefusals = 16
	// refusalTime is how long a refused client has to send its request and read the answer.
	refusalTime = time.Second
)

// refusals answers connections that are over a limit with a 503, which the engines' clients retry.
type refusals struct {
	tls    *tls.Config
	active chan struct{}
}

func newRefusals(config *tls.Config) *refusals {
	return &refusals{tls: config, active: make(chan struct{}, maxRefusals)}
}

// send does not block. In a flood it closes the socket without an answer.
func (r *refusals) send(socket *net.TCPConn, message string) {
	select {
	case r.active <- struct{}{}:
		go func() {
			r.answer(socket, message+"\n")
			_ = socket.Close()
			<-r.active
		}()
	default:
		_ = socket.Close()
	}
}

// answer ignores errors, since the socket is closed next in any case.
func (r *refusals) answer(socket *net.TCPConn, body string) {
	_ = socket.SetDeadline(time.Now().Add(refusalTime))
	var conn io.ReadWriter = socket
	if r.tls != nil {
		conn = tls.Server(socket, r.tls)
	}
	// Some clients discard an answer that comes before their request.
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		return
	}
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\n"+
		"Content-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	// Closing with unread bytes would reset the connection before the client has read the answer.
	_, _ = io.Copy(io.Discard, socket)
}
