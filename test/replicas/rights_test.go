package replicas

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
	"github.com/presto-gateway/gateway/test/harness"
)

// firstRights is the ACL that the first release documented.
const firstRights = `~gateway:* &gateway:* +select +command +cluster|slots +cluster|shards +eval +evalsha +time +ping +subscribe +publish
+exists +pexpire +pttl +get +set +setnx +hget +hmget +hgetall +hexists +hscan +hset +hsetnx +hdel +hincrby
+sadd +srem +scard +lpush +ltrim +lrange +zadd +zrem +zcard +zcount +zscore +zrank +zrange
+zrangebyscore +zremrangebyscore`

func onRedis(addr string) string {
	return fmt.Sprintf("clusters: [{url: 'http://127.0.0.1:1'}]\nredis: {url: 'redis://gateway:few-commands@%s/3', timeout: 10s}", addr)
}

func warningsOf(t *testing.T, g *harness.Gateway) []string {
	var status struct{ Store struct{ Warnings []string } }
	_, answer := g.Admin(http.MethodGet, "/api/v1/status", "")
	require.NoError(t, json.Unmarshal([]byte(answer), &status))
	return status.Store.Warnings
}

// awaitWarnings waits until the status has a warning for each text, in this order, and no other.
func awaitWarnings(t *testing.T, g *harness.Gateway, texts ...string) {
	t.Helper()
	harness.Await(t, fmt.Sprintf("the warnings are of %q", texts), func() bool { return slices.EqualFunc(warningsOf(t, g), texts, strings.Contains) })
	for _, text := range texts {
		assert.Contains(t, g.Log(), text)
	}
}

func TestEachMissingRightStopsTheStartOrIsAWarning(t *testing.T) {
	t.Parallel()
	server := lab.StartRedis(t)
	operator, documented := server.Client(), leastUser(t)[4:]
	optional := []string{"&gateway:*", "+subscribe", "+publish", "+ping", "+lrange", "+sscan", "+info"}
	forClusters := []string{"+command", "+cluster|slots", "+cluster|shards", "+asking"}
	for _, right := range documented {
		t.Run(right, func(t *testing.T) {
			others := slices.DeleteFunc(slices.Clone(documented), func(other string) bool { return other == right })
			require.NoError(t, operator.ACLSetUser(t.Context(), "gateway", append([]string{"reset", "resetchannels", "on", ">few-commands"}, others...)...).Err())
			switch {
			case slices.Contains(optional, right):
				awaitWarnings(t, harness.Start(t, onRedis(server.Addr)), "lacks "+right+", so ")
			case slices.Contains(forClusters, right):
				_, status := harness.Start(t, onRedis(server.Addr)).Admin(http.MethodGet, "/api/v1/status", "")
				assert.NotContains(t, status, "warnings")
			default:
				err := harness.StartError(t, onRedis(server.Addr))
				_, named, _ := strings.Cut(err.Error(), "cannot work without: ")
				named, _, _ = strings.Cut(named, " (")
				assert.Equal(t, right, named, err)
			}
		})
	}
}

func TestTheFirstReleasesRightsStillServe(t *testing.T) {
	user := append([]string{"--user", "gateway", "on", ">few-commands"}, strings.Fields(firstRights)...)
	t.Run("standalone", func(t *testing.T) {
		r := start(t, on("url: 'redis://gateway:few-commands@%s', timeout: 10s", lab.StartRedis(t, user...).Addr))
		awaitWarnings(t, r.Gateways[0], "+info", "+sscan")
		useEverything(t, r)
	})
	t.Run("cluster", func(t *testing.T) {
		r := start(t, on("mode: cluster, url: 'redis://gateway:few-commands@%s', timeout: 10s", lab.StartRedisCluster(t, user...).Addrs[0]))
		awaitWarnings(t, r.Gateways[0], "+asking", "+info", "+sscan")
		useEverything(t, r)
	})
}

func TestOneNodesSettingsCount(t *testing.T) {
	t.Parallel()
	cluster := lab.StartRedisCluster(t, leastUser(t)...)
	config := fmt.Sprintf("clusters: [{url: 'http://127.0.0.1:1'}]\nredis: {mode: cluster, url: 'redis://gateway:few-commands@%s', timeout: 10s}", cluster.Addrs[0])
	for _, node := range cluster.Nodes {
		operator := node.Client()
		require.NoError(t, operator.ConfigSet(t.Context(), "maxmemory-policy", "volatile-ttl").Err())
		g := harness.Start(t, config)
		assert.Contains(t, g.Log(), "maxmemory-policy volatile-ttl")
		g.Stop()
		require.NoError(t, operator.ConfigSet(t.Context(), "maxmemory-policy", "noeviction").Err())

		require.NoError(t, operator.ACLSetUser(t.Context(), "gateway", "-zrank").Err())
		require.ErrorContains(t, harness.StartError(t, config), "+zrank")
		require.NoError(t, operator.ACLSetUser(t.Context(), "gateway", "+zrank").Err())
	}
}

func TestWarningsFollowARedisThatComesUpLateAndIsReconfigured(t *testing.T) {
	t.Parallel()
	server := lab.StartRedis(t, append(leastUser(t), "-hincrby", "--maxmemory-policy", "allkeys-lru")...)
	server.Kill()
	g := harness.Start(t, onRedis(server.Addr))
	assert.Empty(t, warningsOf(t, g))
	server.Restart()
	awaitWarnings(t, g, "lacks +hincrby, which the gateway cannot work without", "maxmemory-policy allkeys-lru")

	operator := server.Client()
	require.NoError(t, operator.ACLSetUser(t.Context(), "gateway", "+hincrby").Err())
	awaitWarnings(t, g, "allkeys-lru")
	assert.Equal(t, 1, strings.Count(g.Log(), "allkeys-lru"))
	require.NoError(t, operator.ConfigSet(t.Context(), "maxmemory-policy", "noeviction").Err())
	awaitWarnings(t, g)
}
