package proxy

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/ticket"
	"github.com/presto-gateway/gateway/internal/webui"
)

func setText(response *fasthttp.Response, status int, message string) {
	response.SetStatusCode(status)
	response.Header.SetContentType("text/plain; charset=utf-8")
	response.Header.Set("X-Content-Type-Options", "nosniff")
	response.SetBodyString(message + "\n")
}

// refuseHTTP answers a request that is no step of a query. A browser gets a
// page, which tries again by itself if the cause may pass.
func (c *call) refuseHTTP(status int, message string) {
	if c.navigates() && !strings.HasPrefix(c.path, "/v1/") {
		c.sendNotice(status, &webui.Notice{Title: http.StatusText(status), Sentences: []string{message}, Refreshes: status == http.StatusServiceUnavailable})
		return
	}
	setText(&c.http.Response, status, message)
}

func (c *call) refuseRequest(cause error) {
	status := http.StatusBadRequest
	if _, unsupported := errors.AsType[encodingError](cause); unsupported {
		status = http.StatusUnsupportedMediaType
	}
	c.refuseHTTP(status, "The gateway cannot take the request: "+cause.Error()+".")
}

func (c *call) refuseRoute() {
	c.refuseHTTP(http.StatusNotFound, "The gateway does not serve this route.")
}

// hangUp answers a request that was cut short, by its client or by a shutdown.
func (c *call) hangUp() {
	c.http.SetConnectionClose()
	c.refuseHTTP(http.StatusServiceUnavailable, "The request was interrupted. Repeat it.")
}

func (c *call) redirect(target string) {
	c.http.Response.Header.Set("Location", c.origin.url(target))
	c.http.SetStatusCode(http.StatusSeeOther)
}

// ownPage begins a page of the gateway's own for t's query.
func (c *call) ownPage(t *ticket.Ticket, state string) *protocol.Page {
	id := t.QueryID
	if id == "" {
		id = t.Key
	}
	name := ""
	if cluster := c.router.Cluster(t.Site); cluster != nil {
		name = cluster.Name()
		c.http.Response.Header.Set(protocol.ClusterHeader, name)
	}
	stats := protocol.Stats{State: state, Queued: state == "QUEUED", ElapsedMillis: c.queries.Now().Sub(t.Arrived).Milliseconds()}
	if stats.Queued {
		stats.QueuedMillis = stats.ElapsedMillis
	}
	return &protocol.Page{ID: id, InfoURI: c.origin.url(webui.QueryPage(name, id)), Stats: stats}
}

func (c *call) sendOwn(page *protocol.Page) {
	c.http.SetContentType("application/json")
	_ = page.Encode(c.http) // plain data, into memory
}

// sendEmpty answers with a page that has no rows and leads to target.
func (c *call) sendEmpty(t *ticket.Ticket, target string) {
	state := "QUEUED"
	if !strings.HasPrefix(target, protocol.QueuedPath) {
		state = "RUNNING"
	}
	page := c.ownPage(t, state)
	page.NextURI = string(c.appendURL(nil, t, target))
	c.sendOwn(page)
}

// sendQueued answers for a query that no coordinator has. Each URL differs from the last.
func (c *call) sendQueued(t *ticket.Ticket) {
	c.sendEmpty(t, protocol.QueuedPath+t.Key+"/"+strconv.FormatInt(c.queries.Now().Sub(t.Arrived).Milliseconds(), 10))
}

// sendRefusal answers a POST with a page that leads to f, because some clients
// never look at the first page. A Failure without a name is a success.
func (c *call) sendRefusal(t *ticket.Ticket, f *protocol.Failure) {
	c.sendQueued(&ticket.Ticket{Kind: ticket.Refused, Ref: t.Ref, Dialect: t.Dialect, Refusal: *f})
}

// sendOutcome answers the poll of a statement that the gateway has refused, or carried out itself.
func (c *call) sendOutcome(t *ticket.Ticket) {
	if t.Refusal.Name != "" {
		c.fail(t, &t.Refusal)
		return
	}
	page := c.ownPage(t, "FINISHED")
	page.UpdateType = "CALL"
	c.sendOwn(page)
}

// fail answers a poll with the last page of a failed query.
func (c *call) fail(t *ticket.Ticket, f *protocol.Failure) {
	page := c.ownPage(t, "FAILED")
	page.Fail(f)
	c.sendOwn(page)
}
