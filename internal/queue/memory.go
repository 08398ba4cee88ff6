package queue

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"
)

// Memory is the Store of a gateway without Redis; lua/steps.lua is its twin.
type Memory struct {
	clock      func() time.Time
	maxHistory int

	mu sync.Mutex
	scheduler
	leases     ordered // keys, by deadline
	keys       map[string]string
	tombstones map[string]*Entry
	expiries   ordered  // tombstones' keys
	history    []Record // oldest first
	pools      tally
	held       Load
	replicas   ordered
	born       Instant

	checks    ordered // keys, by when their coordinator may have to be asked
	nextRound Instant
	unread    map[string]*ordered // keys by cluster, by when their client counts as gone
	owed      ordered             // keys, by when their ended record is handed out again
	unlogged  map[string]*Record  // what those records need
}

// NewMemory returns an empty store that remembers maxHistory ended queries.
func NewMemory(clock func() time.Time, maxHistory int) *Memory {
	return &Memory{
		clock:      clock,
		maxHistory: maxHistory,
		scheduler: scheduler{
			records:   map[string]*Record{},
			byUser:    tally{},
			byCluster: tally{},
			lanes:     map[string]*lane{},
			waiters:   map[string]*waiter{},
			drains:    Drains{},
			wake:      func(string) {},
		},
		keys:       map[string]string{},
		tombstones: map[string]*Entry{},
		pools:      tally{},
		unread:     map[string]*ordered{},
		unlogged:   map[string]*Record{},
	}
}

// step locks the store until the returned function is called.
func (m *Memory) step() (done func()) {
	m.mu.Lock()
	m.now = At(m.clock())
	return func() {
		m.dispatch()
		m.mu.Unlock()
	}
}

// entry returns a query's entry or tombstone.
func (m *Memory) entry(key string) Entry {
	if rec := m.records[key]; rec != nil {
		return rec.Entry
	}
	if tombstone := m.tombstones[key]; tombstone != nil {
		return *tombstone
	}
	return Entry{}
}

// add stores a copy of rec that holds nothing yet.
func (m *Memory) add(rec *Record) *Record {
	stored := *rec
	stored.Slot, stored.Size, stored.Request = false, 0, nil
	if stored.State.Before(Submitted) {
		stored.State, stored.Cluster = Parked, ""
	}
	m.records[rec.Key] = &stored
	m.leases.schedule(rec.Key, rec.Deadline)
	return &stored
}

func (m *Memory) setDeadline(e *Entry, deadline Instant) {
	e.Deadline = deadline
	m.leases.schedule(e.Key, deadline)
}

func (m *Memory) renew(e *Entry, l Lease) {
	e.Polled = max(e.Polled, l.Polled)
	if e.Cause == "" {
		m.setDeadline(e, max(e.Deadline, l.Deadline))
	}
	if e.Progress.Unread {
		m.countUnread(e)
	}
}

// charge makes a query use a waiting place for from's request.
func (m *Memory) charge(rec, from *Record) {
	rec.Lane, rec.Pool, rec.Size, rec.Request = from.Lane, from.Pool, from.Size, from.Request
	m.pools.add(rec.Pool, 1)
	m.held.Held++
	m.held.HeldBytes += rec.Size
}

// discharge frees a query's waiting place, and tells any poll that waits there.
func (m *Memory) discharge(rec *Record) {
	if rec.Size == 0 {
		return
	}
	m.pools.add(rec.Pool, -1)
	m.held.Held--
	m.held.HeldBytes -= rec.Size
	rec.Size, rec.Request = 0, nil
	m.wake(rec.Key)
}

// Admit implements Store.
func (m *Memory) Admit(_ context.Context, rec *Record, d *Demand) (Entry, error) {
	defer m.step()()
	known := m.entry(rec.Key)
	if known.State != Missing && (known.State != Admitted || known.Waited() || known.Cause != "") {
		return known, nil
	}
	m.learn(rec.User, d)
	m.dispatch()
	stored := m.records[rec.Key]
	if stored == nil {
		stored = m.add(rec)
	}
	if !m.seat(&stored.Entry, d) && known.State == Missing {
		m.forget(stored)
	}
	return m.entry(rec.Key), nil
}

// Hold implements Store.
func (m *Memory) Hold(_ context.Context, rec *Record, d *Demand, b Bounds) (Bound, error) {
	defer m.step()()
	switch known := m.entry(rec.Key); {
	case known.State == Ended || known.Cause != "":
		return EndedBound, nil
	case known.Waited() || !known.State.Before(Submitted):
		return "", nil
	case m.pools[rec.Pool] >= b.Pool:
		return PoolBound, nil
	case m.held.Held >= b.Queries:
		return QueriesBound, nil
	case m.held.HeldBytes+rec.Size > b.Bytes:
		return BytesBound, nil
	}
	if admitted := m.records[rec.Key]; admitted != nil {
		m.forget(admitted)
	}
	stored := m.add(rec)
	stored.Joined = m.stamp()
	m.charge(stored, rec)
	m.enqueue(&stored.Entry, d)
	return "", nil
}

