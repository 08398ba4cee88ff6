package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"sync/atomic"

	"github.com/presto-gateway/gateway/internal/upstream"
)

var errClientGone = errors.New("the client closed its connection")

// connection is what the requests of one client connection use in turn, so
// that a poll has next to nothing to set up.
type connection struct {
	// ctx ends when the client goes or the server stops; only the first is a disconnect.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watch    watch
	upstream *upstream.Caller
	peer     netip.Addr
	host     string // the Host header of its latest request
	current  call
}

// connected is a net.Conn from a listener.
type connected interface{ state() *connection }

func (c *connection) state() *connection { return c }

// listener gives each client its connection.
type listener struct {
	net.Listener
	requests     context.Context
	coordinators *upstream.Client
	watched      *atomic.Int64
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if secure, ok := conn.(*tls.Conn); ok {
		return &secureSocket{Conn: secure, connection: l.connect(secure.NetConn())}, nil
	}
	return &socket{TCPConn: conn.(*net.TCPConn), connection: l.connect(conn)}, nil
}

func (l listener) connect(tcp net.Conn) *connection {
	c := &connection{peer: tcp.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()}
	c.ctx, c.cancel = context.WithCancelCause(l.requests)
	c.upstream = l.coordinators.For(c.ctx)
	c.watch.prepare(tcp.(*net.TCPConn), l.watched, func() { c.cancel(errClientGone) })
	return c
}
