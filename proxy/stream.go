package proxy

import (
	"errors"
	"io"
	"net"
	"time"
)

// stream sends a body that write produces after the handler has returned. If
// write fails the connection is dropped, so the body never looks whole.
// release is called once, whether or not write was.
func (c *call) stream(release func(), write func(w io.Writer) error) {
	c.streamed = &streamedBody{call: c, conn: c.http.Conn(), write: write, release: release}
	if c.http.Request.Header.IsHTTP11() {
		c.http.SetBodyStream(c.streamed, -1)
	}
}

// streamedBody is what fasthttp needs of a body that is pushed in large chunks.
type streamedBody struct {
	call    *call
	conn    net.Conn
	write   func(w io.Writer) error
	release func()
	send    func(chunk []byte) (int, error)
}

// sendUnchunked answers an HTTP/1.0 client, for which the body ends with the
// connection. fasthttp can only chunk; its own write then fails, unnoticed.
func (b *streamedBody) sendUnchunked() {
	header := &b.call.http.Response.Header
	header.SetContentLength(-1)
	header.Del("Transfer-Encoding")
	header.SetConnectionClose()
	b.send = b.conn.Write
	_, err := b.Write(header.Header())
	if err == nil {
		err = b.write(b)
	}
	if tcp := b.call.conn.watch.socket; err != nil {
		_ = tcp.SetLinger(0) // a reset, so that the body does not look whole
		_ = tcp.Close()
	} else if conn, ok := b.conn.(interface{ CloseWrite() error }); ok {
		_ = conn.CloseWrite()
	}
	_ = b.CloseWithError(err)
}

func (b *streamedBody) SupportsBodyWriteTo() bool { return true }

func (b *streamedBody) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

func (b *streamedBody) WriteTo(chunks io.Writer) (int64, error) {
	b.send = chunks.Write
	return 0, b.write(b)
}

// Write sends a chunk. The write timeout is for each, not for the whole body.
func (b *streamedBody) Write(p []byte) (int, error) {
	_ = b.conn.SetWriteDeadline(time.Now().Add(b.call.cfg.Limits.WriteTimeout)) // a closed socket fails the write as well
	n, err := b.send(p)
	if err != nil {
		b.call.conn.cancel(errClientGone)
	}
	// The first chunk takes the headers out with it. Sent alone, they would let a
	// body that then fails look empty to a zstd decoder.
	if plain, ok := b.conn.(*socket); ok && n > 0 && b.call.http.Request.Header.IsHTTP11() {
		b.send = plain.writeChunk
	}
	return n, err
}

func (b *streamedBody) CloseWithError(error) error {
	b.release()
	b.call.finish()
	return nil
}
