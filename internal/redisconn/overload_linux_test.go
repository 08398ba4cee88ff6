package redisconn

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

func TestALackOfDescriptorsFailsOnlyTheCall(t *testing.T) {
	c := open(t, lab.StartRedis(t).URL())
	c.setState(nil) // with no connection in the pool
	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: usual.Max}))
	written, checked := c.write(), c.check()
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual))

	require.ErrorIs(t, written, ErrUnavailable)
	require.ErrorIs(t, written, syscall.EMFILE)
	require.ErrorIs(t, checked, syscall.EMFILE)
	assert.True(t, c.Up())
	require.NoError(t, c.write())
}
