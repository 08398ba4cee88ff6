package protocol_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
	"github.com/presto-gateway/gateway/test/harness"
)

func TestAQueryWaitsForAClusterAndIsHandedOver(t *testing.T) {
	onBoth(t, setup{down: true, settings: impatient}, func(t *testing.T, r *rig) {
		const sql = "SELECT 'žluť \xff'"
		q := r.with("X-Novel", "kept").submit(sql)
		held, uri := q.ID(), q.NextURI()
		assert.Equal(t, "QUEUED", r.next(q).Page.Stats.State)
		assert.Equal(t, held, q.ID())
		assert.NotEqual(t, uri, q.NextURI())
		assert.Equal(t, http.StatusOK, r.do("HEAD", q.NextURI(), "").Status)
		assert.Contains(t, string(r.get(q.Last.Page.InfoURI).Body), "a is starting")
		assert.Contains(t, string(r.get("/v1/query/"+held).Body), `"state":"QUEUED"`)
		assert.Empty(t, r.a.Queries())

		r.up()
		record := r.endsAs(r.finish(q), "finished")
		assert.Equal(t, 1, r.runs(sql))
		assert.Equal(t, "kept", r.a.Queries()[0].Header.Get("X-Novel"))
		assert.Equal(t, []string{held, q.ID(), "a"}, []string{record.ID, record.QueryID, record.Cluster})
		assert.Positive(t, record.QueuedMillis)
		for _, id := range []string{held, q.ID()} {
			detail, err := r.client.Detail(r.ctx, id)
			require.NoError(t, err)
			assert.Equal(t, q.ID(), detail.QueryID)
		}
	})
}

func TestOverlappingAndRepeatedPollsOfAWaitingQueryRunItOnce(t *testing.T) {
	onBoth(t, setup{down: true, two: true}, func(t *testing.T, r *rig) {
		q := r.submit(write)
		held := q.NextURI()
		stalls := []*scripted.Fault{r.a.Inject(scripted.Submits, 3, scripted.StallAfter()), r.b.Inject(scripted.Submits, 3, scripted.StallAfter())}
		r.up()
		r.awaitLogged("cluster is healthy", 2)

		pages := make([]*client.Response, 3)
		var polls sync.WaitGroup
		for i := range pages {
			polls.Go(func() { pages[i], _ = r.client.Poll(r.ctx, held) })
		}
		harness.Await(t, "each poll has posted", func() bool { return stalls[0].Hits()+stalls[1].Hits() >= len(pages) })
		stalls[0].Lift()
		stalls[1].Lift()
		polls.Wait()

		r.finish(q)
		for _, page := range pages {
			require.NotNil(t, page)
			assert.Equal(t, q.ID(), page.Page.ID)
			r.get(page.Page.NextURI)
		}
		r.get(held)
		assert.Equal(t, 1, r.runs(write))
	})
}

func TestAWaitingQueryThatItsClientGivesUpNeverRuns(t *testing.T) {
	type row struct {
		leave              func(r *rig, q *client.Query)
		outcome, errorName string
	}
	each(t, map[string]row{
		"cancel by URL": {func(r *rig, q *client.Query) { r.cancel(q.NextURI()) }, "canceled", "USER_CANCELED"},
		"cancel by id":  {func(r *rig, q *client.Query) { r.cancel("/v1/query/" + q.ID()) }, "canceled", "USER_CANCELED"},
		"disconnect":    {func(r *rig, q *client.Query) { r.send(r.poll(q)).hangUp() }, "disconnected", "USER_CANCELED"},
		"silence":       {func(*rig, *client.Query) {}, "abandoned", "ABANDONED_QUERY"},
	}, func(t *testing.T, row row) {
		r := start(t, setup{down: true, settings: "cancel: {disconnect_grace: 0s, start_within: 1500ms}"})
		q := r.submit(write)
		row.leave(r, q)
		r.endsAs(q, row.outcome)
		r.up()
		r.AwaitLog("cluster is healthy")
		r.fails(q, row.errorName)
		assert.Empty(t, r.a.Queries())
		assert.Zero(t, r.Metric("gateway_queries_queued"))
	})
}

func TestAfterOutageWaitTheQueryFailsReadably(t *testing.T) {
	each(t, map[string]string{"at once": "0s", "after a wait": "300ms"}, func(t *testing.T, wait string) {
		r := start(t, setup{down: true, two: true, settings: impatient + "routing: {groups: {default: {outage_wait: " + wait + "}}}"})
		q := r.submit(quick)
		assert.Equal(t, "QUEUED", q.Last.Page.Stats.State, "some clients never look at the first page")
		message := r.fails(q, "NO_NODES_AVAILABLE")
		assert.Regexp(t, "a is starting, b is starting.*outage_wait.*has not run", message)
		assert.Equal(t, "application/json", q.Last.Header.Get("Content-Type"))
		assert.Equal(t, message, r.endsAs(q, "rejected").ErrorMessage)
		assert.Equal(t, http.StatusServiceUnavailable, r.get("/v1/info").Status)
	})
}

