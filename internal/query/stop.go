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
	goneSince   queue.Instant     // with silentSince: when its client was last known to be there
	sent        bool              // its client has sent the cancel itself
	resumed     bool              // it was begun, and counted, by a replica that has gone
}

// stopNow dooms a query before its client is answered, so that no GET starts it afterwards.
func (m *Manager) stopNow(key string, t *tracked, s stop) {
	e, err := m.store.Doom(m.life, queue.Doom{Key: key, Cause: string(s.cause), Acknowledged: acknowledged(s.cause)})
	if err != nil || e.State == queue.Missing {
		e = m.asRecord(t).Entry // stopSoon goes on without the store
	}
	if e.State != queue.Ended {
		m.stopSoon(t, &e, s)
	}
}

// stopSoon stops a query in the background. Those that need a request to a
// coordinator go at the pace that cancels are allowed.
func (m *Manager) stopSoon(t *tracked, known *queue.Entry, s stop) {
	m.countStop(known.Key, 1)
	m.tasks.Go(func() {
		defer m.countStop(known.Key, -1)
		if known.QueryID != "" && !s.sent && m.cancels.Wait(m.life) != nil {
			return
		}
		if m.calledOff(t, s) || (s.silentSince != 0 && m.polledElsewhere(t, known, s.goneSince)) {
			return
		}
		e, err := m.store.Doom(m.life, queue.Doom{Key: known.Key, Cause: string(s.cause), SilentSince: s.silentSince})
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

func (m *Manager) countStop(key string, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stops[key] += n; m.stops[key] == 0 {
		delete(m.stops, key)
	}
}

func (m *Manager) isStopping(key string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stops[key] > 0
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
	if m.endUnstarted(t, e, s) {
		return
	}
	cause := m.countCancel(e, s)
	r, ok := m.cancelUpstream(t, *e, cause, s.sent)
	if !ok {
		return
	}
	if r.Outcome == audit.Canceled {
		r.Outcome = cause
	}
	if s.failure != nil && (r.Outcome == cause || r.Outcome == audit.Unknown) {
		r.ErrorName, r.ErrorMessage = string(s.failure.Name), s.failure.Message
	}
	m.end(t, r)
}

// endUnstarted ends a doomed query unless it has run, and reports whether it did.
func (m *Manager) endUnstarted(t *tracked, e *queue.Entry, s stop) bool {
	m.mu.Lock()
	started := e.State == queue.Running || t.reached == queue.Running // the store may have missed it
	m.mu.Unlock()
	if started {
		return false
	}
	word := failureOf
	if m.shared() && e.QueryID != "" {
		// A coordinator knows a query only from its first GET.
		switch _, status := m.look(t, e); {
		case status.OK():
			m.markRunning(e, m.Now())
			return false
		case !status.NotFound():
			word = doubtfulFailureOf
		}
	}
	cause := m.countCancel(e, s)
	m.end(t, failed(cause, cmp.Or(s.failure, word(cause))))
	return true
}

// countCancel returns the cause that stands, which is the first.
func (m *Manager) countCancel(e *queue.Entry, s stop) audit.Outcome {
	cause := cmp.Or(e.Cause, string(s.cause))
	if !s.resumed {
		m.metrics.cancels.WithLabelValues(cause).Inc()
	}
	return audit.Outcome(cause)
}

// stopDoomed ends a doomed query before it returns, if that needs no cancel.
func (m *Manager) stopDoomed(e queue.Entry, s stop) {
	if t := m.trackedFor(&e); !m.endUnstarted(t, &e, s) {
		m.stopSoon(t, &e, s)
	}
}

// CancelUnstarted ends a query that has not run, so that it never will. If it
// is running, nothing is done: cancelling it is then up to its coordinator.
func (m *Manager) CancelUnstarted(key string) (queue.Entry, error) {
	e, err := m.store.Doom(m.life, queue.Doom{Key: key, Cause: string(audit.Canceled), Before: queue.Running})
	if err == nil && e.Cause != "" && e.State.Before(queue.Running) {
		m.stopDoomed(e, stop{cause: audit.Canceled})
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
	e, err := m.store.Doom(m.life, queue.Doom{Key: rec.Key, Cause: string(audit.Killed), Acknowledged: true})
	if err == nil && e.Cause != "" && e.State != queue.Ended {
		m.stopDoomed(e, stop{cause: audit.Killed})
	}
	return e, err
}

// KillUnstarted carries out q, a kill_query of a query that has not started, and
// returns what to tell q's client: for success, a Failure without a name.
func (m *Manager) KillUnstarted(q *Query, victim string) *protocol.Failure {
	e, err := m.store.Doom(m.life, queue.Doom{Key: victim, Cause: string(audit.Killed), Before: queue.Running})
	switch {
	case err != nil:
		return m.Refuse(q, protocol.Failf(protocol.GenericInternalError, "The gateway cannot kill the query, because its store is down. Try again later."))
	case e.Cause == "" || !e.State.Before(queue.Running):
		return m.Refuse(q, protocol.Failf(protocol.GenericUserError, "The query has just started or ended. Repeat the call."))
	}
	m.stopDoomed(e, stop{cause: audit.Killed, failure: protocol.Failf(protocol.AdministrativelyKilled, "The query was killed with kill_query before it started.")})
	m.end(newTracked(q), report{Ending: audit.Ending{Outcome: audit.Finished, UpdateType: "CALL"}, Unlogged: true})
	return &protocol.Failure{Message: "The query was killed."}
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
