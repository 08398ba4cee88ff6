package proxy

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/ticket"
	"github.com/presto-gateway/gateway/internal/webui"
)

// questions are the routes that only read, and that coordinators serve to clients and their UI.
var questions = regexp.MustCompile(`^/v1/(info(/state|/coordinator)?|status|cluster|query|queryState(/\w+)?|` +
	`taskInfo/[^/]+|worker/[^/]+/(status|thread)|resourceGroupState(/.+)?)$`)

// route is the whole list of what the client port serves. It goes by the same
// bytes that are forwarded, so no path can reach a coordinator as another.
func (c *call) route() {
	if !protocol.IsPlainPath(c.path) {
		c.refuseHTTP(http.StatusNotFound, "The gateway serves no path with escapes, dot segments or empty segments.")
		return
	}
	if name, rest := webui.Split(c.path); name != "" {
		if c.named, c.path = c.clusterOr404(name), rest; c.named == nil {
			return
		}
	}
	path := strings.TrimSuffix(c.path, "/") // coordinators ignore it
	reads := c.method == http.MethodGet || c.method == http.MethodHead
	under := func(prefix string) bool { return strings.HasPrefix(path, prefix) }
	switch {
	case path == protocol.StatementPath && c.method == http.MethodPost:
		c.submit()
	case under(protocol.StatementPath+"/") && c.method == http.MethodPut && c.params.ticket == "":
		c.refuseHTTP(http.StatusMethodNotAllowed, "The gateway does not take a statement under an id of the client's choice, since it may submit a statement to several clusters before one runs it. Send it with POST /v1/statement.")
	case under(protocol.StatementPath+"/") || under("/v1/stage/") || under("/v1/spooled/"):
		c.redeem()
	case under(protocol.QueryPath):
		c.byID()
	case path == protocol.StatementPath && c.method == http.MethodHead, reads && questions.MatchString(path):
		c.askCluster()
	case reads && c.named == nil && (path == "" || c.path == "/ui"):
		c.redirect("/ui/")
	case reads && path == "/logout":
		c.path = "/ui/logout"
		c.browse()
	case (path == "/ui" || under("/ui/")) && webui.Serves(c.method, c.path):
		c.browse()
	case under(oauthPath) && (reads || c.method == http.MethodDelete):
		c.authorize()
	case path == protocol.StatementPath:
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
		c.sendOutcome(t)
	case t.Kind == ticket.Held:
		c.await(t)
	default:
		c.poll(t, shape)
	}
}
