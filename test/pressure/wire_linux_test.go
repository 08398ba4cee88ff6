package pressure_test

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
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

func hostOf(url string) string { return url[strings.LastIndexByte(url, '/')+1:] }

// dial connects to one of the gateway's URLs.
func (r *rig) dial(url string) *wire {
	r.t.Helper()
	conn, err := net.Dial("tcp", hostOf(url))
	require.NoError(r.t, err)
	if strings.HasPrefix(url, "https:") {
		conn = tls.Client(conn, r.tls)
	}
	r.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(r.t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	return &wire{Conn: conn, rig: r, reader: bufio.NewReader(conn)}
}

// send opens a connection to the client port and writes text.
func (r *rig) send(text string) *wire {
	r.t.Helper()
	return r.dial(r.URL).send(text)
}

func (w *wire) send(text string) *wire {
	w.rig.t.Helper()
	_, err := io.WriteString(w, text)
	require.NoError(w.rig.t, err)
	return w
}

func (w *wire) answer() *client.Response {
	w.rig.t.Helper()
	response, err := http.ReadResponse(w.reader, nil)
	require.NoError(w.rig.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(w.rig.t, err)
	response.Header["Transfer-Encoding"] = response.TransferEncoding // the reader has taken it out
	return &client.Response{Status: response.StatusCode, Header: response.Header, Body: body}
}

// head is the text of a submission up to its body.
func (r *rig) head(lines ...string) string {
	head := []string{"POST /v1/statement HTTP/1.1", "Host: " + hostOf(r.URL), "X-Trino-User: test"}
	return strings.Join(append(head, lines...), "\r\n") + "\r\n\r\n"
}

// post is the text of a submission.
func (r *rig) post(sql string, lines ...string) string {
	return r.head(append(lines, "Content-Length: "+strconv.Itoa(len(sql)))...) + sql
}
