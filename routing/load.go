package routing

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/presto-gateway/gateway/internal/overload"
	"github.com/presto-gateway/gateway/internal/protocol"
)

const (
	prestoLoadPath = "/v1/cluster"
	trinoLoadPath  = "/ui/api/stats"

	runningMetric = "trino_execution_name_QueryManager_RunningQueries"
	queuedMetric  = "trino_execution_name_QueryManager_QueuedQueries"
	memoryMetric  = "trino_memory_name_ClusterMemoryManager_ClusterUserMemoryReservation"

	// refusalPause spaces out requests that a coordinator has turned down.
	refusalPause = time.Minute
)

func trinoMetricsPath() string {
	return "/metrics?" + url.Values{"name[]": append(protocol.NodesMetrics(), runningMetric, queuedMetric, memoryMetric)}.Encode()
}

// Load is what a coordinator reports of itself, including queries that did not
// come through the gateway.
type Load struct {
	Workers        int   `json:"workers"`
	Running        int   `json:"running"`
	Queued         int   `json:"queued"`
	Blocked        int   `json:"blocked"` // Trino's /metrics counts these as running
	ReservedMemory int64 `json:"reserved_memory_bytes"`
}

// pause holds a request back for refusalPause, or until a reload.
type pause struct {
	settings *settings
	began    time.Time
}

func (p pause) holds(s *settings) bool { return p.settings == s && time.Since(p.began) < refusalPause }

// refreshLoad sets load, to nil if the cluster offers none, and loadWarning.
//
// A failed reading keeps the last one for up to health.fall probes, so that a
// coordinator without workers does not turn healthy by being slow.
func (p *prober) refreshLoad(ctx context.Context, c *Cluster, engine protocol.Engine, release protocol.Release) {
	s := c.settings.Load()
	if p.loadPause.holds(s) {
		return
	}
	load, a, err := p.readLoad(ctx, c, engine, release)
	if overload.OutOfResources(err) {
		return
	}
	if err != nil || a.status >= http.StatusInternalServerError {
		if p.loadAge++; p.loadAge > s.health.Fall {
			p.load, p.loadWarning = nil, uncheckedWorkers(s, "asking for it fails")
		}
		return
	}
	p.load, p.loadAge, p.loadWarning = load, 0, ""
	switch {
	case a.refused():
		p.loadPause = pause{s, time.Now()}
		p.loadWarning = "its load is unknown, so `min_workers` is not checked: " + c.explainRefusal(a)
	case load == nil:
		p.loadWarning = uncheckedWorkers(s, fmt.Sprintf("%s answered %d, without it", a.path, a.status))
	case a.path == "/metrics" && s.conf.MinWorkers == 1:
		p.loadWarning = "its load comes from /metrics, which counts the coordinator as a worker: " +
			"set `min_workers` to 2 to wait for a real one, or to 0"
	}
}

func uncheckedWorkers(s *settings, why string) string {
	if s.conf.MinWorkers == 0 {
		return ""
	}
	return "its load is unknown, so `min_workers` is not checked: " + why
}

// readLoad also returns the last answer, which says why there is no load.
func (p *prober) readLoad(ctx context.Context, c *Cluster, engine protocol.Engine, release protocol.Release) (*Load, answer, error) {
	if engine == protocol.Presto {
		a, err := c.get(ctx, prestoLoadPath, "")
		return parseStats(a), a, err
	}
	a, err := p.trinoStats(ctx, c, release)
	if load := parseStats(a); load != nil || err != nil {
		return load, a, err
	}
	a, err = c.get(ctx, trinoMetricsPath(), "")
	return parseMetrics(a), a, err
}

// trinoStats reads the figures behind Trino's web UI, logging in when asked to.
func (p *prober) trinoStats(ctx context.Context, c *Cluster, release protocol.Release) (answer, error) {
	s := c.settings.Load()
	a, err := c.get(ctx, trinoLoadPath, p.uiCookie)
	if err != nil || a.status != http.StatusUnauthorized || p.loginPause.holds(s) {
		return a, err
	}

	if a, err = c.logIn(ctx, release); err != nil {
		return a, err
	}
	if cookie, err := http.ParseSetCookie(a.header.Get("Set-Cookie")); err == nil {
		p.uiCookie = cookie.Name + "=" + cookie.Value
		return c.get(ctx, trinoLoadPath, p.uiCookie)
	}
	if a.status < http.StatusInternalServerError {
		p.uiCookie, p.loginPause = "", pause{s, time.Now()}
	}
	return a, nil
}

func (c *Cluster) logIn(ctx context.Context, release protocol.Release) (answer, error) {
	auth, header := c.Config().Auth, http.Header{}
	c.Identify(header)
	if release.HasNewUI() {
		header.Set("Content-Type", "application/json")
		body, _ := json.Marshal(map[string]string{"username": auth.User, "password": auth.Password}) // plain data
		return c.exchange(ctx, http.MethodPost, "/ui/auth/login", header, string(body))
	}
	header.Set("Content-Type", "application/x-www-form-urlencoded")
	return c.exchange(ctx, http.MethodPost, "/ui/login", header, url.Values{"username": {auth.User}, "password": {auth.Password}}.Encode())
}

// parseStats reads Presto's /v1/cluster or Trino's /ui/api/stats.
func parseStats(a answer) *Load {
	var stats struct {
		ActiveWorkers                                 *int
		RunningQueries, QueuedQueries, BlockedQueries int
		ReservedMemory                                float64
	}
	if a.status != http.StatusOK || json.Unmarshal(a.body, &stats) != nil || stats.ActiveWorkers == nil {
		return nil
	}
	return &Load{
		Workers:        *stats.ActiveWorkers,
		Running:        stats.RunningQueries,
		Queued:         stats.QueuedQueries,
		Blocked:        stats.BlockedQueries,
		ReservedMemory: int64(stats.ReservedMemory),
	}
}

// parseMetrics reads Trino's /metrics.
func parseMetrics(a answer) *Load {
	values := map[string]float64{}
	for line := range strings.Lines(string(a.body)) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			values[name] = value
		}
	}
	names := protocol.NodesMetrics()
	found := slices.IndexFunc(names, func(name string) bool { _, ok := values[name]; return ok })
	if a.status != http.StatusOK || found < 0 {
		return nil
	}
	return &Load{
		Workers:        int(values[names[found]]), // with the coordinator
		Running:        int(values[runningMetric]),
		Queued:         int(values[queuedMetric]),
		ReservedMemory: int64(values[memoryMetric]),
	}
}
