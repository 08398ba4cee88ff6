package pressure_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/scripted"
)

const (
	clientPort = `port="client"`
	adminPort  = `port="admin"`
)

func TestACrowdBeyondTheDescriptorLimitLocksNobodyOut(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		https bool
		sent  string
	}{
		"idle":                   {},
		"stalled in a head":      {sent: "POST /v1/sta"},
		"stalled in a body":      {sent: "POST /v1/statement HTTP/1.1\r\nHost: h\r\nContent-Length: 100\r\n\r\nS"},
		"stalled in a handshake": {https: true, sent: "\x16\x03"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, setup{shell: "ulimit -n 256", https: row.https, settings: "limits: {read_timeout: 10m}"})
			for range 300 {
				r.dial("tcp://" + hostOf(r.URL)).send(row.sent)
			}
			r.serves()
			assert.Equal(t, 64.0, r.Metric("gateway_connections_limit", clientPort))
			assert.LessOrEqual(t, r.Metric("gateway_connections_open", clientPort), 64.0)
			assert.GreaterOrEqual(t, r.Metric("gateway_connections_evicted_total", clientPort), 300.0-64)
			assert.Zero(t, r.Metric("gateway_accept_failures_total"))
		})
	}
}

func TestCrowdsOnBothPortsLeaveDescriptorsForQueries(t *testing.T) {
	t.Parallel()
	r := start(t, setup{shell: "ulimit -n 256"})
	for range 300 {
		r.dial(r.URL)
		r.dial(r.AdminURL)
	}
	r.serves()
	assert.LessOrEqual(t, r.Metric("gateway_connections_open", adminPort), 32.0)
	assert.Zero(t, r.Metric("gateway_accept_failures_total"))
}

func TestAGatewayThatRunsOutOfDescriptorsServesAgain(t *testing.T) {
	t.Parallel()
	r := start(t, setup{shell: "ulimit -n 256", settings: "limits: {max_connections: 1000}"})
	r.AwaitLog("raise ulimit -n")
	var crowd []*wire
	for range 300 {
		crowd = append(crowd, r.dial(r.URL))
	}
	r.AwaitLog("too many open files")
	assert.Positive(t, r.Metric("gateway_accept_failures_total", clientPort), "the admin port answers amid the crowd")
	for _, w := range crowd {
		require.NoError(t, w.Close())
	}
	r.serves()
}

func TestBusyConnectionsAreKeptAndOneTooManyIsToldWhy(t *testing.T) {
	t.Parallel()
	for limit, key := range map[string]string{"total": "max_connections", "address": "max_connections_per_address"} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			r := start(t, setup{https: true, settings: "retry: {max_silence: 1m, max_elapsed: 1m}\nlimits: {" + key + ": 2}"})
			stall := r.coordinator.Inject(scripted.Submits, scripted.UntilLifted, scripted.Stall())
			busy := []*wire{r.send(r.post("SELECT 1")), r.send(r.post("SELECT 2"))}
			stall.AwaitHits(t, 2)

			refusal := r.send(r.post("SELECT 3")).answer()
			assert.Equal(t, http.StatusServiceUnavailable, refusal.Status)
			assert.Contains(t, string(refusal.Body), "(limits."+key+")")
			assert.Equal(t, 1.0, r.Metric("gateway_connections_refused_total", `limit="`+limit+`"`))

			stall.Lift()
			for _, w := range busy {
				assert.Equal(t, http.StatusOK, w.answer().Status)
				require.NoError(t, w.Close())
			}
			r.AwaitMetric(0, "gateway_connections_open", clientPort)
			r.serves()
		})
	}
}

func TestATrustedProxyIsNotHeldToTheLimitOfAnAddress(t *testing.T) {
	t.Parallel()
	r := start(t, setup{settings: "trusted_proxies: [127.0.0.0/8]\nlimits: {max_connections_per_address: 1}"})
	for range 3 {
		r.dial(r.URL)
	}
	r.AwaitMetric(3, "gateway_connections_open", clientPort)
}
