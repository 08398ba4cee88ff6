package routing

import "github.com/prometheus/client_golang/prometheus"

func newRuleErrors() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "gateway_routing_rule_errors_total",
		Help: "Statements on which a rule's condition could not be evaluated.",
	}, []string{"rule"})
}

// renewRuleErrors leaves exactly one series for each rule in next.
func (r *Router) renewRuleErrors(old, next *ruleSet) {
	kept := map[string]bool{}
	for _, rule := range next.all {
		kept[rule.Name] = true
		r.ruleErrors.WithLabelValues(rule.Name)
	}
	for _, rule := range old.all {
		if !kept[rule.Name] {
			r.ruleErrors.DeleteLabelValues(rule.Name)
		}
	}
}

// clusterCollector reads the clusters at each scrape, so a removed one leaves no series.
type clusterCollector struct {
	router                                                            *Router
	info, healthy, drained, workers, running, queued, blocked, memory *prometheus.Desc
}

func newClusterCollector(r *Router) *clusterCollector {
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("gateway_cluster_"+name, help, append([]string{"cluster"}, labels...), nil)
	}
	return &clusterCollector{
		router:  r,
		info:    desc("info", "Always 1; the labels describe the cluster.", "engine", "version", "group"),
		healthy: desc("healthy", "Whether the cluster is healthy, drained or not."),
		drained: desc("drained", "Whether the file or an operator keeps new queries from the cluster."),
		workers: desc("workers", "Active workers, as the coordinator reports."),
		running: desc("coordinator_running", "Running queries, as the coordinator reports."),
		queued:  desc("coordinator_queued", "Queued queries, as the coordinator reports."),
		blocked: desc("coordinator_blocked", "Blocked queries, as the coordinator reports."),
		memory:  desc("reserved_memory_bytes", "Memory reserved by queries, as the coordinator reports."),
	}
}

func (m *clusterCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{m.info, m.healthy, m.drained, m.workers, m.running, m.queued, m.blocked, m.memory} {
		out <- desc
	}
}

func (m *clusterCollector) Collect(out chan<- prometheus.Metric) {
	for _, c := range m.router.table.Load().clusters {
		gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{c.name}, labels...)...)
		}
		status, level := c.Status(), map[bool]float64{true: 1}
		gauge(m.info, 1, string(c.Engine()), c.Version(), c.Config().Group)
		gauge(m.healthy, level[status.Healthy])
		gauge(m.drained, level[status.Drained])
		if load := status.Load; load != nil {
			gauge(m.workers, float64(load.Workers))
			gauge(m.running, float64(load.Running))
			gauge(m.queued, float64(load.Queued))
			gauge(m.blocked, float64(load.Blocked))
			gauge(m.memory, float64(load.ReservedMemory))
		}
	}
}
