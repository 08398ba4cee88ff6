package query

import (
	"context"
	"errors"
	"time"

	"github.com/presto-gateway/gateway/internal/queue"
)

const (
	// tick is how often polls are reported to the store.
	tick = 250 * time.Millisecond
	// recheck is how often the store is asked about a query that is quiet here.
	recheck = 2 * time.Second
)

// upkeep is one tick. It cancels nothing until the store has heard from all replicas.
func (m *Manager) upkeep() {
	// Leases go first, or the ends would give their slots past waiters who only seem silent.
	err := errors.Join(m.renewLeases(), m.resendEnds())
	limit := queue.NoLapses
	if err == nil && m.Settled() {
		limit = max(0, int(m.cancels.Tokens()))
	}
	swept, sweepErr := m.store.Sweep(m.life, limit)
	switch {
	case err != nil || sweepErr != nil:
		m.suspect.Store(true)
		m.unsettle()
		return
	case m.storeBorn != 0 && m.storeBorn != swept.Born:
		m.suspect.Store(true)
		m.unsettle()
	}
	m.storeBorn = swept.Born
	if m.suspect.Load() {
		m.suspect.Store(m.repeatEnds() != nil)
	} else {
		m.forgetOldEnds()
	}

	if older := int64(swept.Older); m.older.Swap(older) == 0 && older > 0 {
		m.logger.Warn("queries are not followed on their coordinators until the replicas of an older release have gone", "replicas", older)
	}
	m.follow(swept.Quiet)
	if m.Settled() {
		for _, e := range swept.Lapsed {
			m.reap(&e)
		}
		if owed := m.owed.reserve(swept.Owed); len(owed) > 0 {
			m.tasks.Go(func() { m.writeOwed(owed) })
		}
		m.cancelDisconnected()
	}
}

// keepRepaired offers to repair the store, until ctx ends. One replica at a time is let.
func (m *Manager) keepRepaired(ctx context.Context) {
	ticker := time.NewTicker(2 * tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = m.store.Repair(ctx, m.clusterNames()) // the store reports its own outages
		case <-ctx.Done():
			return
		}
	}
}

func (m *Manager) clusterNames() (names []string) {
	for _, cluster := range m.router.Clusters() {
		names = append(names, cluster.Name())
	}
	return names
}

// matching returns the tracked queries for which keep is true. keep runs under the lock.
func (m *Manager) matching(keep func(t *tracked) bool) (found []*tracked) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.tracked {
		if keep(t) {
			found = append(found, t)
		}
	}
	return found
}

func (m *Manager) resendEnds() error {
	for _, t := range m.matching(func(t *tracked) bool { return t.unsent != nil }) {
		if _, err := m.sendEnd(t, t.unsent); err != nil {
			return err
		}
	}
	return nil
}

// renewLeases reports recent polls in one batch, forgets the queries that have
// ended elsewhere, and restores those that the store has lost.
func (m *Manager) renewLeases() error {
	now := m.Now()
	var renewals []queue.Renewal
	due := m.matching(func(t *tracked) bool {
		r, ok := t.renewal(now)
		if ok {
			renewals = append(renewals, r)
		}
		return ok
	})
	if len(due) == 0 {
		return nil
	}
	states, err := m.store.Renew(m.life, renewals)
	if err != nil {
		return err
	}
	for i, t := range due {
		switch states[i] {
		case queue.Ended:
			m.untrack(t)
		case queue.Missing:
			if err := m.store.Restore(m.life, m.asRecord(t)); err != nil {
				return err
			}
		}
		m.mu.Lock()
		t.sent.Polled, t.sent.Deadline = max(t.sent.Polled, renewals[i].Polled), max(t.sent.Deadline, renewals[i].Deadline)
		t.checked, t.reported = now, max(t.reported, renewals[i].Progress.Seen)
		if states[i] != queue.Waiting {
			t.wake()
		}
		if states[i] == queue.Ended && t.startedAlone {
			m.tasks.Go(func() { m.cancelLateStart(t, renewals[i].Key) })
		}
		m.mu.Unlock()
	}
	return nil
}

// renewal returns what to tell the store about the query, if it is time to.
func (t *tracked) renewal(now queue.Instant) (r queue.Renewal, due bool) {
	abandonAfter := t.ref.Policy.AbandonAfter
	// A held poll ends soon by itself, and the next one is reported.
	fresh := now.Sub(t.checked) < abandonAfter/4 && (now.Sub(t.checked) < recheck || t.inLine != nil && t.visits > 0)
	if t.unsent != nil || (t.lease.Polled <= t.sent.Polled && t.progress.Seen <= t.reported && fresh) {
		return r, false
	}
	if t.visits > 0 && t.reached == queue.Running {
		t.lease.Deadline = now.Add(abandonAfter)
	}
	r = queue.Renewal{Lease: t.lease, Reached: t.reached, Complete: t.record != nil}
	if t.progress.Seen > t.reported {
		r.Progress, r.QueryID = t.progress, t.ref.QueryID
	}
	if r.Deadline <= t.sent.Deadline {
		r.Deadline = 0 // no news, and a hand-over elsewhere may have shortened it
	}
	return r, true
}
