package query

import (
	"time"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/coordinator"
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/queue"
)

// Visit is one GET or HEAD by a query's client. While it lasts, the query is
// not abandoned.
type Visit struct {
	m     *Manager
	t     *tracked
	ref   *Ref
	began queue.Instant
}

// Visit begins a request; Leave must follow. reached is how far the ticket
// says that the query has come, and next is the coordinator's URL, if any.
// It waits for no store.
func (m *Manager) Visit(r *Ref, reached queue.State, next string, c Credentials) Visit {
	now := m.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.tracked[r.Key]
	if t == nil {
		t = &tracked{lease: queue.Lease{Key: r.Key}}
		m.tracked[r.Key] = t
	}
	t.learn(r, reached, next)
	if c != (Credentials{}) {
		t.credentials = c
	}
	t.visits++
	t.cancelAt = 0
	t.lease.Polled, t.lease.Deadline = max(t.lease.Polled, now), now.Add(r.Policy.AbandonAfter)
	return Visit{m: m, t: t, ref: r, began: now}
}

// Leave ends the request. broken says that the client got no usable answer,
// which starts the grace unless it has made another request since.
func (v Visit) Leave(broken bool) {
	now, t := v.m.Now(), v.t
	v.m.mu.Lock()
	defer v.m.mu.Unlock()
	t.visits--
	if t.reached == queue.Running {
		t.lease.Deadline = now.Add(v.ref.Policy.AbandonAfter)
	}
	if broken && t.lease.Polled == v.began && v.ref.Policy.OnDisconnect == "cancel" {
		// The ticks let other replicas report a poll made at the last moment.
		t.brokenAt, t.cancelAt = now, now.Add(v.ref.Policy.DisconnectGrace+2*tick)
	}
}

// CountRetries notes how many attempts have failed in the query's life, for the audit.
func (v Visit) CountRetries(retries int) {
	v.m.mu.Lock()
	defer v.m.mu.Unlock()
	v.t.retries = max(v.t.retries, retries)
}

func (v Visit) lease() queue.Lease {
	return queue.Lease{Key: v.ref.Key, Polled: v.began, Deadline: v.began.Add(v.ref.Policy.AbandonAfter)}
}

// acknowledge notes that the store has this visit's lease.
func (v Visit) acknowledge() {
	v.m.mu.Lock()
	defer v.m.mu.Unlock()
	v.t.sent, v.t.checked = v.lease(), v.began
}

// Start asks leave to send a query's first GET, which makes it run. Without the
// store's word it may, unless its ticket is overdue. attempted says that an
// earlier GET has been sent, though it got no answer.
func (v Visit) Start(overdue, attempted bool) *protocol.Failure {
	e, err := v.m.store.Start(v.m.life, v.lease(), v.ref.QueryID)
	known := err == nil && !e.State.Before(queue.Submitted)
	switch {
	case e.State == queue.Ended && e.Ran && e.Cause == "" && e.QueryID == v.ref.QueryID:
		return nil // a replay, which is the coordinator's to answer
	case refusalOf(&e) != nil && (e.Ran || e.State == queue.Running || attempted):
		return protocol.Failf(refusalOf(&e).Name, "The query was stopped after an earlier request had started it. %s", protocol.MayHaveCommitted)
	case refusalOf(&e) != nil:
		return refusalOf(&e)
	case known && e.QueryID != v.ref.QueryID:
		return protocol.Failf(protocol.GenericUserError, "The statement was handed to a coordinator as query %s. Follow that query's URLs.", e.QueryID)
	case known:
		v.acknowledge()
	case overdue:
		return protocol.Failf(protocol.AbandonedQuery, "The query's first poll is overdue, and the gateway's store cannot tell whether it has started. %s", protocol.MayHaveCommitted)
	}
	v.m.mu.Lock()
	defer v.m.mu.Unlock()
	if v.t.unsent != nil && v.t.reached != queue.Running {
		return failureOf(audit.Canceled)
	}
	v.t.reached, v.t.startedAlone = queue.Running, !known
	return nil
}

// Report notes what a page other than the last says. The next renewal passes it on.
func (v Visit) Report(p queue.Progress) {
	if p.Seen = v.m.Now(); p.State == coordinator.Finished {
		p.Ended, p.Unread = p.Seen, true
	}
	v.m.mu.Lock()
	defer v.m.mu.Unlock()
	if v.t.ref.QueryID == v.ref.QueryID {
		v.t.progress.Merge(p)
	}
}

// Finish ends the query as its last page says. ran is its elapsed time there.
func (v Visit) Finish(ending audit.Ending, ran time.Duration) {
	m, t, r := v.m, v.t, report{Ending: ending, Ran: ran}
	if ending.Outcome == audit.Finished || ending.Outcome == audit.Failed {
		m.end(t, r)
		return
	}

	// The page of a query that was stopped is written before its workers have reported.
	e, now := &queue.Entry{Key: v.ref.Key, Submission: queue.Submission{QueryID: v.ref.QueryID, Site: v.ref.Site}}, m.Now()
	m.note(noteOf(e, &coordinator.Report{State: coordinator.Failed, Ended: true}, now))
	m.tasks.Go(func() {
		if stored, _ := m.store.Find(m.life, e.Key); stored.State != queue.Ended {
			client := m.clientFor(t, e.Site)
			if said, _ := client.Query(m.life, e.QueryID); said.Ended {
				r = m.awaitFinal(client, e, said)
			}
		}
		if m.life.Err() == nil {
			m.end(t, r)
		}
	})
}

// Fail ends the query with an error of the gateway's, after cancelling
// whatever runs of it, and returns f.
func (v Visit) Fail(f *protocol.Failure) *protocol.Failure {
	v.m.stopNow(v.ref.Key, v.t, stop{cause: audit.Failed, failure: f})
	return f
}

// Cancel cancels the query for its client.
func (v Visit) Cancel() { v.m.stopNow(v.ref.Key, v.t, stop{cause: audit.Canceled}) }

// Canceled follows up a DELETE that the client has got through to the coordinator.
func (v Visit) Canceled() { v.m.stopNow(v.ref.Key, v.t, stop{cause: audit.Canceled, sent: true}) }
