package config

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var hostPattern = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

var prefixPattern = regexp.MustCompile(`^(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*$`)

// parseExternalURL is parseOrigin for a URL that may have a path.
func parseExternalURL(text string) (string, error) {
	text = strings.TrimRight(strings.TrimSpace(text), "/")
	_, rest, _ := strings.Cut(text, "://")
	host, _, _ := strings.Cut(rest, "/")
	path := rest[len(host):]
	origin, err := parseOrigin(strings.TrimSuffix(text, path))
	switch first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/"); {
	case err != nil:
		return "", err
	case !prefixPattern.MatchString(path):
		return "", errors.New("may have only a plain path such as /sql, of letters, digits and . _ ~ -, and no query")
	case first == "v1" || first == "ui" || first == "oauth2":
		return "", errors.New("has a path that begins like one of the gateway's own routes; give only what a proxy puts before those")
	}
	return origin + path, nil
}

// parseOrigin returns an HTTP URL as scheme://host[:port]. Its errors leave the
// URL out, since it may hold a password.
func parseOrigin(text string) (string, error) {
	text = strings.TrimSpace(text)
	u, err := url.Parse(text)
	switch {
	case text == "":
		return "", errors.New("is required, such as http://coordinator:8080")
	case !strings.Contains(text, "://"):
		return "", errors.New("has no scheme; start it with http:// or https://")
	case strings.Contains(text, "@"):
		return "", errors.New("must not hold credentials; remove them (those for a cluster go under its auth)")
	case err != nil:
		return "", errors.New("is not a URL such as http://host:8080")
	case u.Scheme != "http" && u.Scheme != "https":
		return "", errors.New("must start with http:// or https://")
	case strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "":
		return "", errors.New("must not have a path or a query; remove everything after the host and port")
	case !isHost(u.Hostname()) || strings.Contains(u.Hostname(), ":") && u.Host[0] != '[':
		return "", errors.New("must name a host, as in http://host:8080 or http://[::1]:8080")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return "", errors.New("must have a port between 1 and 65535")
	}
	return u.Scheme + "://" + strings.ToLower(strings.TrimSuffix(u.Host, ":")), nil
}

// splitAddress reads host:port. The host may be empty and the port 0.
func splitAddress(address string) (host string, port uint64, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil || host != "" && !isHost(host) {
		return "", 0, errors.New("must be host:port with no scheme, such as 127.0.0.1:8088")
	}
	if port, err = strconv.ParseUint(digits, 10, 16); err != nil {
		return "", 0, errors.New("must be host:port, with a port of at most 65535 and no scheme")
	}
	return host, port, nil
}

func isHost(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.Zone() == "" || hostPattern.MatchString(host)
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

func isWildcard(host string) bool { return host == "" || host == "0.0.0.0" || host == "::" }
