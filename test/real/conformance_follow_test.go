package real_test

import (
	"encoding/json"
	"net/http"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit"
	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
	"github.com/presto-gateway/gateway/test/harness"
)

// The checks in this file are about what a coordinator tells of a query besides its pages.

const (
	earlySQL      = "SELECT 2"
	earlyWriteSQL = "INSERT INTO blackhole.default.conformance VALUES 1"
	heldSource    = "held"
)

// followScript returns the plans that these checks need.
func followScript(s scripted.Statement) (plan scripted.Plan, ok bool) {
	switch {
	case s.Header.Get(s.Engine.Header("Source")) == heldSource:
		return scripted.Plan{Queue: make(chan struct{})}, true
	case s.SQL == earlySQL:
		return scripted.Plan{Pages: []scripted.Page{{Rows: [][]any{{2}}}}, EndsEarly: true}, true
	case s.SQL == earlyWriteSQL:
		return scripted.Plan{Pages: []scripted.Page{{Rows: [][]any{{1}}}}, EndsEarly: true, UpdateType: "INSERT", UpdateCount: new(int64(1))}, true
	case s.SQL == twoPagesSQL:
		return scripted.Plan{Pages: []scripted.Page{{Generate: 1}, {Generate: twoPagesRows - 1}}, EndsEarly: true}, true
	}
	return plan, false
}

// The result of twoPagesSQL is too large for one page, and fits Presto's buffer.
const (
	twoPagesSQL  = "SELECT * FROM tpch.tiny.lineitem"
	twoPagesRows = 60175
)

// restricted never starts a query from heldSource, and on Trino lets users see only their own queries.
func restricted(engine testkit.Engine, options lab.CoordinatorOptions) lab.CoordinatorOptions {
	options.Plugins = []string{"resource-group-managers"}
	options.Files = map[string]string{
		"etc/resource-groups.properties": "resource-groups.configuration-manager=file\nresource-groups.config-file=etc/groups.json\n",
		"etc/groups.json": `{
			"rootGroups": [
				{"name": "held", "softMemoryLimit": "100%", "hardConcurrencyLimit": 0, "maxQueued": 10},
				{"name": "rest", "softMemoryLimit": "100%", "hardConcurrencyLimit": 100, "maxQueued": 10}],
			"selectors": [{"source": "` + heldSource + `", "group": "held"}, {"group": "rest"}]}`,
	}
	if engine == testkit.Trino {
		options.Files["etc/access-control.properties"] = "access-control.name=file\nsecurity.config-file=etc/rules.json\n"
		options.Files["etc/rules.json"] = `{"queries": [{"allow": ["execute"]}]}`
	}
	return options
}

func (c conformance) detail(query *client.Query) client.Detail {
	detail, err := c.client.Detail(c.Context(), query.ID())
	require.NoError(c, err)
	return detail
}

// awaitFinal returns a query's detail once its figures are final, without polling it.
func (c conformance) awaitFinal(query *client.Query) (detail client.Detail) {
	harness.Await(c, "the figures are final", func() bool {
		detail = c.detail(query)
		return detail.FinalQueryInfo
	})
	return detail
}

// listed is an entry of either list.
type listed struct {
	QueryID, State, QueryState string
	Progress                   *struct{ CPUTimeMillis, QueuedTimeMillis, ElapsedTimeMillis *int64 }
	QueryStats                 struct{ TotalCPUTime, QueuedTime string }
}

// find returns a query's entry in a list, or nil.
func (c conformance) find(route string, query *client.Query) *listed {
	response := c.do("GET", route, "")
	require.Equal(c, 200, response.Status)
	var list []*listed
	require.NoError(c, json.Unmarshal(response.Body, &list))
	for _, entry := range list {
		if entry.QueryID == query.ID() {
			return entry
		}
	}
	return nil
}

func (c conformance) lists() {
	assert.Nil(c, c.find("/v1/queryState", c.submit("SELECT 1")), "before its first poll")
	query, _ := c.running()
	entry := c.find("/v1/queryState", query)
	require.NotNil(c, entry)
	assert.Equal(c, "RUNNING", entry.QueryState)
	require.NotNil(c, entry.Progress)
	assert.NotContains(c, []*int64{entry.Progress.CPUTimeMillis, entry.Progress.QueuedTimeMillis, entry.Progress.ElapsedTimeMillis}, (*int64)(nil))

	entry = c.find("/v1/query?state=RUNNING&state=QUEUED", query)
	require.NotNil(c, entry)
	assert.Equal(c, "RUNNING", entry.State)
	assert.Regexp(c, durationSyntax, entry.QueryStats.TotalCPUTime)
	assert.Nil(c, c.find("/v1/query?state=QUEUED&state=RUNNING", query), "only the first state counts")

	c.do("PUT", "/v1/query/"+query.ID()+"/killed", "enough")
	assert.Equal(c, "ADMINISTRATIVELY_KILLED", c.awaitFinal(query).ErrorCode.Name)
	assert.Nil(c, c.find("/v1/queryState", query))
	assert.Equal(c, c.presto(), c.find("/v1/queryState?includeAllQueries=true", query) != nil)
	assert.NotNil(c, c.find("/v1/query", query))
}

