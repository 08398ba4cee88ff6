package routes_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
	"github.com/presto-gateway/gateway/test/harness"
)

func TestRules_DenyRefusesWhereverItStandsAndHoweverTheStatementIsWrapped(t *testing.T) {
	s := newSite(t, "a")
	g := s.gateway(`
clusters: [{@a}]
routing:
  rules:
    - {name: everything, when: "true", group: default}
    - {name: no-drops, when: 'statement == "DROP" && "prod" in catalogs && user != "admin"', deny: Ask the data team.}`)
	u := connect(t, sending("X-Trino-Catalog", "prod", "X-Trino-Schema", "web", "X-Trino-Prepared-Statement", "p=DROP+TABLE+hits"), g)

	for _, sql := range []string{"/* x */ drop table hits", "EXECUTE p", "EXECUTE IMMEDIATE 'DROP TABLE hits'"} {
		assert.Contains(t, u.failure(sql, "PERMISSION_DENIED"), "Ask the data team.")
	}
	assert.Empty(t, s.at("a").Requests(scripted.Submits))
	query, _ := u.Run(t.Context(), "DROP TABLE hits")
	ended := harness.AwaitEnded(query.ID(), g)
	assert.Equal(t, []string{"no-drops", "rejected", "prod.web.hits"}, []string{ended.Rule, string(ended.Outcome), ended.Tables[0]})

	u.run("DROP TABLE test.web.hits")
	u.run("this is ((( no SQL '")
	connect(t, client.Options{User: "admin"}, g).run("DROP TABLE prod.web.hits")
}

func TestRules_InAnotherLetterCaseWorkAndImpossibleOnesAreLogged(t *testing.T) {
	s := newSite(t, "a", "b")
	const config = `
clusters: [{@a}, {@b, group: b}]
routing: {rules: [{when: 'statement in ["Insert", "UPSERT"]', group: b}]}`
	g := s.gateway(config)
	assert.Equal(t, "b", connect(t, client.Options{}, g).run("INSERT INTO t VALUES 1"))
	g.AwaitLog("UPSERT")

	g.WriteConfig(s.config(config + "\nqueues: {users: {fin_%: {max_running: 1}}}"))
	g.Reload()
	g.AwaitLog("queues.users.fin_%")
}

func TestRules_ChooseTheGroupBeforeTheHeaderDoes(t *testing.T) {
	g := newSite(t, "adhoc", "batch", "bi").gateway(`
clusters: [{@adhoc}, {@batch, group: batch}, {@bi, group: bi}]
routing:
  groups: {bi: {allow_header: false}}
  rules:
    - {name: notebooks, when: 'source == "jupyter"', session_properties: {query_max_run_time: 1m}}
    - {name: loads, when: 'statement == "INSERT"', group: batch}
    - {name: bi, when: '"bi" in tags && in_cidr(client_ip, "127.0.0.0/8")', group: bi}
    - {name: big, when: 'session["size"] == "very big" || headers["x-team"] == "etl"', group: batch}`)
	const group, insert = "X-Trino-Routing-Group", "INSERT INTO t VALUES 1"
	for _, c := range []struct {
		want, sql string
		headers   []string
	}{
		{"adhoc", "SELECT 1", nil},
		{"batch", insert, []string{"X-Trino-Client-Tags", "bi"}},
		{"batch", insert, []string{group, "default"}},
		{"batch", "SELECT 1", []string{group, "BATCH"}},
		{"batch", "SELECT 1", []string{"X-Presto-Routing-Group", "batch"}},
		{"bi", "SELECT 1", []string{"X-Trino-Client-Tags", "x, bi", group, "unknown"}},
		{"batch", "SELECT 1", []string{"X-Trino-Session", "size=very+big"}},
		{"batch", "SELECT 1", []string{"X-Team", "etl"}},
		{"adhoc", insert, []string{"X-Trino-Source", "jupyter"}},
		{"batch", "SELECT 1", []string{"X-Trino-Source", "jupyter", group, "batch"}},
	} {
		assert.Equal(t, c.want, connect(t, sending(c.headers...), g).run(c.sql), "%s with %q", c.sql, c.headers)
	}

	for _, refused := range []string{"bi", "bacth"} {
		_, err := connect(t, sending(group, refused), g).Run(t.Context(), "SELECT 1")
		assert.ErrorContains(t, err, `"`+refused+`"`)
		assert.ErrorContains(t, err, "batch", "it lists the open groups")
	}
}

