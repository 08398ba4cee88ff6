package proxy

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// origin is where a request came from, and how its client addressed the gateway.
type origin struct {
	scheme, host string
	prefix       string // the path under which a proxy serves the gateway, without the final slash
	client       netip.Addr
}

func (o origin) url(target string) string { return string(o.appendURL(nil, target)) }

func (o origin) appendURL(dst []byte, target ...string) []byte {
	dst = append(append(append(append(dst, o.scheme...), "://"...), o.host...), o.prefix...)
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
		c.believeProxy(&o)
	} else if o.scheme == "http" && c.cfg.ExternalURL == "" && strings.EqualFold(c.firstOf("X-Forwarded-Proto"), "https") {
		c.advice.untrustedProxy(o.client)
	}
	if c.cfg.ExternalURL != "" {
		scheme, rest, _ := strings.Cut(c.cfg.ExternalURL, "://")
		o.scheme = scheme
		o.host, _, _ = strings.Cut(rest, "/")
		o.prefix = rest[len(o.host):]
	}
	return o
}

var ownPaths = regexp.MustCompile(`^/(v1|ui|oauth2|logout)(/|$)`)

// withoutPrefix returns the path of a request whose proxy may not have removed the prefix.
// It leaves the gateway's own paths alone, or a made-up prefix could get past a proxy's rules about them.
func (o origin) withoutPrefix(path string) string {
	if o.prefix == "" || ownPaths.MatchString(path) {
		return path
	}
	if rest, ok := strings.CutPrefix(path, o.prefix); ok && (rest == "" || rest[0] == '/') {
		return cmp.Or(rest, "/")
	}
	return path
}

func (c *call) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(c.cfg.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(addr) })
}
