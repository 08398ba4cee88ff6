package proxy

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/presto-gateway/gateway/internal/config"
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/query"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/internal/ticket"
	"github.com/presto-gateway/gateway/routing"
)

// call is one request, from its arrival to the last byte of its answer, which
// for a streamed body is after the handler has returned. Its memory then goes
// to its connection's next request, so nothing may keep a pointer into it.
type call struct {
	*Server
	conn *connection
	ctx  context.Context // the connection's
	http *fasthttp.RequestCtx
	cfg  *config.Config

	presented ticket.Ticket
	fetched   fetched
	visit     query.Visit
	visiting  bool

	method, path string
	params       params
	origin       origin
	named        *routing.Cluster // the cluster that the address names, if any
	dialect      protocol.Engine
	translated   bool // the cluster speaks the other dialect

	began    time.Time
	waited   time.Duration // for coordinators, slots and back-off
	failures int           // upstream, in this request
	streamed *streamedBody // if the body is written after the handler has returned
	broken   bool          // it failed in a way that makes most clients give up without a cancel
}

func (s *Server) newCall(request *fasthttp.RequestCtx) *call {
	conn := request.Conn().(connected).state()
	c := &conn.current
	*c = call{Server: s, conn: conn, ctx: conn.ctx, http: request, cfg: s.config(), began: request.Time()}
	c.method, c.path = http.MethodGet, string(request.URI().PathOriginal())
	if !request.IsGet() {
		c.method = string(request.Method())
	}
	c.params = parseParams(string(request.URI().QueryString()))
	c.origin = c.findOrigin()
	c.path = c.origin.withoutPrefix(c.path)
	conn.watch.start()
	return c
}

// handled is called as the handler returns.
func (c *call) handled() {
	c.metrics.addedLatency.Observe((time.Since(c.began) - c.waited).Seconds())
	c.conn.watch.catchUp() // now, because a client that has its answer may close
	switch {
	case c.streamed == nil:
		c.finish()
	case !c.http.Request.Header.IsHTTP11():
		c.streamed.sendUnchunked()
	}
}

// finish is called once nothing more will be read from a coordinator or written to the client.
func (c *call) finish() {
	c.conn.watch.stop()
	if c.visiting {
		c.visit.Leave(c.broken || c.ctx.Err() != nil && errors.Is(context.Cause(c.ctx), errClientGone))
	}
	// An idle connection must not keep a page's buffer, or a query's SQL and credentials, alive.
	c.fetched, c.visit, c.visiting, c.streamed = fetched{}, query.Visit{}, false, nil
}

// beginVisit counts the request as a sign of life from the query's client.
func (c *call) beginVisit(t *ticket.Ticket) *query.Visit {
	reached, next := queue.Running, c.target()
	switch t.Kind {
	case ticket.Held:
		reached, next = queue.Parked, ""
	case ticket.First:
		reached = queue.Submitted
	}
	c.visit, c.visiting = c.queries.Visit(&t.Ref, reached, next, c.credentials()), true
	if t.Trouble.Retries > 0 {
		c.visit.CountRetries(t.Trouble.Retries)
	}
	return &c.visit
}

func (c *call) header(name string) string { return string(c.http.Request.Header.Peek(name)) }

// cookie leaves the request as it is, which fasthttp's own lookup does not.
func (c *call) cookie(name string) string {
	request := http.Request{Header: http.Header{"Cookie": {c.header("Cookie")}}}
	if cookie, err := request.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

func (c *call) credentials() query.Credentials {
	return query.Credentials{Authorization: c.header("Authorization"), Cookie: c.header("Cookie")}
}

func (c *call) expired(t *ticket.Ticket) bool { return c.queries.Now() > t.Expires }

// target is the request's path and parameters as a coordinator gets them.
func (c *call) target() string { return withQuery(c.path, c.params.forwarded) }

func withQuery(path, query string) string {
	if query == "" {
		return path
	}
	return path + "?" + query
}

// params is a URL's query string.
type params struct {
	forwarded        string // all but the ticket and what would steer the coordinator's URLs
	ticket, slug     string
	retriesElsewhere bool // it had a retryUrl
}

func parseParams(raw string) params {
	if only, ok := strings.CutPrefix(raw, ticket.Param+"="); raw == "" || ok && !strings.Contains(only, "&") {
		return params{ticket: only} // as in each of Trino's URLs
	}
	var p params
	kept := make([]string, 0, 4)
	for pair := range strings.SplitSeq(raw, "&") {
		name, value, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		switch name {
		case ticket.Param:
			p.ticket = value
			continue
		case "retryUrl", "retryExpirationInSeconds":
			p.retriesElsewhere = true
			continue
		case "slug":
			p.slug += value // so that a second one voids the ticket
		}
		kept = append(kept, pair)
	}
	p.forwarded = strings.Join(kept, "&")
	return p
}
