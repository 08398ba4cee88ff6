package proxy

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// origin is where a request came from, and how its client addressed the gateway.
type origin struct {
	scheme, host string
	client       netip.Addr
}

func (o origin) url(target string) string { return string(o.appendURL(nil, target)) }

func (o origin) appendURL(dst []byte, target ...string) []byte {
	dst = append(append(append(dst, o.scheme...), "://"...), o.host...)
	for _, part := range target {
		dst = append(dst, part...)
	}
	return dst
}

func (c *call) findOrigin() origin {
	if host := c.http.Host(); string(host) != c.conn.host {
		c.conn.host = string(host)
	}
	o := origin{scheme: "http", host: c.conn.host, client: c.conn.peer}
	if c.http.IsTLS() {
		o.scheme = "https"
	}
	if o.host == "" {
		o.host = c.http.LocalAddr().String()
	}

	if c.trusts(o.client) {
		c.believeForwarded(&o)
	} else if o.scheme == "http" && c.cfg.ExternalURL == "" && c.firstOf("X-Forwarded-Proto") == "https" {
		c.advice.untrustedProxy(o.client)
	}
	if c.cfg.ExternalURL != "" {
		o.scheme, o.host, _ = strings.Cut(c.cfg.ExternalURL, "://")
	}
	return o
}

func (c *call) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(c.cfg.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func (c *call) believeForwarded(o *origin) {
	if scheme := c.firstOf("X-Forwarded-Proto"); scheme == "http" || scheme == "https" {
		o.scheme = scheme
	}
	o.host = cmp.Or(c.firstOf("X-Forwarded-Host"), o.host)
	port := c.firstOf("X-Forwarded-Port")
	usual := (o.scheme == "http" && port == "80") || (o.scheme == "https" && port == "443")
	if _, _, err := net.SplitHostPort(o.host); err != nil && port != "" && !usual {
		o.host += ":" + port
	}

	// Each proxy appends its peer, so what lies left of the first stranger is hearsay.
	var hops []string
	for _, line := range c.http.Request.Header.PeekAll("X-Forwarded-For") {
		hops = append(hops, strings.Split(string(line), ",")...)
	}
	for _, hop := range slices.Backward(hops) {
		hop = strings.TrimSpace(hop)
		if host, _, err := net.SplitHostPort(hop); err == nil {
			hop = host // some load balancers add the client's port
		}
		addr, err := netip.ParseAddr(hop)
		if err != nil || !c.trusts(o.client) {
			break
		}
		o.client = addr.Unmap()
	}
}

// firstOf returns the first of a header's comma-separated values, in lower case.
func (c *call) firstOf(name string) string {
	first, _, _ := strings.Cut(c.header(name), ",")
	return strings.ToLower(strings.TrimSpace(first))
}
