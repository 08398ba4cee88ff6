// Package scripted is a coordinator for what real ones will not do on demand: faults, odd pages
// and thousands of queries. A test supplies a Plan for each statement, injects faults, and observes
// what arrived and what ran. The protocol is that of Presto 0.284 and Trino 434, held to them by
// the conformance test in test/real.
package scripted

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit"
)

// The dialects.
const (
	Presto = testkit.Presto
	Trino  = testkit.Trino
)

// Options configure a Coordinator. The zero value is a plain Trino that runs Default.
type Options struct {
	// InfoURLTemplate is Trino's query.info-url-template.
	InfoURLTemplate string
	Engine          testkit.Engine
	// Version defaults to 0.284 or 434. Trino from 451 refuses X-Forwarded-* headers unless
	// ProcessForwarded is set, and from 475 takes HEAD as a heartbeat. From 483 it has no
	// /v1/queryState and no rawInput figures, and /v1/query takes several states.
	Version string
	// Script plans each statement as it is submitted, even if it never runs. It is called concurrently.
	Script func(Statement) Plan
	// LongPoll is how long a poll waits at a closed gate before an empty page; 50 ms by default.
	LongPoll time.Duration
	// TLS, if set, makes the coordinator speak only HTTPS. See lab.CA.ServerConfig.
	TLS *tls.Config
	// Passwords, by user, switch on Basic authentication on the routes where the engine has it.
	Passwords map[string]string
	// PasswordsNeedTLS adds what the engines do on plain HTTP: Presto checks nothing, Trino answers 403.
	PasswordsNeedTLS bool
	// ProcessForwarded is Trino's http-server.process-forwarded.
	ProcessForwarded bool
	// Other serves the routes that the coordinator lacks, such as a UI. By default they are 404.
	Other http.Handler
	// Unrecorded keeps no list of requests, for long runs.
	Unrecorded bool
}

// Coordinator is safe for concurrent use, except for Restart.
type Coordinator struct {
	Engine testkit.Engine
	// URL is the base URL, and Addr its host:port.
	URL, Addr string

	options Options
	routes  http.Handler
	server  *http.Server
	stop    context.CancelFunc // ends life

	mu       sync.Mutex
	changed  chan struct{} // closed at the next change; nil while nobody waits
	status   Status
	faults   []*Fault
	requests []Request
	history  []*query
	runs     map[string]int
	held     int // queries in its own queue
	overall  gauge
	byUser   map[string]gauge
	memory
}

// memory is what a restart loses.
type memory struct {
	life         context.Context // ends at Kill
	suffix       string          // ends every query id
	queries      map[string]*query
	transactions map[string]*transaction
	segments     map[string]Segment
}

// Start starts a coordinator on a free loopback port, and stops it when the test ends.
func Start(t testing.TB, options Options) *Coordinator {
	t.Helper()
	c, err := Listen(options)
	require.NoError(t, err)
	t.Cleanup(c.Kill)
	return c
}

// Listen is Start outside a test. The caller must Kill the coordinator.
func Listen(options Options) (*Coordinator, error) {
	c := &Coordinator{
		Engine:  cmp.Or(options.Engine, Trino),
		Addr:    "127.0.0.1:0",
		options: options,
		status:  Status{State: "ACTIVE", Workers: 1},
		runs:    map[string]int{},
		byUser:  map[string]gauge{},
	}
	c.options.Version = cmp.Or(options.Version, byEngine(c.Engine, "0.284", "434"))
	c.options.LongPoll = cmp.Or(options.LongPoll, 50*time.Millisecond)
	if options.Script == nil {
		c.options.Script = Default
	}
	c.routes = c.newRoutes()
	listener, err := net.Listen("tcp", c.Addr)
	if err != nil {
		return nil, err
	}
	c.Addr = listener.Addr().String()
	c.URL = "http://" + c.Addr
	if options.TLS != nil {
		c.URL = "https://" + c.Addr
	}
	c.serve(listener)
	return c, nil
}

// Kill closes the port and every connection. Observations stay readable.
func (c *Coordinator) Kill() {
	c.stop()
	_ = c.server.Close()
}

