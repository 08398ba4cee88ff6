package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"unicode/utf8"
)

// access is what a request may do. Each level includes those before it.
type access int

const (
	anyone access = iota
	reader
	operator
)

// guard lets through the requests that have the access that next needs.
func (a *api) guard(needs access, next http.Handler) endpoint {
	origins := http.NewCrossOriginProtection()
	return func(w http.ResponseWriter, r *http.Request) *problem {
		// A page can point its own name at 127.0.0.1 and then counts as same-origin,
		// but it cannot change the Host that it sends. Only health checks send none.
		if a.Config().Admin.Token == "" && r.Host != "" && !isLoopback(r.Host) {
			return problemf(http.StatusForbidden, "foreign_host", "Without admin.token, this port answers only to localhost and loopback addresses.")
		}
		if needs != anyone && isCrossSite(origins, r) {
			return problemf(http.StatusForbidden, "cross_site", "The admin API takes no requests from other sites' pages.")
		}
		switch has := a.accessOf(r); {
		case has >= needs:
			next.ServeHTTP(w, r)
			return nil
		case has == reader:
			return problemf(http.StatusForbidden, "read_only", "This token is read-only. Use admin.token.")
		}
		w.Header().Set("WWW-Authenticate", challenge(r.URL.Path))
		return problemf(http.StatusUnauthorized, "unauthorized", "The token is missing or wrong. Send admin.token or admin.read_token as Authorization: Bearer TOKEN.")
	}
}

func isCrossSite(origins *http.CrossOriginProtection, r *http.Request) bool {
	// Over plain HTTP a browser sends only Origin, which differs from a Host that a
	// proxy has rewritten. It lets no other site add a header without this port's consent.
	if r.Header.Get("Sec-Fetch-Site") == "" && r.Header.Get("X-Gateway-Dashboard") != "" {
		return false
	}
	// Check lets every GET pass, but no other site has a reason to send one either.
	return origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, Header: r.Header}) != nil
}

// challenge asks for Basic only outside the API, where it would make the
// dashboard's browser open a login box.
func challenge(path string) string {
	if strings.HasPrefix(path, "/api/") {
		return `Bearer realm="gateway"`
	}
	return `Basic realm="gateway"`
}

func (a *api) accessOf(r *http.Request) access {
	tokens, given := a.Config().Admin, asUTF8(tokenOf(r))
	switch {
	case tokens.Token == "" || sameToken(given, asUTF8(tokens.Token)):
		return operator
	case tokens.ReadToken != "" && sameToken(given, asUTF8(tokens.ReadToken)):
		return reader
	}
	return anyone
}

// tokenOf returns the bearer token or the Basic password.
func tokenOf(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	_, password, _ := r.BasicAuth()
	return password
}

// asUTF8 reads other bytes as Latin-1, in which Python and Java write headers.
func asUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	letters := make([]rune, len(text))
	for i := range letters {
		letters[i] = rune(text[i])
	}
	return string(letters)
}

// sameToken compares digests, so that its time does not tell the length either.
func sameToken(given, token string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

func isLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	addr, _ := netip.ParseAddr(host)
	return addr.IsLoopback() || strings.EqualFold(host, "localhost")
}
