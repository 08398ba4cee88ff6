package query

import (
	"github.com/presto-gateway/gateway/internal/audit"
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
		t.cancelAt = now.Add(v.ref.Policy.DisconnectGrace + 2*tick)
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
// store's word it may, unless its ticket is overdue.
func (v Visit) Start(overdue bool) *protocol.Failure {
	e, err := v.m.store.Start(v.m.life, v.lease(), v.ref.QueryID)
	switch known := err == nil && !e.State.Before(queue.Submitted); {
	case e.State == queue.Ended && e.Ran && e.Cause == "" && e.QueryID == v.ref.QueryID:
		return nil // a replay, which is the coordinator's to answer
	case refusalOf(&e) != nil && (e.Ran || e.State == queue.Running):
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
	v.t.reached = queue.Running
	return nil
}

// Finish ends the query as its coordinator reported.
func (v Visit) Finish(ending audit.Ending) { v.m.end(v.t, report{Ending: ending}) }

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

// Turn is the answer to a held query's poll. With no field set, it waits on.
type Turn struct {
	Failure *protocol.Failure // it has ended
	Winner  *Acceptance       // it has been handed over
	Cluster string            // its turn has come: post Request there
	Request []byte
}

// Woken returns a channel that is closed when a held query is worth claiming
// again. Get it before Claim, to miss nothing.
func (v Visit) Woken() <-chan struct{} {
	v.m.mu.Lock()
	defer v.m.mu.Unlock()
	if v.t.woken == nil {
		v.t.woken = make(chan struct{})
	}
	return v.t.woken
}

// Claim asks whether a held query's turn has come.
func (v Visit) Claim(d *queue.Demand) Turn {
	m, entry := v.m, v.ref.entry()
	rec, err := m.store.Claim(m.life, v.lease(), d, m.Now().Add(m.postingLease(&entry)))
	if err != nil || rec.State == queue.Missing {
		return Turn{} // the next renewal restores what this replica knows
	}
	v.acknowledge()
	if turn, over := v.handedOver(&rec.Entry); over {
		return turn
	}
	// Without its request it is lost, unless a replica that held it through an outage brings that back.
	if waits := rec.Size > 0 && rec.State != queue.Admitted; waits || (rec.Size == 0 && !m.Settled()) {
		return Turn{}
	}
	request, err := m.keys.Open(rec.Request, rec.Key)
	if err != nil {
		return v.Reject(protocol.Failf(protocol.GenericInternalError, "The gateway's store lost the query while it waited. It has not run; submit it again."))
	}
	return Turn{Cluster: rec.Cluster, Request: request}
}

// handedOver returns the turn of a query that is no longer held.
func (v Visit) handedOver(e *queue.Entry) (turn Turn, over bool) {
	if f := refusalOf(e); f != nil && !e.Ran && e.State != queue.Running {
		return Turn{Failure: f}, true
	}
	if e.QueryID == "" {
		return Turn{}, false
	}
	next, err := v.m.keys.Open(e.Next, e.Key)
	if err != nil {
		return Turn{Failure: protocol.Failf(protocol.GenericInternalError, "The gateway cannot read the record of query %s: %v.", e.QueryID, err)}, true
	}
	return Turn{Winner: &Acceptance{Cluster: e.Cluster, Site: e.Site, QueryID: e.QueryID, Next: string(next)}}, true
}

// HandOver records that a coordinator took a held query, or its own retry of a
// failed one. Only the Winner's URL may reach the client: any other
// acceptance is never polled, and so never runs.
func (v Visit) HandOver(a Acceptance) Turn {
	m := v.m
	submit := queue.Submit{
		Key: v.ref.Key, Cluster: a.Cluster, Submission: m.submission(v.ref, a),
		Replaces: v.ref.QueryID, Deadline: m.Now().Add(m.StartWithin(v.ref)),
	}
	e, err := m.store.Submit(m.life, submit)
	if err != nil || e.QueryID == v.ref.QueryID && refusalOf(&e) == nil {
		return Turn{}
	}
	turn, _ := v.handedOver(&e)
	return turn
}

// Successor returns the turn of a query that its coordinator has retried already.
func (v Visit) Successor() Turn {
	rec, err := v.m.store.Find(v.m.life, v.ref.Key)
	if err != nil || rec.QueryID == v.ref.QueryID && refusalOf(&rec.Entry) == nil {
		return Turn{}
	}
	turn, _ := v.handedOver(&rec.Entry)
	return turn
}

// Reject ends a held query with f, unless an overlapping poll has handed it over.
func (v Visit) Reject(f *protocol.Failure) Turn {
	e, err := v.m.store.Doom(v.m.life, queue.Doom{Key: v.ref.Key, Cause: string(audit.Rejected), Before: queue.Submitted})
	if err != nil {
		return Turn{}
	}
	if e.State != queue.Missing && (e.Cause != string(audit.Rejected) || e.State == queue.Ended) {
		turn, _ := v.handedOver(&e)
		return turn
	}
	v.m.end(v.t, failed(audit.Rejected, f))
	return Turn{Failure: f}
}
