package lab_test

import (
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

func TestRedisRestartsEmptyOnTheSamePort(t *testing.T) {
	server := lab.StartRedis(t)
	client := server.Client()
	require.NoError(t, client.Set(t.Context(), "key", "value", 0).Err())
	server.Restart()
	require.ErrorIs(t, client.Get(t.Context(), "key").Err(), redis.Nil)
}

func TestPausedRedisAnswersNothingUntilResumed(t *testing.T) {
	server := lab.StartRedis(t)
	impatient := redis.NewClient(&redis.Options{Addr: server.Addr, ReadTimeout: 100 * time.Millisecond, MaxRetries: -1})
	defer func() { _ = impatient.Close() }()
	server.Pause()
	require.ErrorIs(t, impatient.Ping(t.Context()).Err(), os.ErrDeadlineExceeded)
	server.Resume()
	require.NoError(t, server.Client().Ping(t.Context()).Err())
}

func TestRedisDemandsTLSAndItsUser(t *testing.T) {
	ca := lab.NewCA(t)
	server := lab.StartRedisWith(t, lab.RedisOptions{CA: ca, User: "gateway", Password: "p@ss"})
	options, err := redis.ParseURL(server.URL())
	require.NoError(t, err)
	options.TLSConfig.RootCAs = ca.Pool()
	known := redis.NewClient(options)
	defer func() { _ = known.Close() }()
	require.NoError(t, known.Set(t.Context(), "key", "value", 0).Err())

	anonymous := redis.NewClient(&redis.Options{Addr: server.Addr, TLSConfig: ca.ClientConfig()})
	defer func() { _ = anonymous.Close() }()
	require.ErrorContains(t, anonymous.Get(t.Context(), "key").Err(), "NOAUTH")
}

func TestSentinelPromotesTheReplicaWithItsData(t *testing.T) {
	t.Parallel()
	group := lab.StartSentinel(t)
	require.NoError(t, group.Primary.Client().Set(t.Context(), "key", 1, 0).Err())
	group.KillPrimary()
	group.AwaitFailover()

	client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: group.MasterName, SentinelAddrs: group.Addrs})
	defer func() { _ = client.Close() }()
	value, err := client.Incr(t.Context(), "key").Result()
	require.NoError(t, err)
	require.EqualValues(t, 2, value)
}

func TestRedisClusterSpreadsKeysOverItsNodes(t *testing.T) {
	t.Parallel()
	cluster := lab.StartRedisCluster(t)
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: cluster.Addrs})
	defer func() { _ = client.Close() }()
	for _, key := range []string{"a", "b", "c"} { // slots 15495, 3300 and 7365
		require.NoError(t, client.Set(t.Context(), key, 1, 0).Err())
	}
	for _, node := range cluster.Nodes {
		require.EqualValues(t, 1, node.Client().DBSize(t.Context()).Val())
	}
}
