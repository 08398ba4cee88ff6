package routes_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
	"github.com/presto-gateway/gateway/test/harness"
)

func TestStrategy_LeastLoadedFillsClustersByWeight(t *testing.T) {
	u := connect(t, client.Options{}, newSite(t, "a", "b").gateway(`clusters: [{@a, weight: 3}, {@b}]`))
	running := map[string]int{}
	for range 8 {
		running[clusterOf(u.submit(slow))]++
	}
	assert.Equal(t, map[string]int{"a": 6, "b": 2}, running)
}

func TestStrategy_LeastLoadedCountsTheQueriesOfAllReplicas(t *testing.T) {
	g1, g2, _ := newSite(t, "a", "b").replicas(`clusters: [{@a}, {@b}]`)
	busy := clusterOf(connect(t, client.Options{}, g1).startSlow())
	u := connect(t, client.Options{}, g2)
	for range 4 {
		query, err := u.Run(t.Context(), "SELECT 1")
		require.NoError(t, err)
		assert.NotEqual(t, busy, clusterOf(query))
		harness.AwaitEnded(query.ID(), g2)
	}
}

func TestStrategy_RoundRobinGivesACanaryItsShare(t *testing.T) {
	g := newSite(t, "current", "canary").gateway(`
clusters: [{@current, weight: 95}, {@canary, weight: 5}]
routing: {groups: {default: {strategy: round_robin}}}`)
	assert.Equal(t, map[string]int{"current": 57, "canary": 3}, connect(t, client.Options{}, g).spread(60))
}

func TestStrategy_UserAffinityMovesOnlyTheUsersOfALostCluster(t *testing.T) {
	s := newSite(t, "a", "b", "c")
	config := "clusters: [{@a}, {@b}, {@c}]\nrouting: {groups: {default: {strategy: user_affinity}}}" + quickProbes
	g1, g2 := s.gateway(config), s.gateway(config)
	homes := func(g *harness.Gateway) (clusters []string) {
		for i := range 20 {
			clusters = append(clusters, connect(t, client.Options{User: fmt.Sprint("user", i)}, g).run("SELECT 1"))
		}
		return clusters
	}
	before := homes(g1)
	require.Subset(t, before, []string{"a", "b", "c"})
	assert.Equal(t, before, homes(g2))

	s.at("a").Kill()
	after := homes(g1)
	awaitUnhealthy(g2, "a")
	assert.Equal(t, after, homes(g2), "the move is the same before and after probes notice")
	for i, home := range before {
		assert.Equal(t, home != "a", after[i] == home, "user%d went from %s to %s", i, home, after[i])
	}

	s.at("a").Restart(t)
	awaitHealthy(g1, "a")
	assert.Equal(t, before, homes(g1))
}

func TestStrategy_AFullClusterIsPassedOver(t *testing.T) {
	g := newSite(t, "a", "b").gateway(`
clusters: [{@a, weight: 100, max_running: 1}, {@b}]
routing: {groups: {default: {strategy: round_robin}}}`)
	u := connect(t, client.Options{}, g)
	require.Equal(t, "a", clusterOf(u.startSlow()))
	assert.Equal(t, map[string]int{"b": 3}, u.spread(3))
}

func TestFallback_OnlyANamedGroupTakesOver(t *testing.T) {
	s := newSite(t, "adhoc", "etl", "bi")
	g := s.gateway(`
clusters: [{@adhoc}, {@etl, group: etl}, {@bi, group: bi}]
routing: {groups: {etl: {outage_wait: 50ms}, bi: {fallback: default}}}` + quickProbes)
	etl, bi := connect(t, sending("X-Trino-Routing-Group", "etl"), g), connect(t, sending("X-Trino-Routing-Group", "bi"), g)
	s.at("etl").Kill()
	s.at("bi").Kill()

	assert.Equal(t, "adhoc", bi.run("SELECT 'bi'"))
	message := etl.failure("SELECT 'etl'", "NO_NODES_AVAILABLE")
	assert.Contains(t, message, "etl is ")
	assert.NotContains(t, message, s.at("etl").Addr)
	assert.Zero(t, s.at("adhoc").Runs("SELECT 'etl'"))

	s.at("bi").Restart(t)
	awaitHealthy(g, "bi")
	assert.Equal(t, "bi", bi.run("SELECT 'bi'"))
}

