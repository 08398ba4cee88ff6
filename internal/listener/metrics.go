package listener

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics are shared by a process's ports.
type Metrics struct {
	open, limit                *prometheus.GaugeVec
	refused, evicted, failures *prometheus.CounterVec
}

// NewMetrics registers the metrics.
func NewMetrics(reg prometheus.Registerer) *Metrics {
	factory, port := promauto.With(reg), []string{"port"}
	return &Metrics{
		open: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "gateway_connections_open",
			Help: "Open connections.",
		}, port),
		limit: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "gateway_connections_limit",
			Help: "Connections that may be open at once.",
		}, port),
		refused: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "gateway_connections_refused_total",
			Help: "Connections refused at a limit.",
		}, []string{"port", "limit"}),
		evicted: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "gateway_connections_evicted_total",
			Help: "Silent connections closed to make room.",
		}, port),
		failures: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "gateway_accept_failures_total",
			Help: "Failed attempts to accept a connection, usually for lack of descriptors.",
		}, port),
	}
}

type portMetrics struct {
	open                                                prometheus.Gauge
	refusedByTotal, refusedByAddress, evicted, failures prometheus.Counter
}

func (m *Metrics) of(port string, limit int) portMetrics {
	m.limit.WithLabelValues(port).Set(float64(limit))
	return portMetrics{
		open:             m.open.WithLabelValues(port),
		refusedByTotal:   m.refused.WithLabelValues(port, "total"),
		refusedByAddress: m.refused.WithLabelValues(port, "address"),
		evicted:          m.evicted.WithLabelValues(port),
		failures:         m.failures.WithLabelValues(port),
	}
}
