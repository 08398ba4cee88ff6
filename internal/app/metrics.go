package app

import (
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	reloadOK, reloadTime, needsRestart prometheus.Gauge
}

func newMetrics(reg prometheus.Registerer, version string) *metrics {
	reg.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gauge := func(name, help string, labels prometheus.Labels) prometheus.Gauge {
		return promauto.With(reg).NewGauge(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels})
	}
	gauge("gateway_build_info", "Always 1; the labels name the build.", prometheus.Labels{"version": version, "goversion": runtime.Version()}).Set(1)
	m := &metrics{
		reloadOK:     gauge("gateway_config_last_reload_successful", "Whether the last attempt to load the configuration worked.", nil),
		reloadTime:   gauge("gateway_config_last_reload_success_timestamp_seconds", "When the configuration in use was loaded.", nil),
		needsRestart: gauge("gateway_config_restart_required", "Whether the file has changes that only a restart applies.", nil),
	}
	m.countReload(true, false)
	return m
}

func (m *metrics) countReload(ok, needsRestart bool) {
	level := map[bool]float64{true: 1}
	m.reloadOK.Set(level[ok])
	if ok {
		m.reloadTime.SetToCurrentTime()
		m.needsRestart.Set(level[needsRestart])
	}
}
