// Package listener keeps a TCP port serving under a crowd. It bounds the open
// connections, closes the longest silent one to make room for a new one, and
// outlasts a shortage of descriptors.
package listener

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// patience is how long a full port makes new connections wait before it refuses them.
	patience = 2 * time.Second
	// The pause after a failed accept doubles between these two.
	firstPause, longestPause = 5 * time.Millisecond, 250 * time.Millisecond
	// freedOnFailure is how many silent connections are closed after a failed accept.
	// One would let a client in, but leave no descriptor to reach its coordinator.
	freedOnFailure = 8
)

// Options describe one port.
type Options struct {
	Name          string // in metrics and the log
	Max           int
	MaxPerAddress int                   // 0 for no limit
	Exempt        func(netip.Addr) bool // from MaxPerAddress; may be nil
	TLS           *tls.Config           // if the port's clients speak TLS, so that they can read a refusal
	Logger        *slog.Logger
	Metrics       *Metrics
}

// Listener is a port whose Accept returns a *Conn, and fails only once the port is closed.
type Listener struct {
	net.Listener
	options  Options
	metrics  portMetrics
	refusals *refusals
	left     chan struct{} // holds a token once a connection has closed
	closed   chan struct{}
	closing  sync.Once

	warnFull, warnAddress, warnFailure rate.Sometimes

	mu        sync.Mutex
	all       group
	byAddress map[netip.Addr]*group // only those under MaxPerAddress
	fullSince time.Time             // zero if the latest connection found room
}

// New takes over a TCP port.
func New(port net.Listener, o Options) *Listener {
	l := &Listener{
		Listener: port, options: o, metrics: o.Metrics.of(o.Name, o.Max), refusals: newRefusals(o.TLS),
		left: make(chan struct{}, 1), closed: make(chan struct{}), byAddress: map[netip.Addr]*group{},
	}
	l.warnFull.Interval, l.warnAddress.Interval, l.warnFailure.Interval = time.Minute, time.Minute, time.Minute
	return l
}

// Accept returns the next connection that is within the limits. One goroutine calls it.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		socket, err := l.accept()
		if err != nil {
			return nil, err
		}
		c := &Conn{TCPConn: socket, listener: l, address: socket.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()}
		limited := l.options.MaxPerAddress > 0 && (l.options.Exempt == nil || !l.options.Exempt(c.address))
		switch {
		case limited && !l.makeRoomFor(c.address):
			l.metrics.refusedByAddress.Inc()
			l.warnAddress.Do(func() {
				l.options.Logger.Warn("refusing connections from an address that is at limits.max_connections_per_address", "address", c.address)
			})
			l.refusals.send(socket, "This address has too many connections to the gateway (limits.max_connections_per_address). Try again later.")
		case !l.awaitRoom():
			l.metrics.refusedByTotal.Inc()
			l.warnFull.Do(func() {
				l.options.Logger.Warn("refusing connections, because all that the port may have are in use", "port", l.options.Name, "limit", l.options.Max)
			})
			l.refusals.send(socket, "The gateway has too many connections (limits.max_connections). Try again later.")
		default:
			l.add(c, limited)
			return c, nil
		}
	}
}

// Close closes the port, and leaves the accepted connections open.
func (l *Listener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

// accept retries every failure: each is a shortage that passes, or the fault of one connection.
func (l *Listener) accept() (*net.TCPConn, error) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		socket, err := l.Listener.Accept()
		if err == nil {
			return socket.(*net.TCPConn), nil
		}
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		}
		l.metrics.failures.Inc()
		l.warnFailure.Do(func() {
			l.options.Logger.Warn("cannot accept a connection; trying again", "port", l.options.Name, "error", err)
		})
		for i := 0; i < freedOnFailure && l.evict(&l.all); i++ {
		}
		select {
		case <-time.After(pause):
		case <-l.closed:
		}
	}
}

// makeRoomFor does not wait, since every other address would wait too.
func (l *Listener) makeRoomFor(address netip.Addr) bool {
	l.mu.Lock()
	g := l.byAddress[address]
	full := g != nil && len(g.members) >= l.options.MaxPerAddress
	l.mu.Unlock()
	return !full || l.evict(g)
}

// awaitRoom waits until the port has been full for patience, and not at all after that.
func (l *Listener) awaitRoom() bool {
	for {
		l.mu.Lock()
		full := len(l.all.members) >= l.options.Max
		if full && l.fullSince.IsZero() {
			l.fullSince = time.Now()
		}
		since := l.fullSince
		l.mu.Unlock()
		if !full || l.evict(&l.all) {
			return true
		}
		if time.Since(since) > patience {
			return false
		}
		select {
		case <-l.left:
		case <-time.After(searchEvery):
		case <-l.closed:
			return false
		}
	}
}

// evict closes the longest silent connection of g, and reports whether there was one.
func (l *Listener) evict(g *group) bool {
	l.mu.Lock()
	c := g.takeLongestSilent()
	l.mu.Unlock()
	if c == nil {
		return false
	}
	l.metrics.evicted.Inc()
	_ = c.Close() // its server sees the read fail
	return true
}

func (l *Listener) add(c *Conn, limited bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fullSince = time.Time{}
	l.all.add(c)
	l.metrics.open.Inc()
	if limited {
		if l.byAddress[c.address] == nil {
			l.byAddress[c.address] = &group{}
		}
		l.byAddress[c.address].add(c)
	}
}

// remove may be repeated.
func (l *Listener) remove(c *Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.all.remove(c) {
		return
	}
	l.metrics.open.Dec()
	if g := l.byAddress[c.address]; g != nil && g.remove(c) && len(g.members) == 0 {
		delete(l.byAddress, c.address)
	}
	select {
	case l.left <- struct{}{}:
	default:
	}
}
