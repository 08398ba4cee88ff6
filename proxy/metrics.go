package proxy

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	retries              *prometheus.CounterVec
	failovers, pageBytes prometheus.Counter
	addedLatency         prometheus.Histogram
}

func newMetrics(reg prometheus.Registerer) *metrics {
	factory := promauto.With(reg)
	return &metrics{
		retries: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "gateway_retries_total", Help: "Failed attempts, by status, connection, timeout or store.",
		}, []string{"cluster", "reason"}),
		failovers: factory.NewCounter(prometheus.CounterOpts{
			Name: "gateway_failovers_total", Help: "Statements posted to a cluster after another had failed them.",
		}),
		pageBytes: factory.NewCounter(prometheus.CounterOpts{
			Name: "gateway_page_bytes_total", Help: "Bytes of result pages relayed, before compression.",
		}),
		addedLatency: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "gateway_added_latency_seconds", Help: "Time until an answer began, less the waits for coordinators, slots and back-off.",
			Buckets: prometheus.ExponentialBuckets(25e-6, 2, 16),
		}),
	}
}
