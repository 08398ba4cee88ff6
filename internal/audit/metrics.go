package audit

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	failures prometheus.Counter
	dropped  prometheus.Counter
	pending  prometheus.Gauge
	// Vectors without labels are absent until set, so that a log with no disk
	// to measure does not look like a full one.
	diskFree *prometheus.GaugeVec
	diskSize *prometheus.GaugeVec
}

func newMetrics(reg prometheus.Registerer) *metrics {
	factory := promauto.With(reg)
	return &metrics{
		failures: factory.NewCounter(prometheus.CounterOpts{
			Name: "gateway_audit_write_failures_total",
			Help: "Writes to the audit log that failed, retries included.",
		}),
		dropped: factory.NewCounter(prometheus.CounterOpts{
			Name: "gateway_audit_dropped_records_total",
			Help: "Audit records lost because they could be neither written nor kept in memory.",
		}),
		pending: factory.NewGauge(prometheus.GaugeOpts{
			Name: "gateway_audit_pending_records",
			Help: "Audit records kept in memory until the log can be written.",
		}),
		diskFree: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "gateway_audit_disk_free_bytes",
			Help: "Space available on the file system of the audit log.",
		}, nil),
		diskSize: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "gateway_audit_disk_size_bytes",
			Help: "Size of the file system of the audit log.",
		}, nil),
	}
}
