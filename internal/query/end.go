package query

import (
	"crypto/rand"
	"encoding/json"

	"github.com/presto-gateway/gateway/internal/queue"
)

// maxTracked bounds the ends kept for a store that is down. Those beyond it are
// left to lapse, and their outcome is then asked of the coordinator.
const maxTracked = 200_000

// unsentEnd is an end that the store has yet to take.
type unsentEnd struct {
	queue.End
	at       queue.Instant
	unlogged bool // the query has no submitted record
	recorded bool // its ended record has been written all the same
	waited   bool // it has given other replicas time to restore the query
}

// end is how every query ends: it frees the slot, writes the audit record and
// counts the query. The store lets only one caller, on any replica, get that far.
func (m *Manager) end(t *tracked, r report) {
	m.mu.Lock()
	key, again := t.ref.Key, t.unsent != nil
	r.At, r.Retries = m.Now(), t.retries
	m.mu.Unlock()
	text, _ := json.Marshal(&r) // plain data
	u := &unsentEnd{End: queue.End{Key: key, Token: rand.Text(), Report: string(text), Unread: r.Unread, Unconfirmed: r.Unconfirmed}, at: r.At, unlogged: r.Unlogged}
	if again {
		return
	}
	if taken, _ := m.sendEnd(t, u); taken {
		return
	}

	m.mu.Lock()
	first := t.unsent == nil
	if first {
		// The replica that has the whole record need not wait to write it.
		t.unsent, u.recorded = u, t.whole()
		if len(m.tracked) < maxTracked {
			m.tracked[key] = t
		} else {
			delete(m.tracked, key)
		}
	}
	m.mu.Unlock()
	if first && u.recorded {
		rec := m.asRecord(t)
		rec.Report = u.Report
		m.record(rec, t.describe(rec), u.unlogged)
	}
}

// sendEnd offers an end to the store, and reports whether the store took it.
func (m *Manager) sendEnd(t *tracked, u *unsentEnd) (taken bool, err error) {
	if t.large { // its record takes several times its size to write
		m.largeEnd.Lock()
		defer m.largeEnd.Unlock()
	}
	end := u.End
	// After an outage, the replica that has the whole record may yet bring it back.
	end.Whole = t.record == nil && !m.Settled()
	end.Patient = t.record == nil && m.Now().Sub(u.at) < settling
	end.Owe, end.Described = !u.recorded, t.whole()
	if u.unlogged {
		end.Record = m.asRecord(t) // a refused query is seldom in the store
		end.Record.Rest = nil      // no limit would count it there
	}
	rec, err := m.store.End(m.life, end)
	if err == nil && rec.State == queue.Missing {
		if t.record == nil && !u.waited {
			u.waited = true
			m.unsettle() // it has lost data, which upkeep may not have noticed yet
		} else if !end.Whole {
			end.Record = m.asRecord(t)
			rec, err = m.store.End(m.life, end)
		}
	}
	if err != nil || rec.State != queue.Ended {
		return false, err
	}
	m.rememberEnd(&rec.Entry)
	m.untrack(t)
	// A replica that is cut off from the store can start a query that another has
	// just ended as unstarted. The true end is then recorded as well.
	overruled := rec.EndedBy != end.Token && rec.Cause != "" && !rec.Ran && m.asRecord(t).State == queue.Running
	if overruled {
		rec.Report = u.Report
	}
	if (rec.EndedBy == end.Token || overruled) && !u.recorded {
		if t.whole() || t.large && rec.About == nil {
			rec.About, rec.Rest = t.record.About, t.record.Rest
		}
		if rec.QueryID == "" { // the store may have missed its submission
			if known := m.asRecord(t); known.QueryID != "" {
				rec.Cluster, rec.Submission = known.Cluster, known.Submission
			}
		}
		m.record(&rec, t.describe(&rec), u.unlogged || t.record == nil && neverAnswered(&rec.Entry))
	}
	return true, nil
}

// neverAnswered reports whether a query ended during its POST, before its submitted record.
func neverAnswered(e *queue.Entry) bool { return e.QueryID == "" && !e.Waited() && !e.Partial }

// record audits and counts an ended query.
func (m *Manager) record(rec *queue.Record, about *Description, unlogged bool) {
	statement := &about.Statement
	ending, at := Ending(&rec.Entry)
	if done := m.owed.take(rec.Key); unlogged {
		m.audit.Refused(statement, ending, done)
	} else {
		m.audit.Ended(statement, ending, done)
	}
	m.metrics.countEnd(&rec.Entry, ending.Outcome, at)
}

func (m *Manager) untrack(t *tracked) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.tracked, t.ref.Key)
}
