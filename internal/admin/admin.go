// Package admin owns the operators' port.
package admin

import (
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/config"
	"github.com/presto-gateway/gateway/internal/fleet"
	"github.com/presto-gateway/gateway/internal/query"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/routing"
	"github.com/presto-gateway/gateway/sessions"
)

// Options are the handler's collaborators.
type Options struct {
	Config    func() *config.Config // the current one
	Ready     func() bool
	Version   string
	ClientURL string // where clients reach this gateway
	Router    *routing.Router
	Sessions  *sessions.Manager
	Queries   *query.Manager
	Store     queue.Store
	Fleet     *fleet.Member
	Audit     *audit.Log
	Logger    *slog.Logger
	Metrics   prometheus.Gatherer
}

// NewHandler returns the admin port's routes.
func NewHandler(o Options) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", probe(func() bool { return true }))
	mux.HandleFunc("GET /readyz", probe(o.Ready))
	mux.Handle("GET /metrics", promhttp.HandlerFor(o.Metrics, promhttp.HandlerOpts{}))
	return mux
}

func probe(ok func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !ok() {
			http.Error(w, "starting or shutting down", http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte("ok\n"))
	}
}
