package proxy

import (
	"bytes"
	"cmp"
	"iter"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/presto-gateway/gateway/internal/protocol"
)

// believeProxy takes over what a trusted proxy says of a request. It reads
// Forwarded only in the absence of X-Forwarded-*, because a proxy that writes
// those passes on whatever Forwarded its client has made up.
func (c *call) believeProxy(o *origin) {
	for name := range c.http.Request.Header.AllInOrder() {
		if bytes.HasPrefix(name, []byte("X-Forwarded-")) {
			c.believeXForwarded(o)
			return
		}
	}
	c.believeForwarded(o)
}

func (c *call) believeXForwarded(o *origin) {
	o.setSchemeAndHost(c.firstOf("X-Forwarded-Proto"), c.firstOf("X-Forwarded-Host"))
	port := c.firstOf("X-Forwarded-Port")
	usual := (o.scheme == "http" && port == "80") || (o.scheme == "https" && port == "443")
	if _, _, err := net.SplitHostPort(o.host); err != nil && port != "" && !usual {
		o.host += ":" + port
	}
	// The prefix goes into pages and cookies, so only a plain path will do.
	if prefix := strings.TrimRight(c.firstOf("X-Forwarded-Prefix"), "/"); protocol.IsPlainPath(prefix) {
		o.prefix = prefix
	}
	for _, hop := range slices.Backward(c.listOf("X-Forwarded-For")) {
		if !c.trusts(o.client) || !o.setClient(hop) {
			break
		}
	}
}

// believeForwarded reads the header of RFC 7239, up to an element that repeats a parameter.
func (c *call) believeForwarded(o *origin) {
	for element := range splitBackward(string(bytes.Join(c.http.Request.Header.PeekAll("Forwarded"), []byte(","))), ',') {
		params := map[string]string{}
		for pair := range splitBackward(element, ';') {
			name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
			if name = strings.ToLower(name); params[name] != "" {
				return
			}
			params[name] = strings.Trim(value, `"`)
		}
		o.setSchemeAndHost(params["proto"], params["host"])
		if !o.setClient(params["for"]) || !c.trusts(o.client) {
			return
		}
	}
}

// splitBackward splits at each separator outside quotes, last part first. A
// quote that a client leaves open thus cannot swallow what its proxy has appended.
func splitBackward(text string, separator byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		end, quoted := len(text), false
		for i := end - 1; i >= 0; i-- {
			switch {
			case text[i] == '"':
				quoted = !quoted || i > 0 && text[i-1] == '\\' // an opening quote follows "="
			case text[i] == separator && !quoted:
				if !yield(text[i+1 : end]) {
					return
				}
				end = i
			}
		}
		yield(text[:end])
	}
}

func (o *origin) setSchemeAndHost(scheme, host string) {
	if scheme = strings.ToLower(scheme); scheme == "http" || scheme == "https" {
		o.scheme = scheme
	}
	o.host = cmp.Or(strings.ToLower(host), o.host)
}

// setClient goes back one hop, and reports whether that is an address. Each
// proxy appends its peer, so what lies left of the first stranger is hearsay.
func (o *origin) setClient(hop string) bool {
	if host, _, err := net.SplitHostPort(hop); err == nil {
		hop = host // some load balancers add the client's port
	}
	addr, err := netip.ParseAddr(strings.Trim(hop, "[]"))
	if err == nil {
		o.client = addr.Unmap()
	}
	return err == nil
}

// listOf returns the comma-separated values of all of a header's lines.
func (c *call) listOf(name string) (values []string) {
	for _, line := range c.http.Request.Header.PeekAll(name) {
		for value := range strings.SplitSeq(string(line), ",") {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

func (c *call) firstOf(name string) string {
	first, _, _ := strings.Cut(c.header(name), ",")
	return strings.TrimSpace(first)
}
