package real_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit"
	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
)

// TestScriptedCoordinatorConforms makes the same assertions about scripted and real coordinators,
// so that what other tests learn from the first holds for the second.
func TestScriptedCoordinatorConforms(t *testing.T) {
	for _, engine := range testkit.Engines() {
		t.Run(string(engine)+"/scripted", func(t *testing.T) {
			coordinator := scripted.Start(t, scripted.Options{Engine: engine, Script: conformanceScript})
			checkConformance(t, engine, coordinator.URL, "SELECT * FROM slow")
		})
		t.Run(string(engine)+"/real", func(t *testing.T) {
			coordinator := lab.Coordinators(t, engine, 1)[0]
			checkConformance(t, engine, coordinator.URL, "SELECT count(*) FROM "+coordinator.SlowTable(t, 120))
		})
	}
}

func TestScriptedPasswordsConform(t *testing.T) {
	passwords := map[string]string{"ada": "right", "grace": "right"}
	for _, engine := range testkit.Engines() {
		t.Run(string(engine)+"/scripted", func(t *testing.T) {
			ca := lab.NewCA(t)
			secure := scripted.Start(t, scripted.Options{Engine: engine, Passwords: passwords, TLS: ca.ServerConfig(), Script: conformanceScript})
			secure.SetStatus(func(s *scripted.Status) { s.OwnQueriesOnly = true })
			plain := scripted.Start(t, scripted.Options{Engine: engine, Passwords: passwords, PasswordsNeedTLS: true})
			checkPasswordConformance(t, engine, ca, secure.URL, plain.URL)
		})
		t.Run(string(engine)+"/real", func(t *testing.T) {
			ca := lab.NewCA(t)
			coordinator := lab.StartCoordinator(t, engine, restricted(engine, lab.CoordinatorOptions{CA: ca, Passwords: passwords}))
			checkPasswordConformance(t, engine, ca, coordinator.URL, coordinator.HTTPURL)
		})
	}
}

func conformanceScript(s scripted.Statement) scripted.Plan {
	if plan, ok := followScript(s); ok {
		return plan
	}
	switch s.SQL {
	case "SELECT * FROM slow":
		return scripted.Gated(nil)
	case "SELECT 1 / 0":
		return scripted.Plan{Error: &scripted.Error{Name: "DIVISION_BY_ZERO", Code: 8}}
	}
	return scripted.Default(s)
}

func checkConformance(t *testing.T, engine testkit.Engine, url, slowSQL string) {
	for name, check := range map[string]func(conformance){
		"pages have the usual shape":           conformance.pageShape,
		"nothing runs before the first poll":   conformance.firstPoll,
		"only the latest token replays":        conformance.tokens,
		"HEAD advances the token":              conformance.head,
		"an earlier URL cancels":               conformance.cancel,
		"a cancel before the first poll":       conformance.earlyCancel,
		"a partial cancel ends in success":     conformance.partialCancel,
		"cancel and kill by id":                conformance.byID,
		"bad submissions are refused":          conformance.refusals,
		"URLs follow the Host header":          conformance.host,
		"session headers end the statement":    conformance.session,
		"transactions begin, abort and expire": conformance.transactions,
		"health and load routes":               conformance.health,
		"lists show open queries":              conformance.lists,
		"a detail has figures and a heartbeat": conformance.figures,
		"a query ends before its last page":    conformance.earlyEnd,
		"only Presto ends with rows unread":    conformance.unreadRows,
	} {
		t.Run(name, func(t *testing.T) {
			check(conformance{T: t, slowSQL: slowSQL, options: client.Options{Engine: engine, URLs: []string{url}}}.with(nil))
		})
	}
}

// conformance is one client of the coordinator under test.
type conformance struct {
	*testing.T
	options client.Options
	client  *client.Client
	slowSQL string
}

