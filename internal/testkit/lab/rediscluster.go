package lab

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
)

// RedisCluster is a Redis Cluster of three primaries and no replicas.
type RedisCluster struct {
	Nodes []*Redis
	Addrs []string
}

// StartRedisCluster returns once every node serves its third of the slots. args go to each server.
func StartRedisCluster(t testing.TB, args ...string) *RedisCluster {
	t.Helper()
	const nodes, slots = 3, 16384
	ctx := context.Background()
	cluster := &RedisCluster{}
	for i := range nodes {
		bus := portOf(freeAddr(t))
		node := StartRedis(t, append([]string{"--cluster-enabled", "yes", "--cluster-port", bus}, args...)...)
		client := node.Client()
		require.NoError(t, client.ClusterAddSlotsRange(ctx, i*slots/nodes, (i+1)*slots/nodes-1).Err())
		require.NoError(t, client.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", i+1).Err())
		for _, earlier := range cluster.Nodes {
			require.NoError(t, earlier.Client().Do(ctx, "CLUSTER", "MEET", "127.0.0.1", portOf(node.Addr), bus).Err())
		}
		cluster.Nodes, cluster.Addrs = append(cluster.Nodes, node), append(cluster.Addrs, node.Addr)
	}
	for _, node := range cluster.Nodes {
		node.awaitReply("cluster_state:ok", "CLUSTER", "INFO")
	}
	return cluster
}
