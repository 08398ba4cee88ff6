package admin_test

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const tokens = "admin: {token: full-token, read_token: read-token}\n"

func bearer(token string) []string { return []string{"Authorization", "Bearer " + token} }

func basic(password string) []string {
	return []string{"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+password))}
}

func TestEachRouteNeedsItsToken(t *testing.T) {
	t.Parallel()
	s := start(t, tokens)
	for _, path := range []string{"/", "/assets/icon.svg", "/livez", "/readyz", "/metrics", "/openapi.yaml", "/trino-gateway/livez", "/trino-gateway/readyz"} {
		s.get(path).is(http.StatusOK)
	}
	for route, readable := range map[string]bool{
		"GET /api/v1/status": true, "GET /api/v1/clusters": true, "GET /api/v1/queries": true, "GET /api/v1/queries/x": true,
		"GET /api/v1/queues": true, "GET /api/v1/sessions/u/n": true, "POST /api/v1/route": true, "GET /api/v1/samples": true,
		"GET /gateway/backend/all": true, "GET /gateway/backend/active": true, "GET /entity/GATEWAY_BACKEND": true,

		"POST /api/v1/clusters/x/drain": false, "POST /api/v1/clusters/x/resume": false, "DELETE /api/v1/queries/x": false,
		"DELETE /api/v1/sessions/u/n": false, "POST /gateway/backend/activate/x": false, "POST /gateway/backend/deactivate/x": false,
		"GET /debug/pprof/goroutine": false,
	} {
		method, path, _ := strings.Cut(route, " ")
		for _, wrong := range [][]string{nil, bearer(""), bearer("full-toke"), bearer("full-token2"), basic(""), {"Authorization", "full-token"}} {
			s.call(method, path, "", wrong...).refuses(http.StatusUnauthorized, "unauthorized")
		}
		refusals := []int{http.StatusUnauthorized, http.StatusForbidden}
		assert.NotContains(t, refusals, s.call(method, path, "", bearer("full-token")...).status, route)
		assert.NotContains(t, refusals, s.call(method, path, "", basic("full-token")...).status, route)
		if read := s.call(method, path, "", bearer("read-token")...); readable {
			assert.NotContains(t, refusals, read.status, route)
		} else {
			read.refuses(http.StatusForbidden, "read_only")
		}
	}
	assert.Contains(t, s.call(http.MethodGet, "/debug/pprof/goroutine?debug=1", "", bearer("full-token")...).body, "goroutine profile")
	assert.Contains(t, s.get("/api/v1/status").header.Get("WWW-Authenticate"), "Bearer")
	assert.Contains(t, s.get("/gateway/backend/all").header.Get("WWW-Authenticate"), "Basic")
	assert.Empty(t, s.changes())
	assert.NotContains(t, s.Log(), "-token")
}

func TestATokenMayComeInUTF8OrLatin1(t *testing.T) {
	t.Parallel()
	s := start(t, "admin: {token: clé-secrète}")
	for _, header := range [][]string{bearer("clé-secrète"), basic("clé-secrète"), bearer("cl\xe9-secr\xe8te"), basic("cl\xe9-secr\xe8te")} {
		s.call(http.MethodGet, "/api/v1/status", "", header...).is(http.StatusOK)
	}
	s.call(http.MethodGet, "/api/v1/status", "", bearer("cl\xe8-secr\xe9te")...).refuses(http.StatusUnauthorized, "unauthorized")
}

func TestAnUnsetReadTokenMatchesNothing(t *testing.T) {
	t.Parallel()
	start(t, "admin: {token: full-token}").get("/api/v1/status").refuses(http.StatusUnauthorized, "unauthorized")
}

func TestStatusTellsWhatTheTokenMayDo(t *testing.T) {
	t.Parallel()
	s := start(t, tokens+"replica: r1")
	for token, canChange := range map[string]bool{"full-token": true, "read-token": false} {
		status := decode[map[string]any](s.call(http.MethodGet, "/api/v1/status", "", bearer(token)...))
		delete(status, "time")
		assert.Equal(t, map[string]any{
			"version": "test", "replica": "r1", "client_url": s.URL, "ready": true, "token_required": true, "can_change": canChange,
			"store": map[string]any{"kind": "memory", "up": true}, "default_dialect": "trino",
		}, status)
	}
}

func TestOtherSitesPagesAreRefused(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example"}, {"Origin", "null"}} {
		s.call(http.MethodPost, "/api/v1/clusters/one/drain", "", header...).refuses(http.StatusForbidden, "cross_site")
		s.call(http.MethodPost, "/gateway/backend/deactivate/one", "", header...).refuses(http.StatusForbidden, "cross_site")
		s.call(http.MethodGet, "/debug/pprof/heap", "", header...).refuses(http.StatusForbidden, "cross_site")
		s.call(http.MethodGet, "/", "", header...).is(http.StatusOK) // a link to the dashboard
	}
	s.call(http.MethodPost, "/api/v1/clusters/one/drain", "", "Sec-Fetch-Site", "cross-site", "X-Gateway-Dashboard", "1").refuses(http.StatusForbidden, "cross_site")
	preflight := s.call(http.MethodOptions, "/api/v1/clusters/one/drain", "", "Origin", "https://other.example", "Access-Control-Request-Headers", "x-gateway-dashboard")
	assert.Empty(t, preflight.is(http.StatusMethodNotAllowed).header.Get("Access-Control-Allow-Origin"))
	assert.Equal(t, "healthy", s.cluster().State)
	s.call(http.MethodPost, "/api/v1/clusters/one/drain", "", "Origin", s.AdminURL).is(http.StatusOK)
}

