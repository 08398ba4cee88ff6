// Package routes_test follows statements, and everything else that a client opens, through
// gateways to the right scripted coordinator.
package routes_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
	"github.com/presto-gateway/gateway/test/harness"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m,
		// fasthttp's clock lasts as long as the process, and its janitor sleeps ten seconds before it exits.
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"),
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*workerPool).Start.func2"),
	)
}

const (
	// slow runs until its site is released.
	slow = "SELECT 'slow'"
	// quickProbes is for tests that wait for a change of health. A late answer is none.
	quickProbes = "\nhealth: {interval: 20ms, timeout: 30s}\n"
)

// site is a set of named coordinators.
type site struct {
	t            *testing.T
	coordinators map[string]*scripted.Coordinator
	gate         chan struct{}
}

// newSite starts a Trino for each name, or a Presto if the name begins with "presto".
func newSite(t *testing.T, names ...string) *site {
	s := &site{t: t, coordinators: map[string]*scripted.Coordinator{}, gate: make(chan struct{})}
	for _, name := range names {
		engine := scripted.Trino
		if strings.HasPrefix(name, "presto") {
			engine = scripted.Presto
		}
		s.add(name, scripted.Options{Engine: engine})
	}
	return s
}

func (s *site) add(name string, options scripted.Options) *scripted.Coordinator {
	if options.Script == nil {
		options.Script = func(statement scripted.Statement) scripted.Plan {
			if statement.SQL == slow {
				return scripted.Gated(s.gate)
			}
			return scripted.Default(statement)
		}
	}
	s.coordinators[name] = scripted.Start(s.t, options)
	return s.coordinators[name]
}

func (s *site) at(name string) *scripted.Coordinator { return s.coordinators[name] }

func (s *site) release() { close(s.gate) }

// config completes each "{@name" in a list of clusters with that coordinator's name and URL.
func (s *site) config(template string) string {
	for name, c := range s.coordinators {
		entry := fmt.Sprintf("{name: %s, url: %q", name, c.URL)
		template = strings.NewReplacer("{@"+name+"}", entry+"}", "{@"+name+",", entry+",").Replace(template)
	}
	return template
}

func (s *site) gateway(template string) *harness.Gateway {
	return harness.Start(s.t, s.config(template))
}

// replicas starts two gateways that share a Redis.
func (s *site) replicas(template string) (g1, g2 *harness.Gateway, redis *lab.Redis) {
	redis = lab.StartRedis(s.t)
	template += withRedis(redis)
	return s.gateway(template), s.gateway(template), redis
}

func withRedis(redis *lab.Redis) string {
	return fmt.Sprintf("\nredis: {url: %q, timeout: 10s}\n", redis.URL())
}

// user is a client whose statements must succeed, unless a method says otherwise.
type user struct {
	*client.Client
	t *testing.T
}

// connect makes a client that takes the gateways in turn. Its engine defaults to Trino.
func connect(t *testing.T, options client.Options, gateways ...*harness.Gateway) user {
	options.Engine = cmp.Or(options.Engine, client.Trino)
	for _, g := range gateways {
		options.URLs = append(options.URLs, g.URL)
	}
	u := user{client.New(options), t}
	t.Cleanup(u.Close)
	return u
}

// sending returns the options of a Trino client with headers, given as names and values.
func sending(headers ...string) client.Options {
	options := client.Options{Header: http.Header{}}
	for i := 0; i < len(headers); i += 2 {
		options.Header.Add(headers[i], headers[i+1])
	}
	return options
}

func clusterOf(query *client.Query) string { return query.Last.Header.Get("X-Gateway-Cluster") }

// run returns the cluster that ran the statement.
func (u user) run(sql string) string {
	u.t.Helper()
	query, err := u.Run(u.t.Context(), sql)
	require.NoError(u.t, err, sql)
	return clusterOf(query)
}

// spread runs n queries and counts them by cluster.
func (u user) spread(n int) map[string]int {
	u.t.Helper()
	counts := map[string]int{}
	for range n {
		counts[u.run("SELECT 1")]++
	}
	return counts
}

func (u user) submit(sql string) *client.Query {
	u.t.Helper()
	query, err := u.Submit(u.t.Context(), sql)
	require.NoError(u.t, err, sql)
	return query
}

// startSlow returns a query that is running.
func (u user) startSlow() *client.Query {
	u.t.Helper()
	query := u.submit(slow)
	require.NoError(u.t, query.Until(u.t.Context(), isRunning))
	return query
}

func isRunning(page client.Page) bool { return page.Stats.State == "RUNNING" }

// failure runs a statement that must fail with the error name, and returns its message.
func (u user) failure(sql, errorName string) string {
	u.t.Helper()
	query, err := u.Run(u.t.Context(), sql)
	require.Equal(u.t, errorName, client.ErrorName(err), "%s: %v", sql, err)
	return query.Last.Page.Error.Message
}

func (u user) do(method, target string) *client.Response {
	u.t.Helper()
	response, err := u.Do(u.t.Context(), method, target, "")
	require.NoError(u.t, err)
	return response
}

// clusterStatus is an entry of GET /api/v1/clusters.
type clusterStatus struct {
	Name, State           string
	Running, Transactions int
}

func statusOf(t *testing.T, g *harness.Gateway, cluster string) clusterStatus {
	t.Helper()
	var answer struct{ Clusters []clusterStatus }
	_, body := g.Admin(http.MethodGet, "/api/v1/clusters", "")
	require.NoError(t, json.Unmarshal([]byte(body), &answer), body)
	for _, status := range answer.Clusters {
		if status.Name == cluster {
			return status
		}
	}
	return clusterStatus{}
}

func awaitHealthy(g *harness.Gateway, cluster string) {
	g.AwaitMetric(1, "gateway_cluster_healthy", `cluster="`+cluster+`"`)
}

func awaitUnhealthy(g *harness.Gateway, cluster string) {
	g.AwaitMetric(0, "gateway_cluster_healthy", `cluster="`+cluster+`"`)
}
