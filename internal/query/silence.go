package query

import (
	"context"
	"time"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/coordinator"
	"github.com/presto-gateway/gateway/internal/queue"
)

// longPoll is how much later than a request's start, or its client's going, the
// coordinator may count it as a heartbeat.
const longPoll = 2 * time.Second

// A replica that is cut off from Redis goes on serving, and the store hears
// nothing of it. So where replicas share a store, its silence about a query is
// only a suspicion, and the coordinator is asked.
func (m *Manager) shared() bool { return m.config().Redis.URL != "" }

// reap deals with a query whose lease has lapsed.
func (m *Manager) reap(e *queue.Entry) {
	t := m.trackedFor(e)
	switch {
	case m.isStopping(e.Key):
	case e.Cause != "": // the replica that was cancelling it has gone
		m.stopSoon(t, e, stop{cause: audit.Outcome(e.Cause), resumed: true})
	case e.State == queue.Admitted && !e.Waited() && t.record == nil:
		// Its replica has died during the POST, or went on without the store and audits it itself.
		m.tasks.Go(func() { _, _ = m.store.End(m.life, queue.End{Key: e.Key, Forget: true}) }) // or it lapses again
	default:
		m.stopSoon(t, e, stop{cause: audit.Abandoned, silentSince: e.Polled, goneSince: e.Polled})
	}
}

// cancelDisconnected stops the queries whose grace has run out.
func (m *Manager) cancelDisconnected() {
	now := m.Now()
	var stops []stop
	gone := m.matching(func(t *tracked) bool {
		if t.cancelAt == 0 || t.cancelAt > now || t.visits > 0 || t.unsent != nil {
			return false
		}
		t.cancelAt, stops = 0, append(stops, stop{cause: audit.Disconnected, silentSince: t.lease.Polled, goneSince: t.brokenAt})
		return true
	})
	for i, t := range gone {
		m.stopSoon(t, &m.asRecord(t).Entry, stops[i])
	}
}

// look asks once about a query, within the time that a client may be kept waiting.
func (m *Manager) look(t *tracked, e *queue.Entry) (coordinator.Report, coordinator.Status) {
	ctx, cancel := context.WithTimeout(m.life, m.config().Retry.MaxSilence/2)
	defer cancel()
	return m.clientFor(t, e.Site).Query(ctx, e.QueryID)
}

// polledElsewhere reports whether the coordinator has heard from a client that
// has seemed gone since the given time, and if so tells the store.
func (m *Manager) polledElsewhere(t *tracked, e *queue.Entry, since queue.Instant) bool {
	if !m.shared() || e.QueryID == "" {
		return false
	}
	said, status := m.look(t, e)
	polled := m.Now()
	switch {
	case !status.OK() || said.Ended:
		return false
	case said.Unpolled != nil:
		if polled = polled.Add(-*said.Unpolled); polled <= since.Add(longPoll) && e.State == queue.Running {
			return false
		}
	case e.State == queue.Running:
		return false
	}
	m.markRunning(e, polled)
	return true
}

// markRunning tells the store of a start or a poll that it has missed.
func (m *Manager) markRunning(e *queue.Entry, polled queue.Instant) {
	e.State, e.Slot, e.Polled, e.Deadline = queue.Running, true, polled, polled.Add(abandonAfter(e))
	known := queue.Record{Entry: *e}
	known.Partial = true
	_ = m.store.Restore(m.life, &known) // or its lease lapses again
}
