package proxy

import (
	"net/http"
	"strings"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/ticket"
)

// route is the whole list of what the client port serves. It goes by the same
// bytes that are forwarded, so no path can reach a coordinator as another.
func (c *call) route() {
	reads := c.method == http.MethodGet || c.method == http.MethodHead
	under := func(prefix string) bool { return strings.HasPrefix(c.path, prefix) }
	switch {
	case !protocol.IsPlainPath(c.path):
		c.refuseHTTP(http.StatusNotFound, "The gateway serves no path with escapes, dot segments or empty segments.")
	case c.path == protocol.StatementPath && c.method == http.MethodPost:
		c.submit()
	case under(protocol.StatementPath+"/") || under("/v1/stage/") || under("/v1/spooled/"):
		c.redeem()
	case under(protocol.QueryPath):
		c.byID()
	case c.path == protocol.StatementPath && c.method == http.MethodHead,
		reads && (c.path == "/v1/info" || c.path == "/v1/info/state" || c.path == "/v1/cluster" || c.path == "/v1/query" || c.path == "/v1/queryState"):
		c.askCluster()
	case reads && (c.path == "/" || c.path == "/ui"):
		c.redirect("/ui/")
	case under("/ui/") && (reads || c.method == http.MethodPost || c.method == http.MethodPut):
		c.browse()
	case under(oauthPath) && (reads || c.method == http.MethodDelete):
		c.authorize()
	case c.path == protocol.StatementPath:
		c.http.Response.Header.Set("Allow", "POST, HEAD")
		c.refuseHTTP(http.StatusMethodNotAllowed, "Send SQL with POST.")
	default:
		c.refuseRoute()
	}
}

// redeem serves a URL that the gateway handed out.
func (c *call) redeem() {
	t := &c.presented
	if !t.Open(c.params.ticket, c.keys, c.path, c.params.slug) || (t.Kind == ticket.Relay && c.expired(t)) {
		c.refuseHTTP(http.StatusNotFound, "The URL's ticket is missing, changed, expired or from another gateway. Follow URLs exactly as the gateway gives them.")
		return
	}
	c.dialect, c.translated = t.Dialect, t.Translated
	shape, _ := protocol.ShapeOf(c.path)
	switch {
	case !t.Kind.Known():
		c.refuseHTTP(http.StatusServiceUnavailable, "The URL is from a newer gateway than this replica. Repeat the request.")
	case t.Kind == ticket.Relay && (shape == protocol.PartialCancel) == (c.method == http.MethodDelete) && (c.method == http.MethodDelete || c.method == http.MethodGet):
		c.relay(t)
	case t.Kind == ticket.Relay:
		c.refuseHTTP(http.StatusMethodNotAllowed, "A partial cancel takes DELETE, and a segment GET.")
	case c.method == http.MethodDelete:
		c.cancelByTicket(t)
	case c.method == http.MethodHead:
		c.heartbeat(t, shape)
	case c.method != http.MethodGet:
		c.refuseHTTP(http.StatusMethodNotAllowed, "A nextUri takes GET, HEAD and DELETE.")
	case t.Kind == ticket.Refused:
		c.fail(t, &t.Refusal)
	case t.Kind == ticket.Held:
		c.await(t)
	default:
		c.poll(t, shape)
	}
}
