package routing

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/presto-gateway/gateway/internal/overload"
	"github.com/presto-gateway/gateway/internal/protocol"
)

const (
	prestoLoadPath = "/v1/cluster"
	trinoLoadPath  = "/ui/api/stats"
	trinoLoginPath = "/ui/login"

	// No metric counts workers alone: this one includes the coordinator.
	workersMetric = "trino_metadata_name_DiscoveryNodeManager_ActiveNodeCount"
	runningMetric = "trino_execution_name_QueryManager_RunningQueries"
	queuedMetric  = "trino_execution_name_QueryManager_QueuedQueries"
	memoryMetric  = "trino_memory_name_ClusterMemoryManager_ClusterUserMemoryReservation"

	trinoMetricsPath = "/metrics?name%5B%5D=" + workersMetric + "&name%5B%5D=" + runningMetric +
		"&name%5B%5D=" + queuedMetric + "&name%5B%5D=" + memoryMetric

	// refusalPause spaces out requests that a coordinator has turned down.
	refusalPause = time.Minute
)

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
func (p *prober) refreshLoad(ctx context.Context, c *Cluster, engine protocol.Engine) {
	s := c.settings.Load()
	if p.loadPause.holds(s) {
		return
	}
	load, a, err := p.readLoad(ctx, c, engine)
	if overload.OutOfResources(err) {
		return
	}
	if err != nil || a.status >= http.StatusInternalServerError {
		if p.loadAge++; p.loadAge > s.health.Fall {
			p.load = nil
		}
		return
	}
	p.load, p.loadAge, p.loadWarning = load, 0, ""
	switch {
	case a.refused():
		p.loadPause = pause{s, time.Now()}
		p.loadWarning = "its load is unknown, so `min_workers` is not checked: " + c.explainRefusal(a)
	case load != nil && a.path == "/metrics" && s.conf.MinWorkers == 1:
		p.loadWarning = "its load comes from /metrics, which counts the coordinator as a worker: " +
			"set `min_workers` to 2 to wait for a real one, or to 0"
	}
}

// readLoad also returns the last answer, which says why there is no load.
func (p *prober) readLoad(ctx context.Context, c *Cluster, engine protocol.Engine) (*Load, answer, error) {
	if engine == protocol.Presto {
		a, err := c.get(ctx, prestoLoadPath, "")
		return parseStats(a), a, err
	}
	a, err := p.trinoStats(ctx, c)
	if load := parseStats(a); load != nil || err != nil {
		return load, a, err
	}
	a, err = c.get(ctx, trinoMetricsPath, "")
	return parseMetrics(a), a, err
}

// trinoStats reads the figures behind Trino's web UI, logging in when asked to.
func (p *prober) trinoStats(ctx context.Context, c *Cluster) (answer, error) {
	s := c.settings.Load()
	a, err := c.get(ctx, trinoLoadPath, p.uiCookie)
	if err != nil || a.status != http.StatusUnauthorized || p.loginPause.holds(s) {
		return a, err
	}

	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	c.Identify(header)
	form := url.Values{"username": {s.conf.Auth.User}, "password": {s.conf.Auth.Password}}
	if a, err = c.exchange(ctx, http.MethodPost, trinoLoginPath, header, form.Encode()); err != nil {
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
	workers, ok := values[workersMetric]
	if a.status != http.StatusOK || !ok {
		return nil
	}
	return &Load{
		Workers:        int(workers),
		Running:        int(values[runningMetric]),
		Queued:         int(values[queuedMetric]),
		ReservedMemory: int64(values[memoryMetric]),
	}
}
