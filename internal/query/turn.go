package query

import (
	"cmp"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/queue"
)

// Turn is the answer to a held query's poll. With no field set, it waits on.
type Turn struct {
	Failure *protocol.Failure // it has ended
	Winner  *Acceptance       // it has been handed over
	Cluster string            // its turn has come: post Request there
	Request []byte
}

// Claim asks whether a held query's turn has come.
func (v Visit) Claim(d *queue.Demand) Turn {
	if v.stillWaits(d) {
		return Turn{}
	}
	m, entry, woken := v.m, v.ref.entry(), v.Woken()
	done := v.awaitClaim(woken)
	rec, err := m.store.Claim(m.life, v.lease(), d, m.Now().Add(m.postingLease(&entry)))
	done()
	v.noteClaim(d, woken, err == nil && rec.State == queue.Waiting && rec.Cause == "")
	if err != nil || rec.State == queue.Missing {
		return Turn{} // the next renewal restores what this replica knows
	}
	v.acknowledge()
	if turn, over := v.handedOver(&rec.Entry); over {
		return turn
	}
	if waits := rec.Size > 0 && rec.State != queue.Admitted; waits || (len(rec.Request) == 0 && v.mayComeBack(&rec.Entry)) {
		return Turn{}
	}
	request, err := m.keys.Open(rec.Request, rec.Key)
	if err != nil {
		return v.Reject(protocol.Failf(protocol.GenericInternalError, "The gateway's store lost the query while it waited. It has not run; submit it again."))
	}
	return Turn{Cluster: rec.Cluster, Request: request}
}

// mayComeBack reports whether a held query whose request the store lacks should
// wait on. A replica that held it through an outage brings the request back,
// and one that is still cut off can hand it over at a poll of its own.
func (v Visit) mayComeBack(e *queue.Entry) bool {
	m, now := v.m, v.m.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	v.t.missedAt = cmp.Or(v.t.missedAt, now)
	return !m.Settled() || (e.Partial && e.Owner == "" && now.Sub(v.t.missedAt) < m.config().Retry.MaxElapsed)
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
