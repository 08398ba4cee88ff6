package scripted

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
)

// Effect is what a fault does to a request. Those that handle the request first hold its whole answer in memory.
type Effect func(exchange)

// Framing is how the end of a body is marked.
type Framing int

// The framings of HTTP/1.1.
const (
	Chunked Framing = iota
	ContentLength
	CloseDelimited
)

// Pass changes nothing. It lets requests by before a later fault.
func Pass() Effect { return func(x exchange) { x.routes.ServeHTTP(x.w, x.r) } }

// Handle gives the request to the test's own handler.
func Handle(handler http.HandlerFunc) Effect { return func(x exchange) { handler(x.w, x.r) } }

// Refuse answers with a status and does not handle the request.
func Refuse(status int) Effect { return RefuseFor(status, "") }

// RefuseFor is Refuse with a Retry-After header.
func RefuseFor(status int, retryAfter string) Effect {
	return func(x exchange) {
		if retryAfter != "" {
			x.w.Header().Set("Retry-After", retryAfter)
		}
		http.Error(x.w, http.StatusText(status), status)
	}
}

// NotJSON answers 200 with a web page, and does not handle the request.
func NotJSON() Effect {
	return func(x exchange) { _, _ = fmt.Fprint(x.w, "<html><body>Down for maintenance</body></html>") }
}

// ResetBefore resets the connection and does not handle the request.
func ResetBefore() Effect { return exchange.reset }

// ResetAfter handles the request, then resets the connection instead of answering.
func ResetAfter() Effect {
	return func(x exchange) {
		x.answer()
		x.reset()
	}
}

// Stall holds the request until the fault is lifted, then handles it if its sender is still there.
func Stall() Effect {
	return func(x exchange) {
		x.stall()
		x.routes.ServeHTTP(x.w, x.r)
	}
}

// StallAfter handles the request, and holds the whole answer until the fault is lifted.
func StallAfter() Effect {
	return func(x exchange) {
		answer := x.answer()
		x.stall()
		x.sendHeader(answer)
		_, _ = answer.Body.WriteTo(x.w)
	}
}

// StallBody sends the first n bytes of the body, or all but the last -n, and the rest once the fault is lifted.
func StallBody(n int) Effect {
	return func(x exchange) {
		answer := x.answer()
		x.sendHeader(answer)
		_, _ = x.w.Write(answer.Body.Next(cut(answer.Body.Len(), n)))
		_ = http.NewResponseController(x.w).Flush()
		x.stall()
		_, _ = answer.Body.WriteTo(x.w)
	}
}

// Truncate sends the first n bytes of the body, or all but the last -n, and closes the connection.
// If n covers the body, the answer is whole, in that framing.
func Truncate(framing Framing, n int) Effect {
	return func(x exchange) {
		answer := x.answer()
		size := answer.Body.Len()
		body := answer.Body.Next(cut(size, n))
		var wire bytes.Buffer
		fmt.Fprintf(&wire, "HTTP/1.1 %d %s\r\nConnection: close\r\n", answer.Code, http.StatusText(answer.Code))
		_ = answer.Header().Write(&wire)
		switch framing {
		case ContentLength:
			fmt.Fprintf(&wire, "Content-Length: %d\r\n\r\n%s", size, body)
		case CloseDelimited:
			fmt.Fprintf(&wire, "\r\n%s", body)
		case Chunked:
			wire.WriteString("Transfer-Encoding: chunked\r\n\r\n")
			if len(body) > 0 {
				fmt.Fprintf(&wire, "%x\r\n%s\r\n", len(body), body)
			}
			if len(body) == size {
				wire.WriteString("0\r\n\r\n")
			}
		}
		conn := x.hijack()
		_, _ = wire.WriteTo(conn)
		_ = conn.Close()
	}
}

func cut(size, n int) int {
	if n < 0 {
		return max(0, size+n)
	}
	return n
}

// exchange is a request that met a fault.
type exchange struct {
	w      http.ResponseWriter
	r      *http.Request
	routes http.Handler
	lifted <-chan struct{}
}

// answer handles the request and sends nothing.
func (x exchange) answer() *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	x.routes.ServeHTTP(recorder, x.r)
	return recorder
}

func (x exchange) sendHeader(answer *httptest.ResponseRecorder) {
	maps.Copy(x.w.Header(), answer.Header())
	x.w.WriteHeader(answer.Code)
}

// stall returns when the fault is lifted. If the connection closes first, it ends the handler.
func (x exchange) stall() {
	select {
	case <-x.lifted:
	case <-x.r.Context().Done():
		panic(http.ErrAbortHandler)
	}
}

func (x exchange) hijack() net.Conn {
	conn, _, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	return conn
}

func (x exchange) reset() {
	conn := x.hijack()
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	_ = conn.(*net.TCPConn).SetLinger(0)
	_ = conn.Close()
}
