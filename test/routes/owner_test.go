package routes_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
	"github.com/presto-gateway/gateway/test/harness"
)

// ownerOnB runs the queries of the user "owner" on b, one at a time, and those of others on a.
const ownerOnB = `
clusters: [{@a}, {@b, group: b, max_running: 1}]
routing: {rules: [{name: owner, when: 'user == "owner"', group: b}]}
`

func killQuery(id string) string {
	return fmt.Sprintf("CALL system.runtime.kill_query(query_id => '%s', message => 'enough')", id)
}

// startWaited returns a running query that has had to wait, and its first id.
func startWaited(owner user) (query *client.Query, gatewayID string) {
	ahead := owner.startSlow()
	query = owner.submit(slow)
	gatewayID = query.ID()
	_, err := ahead.Cancel(owner.t.Context())
	require.NoError(owner.t, err)
	require.NoError(owner.t, query.Until(owner.t.Context(), isRunning))
	require.NotEqual(owner.t, gatewayID, query.ID())
	return query, gatewayID
}

func TestOwner_EitherIDLeadsToTheQuerysCluster(t *testing.T) {
	s := newSite(t, "a", "b")
	g := s.gateway(ownerOnB)
	testEitherID(t, s, g, g)
}

func TestOwner_EitherIDLeadsToTheQuerysClusterFromAnotherReplica(t *testing.T) {
	s := newSite(t, "a", "b")
	g1, g2, _ := s.replicas(ownerOnB)
	testEitherID(t, s, g1, g2)
}

func testEitherID(t *testing.T, s *site, submitted, asked *harness.Gateway) {
	query, gatewayID := startWaited(connect(t, client.Options{User: "owner"}, submitted))
	other := connect(t, client.Options{}, asked)
	for i, id := range []string{query.ID(), gatewayID} {
		detail, err := other.Detail(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, query.ID(), detail.QueryID)

		assert.Equal(t, "b", other.run(killQuery(id)), "though b is full, and of another group")
		assert.Equal(t, i+1, s.at("b").Runs(killQuery(query.ID())))
	}
	assert.Equal(t, "b", other.run("EXECUTE IMMEDIATE 'CALL system.runtime.kill_query(''"+gatewayID+"'', ''x'')'"))

	assert.Equal(t, http.StatusNoContent, other.do(http.MethodDelete, "/v1/query/"+gatewayID).Status)
	s.at("b").AwaitCanceled(t, query.ID())
	assert.Empty(t, s.at("a").Requests(func(r scripted.Request) bool { return scripted.Submits(r) || r.QueryID() != "" }))
}

func TestOwner_KillQueryReachesADrainedCluster(t *testing.T) {
	g := newSite(t, "a", "b").gateway(aThenB)
	u := connect(t, client.Options{}, g)
	query := u.startSlow()
	operate(t, g, "drain")
	assert.Equal(t, "a", u.run(killQuery(query.ID())))
}

func TestOwner_KillQuerySaysWhyItCannotFollow(t *testing.T) {
	g := newSite(t, "presto", "trino").gateway(`clusters: [{@presto, max_running: 1}, {@trino}]`)
	presto, trino := connect(t, client.Options{Engine: client.Presto}, g), connect(t, client.Options{}, g)
	running, waiting := presto.startSlow(), presto.submit("SELECT 1")
	assert.Contains(t, trino.failure(killQuery(running.ID()), "GENERIC_USER_ERROR"), "runs on Presto")
	stranger := connect(t, client.Options{Engine: client.Presto, User: "stranger"}, g)
	assert.Contains(t, stranger.failure(killQuery(waiting.ID()), "PERMISSION_DENIED"), "has not started")
}

func TestOwner_KillQueryKillsTheCallersOwnWaitingQuery(t *testing.T) {
	s := newSite(t, "a", "b")
	g := s.gateway(ownerOnB)
	owner := connect(t, client.Options{User: "owner"}, g)
	owner.startSlow()
	waiting := owner.submit("SELECT 1")
	call, err := owner.Run(t.Context(), killQuery(waiting.ID()))
	require.NoError(t, err)
	assert.Equal(t, "CALL", call.Last.Page.UpdateType)
	assert.Equal(t, "ADMINISTRATIVELY_KILLED", client.ErrorName(waiting.Finish(t.Context())))
	assert.EqualValues(t, "killed", harness.AwaitEnded(waiting.ID(), g).Outcome)
	assert.EqualValues(t, "finished", harness.AwaitEnded(call.ID(), g).Outcome)
	assert.Len(t, s.at("b").Requests(scripted.Submits), 1)
	assert.Contains(t, string(owner.do(http.MethodGet, "/v1/query/"+call.ID()).Body), `"FINISHED"`)
}

func TestOwner_CredentialsThatNameNobodyMustBeTheSameToKillAWaitingQuery(t *testing.T) {
	g := newSite(t, "a", "b").gateway(ownerOnB)
	with := func(token string) client.Options {
		return client.Options{User: "owner", Header: http.Header{"Authorization": {"Bearer " + token}}}
	}
	owner, other := connect(t, with("own"), g), connect(t, with("other"), g)
	owner.startSlow()
	waiting := owner.submit("SELECT 1")
	_, err := other.Run(t.Context(), killQuery(waiting.ID()))
	assert.Equal(t, "PERMISSION_DENIED", client.ErrorName(err))
	assert.Equal(t, http.StatusForbidden, other.do(http.MethodDelete, "/v1/query/"+waiting.ID()).Status)
	assert.Contains(t, string(owner.do(http.MethodGet, "/v1/queryState/"+waiting.ID()).Body), "has not handed it")

	_, err = owner.Run(t.Context(), killQuery(waiting.ID()))
	require.NoError(t, err)
}

