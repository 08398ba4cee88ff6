package routes_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
)

func TestDialect_EachClientGetsItsOwnEngine(t *testing.T) {
	g := newSite(t, "presto", "trino").gateway(`clusters: [{@presto}, {@trino}]`)
	assert.Equal(t, map[string]int{"presto": 4}, connect(t, client.Options{Engine: client.Presto}, g).spread(4))
	assert.Equal(t, map[string]int{"trino": 4}, connect(t, client.Options{Engine: client.Trino}, g).spread(4))
}

func TestDialect_AClientWithNoUsableClusterIsToldWhy(t *testing.T) {
	s := newSite(t, "presto", "trino")
	presto := connect(t, client.Options{Engine: client.Presto}, s.gateway(`clusters: [{@trino}]`))
	assert.Contains(t, presto.failure("SELECT 1", "NO_NODES_AVAILABLE"), "translate: true")

	trino := connect(t, client.Options{}, s.gateway("clusters: [{@presto}]\nrouting: {groups: {default: {translate: true}}}"))
	assert.Contains(t, trino.failure("SELECT 1", "NO_NODES_AVAILABLE"), "only Presto clusters")
}

func TestDialect_TranslationRenamesTheHeadersOfEveryRequest(t *testing.T) {
	s := newSite(t, "trino")
	g := s.gateway("clusters: [{@trino}]\nrouting: {groups: {default: {translate: true}}}\nqueues: {default: {max_running: 1}}")
	u := connect(t, client.Options{Engine: client.Presto, User: "ada", KeepSession: true}, g)
	u.run("SET SESSION a = 'b'")

	running, held := u.startSlow(), u.submit("SELECT 'held'")
	assert.Equal(t, http.StatusOK, u.do(http.MethodGet, "/v1/query/"+running.ID()).Status)
	_, err := running.Cancel(t.Context())
	require.NoError(t, err)
	require.NoError(t, held.Finish(t.Context()))

	assert.Equal(t, "a=b", s.at("trino").AwaitStarted(t, "SELECT 'held'").Header.Get("X-Trino-Session"))
	for _, r := range s.at("trino").Requests(func(r scripted.Request) bool { return scripted.Submits(r) || r.QueryID() != "" }) {
		assert.Contains(t, []string{"ada", "gateway"}, r.Header.Get("X-Trino-User"), "%s %s", r.Method, r.Path)
		for name := range r.Header {
			assert.NotContains(t, name, "X-Presto-", "%s %s", r.Method, r.Path)
		}
	}
}
