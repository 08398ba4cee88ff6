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
	c.streaming = true
	c.http.SetBodyStream(&streamedBody{call: c, conn: c.http.Conn(), write: write, release: release}, -1)
}

// streamedBody is what fasthttp needs of a body that is pushed in large chunks.
type streamedBody struct {
	call    *call
	conn    net.Conn
	write   func(w io.Writer) error
	release func()
	chunks  io.Writer
}

func (b *streamedBody) SupportsBodyWriteTo() bool { return true }

func (b *streamedBody) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

func (b *streamedBody) WriteTo(chunks io.Writer) (int64, error) {
	b.chunks = chunks
	return 0, b.write(b)
}

// Write sends a chunk. The write timeout is for each, not for the whole body.
func (b *streamedBody) Write(p []byte) (int, error) {
	_ = b.conn.SetWriteDeadline(time.Now().Add(b.call.cfg.Limits.WriteTimeout)) // a closed socket fails the write as well
	n, err := b.chunks.Write(p)
	if err != nil {
		b.call.cancel(errClientGone)
	}
	return n, err
}

func (b *streamedBody) CloseWithError(error) error {
	b.release()
	b.call.finish()
	return nil
}
