// Package admin_test drives the admin port, the audit log and the metrics of running gateways.
package admin_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/testkit"
	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
	"github.com/presto-gateway/gateway/test/harness"
)

// scene is a gateway in front of the cluster "one". There, SQL with "slow" runs
// until release, SQL with "held" stays in its queue until then, and SQL with "broken" fails.
type scene struct {
	*harness.Gateway
	t           testing.TB
	coordinator *scripted.Coordinator
	release     func()
	config      string
	spec        routers.Router
}

// start adds config to a file that has just listed the cluster, so it may begin with more of its keys.
func start(t testing.TB, config string) *scene {
	t.Helper()
	gate := make(chan struct{})
	s := &scene{t: t, release: sync.OnceFunc(func() { close(gate) })}
	s.coordinator = scripted.Start(t, scripted.Options{Engine: testkit.Trino, Script: func(st scripted.Statement) scripted.Plan {
		switch {
		case strings.Contains(st.SQL, "slow"):
			plan := scripted.Gated(gate)
			if strings.HasPrefix(st.SQL, "INSERT") {
				plan.UpdateType, plan.UpdateCount = "INSERT", new(int64(1))
			}
			return plan
		case strings.Contains(st.SQL, "held"):
			return scripted.Plan{Queue: gate}
		case strings.Contains(st.SQL, "broken"):
			return scripted.Plan{Error: &scripted.Error{Name: "SYNTAX_ERROR", Message: "it is broken"}}
		}
		return scripted.Default(st)
	}})
	s.config = fmt.Sprintf("clusters:\n- name: one\n  url: %s\n%s", s.coordinator.URL, config)

	doc, err := openapi3.NewLoader().LoadFromData([]byte(readFile(t, "internal/admin/openapi.yaml")))
	require.NoError(t, err)
	s.spec, err = legacy.NewRouter(doc)
	require.NoError(t, err)
	s.Gateway = harness.Start(t, s.config)
	return s
}

// replica starts another gateway with the same configuration.
func (s *scene) replica() *scene {
	other := *s
	other.Gateway = harness.Start(s.t, s.config)
	return &other
}

func readFile(t testing.TB, pathInRepo string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + pathInRepo)
	require.NoError(t, err)
	return string(text)
}

func headerOf(pairs []string) http.Header {
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header.Set(pairs[i], pairs[i+1])
	}
	return header
}

func (s *scene) as(user string, header ...string) *client.Client {
	c := client.New(client.Options{Engine: testkit.Trino, URLs: []string{s.URL}, User: user, Header: headerOf(header), KeepSession: true})
	s.t.Cleanup(c.Close)
	return c
}

// run takes a statement to its end, which may be a failure, and returns its id.
func (s *scene) run(c *client.Client, sql string) string {
	s.t.Helper()
	q := s.submit(c, sql)
	id := q.ID()
	require.NoError(s.t, q.Until(s.t.Context(), func(p client.Page) bool { return p.NextURI == "" }))
	return id
}

func (s *scene) submit(c *client.Client, sql string) *client.Query {
	s.t.Helper()
	q, err := c.Submit(s.t.Context(), sql)
	require.NoError(s.t, err)
	return q
}

// background is a query whose client keeps polling.
type background struct {
	id   string
	wait func() error
}

// begin returns once the query is in the given state, and if that is queued, in line.
func (s *scene) begin(user, sql, state string) background {
	s.t.Helper()
	q := s.submit(s.as(user), sql)
	b := background{id: q.ID(), wait: sync.OnceValue(func() error { return q.Finish(s.t.Context()) })}
	go func() { _ = b.wait() }()
	s.t.Cleanup(func() { _ = b.wait() })
	harness.Await(s.t, sql+" is "+state, func() bool {
		v := s.query(b.id)
		return v.State == state && (state != "queued" || v.Place > 0)
	})
	return b
}

type answer struct {
	t      testing.TB
	status int
	header http.Header
	body   string
}

