package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/query"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/routing"
)

// forecast adds what the slots in use mean for a statement: the cluster that
// would take it now, or why none would. It adds nothing while the store is down.
func (a *api) forecast(ctx context.Context, req routing.Request, e *routing.Explanation) {
	if e.Refusal != nil || e.TiedTo != "" {
		return
	}
	var names []string
	for _, c := range e.Clusters {
		names = append(names, c.Name)
	}
	load, err := a.Store.Load(ctx, names)
	if err != nil {
		return
	}
	live, err := a.live.get(ctx)
	if err != nil {
		return
	}
	user, pool := query.QueueName(req.User), query.Owner(req.Principal, req.User)
	slots, waiting := 0, 0
	for _, rec := range live {
		if rec.Slot && rec.User == user {
			slots++
		}
		if rec.Pool == pool && rec.Size > 0 {
			waiting++
		}
	}

	best := rankByRoom(e.Clusters, load.Running, a.Router.Peek(e.Group, req.Dialect, req.User).ByLoad)
	queues := &a.Config().Queues
	limits := queues.For(user)
	switch {
	case e.Unavailable != "":
	case limits.MaxRunning > 0 && slots >= limits.MaxRunning:
		e.NoRoom = fmt.Sprintf("Its user is at their limit: %d running, and max_running is %d.", slots, limits.MaxRunning)
	case best == "":
		e.NoRoom = "Every cluster that it can use is full: " + describeFull(e.Clusters) + "."
	default:
		e.Cluster = best
		return
	}
	switch {
	case waiting >= limits.MaxQueued:
		e.Refusal = protocol.Failf(protocol.QueryQueueFull, "It cannot run now, and its user may not queue more (max_queued is %d).", limits.MaxQueued)
	case load.Held >= queues.MaxQueued:
		e.Refusal = protocol.Failf(protocol.QueryQueueFull, "It cannot run now, and the gateway's queue is full (queues.max_queued is %d).", queues.MaxQueued)
	}
}

// rankByRoom sets the clusters' counts, and moves those with room to the front
// in the order that the ledger would take them. It returns the first, if any.
func rankByRoom(clusters []routing.ExplainedCluster, running map[string]int, byLoad bool) (best string) {
	demand := queue.Demand{ByLoad: byLoad}
	for i := range clusters {
		c := &clusters[i]
		c.Running = new(running[c.Name])
		if c.Full = c.Usable; c.Usable {
			demand.Clusters = append(demand.Clusters, queue.Candidate{Name: c.Name, MaxRunning: c.MaxRunning, Weight: c.Weight})
		}
	}
	best = demand.Foresee(running)
	for rank, name := 0, best; name != ""; rank, name = rank+1, demand.Foresee(running) {
		at := slices.IndexFunc(clusters, func(c routing.ExplainedCluster) bool { return c.Name == name })
		clusters[rank], clusters[at] = clusters[at], clusters[rank]
		clusters[rank].Full = false
		demand.Clusters = slices.DeleteFunc(demand.Clusters, func(c queue.Candidate) bool { return c.Name == name })
	}
	return best
}

func describeFull(clusters []routing.ExplainedCluster) string {
	var full []string
	for _, c := range clusters {
		if c.Full {
			full = append(full, fmt.Sprintf("%s (max_running is %d)", c.Name, c.MaxRunning))
		}
	}
	return strings.Join(full, ", ")
}
