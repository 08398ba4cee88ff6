package routing

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/protocol"
)

// weighted is one group of healthy Trino clusters a, b, c, … with these weights.
func weighted(t *testing.T, strategy string, weights ...int) *fixture {
	text := fmt.Sprintf("routing: {groups: {default: {strategy: %s}}}\nclusters:\n", strategy)
	for i, weight := range weights {
		text += fmt.Sprintf("  - {name: %c, url: 'http://127.0.0.1:%d', weight: %d}\n", 'a'+i, i+1, weight)
	}
	f := newFixture(t, "%s", text)
	f.assume(protocol.Trino, nil, names(f.Clusters())...)
	return f
}

// picks returns the best cluster for each of n queries, by n users.
func (f *fixture) picks(n int) (picked string) {
	for i := range n {
		picked += f.Choose("default", protocol.Trino, fmt.Sprint("user", i)).Clusters[0].Name()
	}
	return picked
}

func TestRoundRobin_IsWeightedAndSmooth(t *testing.T) {
	assert.Equal(t, "aabacaa"+"aabacaa", weighted(t, "round_robin", 5, 1, 1).picks(14))
	assert.Equal(t, 50, strings.Count(weighted(t, "round_robin", 95, 5).picks(1000), "b"))
}

func TestRoundRobin_GivesAReturningClusterNoBurst(t *testing.T) {
	f := weighted(t, "round_robin", 1, 1, 1)
	f.SetDrained([]string{"c"})
	assert.NotContains(t, f.picks(100), "c")
	f.SetDrained(nil)
	assert.Equal(t, 2, strings.Count(f.picks(6), "c"))
}

func TestPeekAndExplain_DoNotAdvance(t *testing.T) {
	f := weighted(t, "round_robin", 1, 1)
	for _, want := range [][]string{{"a", "b"}, {"b", "a"}} {
		assert.Equal(t, want, names(f.Peek("default", protocol.Trino, "u").Clusters))
		assert.Equal(t, want[0], f.Explain(request("u", "SELECT 1")).Clusters[0].Name)
		assert.Equal(t, want, names(f.Peek("default", protocol.Trino, "u").Clusters))
		choice := f.Choose("default", protocol.Trino, "u")
		assert.Equal(t, want, names(choice.Clusters))
		assert.False(t, choice.ByLoad)
	}
}

func TestLeastLoaded_SharesTies(t *testing.T) {
	f := weighted(t, "least_loaded", 1, 1)
	assert.True(t, f.Peek("default", protocol.Trino, "u").ByLoad)
	assert.Equal(t, "abab", f.picks(4))
}

func TestUserAffinity_FollowsWeightsAndMovesOnlyTheLostClustersUsers(t *testing.T) {
	f := weighted(t, "user_affinity", 2, 1, 1)
	before := f.picks(4000)
	assert.InDelta(t, 2000, strings.Count(before, "a"), 120)
	assert.InDelta(t, 1000, strings.Count(before, "b"), 120)
	assert.Equal(t, "bbabbbabaaaaabccbabaccac", before[:24], "replicas of different versions must agree")
	assert.Equal(t, f.Peek("default", protocol.Trino, "user7"), f.Peek("default", protocol.Trino, "USER7"))

	f.SetDrained([]string{"b"})
	for i, now := range []byte(f.picks(4000)) {
		require.Equal(t, before[i] == 'b', now != before[i], "user%d", i)
	}
}

const chained = `
clusters:
  - {name: a, url: "http://127.0.0.1:1", group: etl}
  - {name: b, url: "http://127.0.0.1:2", group: etl, drained: true}
  - {name: c, url: "http://127.0.0.1:3", group: spare}
  - {name: d, url: "http://127.0.0.1:4"}
routing:
  groups:
    etl: {fallback: spare, outage_wait: 7s}
    spare: {strategy: round_robin, translate: %v}
`

func TestChoose_SpillsOnlyToTheNamedFallback(t *testing.T) {
	f := newFixture(t, chained, false)
	f.assume(protocol.Trino, nil, "a", "b", "c", "d")
	assert.Equal(t, []string{"a"}, names(f.Choose("etl", protocol.Trino, "u").Clusters))

	f.assume(protocol.Trino, &fault{summary: "unreachable", detail: "dial 127.0.0.1:1"}, "a")
	assert.Equal(t, Choice{Clusters: []*Cluster{f.Cluster("c")}, OutageWait: 7 * time.Second}, f.Choose("etl", protocol.Trino, "u"))

	f.assume(protocol.Trino, &fault{summary: "starting"}, "c")
	assert.Equal(t, Choice{
		OutageWait: 7 * time.Second,
		Unavailable: `No cluster of routing group "etl" can take the query: ` +
			`a is unreachable, b is drained, c (fallback group "spare") is starting.`,
	}, f.Choose("etl", protocol.Trino, "u"))
}

func TestChoose_MatchesDialects(t *testing.T) {
	f := newFixture(t, chained, false)
	f.assume(protocol.Trino, nil, "a", "b")
	assert.Contains(t, f.Choose("etl", protocol.Presto, "u").Unavailable, "a is running Trino", "c may yet turn out to be Presto")

	f.assume(protocol.Trino, nil, "c")
	assert.ErrorContains(t, f.Choose("etl", protocol.Presto, "u").Refusal, "`translate: true`")
	assert.Equal(t, []string{"a"}, names(f.Choose("etl", "", "u").Clusters))

	require.NoError(t, f.Reload(parse(t, chained, true)))
	assert.Equal(t, []string{"c"}, names(f.Choose("etl", protocol.Presto, "u").Clusters))

	f.assume(protocol.Presto, nil, "c")
	assert.ErrorContains(t, f.Choose("spare", protocol.Trino, "u").Refusal, "only Presto clusters", "translation goes one way")
	assert.ErrorContains(t, f.Choose("gone", protocol.Trino, "u").Refusal, "no longer configured")
}
