package proxy

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// watchAfter spares short requests the cost of a watch. A close before then
	// is still seen, if the request lasts.
	watchAfter = 20 * time.Millisecond
	// watchEvery is far below any useful grace. Waiting on the socket instead
	// would take a second goroutine, and its stack, for each long poll.
	watchEvery = 200 * time.Millisecond
	// looksPerSecond bounds what all watches cost together, so a crowd is looked at less often.
	looksPerSecond = 5000
)

// watch notices a client that closes its connection during a request. It looks
// at the socket without reading, so it works under TLS and keep-alive.
type watch struct {
	socket *net.TCPConn
	gone   func()
	timer  *time.Timer
	crowd  *atomic.Int64 // the server's watches whose request has lasted

	mu         sync.Mutex
	on, lasted bool
}

func (w *watch) prepare(socket *net.TCPConn, crowd *atomic.Int64, gone func()) {
	w.socket, w.crowd, w.gone, w.timer = socket, crowd, gone, time.AfterFunc(time.Hour, w.tick)
	w.timer.Stop()
}

func (w *watch) start() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.on = true
	w.timer.Reset(watchAfter)
}

func (w *watch) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.on {
		return
	}
	if !w.lasted {
		w.lasted = true
		w.crowd.Add(1)
	}
	w.timer.Reset(max(watchEvery, time.Duration(w.crowd.Load())*time.Second/looksPerSecond))
	w.look()
}

// catchUp notices a close since the last tick.
func (w *watch) catchUp() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lasted {
		w.look()
	}
}

func (w *watch) look() {
	if raw, err := w.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // it fails only once the server has closed the socket
			if peerClosed(fd) {
				w.gone()
			}
		})
	}
}

func (w *watch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lasted {
		w.crowd.Add(-1)
	}
	w.on, w.lasted = false, false
	w.timer.Stop()
}
