package query

import (
	"time"

	"github.com/presto-gateway/gateway/internal/queue"
)

const (
	// holdPoll is how long a waiting query's poll is held, which paces the
	// clients that would otherwise spin.
	holdPoll = time.Second
	// crowd is the number of open queries beyond which polls are held longer.
	crowd = 2000
	// reclaim is the longest that a waiting query goes without asking the store itself.
	reclaim = time.Minute
	// maxRoutineClaims is how many polls without news may ask the store at once.
	// When a crowd all ask together, they wait here, and not in the store's line
	// ahead of the starts and ends that move the queue.
	maxRoutineClaims = 8
)

// patience is how long a held query keeps its turn without a poll.
func (r *Ref) patience() time.Duration { return max(r.Policy.DisconnectGrace, 2*holdPoll) }

// HoldFor is how long this poll may be held. It grows with a crowd, whose polls
// would otherwise take all the time that there is for handing slots over.
func (v Visit) HoldFor() time.Duration {
	v.m.mu.Lock()
	defer v.m.mu.Unlock()
	return max(holdPoll, min(holdPoll*time.Duration(len(v.m.tracked))/crowd, v.ref.patience()/4, v.ref.Policy.AbandonAfter/4))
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

// wake passes on the store's hint that a held query has news, or that a running one has ended.
func (m *Manager) wake(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.tracked[key]; t != nil {
		t.wake()
		if t.reached == queue.Running {
			t.checked = 0 // the next renewal asks
		}
	}
}

func (t *tracked) wake() {
	if t.woken != nil {
		close(t.woken)
	}
	t.woken, t.inLine, t.news = nil, nil, true
}

// stillWaits reports whether a poll can do without asking the store. The next
// batch of renewals reports it, and wakes it if the store's hint was lost.
func (v Visit) stillWaits(d *queue.Demand) bool {
	now, t := v.m.Now(), v.t
	v.m.mu.Lock()
	defer v.m.mu.Unlock()
	return t.inLine != nil && t.inLine.Matches(d) && now.Sub(t.claimed) < reclaim &&
		// It would step aside if that batch came too late.
		now.Sub(t.sent.Polled) < v.ref.patience()/2 &&
		// Another replica may have left the store with a stale view of the lane.
		now.Sub(v.m.laneClaimed[d.Lane]) < holdPoll
}

// awaitClaim waits until this poll may ask the store, which it may at once if there is news.
func (v Visit) awaitClaim(woken <-chan struct{}) (done func()) {
	v.m.mu.Lock()
	news := v.t.news
	v.m.mu.Unlock()
	if !news {
		select {
		case v.m.routineClaims <- struct{}{}:
			return func() { <-v.m.routineClaims }
		case <-woken:
		}
	}
	return func() {}
}

// noteClaim remembers the store's answer, unless news has come since woken was made.
func (v Visit) noteClaim(d *queue.Demand, woken <-chan struct{}, waits bool) {
	now, t := v.m.Now(), v.t
	v.m.mu.Lock()
	defer v.m.mu.Unlock()
	t.inLine = nil
	if waits && t.woken == woken {
		t.inLine, t.news, t.claimed, v.m.laneClaimed[d.Lane] = d, false, now, now
	}
}
