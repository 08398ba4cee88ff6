package queue

import (
	"cmp"
	"context"
	"time"
)

const (
	// QuietAfter is how long a running query may go without a report before its
	// coordinator is asked. Coordinators answer a poll within a second.
	QuietAfter = 1500 * time.Millisecond
	// askEvery is how often one quiet query is handed out.
	askEvery = time.Second
	// roundEvery is how often quiet queries are handed out, to all replicas together.
	roundEvery = 500 * time.Millisecond
)

// Progress is what a coordinator last reported of a running query, on a page or when asked.
type Progress struct {
	State  string        `json:"state,omitempty"` // as the coordinator names it
	CPU    time.Duration `json:"cpu,omitempty,string"`
	Queued time.Duration `json:"queued,omitempty,string"` // in the coordinator's own queue
	Seen   Instant       `json:"seen,omitempty,string"`
	// Ended is when it first reported an end. From then on the query holds no slot.
	Ended Instant `json:"ended,omitempty,string"`
	// Unread says that the query has ended and its client may still need pages.
	Unread      bool   `json:"unread,omitempty"`
	UpdateCount *int64 `json:"update_count,omitempty,string"` // once a page has shown it
}

// Merge takes over what is new in other. An end and an update count are never forgotten.
func (p *Progress) Merge(other Progress) {
	if other.Seen >= p.Seen && (p.Ended == 0 || other.Ended != 0) {
		p.State, p.CPU, p.Queued, p.Seen, p.Unread = other.State, other.CPU, other.Queued, other.Seen, other.Unread
	} else if p.Ended == 0 && other.Ended != 0 {
		p.State, p.Unread = other.State, other.Unread
	}
	p.Ended, p.UpdateCount = cmp.Or(p.Ended, other.Ended), cmp.Or(p.UpdateCount, other.UpdateCount)
}

// Note is the result of asking a coordinator about a query.
type Note struct {
	Key      string   `json:"key"`
	QueryID  string   `json:"query_id"` // a note about an earlier attempt changes nothing
	Progress Progress `json:"progress,omitzero"`
	AskAgain Instant  `json:"ask_again,omitempty,string"` // if later than usual
	// Confirmed says that a query which ended with its cancel unconfirmed needs no further one.
	Confirmed bool `json:"confirmed,omitempty"`
}

// Note implements Store.
func (m *Memory) Note(_ context.Context, notes []Note) error {
	defer m.step()()
	for _, n := range notes {
		if rec := m.records[n.Key]; rec != nil {
			m.report(&rec.Entry, n.QueryID, n.Progress)
		}
		if n.Confirmed {
			m.checks.remove(n.Key)
		} else if n.AskAgain != 0 && m.checks.has(n.Key) {
			m.checks.schedule(n.Key, n.AskAgain)
		}
	}
	return nil
}

// report takes a coordinator's word: a running query holds a slot until it has ended there.
func (m *Memory) report(e *Entry, queryID string, p Progress) {
	if p.Seen == 0 || e.State != Running || e.QueryID != queryID {
		return
	}
	e.Progress.Merge(p)
	if e.Progress.Ended == 0 {
		m.occupy(e)
		return
	}
	m.withdraw(e)
	m.countUnread(e)
}

// countUnread counts a query on its cluster for as long as its client may need pages.
func (m *Memory) countUnread(e *Entry) {
	if m.unread[e.Cluster] == nil {
		m.unread[e.Cluster] = &ordered{}
	}
	if e.Progress.Unread {
		m.unread[e.Cluster].schedule(e.Key, e.Deadline)
	} else {
		m.unread[e.Cluster].remove(e.Key)
	}
}

// markRead notes that an ended query's client needs no more of it.
func (m *Memory) markRead(key string) {
	if tombstone := m.tombstones[key]; tombstone != nil && tombstone.Progress.Unread {
		tombstone.Progress.Unread = false
		m.countUnread(tombstone)
	}
}

// takeQuiet returns the queries to ask about now, if a round is due.
func (m *Memory) takeQuiet() (quiet []Entry) {
	if m.now < m.nextRound {
		return nil
	}
	for range sweepBatch {
		key, ok := m.checks.takeDue(m.now)
		if !ok {
			break
		}
		e := m.entry(key)
		switch due := e.Progress.Seen.Add(QuietAfter); {
		case e.State != Running && !e.Unconfirmed:
		case due > m.now:
			m.checks.schedule(key, due)
		default:
			m.checks.schedule(key, m.now.Add(askEvery))
			quiet, m.nextRound = append(quiet, e), m.now.Add(roundEvery)
		}
	}
	return quiet
}
