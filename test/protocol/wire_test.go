package protocol_test

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/test/harness"
)

// wire is a connection to the gateway, for what an HTTP library will not send.
type wire struct {
	net.Conn
	rig    *rig
	reader *bufio.Reader
}

func (r *rig) host() string { return r.URL[strings.LastIndexByte(r.URL, '/')+1:] }

// send opens a connection and writes all of text before anything is read.
func (r *rig) send(text string) *wire {
	r.t.Helper()
	conn, err := net.Dial("tcp", r.host())
	require.NoError(r.t, err)
	if r.tls != nil {
		conn = tls.Client(conn, &tls.Config{RootCAs: r.tls.RootCAs, ServerName: "localhost"})
	}
	r.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(r.t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	return (&wire{Conn: conn, rig: r, reader: bufio.NewReader(conn)}).send(text)
}

func (w *wire) send(text string) *wire {
	w.rig.t.Helper()
	_, err := io.WriteString(w, text)
	require.NoError(w.rig.t, err)
	return w
}

// head reads a response up to its body.
func (w *wire) head() (status int, header http.Header, body io.Reader) {
	w.rig.t.Helper()
	response, err := http.ReadResponse(w.reader, nil) //nolint:bodyclose // it ends with the connection
	require.NoError(w.rig.t, err)
	return response.StatusCode, response.Header, response.Body
}

func (w *wire) answer() *client.Response {
	w.rig.t.Helper()
	status, header, body := w.head()
	text, err := io.ReadAll(body)
	require.NoError(w.rig.t, err)
	return &client.Response{Status: status, Header: header, Body: text}
}

func (w *wire) hangUp() { require.NoError(w.rig.t, w.Close()) }

// request is the text of a request's head, by user test.
func (r *rig) request(method, target string, lines ...string) string {
	head := []string{method + " " + target + " HTTP/1.1", "Host: " + r.host(), r.a.Engine.Header("User") + ": test"}
	return strings.Join(append(head, lines...), "\r\n") + "\r\n\r\n"
}

// post is the text of a submission.
func (r *rig) post(sql string, lines ...string) string {
	return r.request("POST", "/v1/statement", append(lines, "Content-Length: "+strconv.Itoa(len(sql)))...) + sql
}

// poll is the text of a query's next poll.
func (r *rig) poll(q *client.Query, lines ...string) string {
	return r.request("GET", r.parse(q.NextURI()).RequestURI(), lines...)
}

func (r *rig) parse(uri string) *url.URL {
	r.t.Helper()
	parsed, err := url.Parse(uri)
	require.NoError(r.t, err)
	return parsed
}
