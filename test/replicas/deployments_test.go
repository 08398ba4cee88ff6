package replicas

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
	"github.com/presto-gateway/gateway/test/harness"
	"github.com/presto-gateway/gateway/test/replicas/rig"
)

// on is a rig for useEverything, on the Redis that these keys describe.
func on(redis string, keys ...any) rig.Options {
	return rig.Options{
		Replicas: 2, Redis: fmt.Sprintf(redis, keys...), Clusters: []string{"", ""},
		Config: forgetful + "queues: {users: {alice: {max_running: 1}}}",
	}
}

// useEverything goes once through all that replicas keep in Redis.
func useEverything(t *testing.T, r *rig.Rig) {
	t.Helper()
	alice := curl(r, "alice")
	alice.Exec("USE tpch.tiny")
	begin := alice.Exec("START TRANSACTION")
	running, waiting, canceled := alice.Start(), alice.Queue(), alice.Queue()
	assert.Contains(t, string(alice.Request("GET", canceled.Page.InfoURI).Body), "number <strong>2<")
	canceled.Cancel().Audited(audit.Canceled)
	running.Finish()
	assert.Equal(t, begin.Cluster(), waiting.TakesItsTurn().Finish().Cluster())
	assert.Equal(t, "tiny", waiting.Received().Get("X-Trino-Schema"))
	alice.Exec("COMMIT")
	awaitReaping(r)
	r.AwaitIdle()
}

func TestRedisCluster(t *testing.T) {
	nodes := lab.StartRedisCluster(t).Addrs
	r := start(t, on("mode: cluster, url: 'redis://%s', addresses: [%q, %q], timeout: 10s", nodes[0], nodes[1], nodes[2]))
	useEverything(t, r)
	for i := range 20 { // sessions are spread over the nodes by user
		u := curl(r, fmt.Sprint("user", i))
		u.Exec("USE tpch.tiny")
		assert.Equal(t, "tiny", sent(r, u, "Schema"))
	}
}

// leastACL allows the gateway's keys, its channel, and only the commands that it uses.
const leastACL = `~gateway:* &gateway:*
	+eval +evalsha +time +ping +subscribe +publish +exists +pexpire +pttl +get +set +setnx
	+hget +hmget +hgetall +hexists +hscan +hset +hsetnx +hdel +hincrby +sadd +srem +scard +lpush +ltrim +lrange
	+zadd +zrem +zcard +zcount +zscore +zrank +zrange +zrangebyscore +zremrangebyscore`

func TestRedisWithTLSAndTheLeastACL(t *testing.T) {
	ca := lab.NewCA(t)
	server := lab.StartRedisWith(t, lab.RedisOptions{
		CA: ca, User: "operator", Password: "all-commands",
		Args: slices.Concat([]string{"--user", "gateway", "on", ">few-commands"}, strings.Fields(leastACL)),
	})
	r := start(t, on("url: 'rediss://%s', username: gateway, password: few-commands, tls: {ca_file: %q}, timeout: 10s", server.Addr, ca.File))
	defer func() {
		denied, err := server.Client().ACLLog(t.Context(), 100).Result()
		require.NoError(t, err)
		for _, entry := range denied {
			assert.Failf(t, "Redis refused the gateway", "%s %s", entry.Reason, entry.Object)
		}
	}()
	useEverything(t, r)
	assert.NotContains(t, r.Gateways[0].Log(), "few-commands")
}

func TestASentinelFailoverMidQuery(t *testing.T) {
	sentinel := lab.StartSentinel(t)
	r := start(t, on("mode: sentinel, master_name: %s, url: 'redis://%s', addresses: [%q, %q], timeout: 10s",
		sentinel.MasterName, sentinel.Addrs[0], sentinel.Addrs[1], sentinel.Addrs[2]))
	alice := curl(r, "alice")
	alice.Exec("USE hive.web")
	begin := alice.Exec("START TRANSACTION")
	running, waiting := alice.Start(), alice.Queue()
	stopRunning, stopWaiting := running.KeepPolling(), waiting.KeepPolling()

	sentinel.KillPrimary()
	load := startTraffic(t, r, 2)
	for _, g := range r.Gateways {
		harness.Await(t, "a scrape shows the failure", func() bool { return g.Metric("gateway_store_failures_total") > 0 })
	}
	load.goesOn()
	awaitStoreUp(r, 1)
	sentinel.AwaitFailover()
	load.goesOn()
	load.stop()

	stopRunning()
	stopWaiting()
	waiting.StillWaits()
	running.Finish()
	assert.Equal(t, "web", waiting.Finish().Received().Get("X-Trino-Schema"))
	assert.Equal(t, begin.Cluster(), alice.Exec("COMMIT").Cluster())
	useEverything(t, r)
}
