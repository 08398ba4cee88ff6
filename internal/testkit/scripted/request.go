package scripted

import (
	"crypto/tls"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// Request is a request as it arrived.
type Request struct {
	Time   time.Time
	Method string
	// URI is the path and query exactly as sent; Path is decoded.
	URI, Path  string
	Host       string
	Header     http.Header
	Body       string
	RemoteAddr string
	TLS        *tls.ConnectionState
}

func newRequest(r *http.Request, body string) Request {
	return Request{
		Time: time.Now(), Method: r.Method, URI: r.RequestURI, Path: r.URL.Path, Host: r.Host,
		Header: r.Header, Body: body, RemoteAddr: r.RemoteAddr, TLS: r.TLS,
	}
}

var idSyntax = regexp.MustCompile(`\d{8}_\d{6}_\d{5}_\w{5}`)

// QueryID returns the query id in the path, or "".
func (r Request) QueryID() string { return idSyntax.FindString(r.Path) }

// Match selects requests. It runs under the coordinator's lock, so it must not call the coordinator.
type Match func(Request) bool

// Any matches every request, health probes included.
func Any(Request) bool { return true }

// Submits matches the POST of a statement.
func Submits(r Request) bool { return r.Method == http.MethodPost && r.Path == "/v1/statement" }

// Polls matches the GET of a nextUri.
func Polls(r Request) bool { return r.Method == http.MethodGet && r.under("/v1/statement/") }

// QueuedPolls matches the GET that starts a query, and repeats of it.
func QueuedPolls(r Request) bool { return Polls(r) && r.under("/v1/statement/queued/") }

// ExecutingPolls matches the polls that follow a query's first.
func ExecutingPolls(r Request) bool { return Polls(r) && r.under("/v1/statement/executing/") }

// Heads matches HEAD.
func Heads(r Request) bool { return r.Method == http.MethodHead }

// Cancels matches every DELETE: of a nextUri, by id, or partial.
func Cancels(r Request) bool { return r.Method == http.MethodDelete }

// Details matches GET /v1/query/{id}.
func Details(r Request) bool { return r.Method == http.MethodGet && r.under("/v1/query/") }

// Lists matches GET /v1/queryState and GET /v1/query.
func Lists(r Request) bool {
	return r.Method == http.MethodGet && (r.Path == "/v1/queryState" || r.Path == "/v1/query")
}

// ListsAndDetails matches every request that asks how queries stand.
func ListsAndDetails(r Request) bool { return Lists(r) || Details(r) }

// Probes matches /v1/info and /v1/info/state.
func Probes(r Request) bool { return r.under("/v1/info") }

// ForQuery narrows a match to one query's requests.
func ForQuery(id string, match Match) Match {
	return func(r Request) bool { return r.QueryID() == id && match(r) }
}

// ByGateway narrows a match to the requests in the name of the gateway's default user. That
// leaves out those in a client's name, such as the detail that checks its credentials.
func ByGateway(match Match) Match {
	return func(r Request) bool {
		return match(r) && (r.Header.Get("X-Trino-User") == "gateway" || r.Header.Get("X-Presto-User") == "gateway")
	}
}

func (r Request) under(prefix string) bool { return strings.HasPrefix(r.Path, prefix) }