func TestOwner_KillQueryInATransactionKillsAWaitingQuery(t *testing.T) {
	g := newSite(t, "a", "b").gateway(ownerOnB)
	owner := connect(t, client.Options{User: "owner"}, g)
	owner.startSlow()
	waiting := owner.submit("SELECT 1")
	inTransaction := connect(t, client.Options{User: "owner", Header: http.Header{"X-Trino-Transaction-Id": {"7c9e6679-7425-40de-944b-e07fc1f90ae7"}}}, g)
	_, err := inTransaction.Run(t.Context(), killQuery(waiting.ID()))
	require.NoError(t, err)
	assert.Equal(t, "ADMINISTRATIVELY_KILLED", client.ErrorName(waiting.Finish(t.Context())))
}

func TestOwner_AnUnknownIDIsNotSentToAGuess(t *testing.T) {
	s := newSite(t, "a", "b")
	u := connect(t, client.Options{}, s.gateway(ownerOnB))
	const id = "20260101_000000_00001_abcde"
	assert.Equal(t, http.StatusGone, u.do(http.MethodGet, "/v1/query/"+id).Status)
	assert.Equal(t, http.StatusNotFound, u.do(http.MethodGet, "/ui/query.html?"+id).Status)
	for _, c := range s.coordinators {
		assert.Empty(t, c.Requests(func(r scripted.Request) bool { return strings.Contains(r.URI, id) }))
	}
}

func TestOwner_APartialCancelReachesItAndKeepsTheSlot(t *testing.T) {
	s := newSite(t, "a", "b")
	owner := connect(t, client.Options{User: "owner"}, s.gateway(ownerOnB))
	query := owner.startSlow()
	require.NoError(t, query.Until(t.Context(), func(page client.Page) bool { return page.PartialCancelURI != "" }))
	assert.Equal(t, http.StatusNoContent, owner.do(http.MethodDelete, query.Last.Page.PartialCancelURI).Status)
	assert.Len(t, s.at("b").Requests(scripted.Cancels), 1)
	assert.Empty(t, clusterOf(owner.submit("SELECT 1")), "the next query waits")
	s.release()
	require.NoError(t, query.Finish(t.Context()))
}

func TestOwner_UIAssetsComeFromTheClusterInView(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"a", "b"} {
		s.add(name, scripted.Options{Engine: scripted.Presto, Other: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprint(w, name)
		})})
	}
	g := s.gateway(ownerOnB)
	infoURI := connect(t, client.Options{Engine: client.Presto, User: "owner"}, g).submit("SELECT 1").Last.Page.InfoURI
	page := connect(t, client.Options{}, g).do(http.MethodGet, infoURI)
	assert.Equal(t, "b", string(page.Body))

	cookie, _, _ := strings.Cut(page.Header.Get("Set-Cookie"), ";")
	for want, headers := range map[string][][]string{
		"a": {nil},
		"b": {{"Cookie", cookie}, {"Referer", infoURI}, {"Referer", infoURI, "Cookie", "gateway_view=a"}},
	} {
		for _, h := range headers {
			options := sending(append(h, "X-Trino-User", "")...)
			assert.Equal(t, want, string(connect(t, options, g).do(http.MethodGet, "/ui/dist/query.js").Body), h)
		}
	}
}

func TestOwner_BothChallengesSurviveAndTheTokenPollStaysOnTheirCluster(t *testing.T) {
	s := newSite(t, "a")
	b := s.add("b", scripted.Options{Other: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"nextUri":"http://%s%s"}`, r.Host, r.URL.Path)
	})})
	b.Inject(scripted.Submits, 1, scripted.Handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Www-Authenticate"] = []string{`Basic realm="Trino"`, bearerChallenge(b.URL + "/oauth2")}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	g1, g2 := s.gateway(ownerOnB), s.gateway(ownerOnB)

	refusal, err := connect(t, client.Options{User: "owner"}, g1).Do(t.Context(), http.MethodPost, "/v1/statement", "SELECT 1")
	require.NoError(t, err)
	assert.Equal(t, http.StatusUnauthorized, refusal.Status)
	assert.Equal(t, []string{`Basic realm="Trino"`, bearerChallenge(g1.URL + "/oauth2/at/b")}, refusal.Header.Values("WWW-Authenticate"))

	u, poll := connect(t, client.Options{}, g2), g2.URL+"/oauth2/at/b/token/id"
	assert.JSONEq(t, `{"nextUri":"`+poll+`"}`, string(u.do(http.MethodGet, poll).Body))
	for _, stray := range []string{"/oauth2/at/c/token/id", "/oauth2/at/b/other", "/oauth2/callback?state=unmarked", "/oauth2/callback"} {
		assert.Equal(t, http.StatusNotFound, u.do(http.MethodGet, stray).Status, stray)
	}
}

func bearerChallenge(base string) string {
	return fmt.Sprintf(`Bearer x_redirect_server="%s/token/initiate/hash", x_token_server="%[1]s/token/id"`, base)
}