// with returns a client that sends these headers.
func (c conformance) with(header http.Header) conformance {
	c.options.Header = header
	c.client = client.New(c.options)
	c.Cleanup(c.client.Close)
	return c
}

func (c conformance) header(name string) string { return c.options.Engine.Header(name) }

func (c conformance) presto() bool { return c.options.Engine == testkit.Presto }

func (c conformance) either(presto, trino any) any {
	if c.presto() {
		return presto
	}
	return trino
}

func (c conformance) do(method, target, body string) *client.Response {
	response, err := c.client.Do(c.Context(), method, target, body)
	require.NoError(c, err)
	return response
}

func (c conformance) status(method, target string) int { return c.do(method, target, "").Status }

func (c conformance) submit(sql string) *client.Query {
	query, err := c.client.Submit(c.Context(), sql)
	require.NoError(c, err)
	return query
}

// run returns a statement's last page, whether or not it failed.
func (c conformance) run(sql string) *client.Response {
	query := c.submit(sql)
	require.NoError(c, query.Until(c.Context(), func(page client.Page) bool { return page.NextURI == "" }))
	return query.Last
}

// running returns a slow query that is past its first executing page, and the URIs polled so far.
func (c conformance) running() (query *client.Query, polled []string) {
	query = c.submit(c.slowSQL)
	c.Cleanup(func() { _, _ = c.client.Do(context.Background(), "DELETE", "/v1/query/"+query.ID(), "") })
	require.NoError(c, query.Until(c.Context(), func(page client.Page) bool {
		polled = append(polled, page.NextURI)
		return page.Stats.State == "RUNNING" && page.PartialCancelURI != "" &&
			len(polled) > 2 && strings.Contains(polled[len(polled)-3], "/executing/")
	}))
	return query, polled[:len(polled)-1]
}

// fails checks that a query ends with this error, in its last page and in its detail.
func (c conformance) fails(query *client.Query, name string, code int) {
	require.Equal(c, name, client.ErrorName(query.Finish(c.Context())))
	assert.Equal(c, "FAILED", query.Last.Page.Stats.State)
	assert.Equal(c, code, query.Last.Page.Error.Code)
	detail, err := c.client.Detail(c.Context(), query.ID())
	require.NoError(c, err)
	assert.Equal(c, "FAILED", detail.State)
	assert.Equal(c, name, detail.ErrorCode.Name)
	assert.Equal(c, query.Last.Page.Error.Type, detail.ErrorCode.Type)
	assert.Equal(c, query.Last.Page.Error.Message, detail.FailureInfo.Message)
}

func (c conformance) keys(document []byte) (keys []string) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	_, err := decoder.Token()
	require.NoError(c, err)
	for decoder.More() {
		key, err := decoder.Token()
		require.NoError(c, err)
		require.NoError(c, decoder.Decode(new(json.RawMessage)))
		keys = append(keys, key.(string))
	}
	return keys
}

func (c conformance) pageShape() {
	const id = `\d{8}_\d{6}_\d{5}_[a-z0-9]{5}`
	base := "^" + regexp.QuoteMeta(c.options.URLs[0])
	position := c.either(id+`/\d+\?slug=x[0-9a-f]{32}$`, id+`/y[0-9a-f]{40}/\d+$`).(string)
	order := []string{"id", "infoUri", "partialCancelUri", "nextUri", "columns", "data", "stats", "error", "warnings"}

	query := c.submit("SELECT 1")
	assert.Equal(c, []string{"id", "infoUri", "nextUri", "stats", "warnings"}, c.keys(query.Last.Body))
	assert.Equal(c, c.either("WAITING_FOR_PREREQUISITES", "QUEUED"), query.Last.Page.Stats.State)
	assert.Regexp(c, base+`/ui/query\.html\?`+id+"$", query.Last.Page.InfoURI)
	for !query.Done() {
		assert.Regexp(c, base+"/v1/statement/(queued|executing)/"+position, query.NextURI())
		page, err := query.Next(c.Context())
		require.NoError(c, err)
		keys := c.keys(page.Body)
		assert.Equal(c, slices.DeleteFunc(slices.Clone(order), func(key string) bool { return !slices.Contains(keys, key) }), keys)
		assert.Equal(c, len(page.Body)-1, bytes.IndexByte(page.Body, '\n'))
	}
	assert.Equal(c, "1", query.Value())
	assert.Equal(c, "FINISHED", query.Last.Page.Stats.State)
	c.fails(c.submit("SELECT 1 / 0"), "DIVISION_BY_ZERO", 8)
}

