package proxy

import (
	"crypto/tls"
	"net"
	"sync"
	"syscall"
	"time"
)

// watchAfter spares short requests the cost of a watch. A close before then is
// still seen, if the request lasts.
const watchAfter = 20 * time.Millisecond

// watch notices a client that closes its connection during a request. It waits
// on the socket without reading, so it works under TLS and keep-alive.
type watch struct {
	socket net.Conn
	timer  *time.Timer

	mu      sync.Mutex
	stopped bool
	done    chan struct{} // set once it waits
}

func (w *watch) start(conn net.Conn, gone func()) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	w.socket = conn
	w.timer = time.AfterFunc(watchAfter, func() {
		if w.waitForClose() {
			gone()
		}
		if w.done != nil {
			close(w.done)
		}
	})
}

func (w *watch) waitForClose() bool {
	socket, ok := w.socket.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	w.mu.Lock()
	if err != nil || w.stopped {
		w.mu.Unlock()
		return false
	}
	w.done = make(chan struct{})
	_ = w.socket.SetReadDeadline(time.Time{}) // the server's read timeout is still armed
	w.mu.Unlock()
	return raw.Read(peerClosed) == nil
}

// stop returns once the watch has let go of the socket. The server sets a new
// read deadline before the next request.
func (w *watch) stop() {
	if w.timer.Stop() {
		return
	}
	w.mu.Lock()
	w.stopped = true
	done := w.done
	w.mu.Unlock()
	if done != nil {
		_ = w.socket.SetReadDeadline(time.Unix(1, 0))
		<-done
	}
}