// Claim implements Store.
func (m *Memory) Claim(_ context.Context, l Lease, d *Demand, handOverBy Instant) (Record, error) {
	defer m.step()()
	rec := m.records[l.Key]
	if rec == nil || rec.Size == 0 || rec.Cause != "" {
		return Record{Entry: m.entry(l.Key)}, nil
	}
	m.renew(&rec.Entry, l)
	if rec.State == Parked {
		m.enqueue(&rec.Entry, d)
	}
	m.learn(rec.User, d)
	m.dispatch()
	if rec.State == Granted || rec.State == Admitted || rec.Priority == Bypass {
		if m.seat(&rec.Entry, d) {
			m.grants.schedule(rec.Key, handOverBy)
			return Record{Entry: rec.Entry, Request: rec.Request}, nil
		}
		m.enqueue(&rec.Entry, d)
	}
	return Record{Entry: rec.Entry}, nil
}

// Submit implements Store.
func (m *Memory) Submit(_ context.Context, s Submit) (Entry, error) {
	defer m.step()()
	rec := m.records[s.Key]
	if rec == nil || rec.Cause != "" || rec.Cluster != s.Cluster || rec.QueryID != s.Replaces || rec.State == Granted {
		return m.entry(s.Key), nil
	}
	m.grants.remove(rec.Key)
	m.discharge(rec)
	s.Submission.ID = cmp.Or(rec.ID, s.Submission.ID)
	m.resubmit(&rec.Entry)
	rec.State, rec.Submission = Submitted, s.Submission
	if s.Replaces != rec.ID {
		delete(m.keys, s.Replaces)
	}
	m.keys[rec.QueryID] = rec.Key
	m.setDeadline(&rec.Entry, s.Deadline)
	if s.Replaces != "" { // the failed attempt may have given its slot up
		m.occupy(&rec.Entry)
	}
	return rec.Entry, nil
}

// resubmit forgets what was reported of an attempt that another replaces.
func (m *Memory) resubmit(e *Entry) {
	if e.Progress != (Progress{}) {
		e.Progress = Progress{}
		m.countUnread(e)
	}
}

// Start implements Store.
func (m *Memory) Start(_ context.Context, l Lease, queryID string) (Entry, error) {
	defer m.step()()
	if rec := m.records[l.Key]; rec != nil && rec.State == Submitted && rec.QueryID == queryID && rec.Cause == "" {
		rec.State, rec.Started = Running, l.Polled
		m.renew(&rec.Entry, l)
		m.occupy(&rec.Entry)
		m.checks.schedule(rec.Key, m.now.Add(QuietAfter))
	}
	return m.entry(l.Key), nil
}

// Doom implements Store.
func (m *Memory) Doom(_ context.Context, d Doom) (Entry, error) {
	defer m.step()()
	rec := m.records[d.Key]
	if d.SilentSince == 0 {
		m.markRead(d.Key)
	}
	if rec == nil || (d.Before != Missing && !rec.State.Before(d.Before)) || (d.SilentSince != 0 && rec.Polled > d.SilentSince) {
		return m.entry(d.Key), nil
	}
	rec.Cause, rec.Acknowledged = cmp.Or(rec.Cause, d.Cause), rec.Acknowledged || d.Acknowledged
	m.setDeadline(&rec.Entry, m.now.Add(reaperLease))
	return rec.Entry, nil
}

// forget frees all that a live query holds.
func (m *Memory) forget(rec *Record) {
	m.withdraw(&rec.Entry)
	m.discharge(rec)
	m.leases.remove(rec.Key)
	m.checks.remove(rec.Key)
	delete(m.records, rec.Key)
}

// Sync implements Store.
func (m *Memory) Sync(_ context.Context, replica string, drains Drains) (Fleet, error) {
	defer m.step()()
	m.replicas.schedule(replica, m.now.Add(presence))
	m.drains.Merge(drains)
	return Fleet{Replicas: m.replicas.dropDue(m.now), Drains: maps.Clone(m.drains)}, nil
}

// Watch implements Store. wake must not call the store.
func (m *Memory) Watch(ctx context.Context, wake func(key string)) {
	m.mu.Lock()
	m.wake = wake
	m.mu.Unlock()
	<-ctx.Done()
}
