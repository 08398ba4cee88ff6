package proxy

import (
	"crypto/tls"
	"net"
	"strconv"
)

// socket is a plain connection that saves system calls.
type socket struct {
	*net.TCPConn
	*connection
}

func (s *socket) Read(p []byte) (int, error) { return s.requests.Read(p) }

func (s *socket) Close() error { return s.close() }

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

// secureSocket is a connection under TLS.
type secureSocket struct {
	*tls.Conn
	*connection
}

func (s *secureSocket) Read(p []byte) (int, error) { return s.requests.Read(p) }

func (s *secureSocket) Close() error { return s.close() }
