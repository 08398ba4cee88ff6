package sessions

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/config"
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/redisconn"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

func settings(edits ...func(*config.Sessions)) config.Sessions {
	cfg := config.Default().Sessions
	for _, edit := range edits {
		edit(&cfg)
	}
	return cfg
}

func inProcess(edits ...func(*config.Sessions)) *Manager {
	return New(settings(edits...), nil, prometheus.NewRegistry())
}

func withCookies(cfg *config.Sessions) { cfg.IdentifyBy = []string{"header", "cookie"} }

func connect(t *testing.T, mode, url, prefix string) *redisconn.Conn {
	cfg := config.Default().Redis
	cfg.Mode, cfg.URL, cfg.KeyPrefix, cfg.Timeout = mode, url, prefix, 10*cfg.Timeout
	conn, err := redisconn.Open(cfg, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.Check(t.Context()))
	return conn
}

// onEveryStore runs each test on each store. replica returns managers that
// share the test's own state.
func onEveryStore(t *testing.T, tests map[string]func(t *testing.T, replica func() *Manager)) {
	t.Run("memory", func(t *testing.T) {
		for name, test := range tests {
			m := inProcess()
			t.Run(name, func(t *testing.T) { test(t, func() *Manager { return m }) })
		}
	})
	servers := map[string]func(*testing.T) string{
		"standalone": func(t *testing.T) string { return lab.StartRedis(t).URL() },
		"cluster":    func(t *testing.T) string { return "redis://" + lab.StartRedisCluster(t).Addrs[0] },
	}
	for mode, start := range servers {
		t.Run(mode, func(t *testing.T) {
			url := start(t)
			for name, test := range tests {
				t.Run(name, func(t *testing.T) {
					test(t, func() *Manager { return New(settings(), connect(t, mode, url, name), prometheus.NewRegistry()) })
				})
			}
		})
	}
}

// headers builds a header from "Name: value" lines. Names that belong to the
// protocol are given without their prefix.
func headers(dialect protocol.Engine, lines ...string) http.Header {
	header := http.Header{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		if name != "Cookie" && !strings.HasPrefix(name, "X-") {
			name = dialect.Header(name)
		}
		header.Add(name, value)
	}
	return header
}

// caller drives a Manager as the proxy does.
type caller struct {
	t                     require.TestingT
	m                     *Manager
	dialect               protocol.Engine
	user, principal, name string
}

func ana(t require.TestingT, m *Manager) caller {
	return caller{t: t, m: m, dialect: protocol.Trino, user: "ana", name: "work"}
}

// statement is one that has been through Begin.
type statement struct {
	caller
	*Turn
	header http.Header
}

func (c caller) try(lines ...string) (statement, *protocol.Failure) {
	header := headers(c.dialect, lines...)
	if c.name != "" {
		header.Add(protocol.SessionHeader, c.name)
	}
	turn, failure := c.m.Begin(context.Background(), Request{Dialect: c.dialect, User: c.user, Principal: c.principal, Header: header})
	return statement{c, turn, header}, failure
}

func (c caller) begin(lines ...string) statement {
	s, failure := c.try(lines...)
	require.Nil(c.t, failure)
	return s
}

// send begins a statement that a coordinator then accepts.
func (c caller) send(lines ...string) statement {
	s := c.begin(lines...)
	require.NoError(c.t, c.m.Accept(context.Background(), s.Turn))
	return s
}

func (s statement) save(engine protocol.Engine, lines ...string) error {
	return s.m.Save(context.Background(), s.Token, "east", engine, headers(engine, lines...))
}

// answer saves a page from cluster east.
func (s statement) answer(lines ...string) statement {
	require.NoError(s.t, s.save(s.dialect, lines...))
	return s
}

func (s statement) finish(errorName protocol.ErrorName) {
	require.NoError(s.t, s.m.Finish(context.Background(), s.Token, s.Cluster, errorName))
}

// get returns a header as a coordinator of the client's own engine receives it.
func (s statement) get(field string) string {
	values := s.header.Values(s.dialect.Header(field))
	if field == "Session" {
		values = append(values, s.Properties[s.dialect]...)
	}
	return strings.Join(values, ",")
}

func (s statement) location() string { return s.get("Catalog") + "." + s.get("Schema") }

func (c caller) views() []View {
	views, err := c.m.Show(context.Background(), c.user, c.name)
	require.NoError(c.t, err)
	return views
}

func (c caller) transactions() map[string]int {
	counts, err := c.m.Transactions(context.Background())
	require.NoError(c.t, err)
	return counts
}

func requireRefusal(t *testing.T, err error, text string) {
	t.Helper()
	var failure *protocol.Failure
	require.ErrorAs(t, err, &failure)
	require.NotNil(t, failure)
	require.Contains(t, failure.Message, text)
}