func (c conformance) firstPoll() {
	query := c.submit("SELECT 1")
	detail := "/v1/query/" + query.ID()
	assert.Equal(c, 410, c.status("GET", detail))
	assert.Equal(c, 204, c.status("DELETE", detail), "and it has no effect")
	require.NoError(c, query.Finish(c.Context()))
	assert.Equal(c, 200, c.status("GET", detail))
}

func (c conformance) tokens() {
	query, polled := c.running()
	latest, older := polled[len(polled)-1], polled[len(polled)-2]
	assert.Equal(c, string(query.Last.Body), string(c.do("GET", latest, "").Body))
	assert.Equal(c, 410, c.status("GET", older))
	future := regexp.MustCompile(`/\d+($|\?)`).ReplaceAllString(latest, "/999$1")
	assert.Equal(c, 404, c.status("GET", future))
	for _, method := range []string{"GET", "DELETE"} {
		wrongSlug := strings.NewReplacer("slug=x", "slug=x0", "/y", "/y0").Replace(latest)
		assert.Equal(c, 404, c.status(method, wrongSlug))
		assert.Equal(c, 404, c.status(method, strings.Replace(latest, query.ID(), "20000101_000000_00000_aaaaa", 1)))
	}

	query = c.submit("SELECT 1")
	require.NoError(c, query.Until(c.Context(), func(page client.Page) bool {
		latest = cmp.Or(page.NextURI, latest)
		return page.NextURI == ""
	}))
	assert.Equal(c, 204, c.status("DELETE", latest))
	replay, err := c.client.Poll(c.Context(), latest)
	require.NoError(c, err)
	assert.Equal(c, query.Last.Page, replay.Page)
}

func (c conformance) head() {
	query, polled := c.running()
	assert.Equal(c, 200, c.status("HEAD", query.NextURI()))
	assert.Equal(c, 410, c.status("GET", polled[len(polled)-1]))
}

func (c conformance) cancel() {
	query, polled := c.running()
	assert.Equal(c, 204, c.status("DELETE", polled[0]))
	assert.Equal(c, 204, c.status("DELETE", polled[0]))
	c.fails(query, "USER_CANCELED", 3)
}

func (c conformance) earlyCancel() {
	query := c.submit("SELECT 1")
	assert.Equal(c, c.either(500, 204), c.status("DELETE", query.NextURI()))
	assert.Equal(c, c.either("", "USER_CANCELED"), client.ErrorName(query.Finish(c.Context())))
}

func (c conformance) partialCancel() {
	query, _ := c.running()
	uri := query.Last.Page.PartialCancelURI
	assert.Regexp(c, c.either(`/v1/stage/`+query.ID()+`\.\d+$`, `/executing/partialCancel/`+query.ID()+`/\d+/y[0-9a-f]{40}/\d+$`), uri)
	assert.Equal(c, 204, c.status("DELETE", uri))
	require.NoError(c, query.Finish(c.Context()))
}

