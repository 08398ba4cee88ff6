// Package proxy owns the client port: it speaks the statement protocol to
// clients, exchanges pages with coordinators, absorbs their failures, and
// notices when a client has gone.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"

	"github.com/presto-gateway/gateway/internal/config"
	"github.com/presto-gateway/gateway/internal/intake"
	"github.com/presto-gateway/gateway/internal/query"
	"github.com/presto-gateway/gateway/internal/secret"
	"github.com/presto-gateway/gateway/internal/upstream"
	"github.com/presto-gateway/gateway/routing"
	"github.com/presto-gateway/gateway/sessions"
)

// lingerTime is how long a refused request may go on arriving. Closing sooner
// would reset the connection, and the client would never read the refusal.
const lingerTime = 2 * time.Second

// Options are a Server's collaborators.
type Options struct {
	Config   func() *config.Config // the current one
	Router   *routing.Router
	Sessions *sessions.Manager
	Queries  *query.Manager
	Keys     *secret.Keyring
	Logger   *slog.Logger
	Metrics  prometheus.Registerer
	// Stopping reports that Serve is about to end. Each answer then closes its
	// connection, so that no client is about to reuse one when the port closes.
	Stopping func() bool
}

// Server is the client port.
type Server struct {
	config   func() *config.Config
	router   *routing.Router
	sessions *sessions.Manager
	queries  *query.Manager
	keys     *secret.Keyring
	logger   *slog.Logger
	metrics  *metrics
	stopping func() bool

	intake       *intake.Intake
	coordinators *upstream.Client
	callers      *knownCallers
	encoders     *encoders
	advice       *advice
	ownHosts     sync.Map // by cluster name: the host in its nextUri, if its infoUri has raised the question
}

// New returns a Server.
func New(o Options) *Server {
	return &Server{
		config: o.Config, router: o.Router, sessions: o.Sessions, queries: o.Queries, keys: o.Keys, logger: o.Logger,
		stopping:     o.Stopping,
		metrics:      newMetrics(o.Metrics),
		intake:       intake.New(o.Config().Limits, o.Metrics),
		coordinators: upstream.NewClient(int(o.Config().Limits.MaxHeaderSize)),
		callers:      newKnownCallers(),
		encoders:     newEncoders(),
		advice:       newAdvice(o.Logger),
	}
}

// Serve answers clients on a TCP port, with or without TLS, until ctx ends. It
// then finishes the requests in flight, for up to shutdown.timeout, and cancels
// no query.
func (s *Server) Serve(ctx context.Context, port net.Listener) error {
	requests, abort := context.WithCancel(context.WithoutCancel(ctx))
	var pool sync.WaitGroup
	pool.Go(func() { s.coordinators.Run(requests) })
	defer pool.Wait()
	defer abort()

	server := s.httpServer()
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(clientPort{Listener: port, requests: requests, coordinators: s.coordinators, intake: s.intake, watched: new(atomic.Int64)})
	}()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}

	grace, cancel := context.WithTimeout(requests, s.config().Shutdown.Timeout)
	defer cancel()
	if err := server.ShutdownWithContext(grace); errors.Is(err, context.DeadlineExceeded) {
		s.logger.Warn("shutdown.timeout has passed; dropping the requests still in flight")
	}
	_ = port.Close() // Shutdown misses it if Serve has yet to start
	<-served
	return nil
}

func (s *Server) httpServer() *fasthttp.Server {
	server := &fasthttp.Server{
		Handler:      s.handle,
		ErrorHandler: s.refuseUnreadable,
		Logger:       log.New(io.Discard, "", 0), // its lines quote requests, credentials included
		WriteTimeout: s.config().Limits.WriteTimeout,

		CloseOnShutdown:       true,
		NoDefaultServerHeader: true,
		NoDefaultContentType:  true,
		SecureErrorLogMessage: true,
	}
	s.intake.Configure(server)
	return server
}

func (s *Server) handle(request *fasthttp.RequestCtx) {
	requests := request.Conn().(connected).state().requests
	slow, err := requests.Receive(&request.Request)
	if errors.Is(err, context.Canceled) { // the server has stopped while it waited for room
		_ = request.Conn().Close()
		return
	}
	if err != nil {
		s.refuseUnreadable(request, err)
		return
	}
	defer requests.Release()
	defer request.Request.ResetBody() // a streamed answer may outlast the room for it by minutes

	c := s.newCall(request)
	if slow {
		c.began = time.Now()
	}
	defer func() {
		if problem := recover(); problem != nil {
			s.logger.Error("panic in a request", "panic", problem, "stack", string(debug.Stack()))
			request.Response.Reset()
			c.refuseHTTP(http.StatusInternalServerError, "The gateway failed on this request; its log says why.")
		}
		if s.stopping() {
			request.SetConnectionClose()
		}
		c.handled()
	}()
	c.route()
}

// refuseUnreadable answers a request that could not be received.
func (s *Server) refuseUnreadable(request *fasthttp.RequestCtx, err error) {
	conn := request.Conn().(connected).state()
	conn.requests.Release()

	limits := s.config().Limits
	status, message := http.StatusBadRequest, "The request is not valid HTTP/1.1."
	if errors.Is(err, intake.ErrHeadTooLarge) {
		status, message = http.StatusRequestHeaderFieldsTooLarge, fmt.Sprintf("The request's headers are over %d bytes (limits.max_header_size).", limits.MaxHeaderSize)
	} else if errors.Is(err, intake.ErrTooManyHeaders) {
		status, message = http.StatusRequestHeaderFieldsTooLarge, fmt.Sprintf("The request has more than %d headers.", intake.MaxHeaders)
	} else if errors.Is(err, intake.ErrBodyTooLarge) {
		status, message = http.StatusRequestEntityTooLarge, fmt.Sprintf("The SQL is over %d bytes (limits.max_sql_size).", limits.MaxSQLSize)
	} else if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		status, message = http.StatusRequestTimeout, fmt.Sprintf("The request did not arrive whole within %v (limits.read_timeout).", limits.ReadTimeout)
	}
	s.logger.Debug("unreadable request", "status", status, "peer", request.RemoteAddr())
	setText(&request.Response, status, message)
	request.SetConnectionClose()

	// fasthttp's own write of the response then fails, unnoticed.
	_ = conn.wire.SetDeadline(time.Now().Add(lingerTime))
	_, _ = request.Response.WriteTo(conn.wire)
	_ = conn.wire.CloseWrite()
	_, _ = io.Copy(io.Discard, conn.wire)
}
