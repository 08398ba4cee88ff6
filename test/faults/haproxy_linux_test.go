package faults

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
	"github.com/presto-gateway/gateway/test/harness"
)

const haproxyPath = "/usr/sbin/haproxy"

// HAProxy tries another replica only if it could not connect, so it hides no broken request.
const haproxyConfig = `
global
    nbthread 1
    maxconn 200
defaults
    mode http
    timeout connect 10s
    timeout check 10s
    timeout client 5m
    timeout server 5m
listen stats
    bind %s
    stats uri /
listen gateways
    bind %s
    balance roundrobin
    retries 3
    option redispatch 1
    option abortonclose
    option httpchk GET /readyz
    default-server check inter 250ms fall 2 rise 1
`

// balancer is HAProxy in front of the replicas. It stops when its test ends.
type balancer struct {
	url, stats string
	t          *testing.T
}

func requireHAProxy(t *testing.T) {
	if _, err := exec.LookPath(haproxyPath); err != nil {
		lab.Missing(t, fmt.Errorf("install Debian's haproxy: %w", err))
	}
}

func startBalancer(t *testing.T, replicas []*harness.Gateway) *balancer {
	stats, err := lab.FreeAddr()
	require.NoError(t, err)
	listen, err := lab.FreeAddr()
	require.NoError(t, err)
	config := fmt.Sprintf(haproxyConfig, stats, listen)
	for i, g := range replicas {
		adminPort := g.AdminURL[strings.LastIndexByte(g.AdminURL, ':')+1:]
		config += fmt.Sprintf("    server replica%d %s port %s\n", i, strings.TrimPrefix(g.URL, "http://"), adminPort)
	}
	path := filepath.Join(t.TempDir(), "haproxy.cfg")
	require.NoError(t, os.WriteFile(path, []byte(config), 0o600))

	var log strings.Builder
	cmd := exec.Command(haproxyPath, "-db", "-f", path)
	cmd.Stdout, cmd.Stderr = &log, &log
	lab.DieWithParent(cmd)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("log of HAProxy:\n%s", &log)
		}
	})
	b := &balancer{url: "http://" + listen, stats: "http://" + stats + "/;csv", t: t}
	b.awaitUp(len(replicas))
	return b
}

// awaitUp waits until exactly n replicas pass their checks.
func (b *balancer) awaitUp(n int) {
	b.t.Helper()
	await(b.t, fmt.Sprintf("HAProxy uses %d replicas", n), func() bool {
		up := 0
		for _, state := range b.column("status") {
			up += count(state == "UP")
		}
		return up == n
	})
}

// pooled returns how many idle connections HAProxy keeps to the replicas.
func (b *balancer) pooled() (sum int) {
	for _, cell := range slices.Concat(b.column("idle_conn_cur"), b.column("safe_conn_cur")) {
		n, err := strconv.Atoi(cell)
		require.NoError(b.t, err)
		sum += n
	}
	return sum
}

// column returns one statistic of each replica, or nothing until HAProxy listens.
func (b *balancer) column(name string) (cells []string) {
	response, err := http.Get(b.stats)
	if err != nil {
		return nil
	}
	defer func() { _ = response.Body.Close() }()
	table, err := csv.NewReader(response.Body).ReadAll()
	require.NoError(b.t, err)
	for _, row := range table {
		if strings.HasPrefix(row[1], "replica") {
			cells = append(cells, row[slices.Index(table[0], name)])
		}
	}
	return cells
}