func TestAWaitingQueryWithAWrongPasswordIsRefusedAtItsHandOver(t *testing.T) {
	passwords := map[string]string{"test": "right", "gateway": "own"}
	r := alone(t, setup{Options: scripted.Options{Passwords: passwords}, down: true, cluster: "auth: {user: gateway, password: own}"})
	q := r.as(client.Options{Password: "wrong"}).submit(quick)
	r.up()
	assert.ErrorContains(t, q.Finish(r.ctx), "status 401")
	assert.Equal(t, "PERMISSION_DENIED", r.endsAs(q, "rejected").ErrorName)
}

// bearer returns the Authorization of a JWT.
func bearer(subject, signature string) string {
	return "Bearer e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"sub":"`+subject+`"}`)) + "." + signature
}

func TestAHandOverPrefersThePollsFresherToken(t *testing.T) {
	r := alone(t, setup{down: true})
	q := r.with("Authorization", bearer("test", "stale")).submit(quick)
	r.up()
	r.AwaitLog("cluster is healthy")
	r.with("Authorization", bearer("test", "fresh")).get(q.NextURI())
	assert.Equal(t, bearer("test", "fresh"), r.a.AwaitRequest(t, scripted.Submits).Header.Get("Authorization"))
}

func TestAGroupThatIsDownSpillsOnlyToItsFallback(t *testing.T) {
	r := alone(t, setup{two: true})
	r.b.Kill()
	configure := func(group string) {
		r.WriteConfig(fmt.Sprintf("clusters: [{name: a, url: %q}, {name: b, url: %q, group: etl}]\nrouting: {groups: {etl: {%s}}}", r.a.URL, r.b.URL, group))
		r.Reload()
	}
	etl := r.with("X-Trino-Routing-Group", "etl")

	configure("outage_wait: 0s")
	assert.Contains(t, r.fails(etl.submit(write), "NO_NODES_AVAILABLE"), `"etl"`)
	assert.Empty(t, r.a.Queries())
	configure("fallback: default")
	assert.Same(t, r.a, r.owner(etl.run(write)))
}

func TestAClusterFallsAfterThreeFailedProbesAndRisesOnceReady(t *testing.T) {
	r := alone(t, setup{settings: "health: {interval: 10ms, timeout: 1m}"})
	info := func(r scripted.Request) bool { return r.Path == "/v1/info" }
	r.a.Inject(info, 2, scripted.Refuse(500))
	r.a.Inject(info, 2, scripted.Pass()).AwaitHits(t, 2)
	assert.NotContains(t, r.Log(), "unhealthy")

	r.a.Kill()
	r.AwaitLog("cluster is unhealthy")
	r.a.SetStatus(func(s *scripted.Status) { s.Starting = true })
	r.a.Restart(t)
	r.AwaitLog("reason=starting")
	q := r.submit(quick)
	assert.Empty(t, r.a.Queries())
	r.up()
	r.finish(q)
}

func TestAffinityMovesOnlyTheUsersOfAClusterThatStops(t *testing.T) {
	r := alone(t, setup{two: true})
	r.addCoordinator()
	r.WriteConfig(r.config("routing: {groups: {default: {strategy: user_affinity}}}\nhealth: {interval: 50ms, timeout: 1m}"))
	r.Reload()
	r.awaitLogged("cluster is healthy", 3)
	homeOf := func(user int) *scripted.Coordinator {
		return r.owner(r.as(client.Options{User: fmt.Sprint("user", user)}).run(quick))
	}
	homes := make([]*scripted.Coordinator, 10)
	for user := range homes {
		homes[user] = homeOf(user)
	}
	for range 20 {
		assert.Same(t, homes[0], homeOf(0))
	}

	homes[0].Kill()
	moved := homeOf(0)
	r.AwaitLog("cluster is unhealthy")
	assert.Same(t, moved, homeOf(0))
	for user, home := range homes {
		if home != homes[0] {
			assert.Same(t, home, homeOf(user))
		}
	}
}

func TestAClusterAddedToTheFileIsUsedAndQueriesGoOn(t *testing.T) {
	r := alone(t, setup{settings: roundRobin})
	q := r.begin(slow)
	added := r.addCoordinator()
	r.WriteConfig(r.config(roundRobin))
	harness.Await(t, "the new cluster gets a query", func() bool { return r.owner(r.run(quick)) == added })
	r.release()
	assert.Same(t, r.a, r.owner(r.finish(q)))
}

func TestAConnectionCheckTakesNoSlotAndLeavesNoRecord(t *testing.T) {
	r := alone(t, setup{})
	for _, status := range []int{200, 401, 405} {
		r.a.Inject(scripted.Heads, 1, scripted.Refuse(status))
		assert.Equal(t, status, r.do("HEAD", "/v1/statement", "").Status)
	}
	assert.Empty(t, harness.Audit("submitted", r.Gateway))
	assert.Zero(t, r.Metric("gateway_queries_running"))
}