func TestFallback_AFullGroupDoesNotSpill(t *testing.T) {
	s := newSite(t, "adhoc", "bi")
	g := s.gateway("clusters: [{@adhoc}, {@bi, group: bi, max_running: 1}]\nrouting: {groups: {bi: {fallback: default}}}")
	u := connect(t, sending("X-Trino-Routing-Group", "bi"), g)
	first, second := u.startSlow(), u.submit("SELECT 1")
	s.release()
	require.NoError(t, first.Finish(t.Context()))
	require.NoError(t, second.Finish(t.Context()))
	assert.Equal(t, "bi", clusterOf(second))
}

func TestOutage_AQueryWaitsForAClusterThatWasDownAtTheStart(t *testing.T) {
	s := newSite(t, "presto")
	s.at("presto").Kill()
	u := connect(t, client.Options{Engine: client.Presto}, s.gateway(`clusters: [{@presto}]`+quickProbes))
	query := u.submit("SELECT 1")
	assert.Equal(t, "QUEUED", query.Last.Page.Stats.State)
	s.at("presto").Restart(t)
	require.NoError(t, query.Finish(t.Context()))
}

func isInfoProbe(r scripted.Request) bool { return r.Path == "/v1/info" }

func TestHealth_FallProbesInARowMarkAClusterDownAndNoFewer(t *testing.T) {
	s := newSite(t, "a")
	g := s.gateway(`clusters: [{@a}]` + quickProbes)
	for _, failures := range []int{1, 2, 2} {
		s.at("a").Inject(isInfoProbe, failures, scripted.Refuse(http.StatusInternalServerError))
		s.at("a").Inject(isInfoProbe, 2, scripted.Pass()).AwaitHits(t, 2)
	}
	assert.NotContains(t, g.Log(), "cluster is unhealthy")

	s.at("a").Inject(isInfoProbe, 3, scripted.Refuse(http.StatusInternalServerError))
	g.AwaitLog("cluster is unhealthy")
	assert.Equal(t, "a", connect(t, client.Options{}, g).run("SELECT 1"), "it comes back by itself")
}

func TestHealth_ACoordinatorThatIsNotReadyGetsNoQuery(t *testing.T) {
	for name, unready := range map[string]func(*scripted.Status){
		"starting":      func(s *scripted.Status) { s.Starting = true },
		"shutting down": func(s *scripted.Status) { s.State = "SHUTTING_DOWN" },
		"no workers":    func(s *scripted.Status) { s.Workers = 0 },
	} {
		for _, engine := range []string{"presto", "trino"} {
			t.Run(engine+" "+name, func(t *testing.T) {
				s := newSite(t, engine, engine+"-ready")
				s.at(engine).SetStatus(unready)
				g := s.gateway(fmt.Sprintf("clusters: [{@%s}, {@%[1]s-ready}]", engine) + quickProbes)
				u := connect(t, client.Options{Engine: s.at(engine).Engine}, g)
				u.spread(4)
				assert.Empty(t, s.at(engine).Requests(scripted.Submits))

				s.at(engine).SetStatus(func(s *scripted.Status) { *s = scripted.Status{State: "ACTIVE", Workers: 1} })
				harness.Await(t, "it gets a query", func() bool { return u.run("SELECT 1") == engine })
			})
		}
	}
}

func TestHealth_FailingTrafficMarksAClusterDownBetweenProbes(t *testing.T) {
	s := newSite(t, "a", "b")
	g := s.gateway("clusters: [{@a}, {@b}]\nhealth: {interval: 1h}")
	refusals := s.at("a").Inject(scripted.Submits, scripted.UntilLifted, scripted.Refuse(http.StatusServiceUnavailable))
	assert.Equal(t, map[string]int{"b": 12}, connect(t, client.Options{}, g).spread(12))
	assert.Equal(t, 3, refusals.Hits())
}