func (c conformance) byID() {
	query, _ := c.running()
	assert.Equal(c, 204, c.status("DELETE", "/v1/query/"+query.ID()))
	c.fails(query, "USER_CANCELED", 3)
	for verb, code := range map[string]int{"killed": 38, "preempted": 131080} {
		query, _ = c.running()
		route := "/v1/query/" + query.ID() + "/" + verb
		assert.Equal(c, c.either(200, 202), c.do("PUT", route, "enough").Status)
		assert.Equal(c, 409, c.do("PUT", route, "enough").Status)
		c.fails(query, "ADMINISTRATIVELY_"+strings.ToUpper(verb), code)
		assert.Equal(c, "Query "+verb+". Message: enough", query.Last.Page.Error.Message)
	}
	assert.Equal(c, 410, c.do("PUT", "/v1/query/20000101_000000_00000_aaaaa/killed", "enough").Status)
}

func (c conformance) refusals() {
	post := func(header http.Header, sql string) int {
		return c.with(header).do("POST", "/v1/statement", sql).Status
	}
	assert.Equal(c, 400, post(nil, ""))
	assert.Equal(c, 400, post(http.Header{c.header("Schema"): {"tiny"}}, "SELECT 1"))
	assert.Equal(c, c.either(400, 401), post(http.Header{c.header("User"): {""}}, "SELECT 1"))
	c.options.Password = "unexpected"
	assert.Equal(c, c.either(200, 401), post(nil, "SELECT 1"))
}

func (c conformance) host() {
	query, _ := c.running()
	page, err := c.with(http.Header{"Host": {"sql.test"}, "X-Forwarded-Proto": {"https"}}).client.Poll(c.Context(), query.NextURI())
	require.NoError(c, err)
	assert.Regexp(c, c.either("^https://sql.test/", "^http://sql.test/"), page.Page.NextURI)
	assert.Equal(c, !c.presto(), strings.Contains(page.Page.PartialCancelURI, "sql.test"))
	assert.Equal(c, string(page.Body), string(c.do("GET", query.NextURI(), "").Body), "a replay keeps its URLs")
}

func (c conformance) session() {
	c.options.KeepSession = true
	c = c.with(nil)
	for _, step := range []struct{ sql, updateType, header, value string }{
		{"USE tpch.tiny", "USE", "Set-Catalog", "tpch"},
		{"USE sf1", "USE", "Set-Schema", "sf1"},
		{"SET SESSION query_max_run_time = '10 m'", "SET SESSION", "Set-Session", "query_max_run_time=10+m"},
		{"RESET SESSION query_max_run_time", "RESET SESSION", "Clear-Session", "query_max_run_time"},
		{"PREPARE one FROM SELECT 1", "PREPARE", "Added-Prepare", "one=SELECT+1"},
		{"DEALLOCATE PREPARE one", "DEALLOCATE", "Deallocated-Prepare", "one"},
	} {
		query, err := c.client.Run(c.Context(), step.sql)
		require.NoError(c, err, step.sql)
		// The engines format a prepared statement, which leaves it with trailing newlines.
		assert.Equal(c, step.value, strings.ReplaceAll(query.Last.Header.Get(c.header(step.header)), "%0A", ""))
		assert.Equal(c, step.updateType, query.Last.Page.UpdateType)
		assert.Equal(c, c.either("true", ""), query.Value(), step.sql)
	}
}

func (c conformance) transactions() {
	in := func(id string) conformance { return c.with(http.Header{c.header("Transaction-Id"): {id}}) }
	begin := func() conformance {
		id := in("NONE").run("START TRANSACTION").Header.Get(c.header("Started-Transaction-Id"))
		require.Len(c, id, 36)
		return in(id)
	}
	cleared := func(page *client.Response) bool { return page.Header.Get(c.header("Clear-Transaction-Id")) == "true" }
	c.fails(c.submit("START TRANSACTION"), "INCOMPATIBLE_CLIENT", 27)
	c.fails(in("NONE").submit("COMMIT"), "NOT_IN_TRANSACTION", 21)

	ended := begin()
	assert.Nil(c, ended.run("SELECT 1").Page.Error)
	assert.True(c, cleared(ended.run("COMMIT")))
	late := ended.submit("SELECT 1")
	c.fails(late, "UNKNOWN_TRANSACTION", 20)
	assert.False(c, cleared(late.Last))
	assert.True(c, cleared(ended.run("ROLLBACK")))

	aborted := begin()
	c.fails(aborted.submit("SELECT 1 / 0"), "DIVISION_BY_ZERO", 8)
	c.fails(aborted.submit("SELECT 1"), "TRANSACTION_ALREADY_ABORTED", 22)
	commit := aborted.run("COMMIT")
	assert.NotNil(c, commit.Page.Error)
	if c.presto() { // on Trino it is a race, which the header usually loses
		assert.True(c, cleared(commit))
	}
	c.fails(aborted.submit("SELECT 1"), "UNKNOWN_TRANSACTION", 20)
}

