package listener

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// minSilence spares a client that is between two polls, or in the middle of a handshake.
	minSilence = 500 * time.Millisecond
	// searchEvery bounds the cost of looking for a silent connection in a busy crowd.
	searchEvery = 50 * time.Millisecond
)

// The values of Conn.silentSince that are not times.
const (
	notReading = 0
	evicted    = -1
)

var epoch = time.Now().Add(-time.Second)

// now is monotonic and positive.
func now() int64 { return int64(time.Since(epoch)) }

// Conn is an accepted connection. It is silent while a Read waits for its
// client: between requests, or in one that has stopped arriving. A server that
// is working on an answer does not read, so its connection is never evicted.
type Conn struct {
	*net.TCPConn
	listener    *Listener
	address     netip.Addr
	silentSince atomic.Int64
}

// Read fails if the connection was evicted meanwhile, so that no request is begun on it.
func (c *Conn) Read(p []byte) (int, error) {
	c.silentSince.Store(now())
	n, err := c.TCPConn.Read(p)
	if c.silentSince.Swap(notReading) == evicted {
		return 0, &net.OpError{Op: "read", Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: net.ErrClosed}
	}
	return n, err
}

// Close frees the connection's place.
func (c *Conn) Close() error {
	defer c.listener.remove(c)
	return c.TCPConn.Close()
}

// Socket returns the TCP connection beneath c, which is one itself or a *Conn.
func Socket(c net.Conn) *net.TCPConn {
	if limited, ok := c.(*Conn); ok {
		return limited.TCPConn
	}
	return c.(*net.TCPConn)
}

// group is the connections that share a limit.
type group struct {
	members map[*Conn]struct{}
	// One search serves many evictions, and reads take no lock to keep an order.
	silent   []silence // the longest last
	searched int64
}

type silence struct {
	conn  *Conn
	since int64
}

func (g *group) add(c *Conn) {
	if g.members == nil {
		g.members = map[*Conn]struct{}{}
	}
	g.members[c] = struct{}{}
}

func (g *group) remove(c *Conn) bool {
	_, member := g.members[c]
	delete(g.members, c)
	return member
}

// takeLongestSilent marks a connection as evicted and returns it, or returns nil.
func (g *group) takeLongestSilent() *Conn {
	for len(g.silent) > 0 || g.search() {
		last := len(g.silent) - 1
		s := g.silent[last]
		g.silent = slices.Delete(g.silent, last, last+1)
		if s.conn.silentSince.CompareAndSwap(s.since, evicted) {
			return s.conn
		}
	}
	return nil
}

func (g *group) search() (found bool) {
	at := now()
	if at-g.searched < int64(searchEvery) {
		return false
	}
	g.searched = at
	for c := range g.members {
		if since := c.silentSince.Load(); since > 0 && at-since >= int64(minSilence) {
			g.silent = append(g.silent, silence{c, since})
		}
	}
	slices.SortFunc(g.silent, func(a, b silence) int { return cmp.Compare(b.since, a.since) })
	return len(g.silent) > 0
}
