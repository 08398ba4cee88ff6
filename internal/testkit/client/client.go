// Package client is a statement protocol client for tests. It shows every response as it
// arrived and retries nothing, so a fault that reaches it fails the test.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/presto-gateway/gateway/internal/testkit"
)

// The dialects.
const (
	Presto = testkit.Presto
	Trino  = testkit.Trino
)

// Options configure a Client. Only Engine and URLs are required.
type Options struct {
	Engine testkit.Engine
	// URLs are base URLs. With several, each request goes to the next one in turn,
	// whatever host its nextUri names.
	URLs []string
	// User defaults to "test". An empty value for the user header in Header omits it.
	User string
	// Password, if set, is sent with User as Basic credentials.
	Password string
	// Header is sent with every request. Set Accept-Encoding to gzip or zstd to ask for compression.
	Header http.Header
	TLS    *tls.Config
	// NewConnections opens a connection for each request.
	NewConnections bool
	// KeepSession applies session response headers to later requests, transactions included.
	KeepSession bool
}

// Client is safe for concurrent use. Its queries are not.
type Client struct {
	options   Options
	transport *http.Transport
	session   *session // nil unless Options.KeepSession
	requests  atomic.Uint64
}

// New returns a client. Close it to release its connections.
func New(options Options) *Client {
	options.User = cmp.Or(options.User, "test")
	c := &Client{options: options, transport: &http.Transport{
		TLSClientConfig:     options.TLS,
		DisableKeepAlives:   options.NewConnections,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 1024,
	}}
	if options.KeepSession {
		c.session = newSession(options.Engine, options.Header)
	}
	return c
}

// Close closes the client's idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Do sends one request and reads the whole answer, whatever its status. The target is a URL or
// a path. Redirects are not followed. If the body is cut short, Do returns what arrived and an error.
func (c *Client) Do(ctx context.Context, method, target, body string) (*Response, error) {
	request, err := c.newRequest(ctx, method, target, body)
	if err != nil {
		return nil, err
	}
	raw, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, request.URL.Path, err)
	}
	defer func() { _ = raw.Body.Close() }()

	response := &Response{Status: raw.StatusCode, Header: raw.Header}
	if response.Body, err = readBody(raw); err != nil {
		return response, fmt.Errorf("%s %s: reading the body: %w", method, request.URL.Path, err)
	}
	if c.session != nil {
		c.session.update(raw.Header)
	}
	return response, nil
}

func (c *Client) newRequest(ctx context.Context, method, target, body string) (*http.Request, error) {
	address, err := c.resolve(target)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	// net/http silently repeats a GET when a reused connection breaks, unless the request has a
	// body that it cannot rewind. It finds this one empty and sends none.
	request.GetBody = nil
	if body == "" && (method == http.MethodGet || method == http.MethodHead) {
		request.Body = io.NopCloser(strings.NewReader(""))
	}

	user := c.options.Engine.Header("User")
	request.Header.Set(user, c.options.User)
	if c.options.Password != "" {
		request.SetBasicAuth(c.options.User, c.options.Password)
	}
	for name, values := range c.options.Header {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	if request.Header.Get(user) == "" {
		request.Header.Del(user)
	}
	if c.session != nil {
		c.session.apply(request.Header)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	return request, nil
}

// resolve completes a path with a base URL, and moves a URL to the base whose turn it is.
func (c *Client) resolve(target string) (string, error) {
	bases := c.options.URLs
	parsed, err := url.Parse(target)
	if err != nil {
		return "", err
	}
	if parsed.IsAbs() && len(bases) < 2 {
		return target, nil
	}
	turn := (c.requests.Add(1) - 1) % uint64(len(bases))
	return strings.TrimSuffix(bases[turn], "/") + parsed.RequestURI(), nil
}
