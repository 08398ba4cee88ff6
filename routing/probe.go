package routing

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/presto-gateway/gateway/internal/overload"
	"github.com/presto-gateway/gateway/internal/protocol"
)

// maxProbeBody bounds an answer to a probe. The largest is Trino's /metrics,
// about 1 MB from a version that ignores the filter.
const maxProbeBody = 8 << 20

// prober is what one probe of a cluster leaves for the next.
type prober struct {
	guessed protocol.Engine // from behaviour, where the version names no engine

	load        *Load // the last that was read
	loadAge     int   // probes since then
	loadWarning string
	loadPause   pause

	uiCookie   string // Trino's web UI session
	loginPause pause
}

// sighting is the outcome of one probe. What it could not learn is zero.
type sighting struct {
	fault   *fault
	warning string
	engine  protocol.Engine
	version string
	load    *Load
}

// answer is a coordinator's whole response to a probe.
type answer struct {
	path   string
	status int
	header http.Header
	body   []byte
}

func (p *prober) examine(ctx context.Context, c *Cluster) sighting {
	seen := c.readiness(ctx)
	if seen.fault != nil {
		if !seen.fault.local {
			*p = prober{} // It may come back as another process.
		}
		return seen
	}
	conf := c.Config()
	if seen.engine == "" {
		seen.engine = p.guessEngine(ctx, c)
	}
	engine := cmp.Or(seen.engine, configuredEngine(conf))
	if engine == "" {
		seen.fault = &fault{summary: "of an unknown engine", detail: "set `engine` to presto or trino"}
		return seen
	}

	p.refreshLoad(ctx, c, engine, protocol.ReleaseOf(engine, seen.version))
	seen.load, seen.warning = p.load, p.warnings(c, engine)
	if seen.load != nil && seen.load.Workers < conf.MinWorkers {
		seen.fault = &fault{
			summary: "short of workers",
			detail:  fmt.Sprintf("it has %d and `min_workers` is %d", seen.load.Workers, conf.MinWorkers),
			certain: true,
		}
	}
	return seen
}

// warnings lists the settings that need attention on a cluster that runs engine.
func (p *prober) warnings(c *Cluster, engine protocol.Engine) string {
	var warnings []string
	s := c.settings.Load()
	if engine == protocol.Presto && s.tls == nil && (s.clientsUseTLS || s.conf.Auth.Password != "") {
		warnings = append(warnings, "Presto checks no password over plain HTTP, so any client can run queries as any user: "+
			"if it has passwords, use an https:// `url`")
	}
	if configured := configuredEngine(s.conf); configured != "" && configured != engine {
		warnings = append(warnings, fmt.Sprintf("`engine` says %s, but the coordinator looks like %s", configured, engine.Title()))
	}
	if p.loadWarning != "" {
		warnings = append(warnings, p.loadWarning)
	}
	return strings.Join(warnings, "; ")
}

// readiness asks both /v1/info and /v1/info/state: only the first shows a
// coordinator starting, and only the second shows it shutting down.
func (c *Cluster) readiness(ctx context.Context) sighting {
	var info struct {
		NodeVersion struct{ Version string }
		Coordinator *bool
		Starting    bool
	}
	if f := c.getJSON(ctx, "/v1/info", &info); f != nil {
		return sighting{fault: f}
	}
	version := clip(info.NodeVersion.Version)
	seen := sighting{engine: protocol.EngineOf(version), version: version}
	switch {
	case info.Coordinator == nil || !*info.Coordinator:
		seen.fault = &fault{summary: "not a coordinator", detail: "`url` points at a worker or another service", certain: true}
	case info.Starting:
		seen.fault = &fault{summary: "starting", certain: true}
	default:
		var state string
		if seen.fault = c.getJSON(ctx, "/v1/info/state", &state); seen.fault == nil && state != "ACTIVE" {
			seen.fault = &fault{summary: "shutting down", detail: fmt.Sprintf("its state is %q", clip(state)), certain: true}
			if state == "INACTIVE" || strings.HasPrefix(state, "DRAIN") { // states that an operator can undo
				seen.fault.summary = "out of service"
			}
		}
	}
	return seen
}

