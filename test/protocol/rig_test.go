package protocol_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit"
	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
	"github.com/presto-gateway/gateway/test/harness"
)

// The statements of the rig's script. Any other is like quick.
const (
	quick   = "SELECT quick"               // the rows 1, 2 and 3, a page each
	write   = "INSERT INTO t SELECT quick" // the same
	slow    = "SELECT slow"                // the same, once the rig is released
	large   = "SELECT large"               // one page of largeRows, several times the gateway's buffer
	endless = "SELECT endless"             // one page that no socket's buffers hold
	faulty  = "SELECT 1/0"                 // fails with DIVISION_BY_ZERO

	largeRows = 5000
)

// setup says how a rig differs from one Trino behind a gateway with default settings.
type setup struct {
	scripted.Options        // of every coordinator
	two              bool   // adds coordinator b
	down             bool   // the coordinators are still starting; see rig.up
	settings         string // YAML for the gateway
	cluster          string // further keys of every cluster, in flow style
	https            bool   // on the client port
	binary           string // runs the gateway as a process
}

// rig is a gateway, its coordinators and a client. Its methods fail the test on an error.
type rig struct {
	*harness.Gateway
	t      *testing.T
	ctx    context.Context
	setup  setup
	a, b   *scripted.Coordinator
	all    []*scripted.Coordinator
	client *client.Client

	release     func() // lets slow queries finish
	ca          *lab.CA
	certificate lab.Certificate
	tls         *tls.Config // for clients
}

func start(t *testing.T, s setup) *rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	t.Cleanup(cancel)
	gate := make(chan struct{})
	if s.Script == nil {
		s.Script = script(gate)
	}
	r := &rig{t: t, ctx: ctx, setup: s, release: sync.OnceFunc(func() { close(gate) })}
	r.a = r.addCoordinator()
	if s.two {
		r.b = r.addCoordinator()
	}
	if s.https {
		r.ca = lab.NewCA(t)
		r.certificate, r.tls = r.ca.Server(), r.ca.ClientConfig()
	}
	if s.binary != "" {
		r.Gateway = harness.StartProcess(t, s.binary, r.config(s.settings))
	} else {
		r.Gateway = harness.Start(t, r.config(s.settings))
	}
	t.Cleanup(r.checkBooks)
	r.client = r.connect(client.Options{})
	return r
}

func script(gate <-chan struct{}) func(scripted.Statement) scripted.Plan {
	return func(s scripted.Statement) scripted.Plan {
		pages := []scripted.Page{{Rows: [][]any{{1}}}, {Rows: [][]any{{2}}}, {Rows: [][]any{{3}}}}
		switch s.SQL {
		case slow:
			pages[0].Gate = gate
		case large:
			pages = []scripted.Page{{}, {Generate: largeRows}}
		case endless:
			pages = []scripted.Page{{}, {Generate: 10_000_000}}
		case faulty:
			return scripted.Plan{Error: &scripted.Error{Name: "DIVISION_BY_ZERO", Code: 8, Message: "Division by zero"}}
		}
		return scripted.Plan{Pages: pages}
	}
}

func (r *rig) addCoordinator() *scripted.Coordinator {
	c := scripted.Start(r.t, r.setup.Options)
	c.SetStatus(func(s *scripted.Status) { s.Starting = r.setup.down })
	r.all = append(r.all, c)
	return c
}

// config is settings with the rig's clusters, named a, b and so on. Unless
// settings say otherwise, only probes decide their health.
func (r *rig) config(settings string) string {
	text := settings + "\nclusters:\n"
	for i, c := range r.all {
		text += fmt.Sprintf("  - {name: %c, url: %q, %s}\n", 'a'+i, c.URL, r.setup.cluster)
	}
	if !strings.Contains(settings, "health:") {
		text += fmt.Sprintf("health: {interval: %s, timeout: 1m, fall: 1000, rise: 1}\n", map[bool]string{true: "50ms", false: "1h"}[r.setup.down])
	}
	if r.setup.https {
		text += fmt.Sprintf("tls: {cert_file: %q, key_file: %q}\n", r.certificate.CertFile, r.certificate.KeyFile)
	}
	return text
}

// checkBooks holds every test to the audit's promise: no query has two records
// of one event, and none ends that was not submitted.
func (r *rig) checkBooks() {
	r.Stop()
	submitted := map[string]int{}
	for _, record := range harness.Audit("submitted", r.Gateway) {
		submitted[record.ID]++
		assert.Equal(r.t, 1, submitted[record.ID], "submitted records of %s", record.ID)
	}
	for _, record := range harness.Audit("ended", r.Gateway) {
		submitted[record.ID]--
		assert.Zero(r.t, submitted[record.ID], "submitted less ended records of %s", record.ID)
	}
	assert.NotContains(r.t, r.Log(), "panic")
}

// up ends the coordinators' start.
func (r *rig) up() {
	for _, c := range r.all {
		c.SetStatus(func(s *scripted.Status) { s.Starting = false })
	}
}

