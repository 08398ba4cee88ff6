package scripted_test

import (
	"encoding/json"
	"io"
	"math"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, options scripted.Options) (*scripted.Coordinator, *client.Client) {
	coordinator := scripted.Start(t, options)
	c := client.New(client.Options{Engine: coordinator.Engine, URLs: []string{coordinator.URL}})
	t.Cleanup(c.Close)
	return coordinator, c
}

func submit(t *testing.T, c *client.Client) *client.Query {
	query, err := c.Submit(t.Context(), "SELECT 1")
	require.NoError(t, err)
	return query
}

func TestEachFaultReachesTheClientAndThePollCanBeRepeated(t *testing.T) {
	for name, tc := range map[string]struct {
		effect  scripted.Effect
		want    string
		handled int
	}{
		"refused":         {scripted.Refuse(503), "status 503", 0},
		"not JSON":        {scripted.NotJSON(), "not a result page", 0},
		"reset before":    {scripted.ResetBefore(), syscall.ECONNRESET.Error(), 0},
		"reset after":     {scripted.ResetAfter(), syscall.ECONNRESET.Error(), 1},
		"chunked":         {scripted.Truncate(scripted.Chunked, -1), io.ErrUnexpectedEOF.Error(), 1},
		"content length":  {scripted.Truncate(scripted.ContentLength, 10), io.ErrUnexpectedEOF.Error(), 1},
		"close delimited": {scripted.Truncate(scripted.CloseDelimited, 10), "unexpected end of JSON", 1},
	} {
		t.Run(name, func(t *testing.T) {
			coordinator, c := start(t, scripted.Options{Engine: scripted.Presto})
			coordinator.Inject(scripted.Polls, 1, tc.effect)
			coordinator.Inject(scripted.Polls, 1, scripted.Truncate(scripted.Chunked, math.MaxInt))
			query := submit(t, c)
			require.ErrorContains(t, query.Finish(t.Context()), tc.want)
			require.Equal(t, tc.handled, coordinator.Runs("SELECT 1"))

			require.NoError(t, query.Finish(t.Context()))
			require.Len(t, query.Rows, 1)
			require.Equal(t, 1, coordinator.Runs("SELECT 1"))
		})
	}
}

func TestStalledAnswersArriveWholeOnceLifted(t *testing.T) {
	for _, effect := range []scripted.Effect{scripted.Stall(), scripted.StallAfter(), scripted.StallBody(10)} {
		coordinator, c := start(t, scripted.Options{})
		fault := coordinator.Inject(scripted.ExecutingPolls, scripted.UntilLifted, effect)
		query, done := submit(t, c), make(chan error)
		go func() { done <- query.Finish(t.Context()) }()
		fault.AwaitHits(t, 1)
		require.Equal(t, "RUNNING", coordinator.AwaitStarted(t, "SELECT 1").State)
		fault.Lift()
		require.NoError(t, <-done)
		require.Equal(t, 1, fault.Hits())
	}
}

func TestGatedQueriesCountAsRunningUntilTheyEnd(t *testing.T) {
	gate := make(chan struct{})
	coordinator, c := start(t, scripted.Options{Script: scripted.Always(scripted.Gated(gate))})
	first, second := submit(t, c), submit(t, c)
	for _, query := range []*client.Query{first, second, first} {
		_, err := query.Next(t.Context())
		require.NoError(t, err)
		require.Empty(t, query.Rows)
	}
	_, err := second.Cancel(t.Context())
	require.NoError(t, err)
	coordinator.AwaitCanceled(t, second.ID())
	coordinator.AwaitRunning(t, 1)
	close(gate)
	require.NoError(t, first.Finish(t.Context()))
	now, peak := coordinator.RunningFor("test")
	require.Equal(t, []int{0, 2}, []int{now, peak})
}

