package routing

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/config"
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

// fixture is a Router with its log and metrics.
type fixture struct {
	*Router
	registry *prometheus.Registry

	mu  sync.Mutex
	out bytes.Buffer
}

func parse(t testing.TB, format string, args ...any) *config.Config {
	t.Helper()
	cfg, err := config.Parse(fmt.Appendf(nil, format, args...), nil)
	require.NoError(t, err)
	return cfg
}

func newFixture(t testing.TB, format string, args ...any) *fixture {
	t.Helper()
	f := &fixture{registry: prometheus.NewPedanticRegistry()}
	var err error
	f.Router, err = New(parse(t, format, args...), slog.New(slog.NewTextHandler(f, nil)), f.registry)
	require.NoError(t, err)
	return f
}

func (f *fixture) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.out.Write(p)
}

func (f *fixture) logged(text string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Count(f.out.String(), text)
}

// probeOnce probes and returns the status of cluster a.
func (f *fixture) probeOnce(t *testing.T) Status {
	f.Probe(t.Context())
	return f.Cluster("a").Status()
}

func (f *fixture) run(t *testing.T) {
	var wg sync.WaitGroup
	wg.Go(func() { f.Run(t.Context()) })
	t.Cleanup(wg.Wait)
}

func (f *fixture) awaitHealthy(t *testing.T, name string, want bool) {
	t.Helper()
	require.Eventually(t, func() bool { return f.Cluster(name).Status().Healthy == want }, 30*time.Second, time.Millisecond)
}

// assume gives clusters the health that a probe would, with no server.
func (f *fixture) assume(engine protocol.Engine, found *fault, names ...string) {
	for _, name := range names {
		f.Cluster(name).update(func(h *health) { h.engine, h.fault = engine, found })
	}
}

// request is a Trino client's statement; headers are pairs of name and value.
func request(user, sql string, headers ...string) Request {
	req := Request{Dialect: protocol.Trino, User: user, SQL: sql, ClientIP: "10.1.2.3", Header: http.Header{}}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	return req
}

func names(clusters []*Cluster) []string {
	var list []string
	for _, c := range clusters {
		list = append(list, c.Name())
	}
	return list
}
