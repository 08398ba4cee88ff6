package query

import (
	"slices"
	"time"

	"github.com/presto-gateway/gateway/internal/queue"
)

const (
	// settling is how long replicas need after an outage to notice its end and
	// report what they have served meanwhile.
	settling = 3 * time.Second
	// endMemory is how long other replicas may still believe that an ended query is open.
	endMemory = 2 * recheck
	// maxUnreadEnds bounds the ends that are remembered for longer, because their clients may yet fetch the last page.
	maxUnreadEnds = 10_000
)

// recentEnd is a tombstone that the store could yet lose while it matters.
type recentEnd struct {
	queue.Entry
	at queue.Instant
}

func (m *Manager) unsettle() { m.settledAt.Store(int64(m.Now().Add(settling))) }

// Settled reports whether the store has had time to hear from every replica
// since it was last found down or empty. Until then its counts may be too low.
func (m *Manager) Settled() bool { return m.Now() >= queue.Instant(m.settledAt.Load()) }

// Submitted returns the open queries that this replica took and a coordinator has accepted.
func (m *Manager) Submitted() (records []*queue.Record) {
	for _, t := range m.matching(func(t *tracked) bool {
		return t.record != nil && t.unsent == nil && !t.reached.Before(queue.Submitted)
	}) {
		rec := m.asRecord(t)
		rec.Slot = true
		records = append(records, rec)
	}
	return records
}

func (m *Manager) rememberEnd(e *queue.Entry) {
	if m.suspect.Load() {
		return // an end during an outage is handed back anyway
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recentEnds = append(m.recentEnds, recentEnd{Entry: *e, at: m.Now()})
}

// repeatEnds tells a store that may have lost data about the latest ends.
// Other replicas would restore those queries, and they would end twice.
func (m *Manager) repeatEnds() error {
	m.mu.Lock()
	ends := slices.Clone(m.recentEnds)
	m.mu.Unlock()
	for _, end := range ends {
		if err := m.store.Restore(m.life, &queue.Record{Entry: end.Entry}); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) forgetOldEnds() {
	now := m.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	excess := len(m.recentEnds) - maxUnreadEnds
	m.recentEnds = slices.DeleteFunc(m.recentEnds, func(end recentEnd) bool {
		excess--
		return now.Sub(end.at) > endMemory && (excess >= 0 || now > end.Deadline || !end.Progress.Unread)
	})
}
