package proxy

import (
	"bytes"
	"iter"
	"net/http"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/webui"
	"github.com/presto-gateway/gateway/routing"
)

type headerSeq = iter.Seq2[[]byte, []byte]

// hopByHop is the headers that a Connection header names, in lower case.
type hopByHop map[string]bool

func namedIn(connection []byte) (named hopByHop) {
	for name := range bytes.SplitSeq(connection, []byte(",")) {
		if name = bytes.TrimSpace(name); len(name) > 0 && !bytes.EqualFold(name, []byte("keep-alive")) {
			if named == nil {
				named = hopByHop{}
			}
			named[strings.ToLower(string(name))] = true
		}
	}
	return named
}

// has reports whether a header concerns one connection only.
func (h hopByHop) has(name []byte) bool {
	switch string(name) {
	case "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization",
		"Te", "Trailer", "Transfer-Encoding", "Content-Length", "Upgrade", "Http2-Settings", "Expect":
		return true
	}
	return h != nil && h[strings.ToLower(string(name))]
}

// isWithheld reports whether a client's header must not reach a coordinator,
// which would build URLs from it or take the client for a part of its cluster.
func isWithheld(name []byte) bool {
	switch string(name) {
	case "Host", "Forwarded", protocol.SessionHeader, "X-Presto-Prefix-Url", "X-Presto-Internal-Bearer", "X-Trino-Internal-Bearer":
		return true
	}
	return bytes.HasPrefix(name, []byte("X-Forwarded-"))
}

// clientHeaders yields the request's end-to-end headers.
func (c *call) clientHeaders(yield func(name, value []byte) bool) {
	header := &c.http.Request.Header
	dropped := namedIn(header.Peek("Connection"))
	for name, value := range header.AllInOrder() { // All would parse and rewrite cookies
		if !dropped.has(name) && !yield(name, value) {
			return
		}
	}
}

func headersOf(h http.Header) headerSeq {
	return func(yield func(name, value []byte) bool) {
		for name, values := range h {
			for _, value := range values {
				if !yield([]byte(name), []byte(value)) {
					return
				}
			}
		}
	}
}

func collect(headers headerSeq) http.Header {
	h := make(http.Header, 16)
	for name, value := range headers {
		h[string(name)] = append(h[string(name)], string(value))
	}
	return h
}

// translate renames a protocol header, if the call is translated. Only Presto
// clients on Trino clusters are.
func (c *call) translate(name []byte, from, to protocol.Engine) []byte {
	if c.translated {
		if field, ok := bytes.CutPrefix(name, []byte(from.Prefix())); ok {
			return append([]byte(to.Prefix()), field...)
		}
	}
	return name
}

// speakTo sets whether the call's headers are translated for cluster.
func (c *call) speakTo(cluster *routing.Cluster) {
	c.translated = c.dialect == protocol.Presto && cluster.Engine() == protocol.Trino
}

// newRequest builds a request for cluster. The caller releases it.
func (c *call) newRequest(cluster *routing.Cluster, method, target string, headers headerSeq) *fasthttp.Request {
	req := fasthttp.AcquireRequest()
	h := &req.Header
	h.DisableSpecialHeader() // so that each goes out as it came
	h.SetMethod(method)
	h.SetRequestURI(target)
	h.Set("Host", cluster.URL().Host)
	for name, value := range headers {
		if !isWithheld(name) {
			h.AddBytesKV(c.translate(name, protocol.Presto, protocol.Trino), value)
		}
	}
	if cluster.Config().ForwardHeaders {
		h.Set("X-Forwarded-For", c.origin.client.String())
		h.Set("X-Forwarded-Proto", c.origin.scheme)
		h.Set("X-Forwarded-Host", c.origin.host)
	}
	return req
}

// copyHeaders gives the client a coordinator's status and headers.
func (c *call) copyHeaders(from *fasthttp.ResponseHeader, cluster *routing.Cluster) {
	to := &c.http.Response.Header
	to.SetStatusCode(from.StatusCode())
	dropped := namedIn(from.Peek("Connection"))
	for name, value := range from.All() {
		switch {
		case dropped.has(name) || string(name) == "Alt-Svc":
		case string(name) == "Location":
			to.AddBytesK(name, c.relocate(string(value), cluster))
		case string(name) == "Set-Cookie" && c.origin.prefix != "":
			to.AddBytesK(name, webui.CookieUnder(c.origin.prefix, string(value)))
		case strings.EqualFold(string(name), "WWW-Authenticate"):
			to.AddBytesK(name, c.ownOAuthURLs(string(value), cluster))
		default:
			to.AddBytesKV(c.translate(name, protocol.Trino, protocol.Presto), value)
		}
	}
	to.Set(protocol.ClusterHeader, cluster.Name())
}
