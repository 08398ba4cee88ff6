package query

import (
	"cmp"
	"time"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/coordinator"
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/routing"
)

// clientFor calls a query's coordinator in its user's name.
func (m *Manager) clientFor(t *tracked, site string) coordinator.Client {
	m.mu.Lock()
	defer m.mu.Unlock()
	return coordinator.Client{Cluster: m.router.Cluster(site), User: t.ref.User, Credentials: t.credentials}
}

// sendCancel cancels a query once.
func (m *Manager) sendCancel(client coordinator.Client, e *queue.Entry, cause audit.Outcome) coordinator.Status {
	// A kill tells the client who did it. If it does not take, a plain cancel follows.
	for attempt := 0; cause == audit.Killed; attempt++ {
		status := client.Kill(m.life, e.QueryID, failureOf(audit.Killed).Message)
		overtook := status.NotFound() && m.Now().Sub(e.Started) < time.Second // the first GET is still on its way
		if !overtook || !m.pause(attempt) {
			break
		}
	}
	next, _ := m.keys.Open(e.Next, e.Key) // without it, the id will do
	return client.Cancel(m.life, e.QueryID, string(next))
}

// acknowledged reports whether somebody has been told that a cancel for this cause will be made.
func acknowledged(cause audit.Outcome) bool { return cause == audit.Canceled || cause == audit.Killed }

// cancelUpstream cancels a query until its coordinator says that it has ended,
// and returns how. A cancel that succeeds proves nothing, since a write may
// just have committed. sent says that the first cancel has been sent already.
// It is not ok if the query is no longer this replica's to end.
func (m *Manager) cancelUpstream(t *tracked, e queue.Entry, cause audit.Outcome, sent bool) (r report, ok bool) {
	giveUp := time.Now().Add(m.config().Retry.MaxElapsed)
	for attempt := 0; ; attempt++ {
		client, canceled := m.clientFor(t, e.Site), coordinator.NoAnswer
		if attempt > 0 || !sent { // the client's own may have overtaken the query's first GET
			canceled = m.sendCancel(client, &e, cause)
		}
		said, asked := client.Query(m.life, e.QueryID)
		if said.Ended {
			return m.awaitFinal(client, &e, said), m.life.Err() == nil
		}

		unknown := report{Ending: audit.Ending{Outcome: audit.Unknown, ErrorMessage: "The coordinator did not say how the query ended."}}
		owed := acknowledged(cause) || e.Acknowledged
		unknown.Unconfirmed = owed && !canceled.OK() && !canceled.NotFound() && !asked.NotFound()
		// While the coordinator is there and the client polls, the query is known to go on.
		goesOn := owed && cmp.Or(canceled, asked) != coordinator.NoAnswer && m.Now().Sub(e.Polled) < abandonAfter(&e)
		switch late := time.Now().After(giveUp); {
		case m.life.Err() != nil:
			return report{}, false // its lease will lapse, and another replica goes on
		case e.Progress.State == coordinator.Finished && (late || asked.Final()):
			return lastReport(&e), true
		case canceled.Refused() && !asked.NotFound() && (asked.OK() || m.Now().Sub(e.Polled) < e.Keep):
			// It runs on, and keeps its slot. Unseen, it is taken to until its coordinator has long abandoned it.
			m.warnOfRefusedCancel(client.Cluster, canceled)
		case canceled.Final() && asked.Final() && !asked.OK():
			return unknown, true // it has forgotten the query, or will not tell us
		case late && asked.NotFound():
			// No GET ever reached it, and the gateway lets none through now.
			return failed(audit.Canceled, failureOf(audit.Canceled)), true
		case late && !goesOn:
			m.logger.Warn("gave up cancelling a query", "query_id", e.QueryID, "cluster", e.Site, "status", int(canceled))
			return unknown, true
		}

		if !m.pause(attempt) || m.cancels.Wait(m.life) != nil {
			return report{}, false
		}
		// This keeps other replicas off it, and stores a cancel that the store has missed.
		switch stored, _ := m.store.Doom(m.life, queue.Doom{Key: e.Key, Cause: string(cause)}); stored.State {
		case queue.Ended:
			if stored.Ran || stored.Cause == "" {
				return report{}, false
			}
		case queue.Running:
			e.Polled, e.Acknowledged = stored.Polled, stored.Acknowledged
		}
	}
}

func (m *Manager) warnOfRefusedCancel(cluster *routing.Cluster, status coordinator.Status) {
	m.refusedCancels.Do(func() {
		m.logger.Warn("a coordinator refuses to cancel a query, which keeps its slot until it ends; give the cluster an `auth` that may kill all users' queries",
			"cluster", cluster.Name(), "auth_user", cluster.Config().Auth.User, "status", int(status))
	})
}

// awaitFinal frees an ended query's slot, and waits a little for its figures,
// which go on growing until its workers have stopped.
func (m *Manager) awaitFinal(client coordinator.Client, e *queue.Entry, said coordinator.Report) report {
	began := m.Now()
	if !said.Final {
		m.note(noteOf(e, &said, began))
	}
	for attempt := 0; !said.Final && m.Now().Sub(began) < finalWithin && m.pause(attempt); attempt++ {
		later, _ := client.Query(m.life, e.QueryID)
		if !later.Ended {
			break
		}
		said = later
	}
	return reportOf(&said, e)
}

// cancelAgain repeats the cancel of a query that was ended without its coordinator's word.
func (m *Manager) cancelAgain(e *queue.Entry) {
	if !m.cancels.Allow() {
		return
	}
	status := m.sendCancel(m.clientFor(m.trackedFor(e), e.Site), e, audit.Outcome(e.Cause))
	m.note(queue.Note{Key: e.Key, Confirmed: status.OK() || status.NotFound(), AskAgain: m.Now().Add(askLater)})
}

// cancelLateStart cancels a query that this replica started without the store,
// if another has meanwhile acknowledged its cancel and ended it as unstarted.
func (m *Manager) cancelLateStart(t *tracked, key string) {
	if stored, _ := m.store.Find(m.life, key); !stored.Ran && acknowledged(audit.Outcome(stored.Cause)) {
		m.cancelUpstream(t, m.asRecord(t).Entry, audit.Outcome(stored.Cause), false)
	}
}

// pause waits before another attempt, and reports whether the replica is still running.
func (m *Manager) pause(earlier int) bool {
	select {
	case <-time.After(protocol.Backoff(earlier)):
		return true
	case <-m.life.Done():
		return false
	}
}
