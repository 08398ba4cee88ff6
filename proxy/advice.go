package proxy

import (
	"log/slog"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/routing"
)

// adviseEvery is how often the log repeats one piece of advice.
const adviseEvery = 10 * time.Minute

// advice names the fix for the mistakes of set-up that only traffic reveals.
type advice struct {
	logger *slog.Logger

	mu    sync.Mutex
	given map[[2]string]time.Time // by message and cluster
}

func newAdvice(logger *slog.Logger) *advice {
	return &advice{logger: logger, given: map[[2]string]time.Time{}}
}

func (a *advice) isDue(topic, cluster string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := [2]string{topic, cluster}
	if time.Since(a.given[key]) < adviseEvery {
		return false
	}
	a.given[key] = time.Now()
	return true
}

func (a *advice) untrustedProxy(peer netip.Addr) {
	if a.isDue("proxy", "") {
		a.logger.Warn("ignoring X-Forwarded-Proto: https from a hop that is not trusted, so its clients get http:// URLs; add it to trusted_proxies, or set external_url", "peer", peer)
	}
}

func (a *advice) droppedRetryURL(user string) {
	if a.isDue("retryUrl", "") {
		a.logger.Warn("ignoring a statement's retryUrl: Presto's retry on another cluster would run past the gateway's rules, limits and audit log", "user", user)
	}
}

// aboutCredentials looks at how a cluster answered a POST that came by scheme.
func (a *advice) aboutCredentials(cluster *routing.Cluster, hasCredentials bool, scheme string, status int) {
	if cluster.TLS() != nil {
		return
	}
	refused := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch cluster.Engine() {
	case protocol.Presto:
		if (hasCredentials || scheme == "https") && a.isDue("passwords", cluster.Name()) {
			a.logger.Warn("PASSWORDS ARE NOT CHECKED: clients use HTTPS or send credentials, but Presto skips authentication on plain HTTP; give the cluster an https:// url", "cluster", cluster.Name())
		}
	case protocol.Trino:
		if hasCredentials && refused && !cluster.Config().ForwardHeaders && a.isDue("passwords", cluster.Name()) {
			a.logger.Warn("Trino refuses credentials on plain HTTP; give the cluster an https:// url, or set its forward_headers: true and Trino's http-server.process-forwarded=true", "cluster", cluster.Name())
		}
	}
}