func TestOnlyATokenOpensThePortToOtherHostNames(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	for _, host := range []string{"other.example:8089", "localhost.example", "127.0.0.1.example"} {
		s.call(http.MethodGet, "/api/v1/queries", "", "Host", host).refuses(http.StatusForbidden, "foreign_host")
		s.call(http.MethodGet, "/metrics", "", "Host", host).refuses(http.StatusForbidden, "foreign_host")
	}
	for _, host := range []string{"localhost", "LOCALHOST:9", "127.0.0.1:9", "[::1]:9", "[::1]"} {
		s.call(http.MethodGet, "/api/v1/queries", "", "Host", host).is(http.StatusOK)
	}
	start(t, tokens).call(http.MethodGet, "/api/v1/queries", "", append(bearer("read-token"), "Host", "admin.example")...).is(http.StatusOK)
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	t.Parallel()
	s := start(t, "limits: {max_sql_size: 1KB, max_header_size: 1KB}")
	for params, want := range map[string]string{
		"usr=ann": `no parameter "usr"`, "state=done": `no state "done"`, "limit=0": "1 to 1000", "limit=1001": "1 to 1000", "limit=x": "1 to 1000",
		"cursor=x": "cursor", "user=a&user=b": "once", "text=" + strings.Repeat("x", 1025): "1024 bytes", "text=%zz": "cannot be read",
	} {
		assert.Contains(t, s.get("/api/v1/queries?"+params).refuses(http.StatusBadRequest, "bad_request"), want)
	}
	for body, want := range map[string]string{
		``: "must be JSON", `SELECT 1`: "must be JSON", `{"query": "x"}`: `"query"`, `{"sql": "x"}`: "user is missing",
		`{"user": "u", "sql": " "}`: "sql is missing", `{"user": "u", "sql": "x", "dialect": "hive"}`: "presto or trino",
	} {
		assert.Contains(t, s.call(http.MethodPost, "/api/v1/route", body).refuses(http.StatusBadRequest, "bad_request"), want)
	}
	s.call(http.MethodPost, "/api/v1/route", `{"sql": "`+strings.Repeat("x", 2048)+`"}`).refuses(http.StatusRequestEntityTooLarge, "too_large")

	assert.Contains(t, s.post("/v1/statement").refuses(http.StatusNotFound, "not_found"), s.URL)
	s.get("/api/v1/queries/no%20id").refuses(http.StatusNotFound, "not_found")
	s.delete("/api/v1/queries/20000101_000000_00000_aaaaa").refuses(http.StatusNotFound, "not_found")
	s.post("/api/v1/clusters/two/drain").refuses(http.StatusNotFound, "not_found")
	wrong := s.post("/api/v1/queries/x")
	wrong.refuses(http.StatusMethodNotAllowed, "method_not_allowed")
	assert.Equal(t, "GET, DELETE", wrong.header.Get("Allow"))
	assert.Empty(t, s.changes())
}

func TestTheOpenAPIFileIsServed(t *testing.T) {
	t.Parallel()
	assert.Equal(t, readFile(t, "internal/admin/openapi.yaml"), start(t, "").get("/openapi.yaml").body)
}
