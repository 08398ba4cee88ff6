package proxy

import (
	"net"
	"sync"
	"time"
)

// watchAfter spares short requests the cost of a watch. A close before then is
// still seen, if the request lasts.
const watchAfter = 20 * time.Millisecond

// watch notices a client that closes its connection during a request. It waits
// on the socket without reading, so it works under TLS and keep-alive.
type watch struct {
	socket *net.TCPConn
	timer  *time.Timer
	done   chan struct{} // takes one value for each time that the timer fires

	mu      sync.Mutex
	stopped bool
}

func (w *watch) prepare(socket *net.TCPConn, gone func()) {
	w.socket, w.done = socket, make(chan struct{}, 1)
	w.timer = time.AfterFunc(time.Hour, func() {
		if w.waitForClose() {
			gone()
		}
		w.done <- struct{}{}
	})
	w.timer.Stop()
}

func (w *watch) start() { w.timer.Reset(watchAfter) }

func (w *watch) waitForClose() bool {
	raw, err := w.socket.SyscallConn()
	w.mu.Lock()
	if err != nil || w.stopped {
		w.mu.Unlock()
		return false
	}
	_ = w.socket.SetReadDeadline(time.Time{}) // the server's read timeout is still armed
	w.mu.Unlock()
	return raw.Read(peerClosed) == nil
}

// stop follows each start, and returns once the watch has let go of the socket.
// The server sets a new read deadline before the next request.
func (w *watch) stop() {
	if w.timer.Stop() {
		return
	}
	w.mu.Lock()
	w.stopped = true
	_ = w.socket.SetReadDeadline(time.Unix(1, 0))
	w.mu.Unlock()
	<-w.done
	w.stopped = false
}
