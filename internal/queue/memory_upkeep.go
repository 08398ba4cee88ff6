package queue

import (
	"cmp"
	"context"
)

// Renew implements Store.
func (m *Memory) Renew(_ context.Context, renewals []Renewal) ([]State, error) {
	defer m.step()()
	states := make([]State, len(renewals))
	for i, r := range renewals {
		known := m.entry(r.Key)
		switch rec := m.records[r.Key]; {
		case known.State == Ended:
			m.expiries.schedule(r.Key, m.now.Add(known.Keep))
			if tombstone := m.tombstones[r.Key]; known.Progress.Unread {
				tombstone.Polled, tombstone.Deadline = max(known.Polled, r.Polled), max(known.Deadline, r.Deadline)
				m.countUnread(tombstone)
			}
		case rec == nil || known.State.Before(r.Reached) || (known.Partial && r.Complete):
			continue
		default:
			if known.State == Running && known.Cause == "" && r.Polled > known.Polled {
				m.occupy(&rec.Entry)
			}
			m.renew(&rec.Entry, r.Lease)
			m.report(&rec.Entry, r.QueryID, r.Progress)
		}
		states[i] = known.State
	}
	return states, nil
}

// Restore implements Store.
func (m *Memory) Restore(_ context.Context, from *Record) error {
	defer m.step()()
	if m.tombstones[from.Key] != nil {
		return nil
	}
	if from.State == Ended {
		m.end(End{Key: from.Key, Token: from.EndedBy, Report: from.Report, Unread: from.Progress.Unread, Unconfirmed: from.Unconfirmed, Record: from})
		return nil
	}
	rec := m.records[from.Key]
	if rec == nil {
		rec = m.add(from)
	} else if rec.Partial && !from.Partial {
		rec.Owner, rec.About, rec.Rest, rec.Partial = from.Owner, from.About, from.Rest, false
	}
	switch {
	case from.State.Before(Submitted):
		if from.Size > 0 && rec.Size == 0 && rec.State.Before(Submitted) {
			m.park(&rec.Entry)
			m.charge(rec, from)
		}
	case from.QueryID == rec.QueryID && from.State == rec.State && rec.Slot: // no news, so its user has not been served
	case from.supersedes(&rec.Entry):
		m.advance(rec, from)
	}
	m.renew(&rec.Entry, Lease{Polled: from.Polled, Deadline: from.Deadline})
	if rec.Cause == "" && from.Cause != "" {
		rec.Cause = from.Cause
		m.setDeadline(&rec.Entry, min(rec.Deadline, m.now.Add(reaperLease)))
	}
	rec.Lane = cmp.Or(rec.Lane, from.Lane)
	return nil
}

// advance takes a query to the submission and the state that from has.
func (m *Memory) advance(rec, from *Record) {
	counted := rec.Slot || from.Slot
	m.withdraw(&rec.Entry)
	m.discharge(rec)
	if rec.QueryID != from.QueryID {
		m.resubmit(&rec.Entry)
	}
	rec.State, rec.Cluster, rec.Submission = from.State, from.Cluster, from.Submission
	m.keys[rec.QueryID] = rec.Key
	if counted {
		m.occupy(&rec.Entry)
	}
	if rec.State == Running {
		m.checks.schedule(rec.Key, m.now.Add(QuietAfter))
	}
}

// Sweep implements Store.
func (m *Memory) Sweep(_ context.Context, limit int) (Swept, error) {
	defer m.step()()
	m.born = cmp.Or(m.born, m.now)
	for key, ok := m.grants.takeDue(m.now); ok; key, ok = m.grants.takeDue(m.now) {
		m.park(&m.records[key].Entry)
	}
	for key, ok := m.expiries.takeDue(m.now); ok; key, ok = m.expiries.takeDue(m.now) {
		m.unbury(m.tombstones[key])
	}
	swept := Swept{Born: m.born, Quiet: m.takeQuiet()}
	if limit != NoLapses {
		swept.Lapsed, swept.Owed = m.takeLapsed(limit), m.takeOwed()
	}
	return swept, nil
}

// takeLapsed counts against limit only the queries that need a request to a coordinator.
func (m *Memory) takeLapsed(limit int) (lapsed []Entry) {
	for _, key := range m.leases.due(m.now, sweepBatch) {
		e := m.records[key].Entry
		if e.QueryID != "" {
			if limit == 0 {
				continue
			}
			limit--
		}
		m.leases.schedule(key, m.now.Add(reaperLease))
		lapsed = append(lapsed, e)
	}
	return lapsed
}

// Repair implements Store. Memory loses nothing.
func (*Memory) Repair(context.Context, []string) error { return nil }