// Restart kills the coordinator if it runs, and starts it on the same port with no queries or
// transactions. Faults, status and observations carry over.
func (c *Coordinator) Restart(t testing.TB) {
	t.Helper()
	c.Kill()
	listener, err := net.Listen("tcp", c.Addr)
	require.NoError(t, err)
	c.serve(listener)
}

func (c *Coordinator) serve(listener net.Listener) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, q := range c.queries {
		c.end(q, &Error{Name: "SERVER_SHUTTING_DOWN", Code: 65545, Type: "INTERNAL_ERROR", Message: "Server is shutting down"})
	}
	c.memory = memory{
		suffix:       strings.ToLower(rand.Text()[:5]),
		queries:      map[string]*query{},
		transactions: map[string]*transaction{},
		segments:     map[string]Segment{},
	}
	c.life, c.stop = context.WithCancel(context.Background())
	if c.options.TLS != nil {
		listener = tls.NewListener(listener, c.options.TLS)
	}
	server := &http.Server{
		Handler:        http.HandlerFunc(c.handle),
		MaxHeaderBytes: 4 << 20,
		ErrorLog:       log.New(io.Discard, "", 0), // failed handshakes are often the point of a test
	}
	c.server = server
	go func() { _ = server.Serve(listener) }()
}

// handle records a request, then serves it through the first fault that claims it.
func (c *Coordinator) handle(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	request := newRequest(r, string(body))
	r.Body = io.NopCloser(strings.NewReader(request.Body))
	if fault := c.record(request); fault != nil {
		fault.effect(exchange{w, r, c.routes, fault.lifted})
		return
	}
	c.routes.ServeHTTP(w, r)
}

func (c *Coordinator) newRoutes() http.Handler {
	mux := http.NewServeMux()
	public := func(pattern string, h http.HandlerFunc) { mux.Handle(pattern, c.guard(c.Engine == Presto, h)) }
	private := func(pattern string, h http.HandlerFunc) { mux.Handle(pattern, c.guard(true, h)) }

	position := byEngine(c.Engine, "{id}/{token}", "{id}/{slug}/{token}")
	private("POST /v1/statement", c.submit)
	for _, phase := range []string{queued, executing} {
		public("GET /v1/statement/"+phase+"/"+position, c.addressed(phase, c.poll))
		public("DELETE /v1/statement/"+phase+"/"+position, c.addressed(phase, c.cancel))
	}
	if !c.trinoFrom(483) {
		private("GET /v1/queryState", c.listStates)
	}
	private("GET /v1/query", c.listQueries)
	private("GET /v1/query/{id}", c.detail)
	private("DELETE /v1/query/{id}", c.cancelByID)
	private("PUT /v1/query/{id}/killed", c.killer("killed", 38, "USER_ERROR"))
	private("PUT /v1/query/{id}/preempted", c.killer("preempted", 131080, "INSUFFICIENT_RESOURCES"))
	public("GET /v1/info", c.info)
	public("GET /v1/info/state", c.state)
	public("GET /v1/status", c.info)
	if c.Engine == Presto {
		public("GET /v1/statement/queued/retry/{id}", c.retry)
		public("DELETE /v1/stage/{stage}", c.cancelStage)
		public("GET /v1/cluster", c.load)
	} else {
		public("DELETE /v1/statement/executing/partialCancel/{id}/{stage}/{slug}/{token}", c.addressed(executing, c.cancelPart))
		public("GET /v1/spooled/download/{segment}", c.download)
		public("GET /v1/spooled/ack/{segment}", c.acknowledge)
		private("GET /metrics", c.metrics)
		if c.trinoFrom(483) {
			public("POST /ui/auth/login", c.loginWithJSON)
		} else {
			public("POST /ui/login", c.login)
		}
		public("GET /ui/api/stats", c.uiStats)
	}
	if c.options.Other != nil {
		mux.Handle("/", c.options.Other)
	}
	return mux
}

// trinoFrom reports whether the coordinator is Trino of this release or a later one.
func (c *Coordinator) trinoFrom(release int) bool {
	digits, _, _ := strings.Cut(c.options.Version, "-")
	version, _ := strconv.Atoi(digits)
	return c.Engine == Trino && version >= release
}

func byEngine[T any](engine testkit.Engine, presto, trino T) T {
	if engine == Presto {
		return presto
	}
	return trino
}
