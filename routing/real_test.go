package routing

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

// probeReal probes a coordinator once, with further keys in its cluster's entry.
func probeReal(t *testing.T, url, keys string) (*Cluster, Status) {
	f := newFixture(t, "health: {timeout: 1m}\nclusters: [{name: a, url: %q, %s}]", url, keys)
	return f.Cluster("a"), f.probeOnce(t)
}

func TestReal_PlainEnginesNeedNoConfiguration(t *testing.T) {
	lab.Slow(t) // this package would start two coordinators for it alone
	for engine, want := range map[lab.Engine]protocol.Engine{lab.Presto: protocol.Presto, lab.Trino: protocol.Trino} {
		t.Run(string(want), func(t *testing.T) {
			c, status := probeReal(t, lab.Coordinators(t, engine, 1)[0].URL, "")
			assert.True(t, status.Healthy)
			assert.Empty(t, status.Reason)
			assert.Equal(t, want, c.Engine())
			assert.Equal(t, want, new(prober).guessEngine(t.Context(), c))
			require.NotNil(t, status.Load)
			assert.Equal(t, 1, status.Load.Workers)
		})
	}
}

func TestReal_TheNewestPrestoGivesItsLoad(t *testing.T) {
	c, status := probeReal(t, lab.StartNewest(t, lab.Presto).URL, "")
	assert.Empty(t, status.Reason)
	assert.Equal(t, protocol.Presto, c.Engine())
	assert.Equal(t, 1, status.Load.Workers)
}

func TestReal_Trino483GivesItsLoadBothWays(t *testing.T) {
	c, status := probeReal(t, lab.StartNewest(t, lab.Trino).URL, "")
	assert.Empty(t, status.Reason, "a load from /metrics would come with a warning")
	assert.Equal(t, 1, status.Load.Workers)
	metrics, err := c.get(t.Context(), trinoMetricsPath(), "")
	require.NoError(t, err)
	assert.Equal(t, 1, parseMetrics(metrics).Workers)
}

func TestReal_PrestoWithPasswords(t *testing.T) {
	ca := lab.NewCA(t)
	presto := lab.StartCoordinator(t, lab.Presto, lab.CoordinatorOptions{CA: ca, Passwords: map[string]string{"gateway": "secret"}})
	trust := "tls: {ca_file: '" + ca.File + "'}"

	_, status := probeReal(t, presto.URL, "")
	assert.Contains(t, status.Reason, "`tls.ca_file`")
	_, status = probeReal(t, presto.URL, trust)
	assert.Contains(t, status.Reason, "set the cluster's `auth`")
	c, status := probeReal(t, presto.URL, trust+", auth: {password: secret}")
	assert.True(t, status.Healthy, status.Reason)
	assert.NotNil(t, status.Load)
	assert.Equal(t, protocol.Presto, c.Engine())
}

func TestReal_TrinoWithPasswordsAndNoWorkers(t *testing.T) {
	ca := lab.NewCA(t)
	trino := lab.StartCoordinator(t, lab.Trino, lab.CoordinatorOptions{
		CA:         ca,
		Passwords:  map[string]string{"gateway": "secret"},
		Properties: map[string]string{"node-scheduler.include-coordinator": "false", "http-server.process-forwarded": "true"},
		Ready:      func(context.Context, *lab.Coordinator) error { return nil },
	})
	trust, auth := "tls: {ca_file: '"+ca.File+"'}, ", "auth: {password: secret}, "
	for _, tc := range []struct{ url, keys, reason string }{
		{trino.URL, trust, "set the cluster's `auth`"},
		{trino.URL, trust + "auth: {password: wrong}", "does not accept the cluster's `auth`"},
		{trino.URL, trust + auth, "short of workers"},
		{trino.HTTPURL, auth, "`forward_headers: true`"},
		{trino.HTTPURL, auth + "forward_headers: true", "short of workers"},
	} {
		c, status := probeReal(t, tc.url, tc.keys)
		assert.Equal(t, protocol.Trino, c.Engine())
		assert.Contains(t, status.Reason, tc.reason, tc.keys)
		assert.Equal(t, status.Load == nil, status.Healthy, tc.keys)
	}

	c, _ := probeReal(t, trino.URL, trust+auth)
	metrics, err := c.get(t.Context(), trinoMetricsPath(), "")
	require.NoError(t, err)
	assert.Equal(t, &Load{Workers: 1}, parseMetrics(metrics), "/metrics counts the coordinator")
	for _, name := range []string{runningMetric, queuedMetric, memoryMetric} {
		assert.Contains(t, string(metrics.body), "\n"+name+" ")
	}
}
