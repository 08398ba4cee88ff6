package routes_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
	"github.com/presto-gateway/gateway/test/harness"
)

// aThenB uses b only while a cannot take queries.
const aThenB = "clusters: [{@a}, {@b, group: spare}]\nrouting: {groups: {default: {fallback: spare}}}\n"

// operate drains or resumes cluster a.
func operate(t *testing.T, g *harness.Gateway, action string) {
	t.Helper()
	status, body := g.Admin(http.MethodPost, "/api/v1/clusters/a/"+action, "")
	require.Less(t, status, http.StatusMultipleChoices, body)
}

// awaitState waits until each gateway shows cluster a in a state.
func awaitState(t *testing.T, state string, gateways ...*harness.Gateway) {
	t.Helper()
	for _, g := range gateways {
		harness.Await(t, "a is "+state, func() bool { return statusOf(t, g, "a").State == state })
	}
}

func TestDrain_WaitsForQueriesAndTransactions(t *testing.T) {
	s := newSite(t, "a", "b")
	g := s.gateway(aThenB)
	testDrainWaits(t, s, g, g)
}

func TestDrain_WaitsForQueriesAndTransactionsOfOtherReplicas(t *testing.T) {
	s := newSite(t, "a", "b")
	g1, g2, _ := s.replicas(aThenB)
	testDrainWaits(t, s, g1, g2)
}

func testDrainWaits(t *testing.T, s *site, operated, other *harness.Gateway) {
	plain := connect(t, sending("X-Trino-Transaction-Id", "NONE"), other)
	inTransaction := connect(t, client.Options{KeepSession: true}, other, operated)
	running := plain.startSlow()
	require.Equal(t, "a", inTransaction.run("START TRANSACTION"))

	operate(t, operated, "drain")
	awaitState(t, "draining", operated, other)
	assert.Equal(t, "b", plain.run("SELECT 1"))
	assert.Equal(t, "a", inTransaction.run("INSERT INTO t VALUES 1"))

	s.release()
	require.NoError(t, running.Finish(t.Context()))
	harness.Await(t, "only the transaction is left", func() bool {
		return statusOf(t, operated, "a") == clusterStatus{Name: "a", State: "draining", Transactions: 1}
	})

	assert.Equal(t, "a", inTransaction.run("COMMIT"))
	awaitState(t, "drained", operated, other)
	assert.Equal(t, "b", inTransaction.run("START TRANSACTION"))

	operate(t, other, "resume")
	awaitState(t, "healthy", operated, other)
	assert.Equal(t, "a", plain.run("SELECT 1"))
}

func TestDrain_OnceDrainedNoReplicaSendsAQuery(t *testing.T) {
	g1, g2, _ := newSite(t, "a", "b").replicas(aThenB)
	u := connect(t, client.Options{}, g2)
	for range 3 {
		operate(t, g1, "drain")
		awaitState(t, "drained", g1)
		require.Equal(t, "b", u.run("SELECT 1"))
		operate(t, g1, "resume")
		awaitState(t, "healthy", g2)
	}
}

func TestDrain_AQueryThatIsSubmittedButNotStartedHoldsIt(t *testing.T) {
	g := newSite(t, "a", "b").gateway(aThenB)
	query := connect(t, client.Options{}, g).submit("SELECT 1")
	operate(t, g, "drain")
	assert.Equal(t, clusterStatus{Name: "a", State: "draining", Running: 1}, statusOf(t, g, "a"))
	require.NoError(t, query.Finish(t.Context()))
	awaitState(t, "drained", g)
}

func TestDrain_AWaitingQueryGoesElsewhere(t *testing.T) {
	s := newSite(t, "a", "b")
	g := s.gateway(aThenB + "queues: {default: {max_running: 1}}")
	u := connect(t, client.Options{}, g)
	running, waiting := u.startSlow(), u.submit("SELECT 1")
	operate(t, g, "drain")
	s.release()
	require.NoError(t, running.Finish(t.Context()))
	require.NoError(t, waiting.Finish(t.Context()))
	assert.Equal(t, "b", clusterOf(waiting))
}

func TestDrain_QueriesWaitOutTheRestartOfAnOnlyCluster(t *testing.T) {
	s := newSite(t, "a")
	g := s.gateway(`clusters: [{@a}]`)
	operate(t, g, "drain")
	query := connect(t, client.Options{}, g).submit("SELECT 1")
	s.at("a").Restart(t)
	assert.Empty(t, s.at("a").Requests(scripted.Submits))
	operate(t, g, "resume")
	require.NoError(t, query.Finish(t.Context()))
}

func TestDrain_SurvivesARestartAndAReload(t *testing.T) {
	g := newSite(t, "a", "b").gateway(aThenB)
	u := connect(t, client.Options{NewConnections: true}, g)
	operate(t, g, "drain")
	g.Restart()
	assert.Equal(t, "b", u.run("SELECT 1"))
	g.Reload()
	assert.Equal(t, "b", u.run("SELECT 1"))
	operate(t, g, "resume")
	g.Restart()
	assert.Equal(t, "a", u.run("SELECT 1"))
}

func TestDrain_SurvivesRedisComingBackEmpty(t *testing.T) {
	s := newSite(t, "a", "b")
	g1, g2, redis := s.replicas(aThenB)
	operate(t, g1, "drain")
	awaitState(t, "drained", g1, g2)

	g2.Stop()
	require.NoError(t, os.Remove(filepath.Join(g2.DataDir, "drains.json")))
	redis.Restart()
	assert.Equal(t, "b", connect(t, client.Options{}, g1).run("SELECT 1"))
	awaitState(t, "drained", g1)

	g2.Restart()
	awaitState(t, "drained", g2)
	assert.Equal(t, "b", connect(t, client.Options{}, g2).run("SELECT 1"))
}

func TestDrain_IsNotDoneWhileAQueryRunsThatRedisHasLost(t *testing.T) {
	s := newSite(t, "a", "b")
	g1, g2, redis := s.replicas(aThenB)
	running := connect(t, client.Options{}, g2).startSlow()
	operate(t, g1, "drain")
	redis.Restart()
	harness.Await(t, "the query is counted again", func() bool {
		status := statusOf(t, g1, "a")
		require.NotEqual(t, "drained", status.State)
		return status.Running == 1
	})
	s.release()
	require.NoError(t, running.Finish(t.Context()))
	awaitState(t, "drained", g1)
}

func TestDrain_ByTheFile(t *testing.T) {
	s := newSite(t, "a", "b")
	g := s.gateway(`clusters: [{@a, drained: true}, {@b}]`)
	assert.Equal(t, map[string]int{"b": 4}, connect(t, client.Options{}, g).spread(4))
	awaitState(t, "drained", g)
}