// connect returns another client of the gateway.
func (r *rig) connect(o client.Options) *client.Client {
	o.Engine, o.URLs, o.TLS = cmp.Or(o.Engine, r.a.Engine), []string{r.URL}, r.tls
	c := client.New(o)
	r.t.Cleanup(c.Close)
	return c
}

// as returns the rig with another client.
func (r *rig) as(o client.Options) *rig {
	other := *r
	other.client = r.connect(o)
	return &other
}

// with returns the rig with a client that sends headers, given as name and value in turn.
func (r *rig) with(pairs ...string) *rig { return r.as(client.Options{Header: headers(pairs...)}) }

func headers(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Add(pairs[i], pairs[i+1])
	}
	return h
}

func (r *rig) do(method, target, body string) *client.Response {
	r.t.Helper()
	response, err := r.client.Do(r.ctx, method, target, body)
	require.NoError(r.t, err)
	return response
}

func (r *rig) get(target string) *client.Response {
	r.t.Helper()
	return r.do(http.MethodGet, target, "")
}

func (r *rig) submit(sql string) *client.Query {
	r.t.Helper()
	q, err := r.client.Submit(r.ctx, sql)
	require.NoError(r.t, err)
	return q
}

// begin submits a statement and polls until its coordinator runs it.
func (r *rig) begin(sql string) *client.Query {
	r.t.Helper()
	q := r.submit(sql)
	require.NoError(r.t, q.Until(r.ctx, func(p client.Page) bool { return p.PartialCancelURI != "" }))
	return q
}

func (r *rig) next(q *client.Query) *client.Response {
	r.t.Helper()
	response, err := q.Next(r.ctx)
	require.NoError(r.t, err)
	return response
}

// run runs a statement, which must give the rows 1, 2 and 3.
func (r *rig) run(sql string) *client.Query {
	r.t.Helper()
	return r.finish(r.submit(sql))
}

// finish polls a query to its end, by which it must have given the rows 1, 2 and 3.
func (r *rig) finish(q *client.Query) *client.Query {
	r.t.Helper()
	require.NoError(r.t, q.Finish(r.ctx))
	require.Equal(r.t, [][]any{{json.Number("1")}, {json.Number("2")}, {json.Number("3")}}, q.Rows)
	return q
}

// finishLarge is finish for the large statement.
func (r *rig) finishLarge(q *client.Query) {
	r.t.Helper()
	require.NoError(r.t, q.Finish(r.ctx))
	require.Len(r.t, q.Rows, largeRows)
	for i, row := range q.Rows {
		if want := scripted.GeneratedRow(i); row[0] != want[0] || row[1] != want[1] {
			require.Equal(r.t, want, row)
		}
	}
}

// fails polls a query to its end, which must be the named error, and returns the message.
func (r *rig) fails(q *client.Query, errorName string) string {
	r.t.Helper()
	err := q.Finish(r.ctx)
	require.Equal(r.t, errorName, client.ErrorName(err), "%v", err)
	assert.Equal(r.t, "FAILED", q.Last.Page.Stats.State)
	for _, c := range r.all {
		assert.NotContains(r.t, string(q.Last.Body), c.Addr)
	}
	return q.Last.Page.Error.Message
}

// endsAs waits for a query's ended record, which must have this outcome.
func (r *rig) endsAs(q *client.Query, outcome string) harness.Record {
	r.t.Helper()
	record := harness.AwaitEnded(q.ID(), r.Gateway)
	assert.EqualValues(r.t, outcome, record.Outcome, record.ErrorMessage)
	return record
}

// owner returns the coordinator that a query's latest page names.
func (r *rig) owner(q *client.Query) *scripted.Coordinator {
	r.t.Helper()
	name := q.Last.Header.Get("X-Gateway-Cluster")
	require.Len(r.t, name, 1, "X-Gateway-Cluster")
	return r.all[name[0]-'a']
}

// runs counts how often a statement has started, on all coordinators.
func (r *rig) runs(sql string) (n int) {
	for _, c := range r.all {
		n += c.Runs(sql)
	}
	return n
}

// awaitLogged waits until the log has said text n times.
func (r *rig) awaitLogged(text string, n int) {
	r.t.Helper()
	harness.Await(r.t, "the log says "+text, func() bool { return strings.Count(r.Log(), text) >= n })
}

// outlast lets the gateway's clock pass abandon_after, by waiting for it to abandon another query.
func (r *rig) outlast() {
	r.t.Helper()
	r.endsAs(r.submit("SELECT forgotten"), "abandoned")
}

// each runs a parallel subtest for every row of a table.
func each[T any](t *testing.T, table map[string]T, test func(t *testing.T, row T)) {
	t.Parallel()
	for name, row := range table {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, row)
		})
	}
}

// onBoth runs a test on a rig of each engine.
func onBoth(t *testing.T, s setup, test func(t *testing.T, r *rig)) {
	each(t, map[string]testkit.Engine{"presto": testkit.Presto, "trino": testkit.Trino}, func(t *testing.T, engine testkit.Engine) {
		s := s
		s.Engine = engine
		test(t, start(t, s))
	})
}

// alone makes the test parallel and gives it a rig.
func alone(t *testing.T, s setup) *rig {
	t.Helper()
	t.Parallel()
	return start(t, s)
}
