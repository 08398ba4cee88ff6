package query

import (
	"cmp"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/queue"
)

// stop is a reason to end a query before its last page.
type stop struct {
	cause       audit.Outcome
	failure     *protocol.Failure // what its client was told, if anything
	silentSince queue.Instant     // if set, a request that began later calls the stop off
	sent        bool              // its client has sent the cancel itself
}

// stopNow dooms a query before its client is answered, so that no GET starts it afterwards.
func (m *Manager) stopNow(key string, t *tracked, s stop) {
	_, _ = m.store.Doom(m.life, queue.Doom{Key: key, Cause: string(s.cause)}) // stopSoon goes on without the store
	m.stopSoon(t, s)
}

// stopSoon stops a query in the background, at the pace that cancels are allowed.
func (m *Manager) stopSoon(t *tracked, s stop) {
	m.mu.Lock()
	key := t.ref.Key
	m.mu.Unlock()
	m.tasks.Go(func() {
		if !s.sent && m.cancels.Wait(m.life) != nil {
			return
		}
		if m.calledOff(t, s) {
			return
		}
		e, err := m.store.Doom(m.life, queue.Doom{Key: key, Cause: string(s.cause), SilentSince: s.silentSince})
		switch {
		case err != nil && s.silentSince != 0:
			m.askAgain(t, s)
		case err != nil || e.State == queue.Missing:
			m.carryOut(t, &m.asRecord(t).Entry, s)
		case e.State != queue.Ended && e.Cause != "":
			m.carryOut(t, &e, s)
		}
	})
}

// calledOff reports whether the client has come back to this replica, which the store may not know yet.
func (m *Manager) calledOff(t *tracked, s stop) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return s.silentSince != 0 && (t.visits > 0 || t.lease.Polled > s.silentSince)
}

// askAgain keeps a disconnect in question until the store can confirm it.
func (m *Manager) askAgain(t *tracked, s stop) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.cause == audit.Disconnected && t.lease.Polled == s.silentSince {
		t.cancelAt = m.Now().Add(tick)
	}
}

// carryOut ends a doomed query: at once if it never ran, and otherwise as its
// coordinator reports after a cancel.
func (m *Manager) carryOut(t *tracked, e *queue.Entry, s stop) {
	cause := audit.Outcome(cmp.Or(e.Cause, string(s.cause)))
	m.metrics.cancels.WithLabelValues(string(cause)).Inc()
	m.mu.Lock()
	started := e.State == queue.Running || t.reached == queue.Running // the store may have missed it
	m.mu.Unlock()
	if !started {
		m.end(t, failed(cause, cmp.Or(s.failure, failureOf(cause))))
		return
	}
	ending := m.cancelUpstream(m.cancelOrder(t, e, cause), s.sent)
	if m.life.Err() != nil {
		return // its lease will lapse, and another replica goes on
	}
	if ending.Outcome == audit.Canceled {
		ending.Outcome = cause
	}
	if s.failure != nil && (ending.Outcome == cause || ending.Outcome == audit.Unknown) {
		ending.ErrorName, ending.ErrorMessage = string(s.failure.Name), s.failure.Message
	}
	m.end(t, report{Ending: ending})
}

// CancelUnstarted ends a query that has not run, so that it never will. If it
// is running, nothing is done: cancelling it is then up to its coordinator.
func (m *Manager) CancelUnstarted(key string) (queue.Entry, error) {
	e, err := m.store.Doom(m.life, queue.Doom{Key: key, Cause: string(audit.Canceled), Before: queue.Running})
	if err == nil && e.Cause != "" && e.State.Before(queue.Running) {
		m.carryOut(m.trackedFor(&e), &e, stop{cause: audit.Canceled})
	}
	return e, err
}

// Cancel cancels a running query for a caller with these credentials. sent says
// that the caller has got a cancel or kill through to the coordinator already.
func (m *Manager) Cancel(e *queue.Entry, c Credentials, sent bool) {
	t := m.trackedFor(e)
	m.mu.Lock()
	t.credentials = cmp.Or(t.credentials, c)
	m.mu.Unlock()
	m.stopNow(e.Key, t, stop{cause: audit.Canceled, sent: sent})
}

// Kill ends a query on an operator's order, by either of its ids. It returns
// the query's entry as it found it; a running one ends soon after.
func (m *Manager) Kill(id string) (queue.Entry, error) {
	rec, err := m.store.Find(m.life, id)
	if err != nil || rec.State == queue.Missing || rec.State == queue.Ended {
		return rec.Entry, err
	}
	e, err := m.store.Doom(m.life, queue.Doom{Key: rec.Key, Cause: string(audit.Killed)})
	switch t, s := m.trackedFor(&rec.Entry), (stop{cause: audit.Killed}); {
	case err != nil || e.Cause == "" || e.State == queue.Ended:
	case e.State == queue.Running:
		m.stopSoon(t, s)
	default:
		m.carryOut(t, &e, s)
	}
	return e, err
}

// Find returns a query by either of its ids. While the store is down it
// answers for the queries that this replica tracks.
func (m *Manager) Find(id string) (queue.Record, error) {
	rec, err := m.store.Find(m.life, id)
	if err == nil && rec.State != queue.Missing {
		return rec, nil
	}
	if found := m.matching(func(t *tracked) bool { return t.ref.Key == id || t.ref.QueryID == id }); len(found) > 0 {
		return *m.asRecord(found[0]), nil
	}
	return rec, err
}

// Place tells where a held query stands.
func (m *Manager) Place(key string) (queue.Place, error) { return m.store.Place(m.life, key) }
