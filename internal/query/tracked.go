package query

import (
	"cmp"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/coordinator"
	"github.com/presto-gateway/gateway/internal/queue"
)

// Credentials are kept in memory only, to cancel a query in its client's name.
type Credentials = coordinator.Credentials

// tracked is what this replica knows of a query that it has served. It lets
// polls go on without the store, and is what the store is restored from.
// Manager.mu guards it.
type tracked struct {
	ref          Ref
	reached      queue.State
	record       *queue.Record // only on the replica that took the POST; never changed
	about        *Description  // record's, decoded; may be nil
	large        bool          // record lacks its Rest, which only the store has; never changed
	next         string        // any of its URLs on the coordinator
	credentials  Credentials
	retries      int
	startedAlone bool // its first GET was let through without the store's word

	lease   queue.Lease
	sent    queue.Lease   // what the store has of lease
	checked queue.Instant // when the store last answered about it
	visits  int           // requests in flight

	progress queue.Progress // from its pages
	reported queue.Instant  // the Seen of what the store has of that

	woken    chan struct{} // closed to wake its held polls
	news     bool          // it has been woken since the store last said that it waits
	inLine   *queue.Demand // under which the store last said that it waits; nil once that may have changed
	claimed  queue.Instant // when the store said so
	missedAt queue.Instant // when the store first lacked its request

	brokenAt queue.Instant // when its latest broken request ended
	cancelAt queue.Instant // when its broken request counts as a disconnect
	unsent   *unsentEnd    // its end, while the store has not taken it
}

func newTracked(q *Query) *tracked {
	return &tracked{
		ref: q.Ref, reached: q.record.State, record: &q.record, about: q.about, retries: q.Retries,
		lease: queue.Lease{Key: q.Key, Polled: q.record.Polled, Deadline: q.record.Deadline},
	}
}

// whole reports whether this replica has all of the query's description.
func (t *tracked) whole() bool { return t.record != nil && !t.large }

// describe is Describe, spared the decoding where it can be.
func (t *tracked) describe(rec *queue.Record) *Description {
	if t.about == nil {
		return Describe(rec)
	}
	return t.about.placed(&rec.Entry)
}

// learn takes over what a later ticket says.
func (t *tracked) learn(r *Ref, reached queue.State, next string) {
	if retried := r.QueryID > t.ref.QueryID; retried || t.reached.Before(reached) {
		t.ref, t.reached, t.next, t.progress = *r, reached, next, queue.Progress{}
	}
	t.next = cmp.Or(t.next, next)
}

// asRecord is the query as this replica would put it in the store.
func (m *Manager) asRecord(t *tracked) *queue.Record {
	m.mu.Lock()
	defer m.mu.Unlock()
	rec := queue.Record{Entry: t.ref.entry()}
	if t.record != nil {
		rec = *t.record
	} else {
		rec.Partial = true
		if t.ref.Waited {
			rec.Lane = forgottenLane
		}
		rec.About, _ = (&Description{Statement: audit.Statement{User: t.ref.User, Replica: m.config().Replica}}).encode()
	}
	rec.State, rec.Polled, rec.Deadline = t.reached, t.lease.Polled, t.lease.Deadline
	rec.Slot = t.visits > 0 || t.lease.Polled > t.sent.Polled
	if t.ref.QueryID != rec.QueryID {
		rec.ID, rec.QueryID, rec.Site = cmp.Or(rec.ID, t.ref.FirstID()), t.ref.QueryID, t.ref.Site
		rec.Next, rec.Accepted = m.keys.Seal([]byte(t.next), rec.Key), t.lease.Polled
		if cluster := m.router.Cluster(t.ref.Site); cluster != nil {
			rec.Cluster = cluster.Name()
		} else {
			rec.Cluster = t.ref.Site
		}
	}
	return &rec
}

// trackedFor returns what this replica knows of a stored query, if only from its entry.
func (m *Manager) trackedFor(e *queue.Entry) *tracked {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.tracked[e.Key]; t != nil {
		return t
	}
	ref := Ref{Key: e.Key, User: e.User, Arrived: e.Arrived, Policy: m.config().Cancel.CancelPolicy, Waited: e.Waited(), Site: e.Site, QueryID: e.QueryID}
	ref.Policy.AbandonAfter = abandonAfter(e)
	return &tracked{ref: ref, reached: e.State, lease: queue.Lease{Key: e.Key, Polled: e.Polled, Deadline: e.Deadline}}
}
