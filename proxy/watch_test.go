//go:build linux || darwin

package proxy

import (
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWatchLooksLessOftenInACrowdAndLeavesIt(t *testing.T) {
	port, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer func() { _ = port.Close() }()
	client, err := net.DialTCP("tcp", nil, port.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	require.NoError(t, client.Close())
	socket, err := port.AcceptTCP()
	require.NoError(t, err)
	defer func() { _ = socket.Close() }()
	_, err = socket.Read(make([]byte, 1))
	require.Error(t, err, "the close has arrived, so every look reports it")

	for others, want := range map[int64]int64{0: 15, 10_000: 2} {
		synctest.Test(t, func(t *testing.T) {
			var w watch
			var crowd, looks atomic.Int64
			crowd.Store(others)
			w.prepare(socket, &crowd, func() { looks.Add(1) })
			w.start()
			time.Sleep(3 * time.Second)
			assert.Equal(t, others+1, crowd.Load())
			w.stop()
			time.Sleep(time.Minute)
			assert.Equal(t, want, looks.Load())
			assert.Equal(t, others, crowd.Load())
		})
	}
}
