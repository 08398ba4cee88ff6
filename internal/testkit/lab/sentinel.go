package lab

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

const sentinelConfig = `sentinel monitor %[1]s 127.0.0.1 %[2]s 2
sentinel down-after-milliseconds %[1]s 1000
sentinel failover-timeout %[1]s 3000
`

// Sentinel is a Redis primary and a replica, watched by three sentinels that fail over within seconds.
type Sentinel struct {
	// MasterName is the name under which the sentinels know the primary.
	MasterName string
	// Addrs are the sentinels' addresses.
	Addrs []string
	// Primary and Replica are named for their roles at the start.
	Primary, Replica *Redis

	sentinels []*Redis
}

// StartSentinel returns once the group is able to fail over.
func StartSentinel(t testing.TB) *Sentinel {
	t.Helper()
	s := &Sentinel{MasterName: "gateway", Primary: StartRedis(t, "--repl-diskless-sync-delay", "0")}
	s.Replica = StartRedis(t, "--repl-diskless-sync-delay", "0", "--replicaof", "127.0.0.1", portOf(s.Primary.Addr))
	s.Replica.awaitReply("master_link_status:up", "INFO", "replication")
	config := fmt.Sprintf(sentinelConfig, s.MasterName, portOf(s.Primary.Addr))
	for range 3 {
		sentinel := startRedis(t, RedisOptions{Args: []string{"--sentinel"}}, config)
		s.sentinels, s.Addrs = append(s.sentinels, sentinel), append(s.Addrs, sentinel.Addr)
	}
	for _, sentinel := range s.sentinels {
		sentinel.awaitReply("slaves=1,sentinels=3", "INFO", "sentinel")
	}
	return s
}

// KillPrimary lets the replica catch up, kills the primary and returns before the failover.
// To risk losing the latest writes, call Primary.Kill instead.
func (s *Sentinel) KillPrimary() {
	t := s.Primary.t
	t.Helper()
	// WAIT covers the stream up to its own connection's last write, so write first.
	_, err := s.Primary.Client().Pipelined(context.Background(), func(pipe redis.Pipeliner) error {
		pipe.Publish(context.Background(), "lab", "sync")
		return pipe.Do(context.Background(), "WAIT", 1, 2000).Err()
	})
	require.NoError(t, err)
	s.Primary.Kill()
}

// AwaitFailover returns once every sentinel names the replica as the primary.
func (s *Sentinel) AwaitFailover() {
	for _, sentinel := range s.sentinels {
		sentinel.awaitReply(portOf(s.Replica.Addr), "SENTINEL", "GET-MASTER-ADDR-BY-NAME", s.MasterName)
	}
}

// awaitReply repeats a command until its reply contains want.
func (r *Redis) awaitReply(want string, command ...any) {
	r.t.Helper()
	r.await(func(ctx context.Context, client *redis.Client) error {
		reply, err := client.Do(ctx, command...).Result()
		if err == nil && !strings.Contains(fmt.Sprint(reply), want) {
			err = fmt.Errorf("no %q in the reply to %v: %v", want, command, reply)
		}
		return err
	})
}
