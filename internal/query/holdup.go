package query

import (
	"fmt"
	"strings"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/routing"
)

const (
	groupLane   = "group/"
	clusterLane = "cluster/"
	// forgottenLane marks a query that is known only to have waited. Nothing lines up in it.
	forgottenLane = "forgotten"
)

// GroupLane is the lane of the queries that may use any of a group's clusters that suits their dialect.
func GroupLane(group string, dialect protocol.Engine) string {
	return groupLane + group + "/" + string(dialect)
}

// ClusterLane is the lane of the queries that are tied to one cluster.
func ClusterLane(cluster string) string { return clusterLane + cluster }

// Holdup is why a held query is not running.
type Holdup struct {
	// Limit is user, cluster, outage, client (it is not polling) or none (it is being submitted).
	Limit    string `json:"limit"`
	Sentence string `json:"sentence"`
}

// Holdup explains a held query, whose user has userRunning queries running.
func (m *Manager) Holdup(e *queue.Entry, userRunning int) Holdup {
	switch limit := m.config().Queues.For(e.User).MaxRunning; {
	case e.State == queue.Parked || e.State == queue.Granted:
		return Holdup{"client", "It waits for its client to poll again."}
	case e.State != queue.Waiting:
		return Holdup{"none", "Its turn has come, and it is being submitted to cluster " + e.Cluster + "."}
	case limit > 0 && userRunning >= limit:
		return Holdup{"user", fmt.Sprintf("Its user is at their limit: %d running, and max_running is %d.", userRunning, limit)}
	}

	var full []string
	if pin, pinned := strings.CutPrefix(e.Lane, clusterLane); pinned {
		full = append(full, describeLimit(m.router.Cluster(pin)))
	} else {
		group, dialect, _ := strings.Cut(strings.TrimPrefix(e.Lane, groupLane), "/")
		choice := m.router.Peek(group, protocol.Engine(dialect), e.User)
		if choice.Refusal != nil {
			return Holdup{"outage", choice.Refusal.Message}
		}
		if len(choice.Clusters) == 0 {
			return Holdup{"outage", choice.Unavailable}
		}
		for _, cluster := range choice.Clusters {
			full = append(full, describeLimit(cluster))
		}
	}
	return Holdup{"cluster", "Every cluster that it can use is full: " + strings.Join(full, ", ") + "."}
}

func describeLimit(cluster *routing.Cluster) string {
	if cluster == nil {
		return "one that has been removed"
	}
	return fmt.Sprintf("%s (max_running is %d)", cluster.Name(), cluster.Config().MaxRunning)
}