func TestRules_SeeAStoredSessionsProperties(t *testing.T) {
	g := newSite(t, "a", "b").gateway(`
clusters: [{@a}, {@b, group: big}]
routing: {rules: [{name: big, when: 'session["size"] == "big"', group: big}]}`)
	u := connect(t, sending("X-Gateway-Session", "mine"), g)
	assert.Equal(t, "a", u.run("SET SESSION size = 'big'"))
	assert.Equal(t, "b", u.run("SELECT 1"))
}

func TestRules_RouteNonASCIITextAlikeUnderAnyContentType(t *testing.T) {
	s := newSite(t, "a", "b")
	g := s.gateway(`
clusters: [{@a}, {@b, group: b}]
routing: {rules: [{name: b, when: '"c.s.größe" in tables', group: b}]}`)
	const sql = `SELECT '日本 100% a+b&c=d' FROM c.s."Größe"`
	assert.Equal(t, "b", connect(t, client.Options{}, g).run(sql))
	for _, contentType := range []string{"text/plain", "application/x-www-form-urlencoded"} {
		assert.Equal(t, "b", connect(t, sending("Content-Type", contentType), g).run(sql))
	}
	assert.Equal(t, 3, s.at("b").Runs(sql))
}

func TestRules_PropertiesSuitTheClustersEngineAndYieldToTheClients(t *testing.T) {
	s := newSite(t, "presto", "trino", "translated")
	g := s.gateway(`
clusters: [{@presto}, {@trino}, {@translated, group: moved}]
routing:
  groups: {moved: {translate: true}}
  rules:
    - name: all
      when: "true"
      session_properties: {shared: "a, b=c", own: rule, overridden: shared}
      presto_properties: {overridden: presto}
      trino_properties: {overridden: trino}`)
	for cluster, options := range map[string]client.Options{
		"trino":      sending("X-Trino-Session", "own=client"),
		"presto":     {Engine: client.Presto, Header: http.Header{"X-Presto-Session": {"own=client"}}},
		"translated": {Engine: client.Presto, Header: http.Header{"X-Presto-Session": {"own=client"}, "X-Presto-Routing-Group": {"moved"}}},
	} {
		require.Equal(t, cluster, connect(t, options, g).run("SELECT 1"))
		engine := s.at(cluster).Engine
		sent := s.at(cluster).Queries()[0].Header.Values(engine.Header("Session"))
		assert.ElementsMatch(t, []string{"own=client", "shared=a%2C+b%3Dc", "overridden=" + string(engine)}, strings.Split(strings.Join(sent, ","), ","), cluster)
	}
}

func TestRules_OnDisconnectIgnoreKeepsAQueryForAClientThatComesBack(t *testing.T) {
	t.Parallel()
	const grace = 300 * time.Millisecond
	s := newSite(t, "a")
	g := s.gateway(`
clusters: [{@a}]
cancel: {disconnect_grace: ` + grace.String() + `}
routing: {rules: [{name: loads, when: 'user == "etl"', cancel: {on_disconnect: ignore}}]}`)
	dropPoll := func(query *client.Query) {
		stall := s.at("a").Inject(scripted.ForQuery(query.ID(), scripted.Polls), 1, scripted.Stall())
		polling, hangUp := context.WithCancel(t.Context())
		dropped := make(chan error)
		go func() { _, err := query.Next(polling); dropped <- err }()
		stall.AwaitHits(t, 1)
		hangUp()
		require.ErrorIs(t, <-dropped, context.Canceled)
		t.Cleanup(stall.Lift)
	}

	kept := connect(t, client.Options{User: "etl"}, g).startSlow()
	dropPoll(kept)
	for range 2 { // each takes a grace, and shows that the rule makes the difference
		other := connect(t, client.Options{}, g).startSlow()
		dropPoll(other)
		s.at("a").AwaitCanceled(t, other.ID())
	}

	s.release()
	require.NoError(t, kept.Finish(t.Context()))
	assert.Equal(t, "1", kept.Value())
}
