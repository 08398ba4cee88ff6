package proxy

import (
	"errors"
	neturl "net/url"
	"strings"
	"time"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/query"
	"github.com/presto-gateway/gateway/internal/ticket"
	"github.com/presto-gateway/gateway/internal/webui"
	"github.com/presto-gateway/gateway/rewrite"
	"github.com/presto-gateway/gateway/routing"
)

// relayLifetime is how long Trino keeps a spooled segment by default.
const relayLifetime = 12 * time.Hour

var (
	errForeignURL = errors.New("its page has a URL that is not one of this query's")
	errOtherQuery = errors.New("its page leads to another query, as Presto's retry on another cluster does, which would run past the gateway's rules and limits")
)

// appendURL appends the gateway's URL for a coordinator's path and query, with t as its ticket.
func (c *call) appendURL(dst []byte, t *ticket.Ticket, target string) []byte {
	signed := *t
	lifetime := t.TicketLifetime()
	switch t.Kind {
	case ticket.First:
		lifetime = c.queries.StartWithin(&t.Ref)
	case ticket.Relay:
		lifetime = relayLifetime
	}
	signed.Expires = c.queries.Now().Add(lifetime)

	path, params, hasParams := strings.Cut(target, "?")
	separator := "?"
	if hasParams {
		separator = "&"
	}
	dst = c.origin.appendURL(dst, target, separator, ticket.Param+"=")
	return signed.Append(dst, c.keys, path, parseParams(params).slug)
}

// links points one page's URLs at the gateway.
type links struct {
	*call
	cluster *routing.Cluster
	next    ticket.Ticket // for the nextUri; an empty QueryID is filled in from it
	// target is the nextUri's path and query on the coordinator, once seen.
	target     string
	learnsHost bool
}

func (l *links) AppendLink(dst []byte, link rewrite.Link, url []byte) ([]byte, error) {
	target := targetOf(string(url))
	path, _, _ := strings.Cut(target, "?")
	shape, id := protocol.ShapeOf(path)
	switch {
	case link == rewrite.Info:
		return l.appendInfoURL(dst, url, target), nil
	case link == rewrite.Next && (shape == protocol.Queued || shape == protocol.Executing || shape == protocol.Retry):
		if l.next.QueryID == "" {
			l.next.QueryID = id
		}
		if id == l.next.QueryID {
			if l.target = target; l.learnsHost {
				l.ownHosts.Store(l.cluster.Name(), hostIn(url, target))
			}
			return l.appendURL(dst, &l.next, target), nil
		}
		return nil, errOtherQuery
	case link == rewrite.PartialCancel && shape == protocol.PartialCancel,
		(link == rewrite.Segment || link == rewrite.Ack) && shape == protocol.Segment:
		relay := ticket.Ticket{Kind: ticket.Relay, Ref: query.Ref{Site: l.next.Site}, Dialect: l.next.Dialect, Translated: l.next.Translated}
		return l.appendURL(dst, &relay, target), nil
	case link == rewrite.Segment:
		return append(dst, url...), nil // in object storage
	}
	return nil, errForeignURL
}

// appendInfoURL appends the address of the query's page, unless the coordinator
// has been set to name a page elsewhere (query.info-url-template).
func (l *links) appendInfoURL(dst, url []byte, target string) []byte {
	id, old := strings.CutPrefix(target, protocol.InfoPath+"?")
	if !old {
		_, id, _ = strings.Cut(target, "#/queries/")
	}
	if !strings.HasPrefix(target, "/ui") || !protocol.IsQueryID(id) || !l.isOwn(hostIn(url, target)) {
		return append(dst, url...)
	}
	return l.origin.appendURL(dst, webui.QueryPage(l.cluster.Name(), id))
}

// isOwn reports whether a host is the gateway or the coordinator. Behind a proxy
// that may have a name which only its nextUri tells, later in the page.
func (l *links) isOwn(host string) bool {
	if host == "" || host == l.cluster.URL().Hostname() || host == hostnameOf(l.origin.host) {
		return true
	}
	l.learnsHost = true
	own, known := l.ownHosts.Load(l.cluster.Name())
	return !known || own == host
}

// hostIn returns the name of the host in a URL that ends in target.
func hostIn(url []byte, target string) string {
	_, host, _ := strings.Cut(string(url[:len(url)-len(target)]), "://")
	return hostnameOf(host)
}

func hostnameOf(host string) string { return (&neturl.URL{Host: host}).Hostname() }

// targetOf returns a URL's path and query.
func targetOf(url string) string {
	if _, rest, absolute := strings.Cut(url, "://"); absolute && !strings.HasPrefix(url, "/") {
		host, _, _ := strings.Cut(rest, "/")
		return rest[len(host):]
	}
	return url
}
