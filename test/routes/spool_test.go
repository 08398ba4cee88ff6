package routes_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
)

func TestSpool_CoordinatorURLsLeadThroughTheGatewayAndStorageURLsStay(t *testing.T) {
	const storage = "https://storage.invalid/bucket/a%2Fb?X-Amz-Signature=1%2B2&x=y" // never fetched
	s := newSite(t, "a")
	b := s.add("b", scripted.Options{Version: "476", Script: scripted.Always(scripted.Plan{
		Columns: []scripted.Column{{Name: "x", Type: "bigint"}},
		Pages: []scripted.Page{{Segments: []scripted.Segment{
			{Rows: [][]any{{1}}},
			{Rows: [][]any{{2}}, StorageURL: storage},
			{Rows: [][]any{{3}}, RedirectURL: storage},
			{Rows: [][]any{{4}}, Inline: true},
		}}},
	})})
	g := s.gateway(ownerOnB)
	u := connect(t, client.Options{User: "owner", NewConnections: true}, g)
	query := u.submit("SELECT x FROM t")
	require.NoError(t, query.Until(t.Context(), func(page client.Page) bool { return page.Data != nil }))
	assert.NotContains(t, string(query.Last.Body), b.Addr)
	var data struct {
		Segments []struct {
			URI, AckURI string
			Data        []byte
		}
	}
	require.NoError(t, json.Unmarshal(query.Last.Page.Data, &data))
	hosted, stored, redirected, inline := data.Segments[0], data.Segments[1], data.Segments[2], data.Segments[3]

	// Segments outlive their query, and the gateway's process.
	require.NoError(t, query.Finish(t.Context()))
	g.Restart()

	assert.JSONEq(t, "[[1]]", string(u.do(http.MethodGet, hosted.URI).Body))
	assert.Equal(t, storage, stored.URI)
	redirect := u.do(http.MethodGet, redirected.URI)
	assert.Equal(t, http.StatusSeeOther, redirect.Status)
	assert.Equal(t, storage, redirect.Header.Get("Location"))
	assert.JSONEq(t, "[[4]]", string(inline.Data))

	bare, _, _ := strings.Cut(hosted.AckURI, "?")
	assert.Equal(t, http.StatusNotFound, u.do(http.MethodGet, bare).Status)
	for _, ack := range []string{hosted.AckURI, stored.AckURI, redirected.AckURI} {
		assert.Equal(t, http.StatusOK, u.do(http.MethodGet, ack).Status)
	}
	assert.Len(t, b.Requests(func(r scripted.Request) bool { return strings.HasPrefix(r.Path, "/v1/spooled/ack/") }), 3)
	assert.Equal(t, http.StatusNotFound, u.do(http.MethodGet, hosted.URI).Status, "it is gone once acknowledged")
}

func TestHeartbeat_ReachesOnlyACoordinatorThatKnowsIt(t *testing.T) {
	for version, heads := range map[string]int{"434": 0, "476": 1} {
		s := newSite(t)
		a := s.add("a", scripted.Options{Version: version})
		query := connect(t, client.Options{}, s.gateway(`clusters: [{@a}]`)).startSlow()
		s.release()
		response, err := query.Head(t.Context())
		require.NoError(t, err)
		assert.Equal(t, http.StatusOK, response.Status)
		assert.Len(t, a.Requests(scripted.Heads), heads, version)
		require.NoError(t, query.Finish(t.Context()))
		assert.Equal(t, "1", query.Value())
	}
}