func (c conformance) health() {
	assert.Regexp(c, `^\{"nodeVersion":\{"version":"`+c.either(`0\.284`, "434").(string)+`.*"coordinator":true,"starting":false`, string(c.do("GET", "/v1/info", "").Body))
	assert.JSONEq(c, `"ACTIVE"`, string(c.do("GET", "/v1/info/state", "").Body))
	assert.Equal(c, c.either(200, 404), c.status("GET", "/v1/cluster"))
	assert.Equal(c, c.either(404, 200), c.status("GET", "/metrics"))
	if c.presto() {
		assert.Contains(c, string(c.do("GET", "/v1/cluster", "").Body), `"activeWorkers":1,`)
		return
	}
	assert.Contains(c, string(c.do("GET", "/metrics", "").Body), "\ntrino_metadata_name_DiscoveryNodeManager_ActiveNodeCount 1.0\n")
	assert.Equal(c, 401, c.status("GET", "/ui/api/stats"))
	login := c.with(http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}).do("POST", "/ui/login", "username=test&password=")
	cookie, _, _ := strings.Cut(login.Header.Get("Set-Cookie"), ";")
	assert.Contains(c, string(c.with(http.Header{"Cookie": {cookie}}).do("GET", "/ui/api/stats", "").Body), `"activeWorkers":1,`)
}

func checkPasswordConformance(t *testing.T, engine testkit.Engine, ca *lab.CA, secureURL, plainURL string) {
	as := func(url, password string) conformance {
		options := client.Options{Engine: engine, URLs: []string{url}, TLS: ca.ClientConfig(), User: "ada", Password: password}
		return conformance{T: t, options: options}.with(nil)
	}
	right, wrong, anonymous := as(secureURL, "right"), as(secureURL, "wrong"), as(secureURL, "")
	for _, c := range []conformance{wrong, anonymous} {
		refusal := c.do("POST", "/v1/statement", "SELECT 1")
		assert.Equal(t, 401, refusal.Status)
		assert.Equal(t, `Basic realm="`+engine.Title()+`"`, refusal.Header.Get("WWW-Authenticate"))
	}
	const unknownQuery = "/v1/query/20000101_000000_00000_aaaaa"
	assert.Equal(t, 410, right.status("GET", unknownQuery))
	assert.Equal(t, 401, wrong.status("GET", unknownQuery))
	assert.Equal(t, 401, wrong.status("GET", "/v1/queryState"))
	grace := right
	grace.options.User = "grace"
	right.ownQueue(grace.with(nil))

	assert.Equal(t, right.either(401, 200), anonymous.status("GET", "/v1/info"))
	assert.Equal(t, right.either(401, 200), anonymous.status("GET", right.submit("SELECT 1").NextURI()))
	assert.Equal(t, right.either(200, 403), as(plainURL, "wrong").do("POST", "/v1/statement", "SELECT 1").Status)
	impostor := right.with(http.Header{engine.Header("User"): {"grace"}}).submit("SELECT 1").Finish(t.Context())
	if engine == testkit.Trino {
		assert.Equal(t, "PERMISSION_DENIED", client.ErrorName(impostor))
	} else {
		assert.NoError(t, impostor, "by default Presto lets any principal act as any user")
	}
}
