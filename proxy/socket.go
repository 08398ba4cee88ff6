package proxy

import (
	"bufio"
	"net"
	"strconv"
)

// readAhead holds a usual poll whole.
const readAhead = 2 << 10

// sockets is a listener whose plain connections save system calls. TLS does its own buffering.
type sockets struct{ net.Listener }

func (l sockets) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if plain, ok := conn.(*net.TCPConn); ok {
		return &socket{TCPConn: plain, reader: bufio.NewReaderSize(plain, readAhead)}, nil
	}
	return conn, err
}

type socket struct {
	*net.TCPConn
	reader *bufio.Reader
}

// Read is buffered because fasthttp waits for each request by reading one byte.
func (s *socket) Read(p []byte) (int, error) { return s.reader.Read(p) }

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
