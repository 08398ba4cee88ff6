package query

import (
	"errors"
	"time"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/queue"
)

// uncheckedPool is the waiting places of callers whose credentials no coordinator has seen.
const uncheckedPool = "unchecked"

// Acceptance is a coordinator's answer to a POST.
type Acceptance struct {
	Cluster string
	Site    string // the cluster's reference
	QueryID string
	Next    string // path and query of the URL whose GET starts the query
}

func (m *Manager) submission(r *Ref, a Acceptance) queue.Submission {
	accepted := *r
	accepted.QueryID = a.QueryID
	return queue.Submission{
		ID: accepted.FirstID(), QueryID: a.QueryID, Site: a.Site,
		Next: m.keys.Seal([]byte(a.Next), r.Key), Accepted: m.Now(),
	}
}

// postingLease outlasts a request that posts to coordinators.
func (m *Manager) postingLease(e *queue.Entry) time.Duration {
	return m.config().Retry.MaxSilence + e.Patience
}

// Admit reserves a slot for q, or moves the one it has, and returns its
// cluster. With none q must wait, unless it has been killed meanwhile.
func (m *Manager) Admit(q *Query, d *queue.Demand) (cluster string, killed *protocol.Failure) {
	q.record.Deadline = m.Now().Add(m.postingLease(&q.record.Entry))
	e, err := m.store.Admit(m.life, &q.record, d)
	if err != nil || e.State != queue.Admitted || e.Cause != "" {
		return "", refusalOf(&e)
	}
	q.record.Cluster, q.restLost = e.Cluster, e.Partial
	return e.Cluster, nil
}

// Accept records that a coordinator took q, which may then run unless Accept
// returns a failure.
func (m *Manager) Accept(q *Query, a Acceptance, c Credentials) *protocol.Failure {
	rec := &q.record
	rec.State, rec.Slot, rec.Submission = queue.Submitted, true, m.submission(&q.Ref, a)
	rec.Deadline = m.Now().Add(m.StartWithin(&q.Ref))
	q.Site, q.QueryID = rec.Site, rec.QueryID

	// If the store misses this, the next renewal restores it.
	e, err := m.store.Submit(m.life, queue.Submit{Key: q.Key, Cluster: rec.Cluster, Submission: rec.Submission, Deadline: rec.Deadline})
	if f := refusalOf(&e); f != nil {
		return f
	}
	return m.announce(q, a.Next, c, err == nil && e.State == queue.Submitted)
}

// Hold makes q wait, with the request to submit when its turn comes, or ends it
// and returns why. checked says that a coordinator accepts its credentials.
func (m *Manager) Hold(q *Query, d *queue.Demand, request []byte, c Credentials, checked bool) *protocol.Failure {
	limits := &m.config().Queues
	bounds := queue.Bounds{Pool: limits.For(q.record.User).MaxQueued, Queries: limits.MaxQueued, Bytes: int(limits.MaxQueuedBytes)}
	held := q.record
	held.State, held.Cluster, held.Lane, held.Pool = queue.Parked, "", d.Lane, held.Owner
	if !checked && bounds.Pool > 0 {
		held.Pool, bounds.Pool = uncheckedPool, limits.MaxUnchecked
	}
	held.Request = m.keys.Seal(request, q.Key)
	held.Size = len(held.Request) + len(held.About) + len(held.Rest)
	held.Polled = m.Now()
	held.Deadline = held.Polled.Add(m.StartWithin(&q.Ref))

	bound, err := m.store.Hold(m.life, &held, d, bounds)
	if errors.Is(err, queue.ErrTextNotStored) {
		return m.Refuse(q, protocol.Failf(protocol.GenericInternalError, "The query must wait, and the gateway's store did not take its %d bytes. It has not run; try again later.", held.Size))
	}
	if err != nil {
		return m.Refuse(q, protocol.Failf(protocol.GenericInternalError, "The gateway cannot reach its store and has no room left to work without it. Try again later."))
	}
	if bound == queue.EndedBound {
		return failureOf(audit.Killed) // its killer audits it
	}
	if bound != "" {
		return m.Refuse(q, queueFull(bound, bounds, &held))
	}
	held.Request, held.Size = nil, 0
	q.record, q.Waited = held, true
	return m.announce(q, "", c, true)
}

func queueFull(bound queue.Bound, b queue.Bounds, rec *queue.Record) *protocol.Failure {
	const full = protocol.QueryQueueFull
	switch {
	case bound == queue.QueriesBound:
		return protocol.Failf(full, "The gateway's queue is full (queues.max_queued is %d). Try again later.", b.Queries)
	case bound == queue.BytesBound:
		return protocol.Failf(full, "The gateway's queue has no room for %d more bytes (queues.max_queued_bytes is %d). Try again later.", rec.Size, b.Bytes)
	case rec.Pool == uncheckedPool:
		return protocol.Failf(full, "No coordinator can be reached to check your credentials, and too many such queries wait already (queues.max_unchecked is %d). Try again later.", b.Pool)
	default:
		return protocol.Failf(full, "The query cannot run now, and user %s may not queue more (max_queued is %d). Wait for earlier queries to finish, or cancel some.", rec.User, b.Pool)
	}
}

// announce writes q's submitted record and begins to track it. Its client has
// no URL for it before that, so nothing runs unaudited.
func (m *Manager) announce(q *Query, next string, c Credentials, stored bool) *protocol.Failure {
	if err := m.audit.Submitted(&q.about.placed(&q.record.Entry).Statement); err != nil {
		return m.Refuse(q, protocol.Failf(protocol.GenericInternalError, "The gateway cannot write its audit log, so it takes no new queries. Tell its operators."))
	}
	if q.Waited || q.record.Rest != nil {
		q.about = nil // not worth its memory
	}
	t := newTracked(q)
	t.next, t.credentials = next, c
	if stored {
		t.sent, t.checked = t.lease, m.Now()
		if t.large = len(q.record.Rest) > maxKept && !q.restLost; t.large {
			q.record.Rest = nil
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tracked[q.Key] = t
	return nil
}

// Refuse ends a query that will not be submitted, and returns f.
func (m *Manager) Refuse(q *Query, f *protocol.Failure) *protocol.Failure {
	m.turnAway(q, audit.Rejected, f)
	return f
}

// Desert ends a query whose client left before it got an answer.
func (m *Manager) Desert(q *Query) {
	m.turnAway(q, audit.Disconnected, failureOf(audit.Disconnected))
}

func (m *Manager) turnAway(q *Query, outcome audit.Outcome, f *protocol.Failure) {
	r := failed(outcome, f)
	r.Unlogged = true
	m.end(newTracked(q), r)
}