func TestGeneratedRowsSurviveAnyLayout(t *testing.T) {
	plan := scripted.Plan{Pages: []scripted.Page{{Generate: 2000}, {Generate: 1}}, KeyOrder: []string{"data", "stats"}, Indent: true}
	_, c := start(t, scripted.Options{Script: scripted.Always(plan)})
	query := submit(t, c)
	require.NoError(t, query.Until(t.Context(), func(page client.Page) bool { return page.Rows != nil }))
	require.True(t, strings.HasPrefix(string(query.Last.Body), "{\n  \"data\" : [[0,"))
	require.NoError(t, query.Finish(t.Context()))
	require.Len(t, query.Rows, 2001)
	for i, row := range query.Rows {
		require.Equal(t, scripted.GeneratedRow(i), row)
	}
}

func TestHeadIsAHeartbeatFromTrino475(t *testing.T) {
	_, c := start(t, scripted.Options{Version: "475"})
	query := submit(t, c)
	require.NoError(t, query.Until(t.Context(), func(page client.Page) bool { return page.Rows != nil }))
	previous := query.NextURI()
	_, err := query.Head(t.Context())
	require.NoError(t, err)
	detail, err := c.Detail(t.Context(), query.ID())
	require.NoError(t, err)
	require.Equal(t, "RUNNING", detail.State, "a GET of %s would have ended it", previous)
}

func TestPrestoRetryRunsUnderANewID(t *testing.T) {
	second := scripted.Rows([]any{"second"})
	plan := scripted.Plan{Error: &scripted.Error{Name: "REMOTE_HOST_GONE"}, Retry: &second}
	coordinator, c := start(t, scripted.Options{Engine: scripted.Presto, Script: scripted.Always(plan)})
	query := submit(t, c)
	firstID := query.ID()
	require.NoError(t, query.Finish(t.Context()))
	require.Equal(t, "second", query.Value())
	require.NotEqual(t, firstID, query.ID())
	require.Equal(t, 2, coordinator.Runs("SELECT 1"))
}

func TestSpooledSegmentsAreServedUntilAcknowledged(t *testing.T) {
	plan := scripted.Plan{Pages: []scripted.Page{{Segments: []scripted.Segment{{Rows: [][]any{{7}}}}}}}
	_, c := start(t, scripted.Options{Script: scripted.Always(plan)})
	query := submit(t, c)
	require.NoError(t, query.Until(t.Context(), func(page client.Page) bool { return page.Data != nil }))
	var data struct {
		Segments []struct{ URI, AckURI string }
	}
	require.NoError(t, json.Unmarshal(query.Last.Page.Data, &data))
	get := func(uri string) *client.Response {
		response, err := c.Do(t.Context(), http.MethodGet, uri, "")
		require.NoError(t, err)
		return response
	}
	require.Equal(t, "[[7]]", string(get(data.Segments[0].URI).Body))
	require.Equal(t, http.StatusOK, get(data.Segments[0].AckURI).Status)
	require.Equal(t, http.StatusNotFound, get(data.Segments[0].URI).Status)
}

func TestRestartForgetsQueries(t *testing.T) {
	ca := lab.NewCA(t)
	coordinator := scripted.Start(t, scripted.Options{TLS: ca.ServerConfig()})
	c := client.New(client.Options{Engine: client.Trino, URLs: []string{coordinator.URL}, TLS: ca.ClientConfig(), NewConnections: true})
	query := submit(t, c)
	coordinator.Kill()
	require.ErrorIs(t, query.Finish(t.Context()), syscall.ECONNREFUSED)
	coordinator.Restart(t)
	require.ErrorContains(t, query.Finish(t.Context()), "status 404")
}

func TestClientTakesItsURLsInTurn(t *testing.T) {
	a, b := scripted.Start(t, scripted.Options{}), scripted.Start(t, scripted.Options{})
	c := client.New(client.Options{Engine: client.Trino, URLs: []string{a.URL, b.URL}})
	defer c.Close()
	query := submit(t, c)
	require.ErrorContains(t, query.Finish(t.Context()), "status 404")
	require.Equal(t, query.NextURI(), a.URL+b.AwaitRequest(t, scripted.Polls).URI)
	_, err := query.Next(t.Context())
	require.NoError(t, err)
}