const durationSyntax, sizeSyntax = `^\d+\.\d\d(ns|us|ms|s|m)$`, `^[\d.]+[kM]?B$`

func (c conformance) figures() {
	query, _ := c.running()
	before := c.detail(query)
	stats := before.QueryStats
	assert.False(c, before.FinalQueryInfo)
	for _, duration := range []string{stats.ElapsedTime, stats.QueuedTime, stats.TotalCPUTime} {
		assert.Regexp(c, durationSyntax, duration)
	}
	for _, size := range []string{stats.RawInputDataSize, stats.ProcessedInputDataSize, stats.PeakUserMemoryReservation} {
		assert.Regexp(c, sizeSyntax, size)
	}
	assert.NotNil(c, stats.RawInputPositions)
	assert.NotNil(c, stats.ProcessedInputPositions)
	assert.False(c, stats.CreateTime.IsZero() || stats.LastHeartbeat.Before(stats.CreateTime))

	c.find("/v1/queryState", query)
	assert.Equal(c, stats.LastHeartbeat, c.detail(query).QueryStats.LastHeartbeat, "only a poll is a heartbeat")
	_, err := query.Next(c.Context())
	require.NoError(c, err)
	assert.True(c, c.detail(query).QueryStats.LastHeartbeat.After(stats.LastHeartbeat))
}

func (c conformance) earlyEnd() {
	c.run("CREATE TABLE IF NOT EXISTS blackhole.default.conformance (x bigint)")
	for sql, updateType := range map[string]string{earlySQL: "", earlyWriteSQL: "INSERT"} {
		query := c.submit(sql)
		require.NoError(c, query.Until(c.Context(), func(page client.Page) bool { return page.Rows != nil }))
		assert.Equal(c, updateType != "", query.Last.Page.UpdateCount != nil, "the count comes with the row")
		detail := c.awaitFinal(query)
		assert.Equal(c, []string{"FINISHED", updateType}, []string{detail.State, detail.UpdateType})
		assert.Equal(c, new(int64(1)), detail.QueryStats.OutputPositions)
		require.NoError(c, query.Finish(c.Context()))
		assert.Equal(c, updateType != "", query.Last.Page.UpdateCount != nil)
	}
	query := c.submit("SET SESSION query_max_run_time = '10m'")
	require.NoError(c, query.Finish(c.Context()))
	assert.Equal(c, new(int64(0)), c.awaitFinal(query).QueryStats.OutputPositions)
}

func (c conformance) unreadRows() {
	query := c.submit(twoPagesSQL)
	require.NoError(c, query.Until(c.Context(), func(page client.Page) bool { return page.Rows != nil }))
	require.Less(c, len(query.Rows), twoPagesRows)
	if c.presto() {
		assert.Equal(c, "FINISHED", c.awaitFinal(query).State)
	} else {
		assert.NotEqual(c, "FINISHED", c.detail(query).State)
	}
	require.NoError(c, query.Finish(c.Context()))
	assert.Len(c, query.Rows, twoPagesRows)
}

// ownQueue needs a restricted coordinator, and another user of it.
func (c conformance) ownQueue(other conformance) {
	query := c.with(http.Header{c.header("Source"): {heldSource}}).submit("SELECT 1")
	require.NoError(c, query.Until(c.Context(), func(page client.Page) bool { return page.Stats.QueuedTimeMillis >= 100 }))
	assert.Equal(c, "QUEUED", query.Last.Page.Stats.State)
	assert.Contains(c, query.NextURI(), "/queued/")
	entry := c.find("/v1/queryState", query)
	require.NotNil(c, entry)
	assert.Equal(c, "QUEUED", entry.QueryState)
	assert.Nil(c, entry.Progress)
	assert.Equal(c, c.presto(), c.find("/v1/queryState?includeAllQueryProgressStats=true", query).Progress != nil)
	assert.Equal(c, c.presto(), c.detail(query).QueryStats.LastHeartbeat.IsZero())

	for _, route := range []string{"/v1/queryState", "/v1/query?state=QUEUED"} {
		assert.Equal(c, c.presto(), other.find(route, query) != nil, route)
	}
	assert.Equal(c, c.either(200, 403), other.status("GET", "/v1/query/"+query.ID()))

	assert.Equal(c, 204, c.status("DELETE", query.NextURI()))
	c.fails(query, "USER_CANCELED", 3)
	if c.presto() {
		assert.NotContains(c, c.keys(c.do("GET", "/v1/query/"+query.ID(), "").Body), "finalQueryInfo")
	} else {
		c.awaitFinal(query)
	}
}
