package proxy

import (
	"bufio"
	"crypto/tls"
	"net"
	"strconv"
	"sync"
)

// readAhead holds a usual poll whole.
const readAhead = 2 << 10

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, readAhead) }}

// socket is a plain connection that saves system calls.
type socket struct {
	*net.TCPConn
	*connection
	reader *bufio.Reader // nil once a request has been read
}

func (s *socket) Close() error {
	s.cancel(nil)
	return s.TCPConn.Close()
}

// Read is buffered because fasthttp waits for each request by reading one byte.
func (s *socket) Read(p []byte) (int, error) {
	if s.reader == nil {
		s.reader = readers.Get().(*bufio.Reader)
		s.reader.Reset(s.TCPConn)
	}
	n, err := s.reader.Read(p)
	if s.reader.Buffered() == 0 {
		readers.Put(s.reader)
		s.reader = nil
	}
	return n, err
}

// writeChunk sends p as an HTTP chunk in one system call, where fasthttp takes three.
func (s *socket) writeChunk(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil // an empty chunk would end the body
	}
	size := append(strconv.AppendInt(nil, int64(len(p)), 16), "\r\n"...)
	chunk := net.Buffers{size, p, size[len(size)-2:]}
	if _, err := chunk.WriteTo(s.TCPConn); err != nil {
		return 0, err
	}
	return len(p), nil
}

// secureSocket is a connection under TLS, which does its own buffering.
type secureSocket struct {
	*tls.Conn
	*connection
}

func (s *secureSocket) Close() error {
	s.cancel(nil)
	return s.Conn.Close()
}