// guessEngine tells a custom build by /v1/cluster, which only Presto serves.
func (p *prober) guessEngine(ctx context.Context, c *Cluster) protocol.Engine {
	if p.guessed == "" {
		switch a, _ := c.get(ctx, prestoLoadPath, ""); a.status {
		case http.StatusOK:
			p.guessed = protocol.Presto
		case http.StatusNotFound:
			p.guessed = protocol.Trino
		}
	}
	return p.guessed
}

func (c *Cluster) getJSON(ctx context.Context, path string, into any) *fault {
	a, err := c.get(ctx, path, "")
	switch {
	case err != nil:
		return c.explainError(err)
	case a.refused():
		return &fault{summary: "refusing the gateway's probes", detail: c.explainRefusal(a)}
	case a.status != http.StatusOK:
		return &fault{summary: "answering with errors", detail: fmt.Sprintf("%s answered %d", path, a.status)}
	case json.Unmarshal(a.body, into) != nil:
		return &fault{summary: "not a coordinator", detail: path + " answered with something other than its JSON; check `url`"}
	}
	return nil
}

// get sends a GET with the cluster's auth, and a cookie unless that is empty.
func (c *Cluster) get(ctx context.Context, target, cookie string) (answer, error) {
	header := http.Header{}
	c.Identify(header)
	if cookie != "" {
		header.Set("Cookie", cookie)
	}
	return c.exchange(ctx, http.MethodGet, target, header, "")
}

// exchange makes one request of a probe, within health.timeout. Time in which
// this process is stalled does not count.
func (c *Cluster) exchange(ctx context.Context, method, target string, header http.Header, body string) (answer, error) {
	ctx, cancel := c.meter.WithTimeout(ctx, c.settings.Load().health.Timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, target, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	req.Header = header
	resp, err := c.Do(req)
	if err != nil {
		return answer{}, cmp.Or(context.Cause(ctx), err)
	}
	defer func() { _ = resp.Body.Close() }()
	content, err := io.ReadAll(io.LimitReader(resp.Body, maxProbeBody))
	if err != nil {
		return answer{}, cmp.Or(context.Cause(ctx), err)
	}
	return answer{path: req.URL.Path, status: resp.StatusCode, header: resp.Header, body: content}, nil
}

func (a answer) refused() bool {
	return a.status == http.StatusUnauthorized || a.status == http.StatusForbidden
}

// explainRefusal names the key that fixes a 401 or 403.
func (c *Cluster) explainRefusal(a answer) string {
	conf := c.Config()
	var fix string
	switch {
	case a.status == http.StatusForbidden && c.url.Scheme == "http" && !conf.ForwardHeaders:
		fix = "Trino refuses passwords over HTTP: use an https:// `url`, or set `forward_headers: true` " +
			"and the coordinator's http-server.process-forwarded=true; either needs the cluster's `auth`"
	case conf.Auth.Password == "" && conf.Auth.Token == "":
		fix = "set the cluster's `auth` to a user and password, or a token"
	case a.status == http.StatusUnauthorized:
		fix = "the coordinator does not accept the cluster's `auth`"
	case c.url.Scheme == "http":
		fix = "`forward_headers` needs the coordinator's http-server.process-forwarded=true, " +
			"and the user in `auth` must be allowed to read system information"
	default:
		fix = "the user in `auth` must be allowed to read system information"
	}
	return fmt.Sprintf("%s answered %d; %s", a.path, a.status, fix)
}

// explainError describes a request that got no answer, and names the key that
// fixes a TLS failure.
func (c *Cluster) explainError(err error) *fault {
	const badTLS = "failing the TLS handshake"
	if overload.OutOfResources(err) {
		return &fault{summary: notProbed, detail: err.Error(), local: true}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &fault{summary: badTLS, detail: err.Error() +
			"; set `tls.ca_file` to the CA that signed its certificate, and `tls.server_name` if that names another host"}
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return &fault{summary: badTLS, detail: "the port does not speak TLS; check the scheme and port of `url`"}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return &fault{summary: badTLS, detail: err.Error() + "; if it wants a client certificate, set `tls.cert_file` and `tls.key_file`"}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return &fault{summary: "unreachable", detail: fmt.Sprintf("no answer within %s (`health.timeout`)", c.settings.Load().health.Timeout)}
	}
	return &fault{summary: "unreachable", detail: err.Error()}
}