// call makes a request, and holds its answer against the OpenAPI file if that has the route.
func (s *scene) call(method, path, body string, header ...string) answer {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.AdminURL+path, strings.NewReader(body))
	require.NoError(s.t, err)
	req.Header, req.Close = headerOf(header), true
	req.Host = req.Header.Get("Host")
	resp, err := http.DefaultClient.Do(req)
	require.NoError(s.t, err)
	defer func() { _ = resp.Body.Close() }()
	text, err := io.ReadAll(resp.Body)
	require.NoError(s.t, err)

	req.URL.Path = req.URL.EscapedPath() // the router would split at an escaped slash
	route, params, err := s.spec.FindRoute(req)
	if err != nil {
		require.GreaterOrEqual(s.t, resp.StatusCode, 400, "%s %s is served but not described", method, path)
	} else {
		input := &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: req, PathParams: params, Route: route},
			Status:                 resp.StatusCode, Header: resp.Header, Options: &openapi3filter.Options{IncludeResponseStatus: true},
		}
		// The open routes describe only their own answers, not a refused Host.
		if open := route.Operation.Security != nil; !open || resp.StatusCode != http.StatusForbidden {
			require.NoError(s.t, openapi3filter.ValidateResponse(s.t.Context(), input.SetBodyBytes(text)), "%s %s", method, path)
		}
	}
	return answer{s.t, resp.StatusCode, resp.Header, string(text)}
}

func (s *scene) get(path string) answer { return s.call(http.MethodGet, path, "") }

func (s *scene) post(path string) answer { return s.call(http.MethodPost, path, "") }

func (s *scene) delete(path string) answer { return s.call(http.MethodDelete, path, "") }

func (a answer) is(status int) answer {
	a.t.Helper()
	require.Equal(a.t, status, a.status, a.body)
	return a
}

// refuses checks an error's status and cause, and returns its sentence.
func (a answer) refuses(status int, cause string) string {
	a.t.Helper()
	problem := decode[struct{ Cause, Error string }](a.is(status))
	require.Equal(a.t, cause, problem.Cause)
	return problem.Error
}

func decode[T any](a answer) (value T) {
	a.t.Helper()
	require.NoError(a.t, json.Unmarshal([]byte(a.body), &value), a.body)
	return value
}

type holdup struct{ Limit, Sentence string }

type queryView struct {
	audit.Statement
	audit.Ending
	State, Why, Stopping string
	Abridged             bool
	SubmittedAt          time.Time `json:"submitted_at"`
	EndedAt              time.Time `json:"ended_at"`
	Holdup               holdup
	Place                int
	Ahead                *int
	Links                struct{ Page, Plan string }
}

type queryPage struct {
	Queries []queryView
	Next    string
	Counts  map[string]int
}

func (p queryPage) ids() (ids []string) {
	for _, q := range p.Queries {
		ids = append(ids, q.ID)
	}
	return ids
}

type clusterView struct {
	Name, Engine, Version, State, Reason string
	DrainedBy                            string `json:"drained_by"`
	Running, Transactions                *int
}

type storeView struct {
	Kind, Error string
	Up          bool
}

type clusterList struct {
	Clusters []clusterView
	Store    storeView
}

type queueView struct {
	User            string
	Running, Queued int
	MaxRunning      int `json:"max_running"`
	MaxQueued       int `json:"max_queued"`
	Holdup          holdup
}

func (s *scene) query(id string) queryView {
	s.t.Helper()
	return decode[queryView](s.get("/api/v1/queries/" + id).is(http.StatusOK))
}

func (s *scene) queries(params string) queryPage {
	s.t.Helper()
	return decode[queryPage](s.get("/api/v1/queries?" + params).is(http.StatusOK))
}

func (s *scene) cluster() clusterView {
	s.t.Helper()
	return decode[clusterList](s.get("/api/v1/clusters").is(http.StatusOK)).Clusters[0]
}

func (s *scene) awaitCluster(state string) {
	s.t.Helper()
	harness.Await(s.t, "the cluster is "+state, func() bool { return s.cluster().State == state })
}

func (s *scene) queues() []queueView {
	s.t.Helper()
	return decode[struct{ Queues []queueView }](s.get("/api/v1/queues").is(http.StatusOK)).Queues
}

// changes returns the admin records as "action target".
func (s *scene) changes() (changes []string) {
	for _, r := range harness.Audit("admin", s.Gateway) {
		changes = append(changes, r.Action+" "+r.Target)
	}
	return changes
}
