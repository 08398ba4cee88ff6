package query

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/presto-gateway/gateway/internal/queue"
)

// stillWriting is how often the store is told of the ended records that are taking long.
const stillWriting = 2 * time.Second

// owedRecords is the ended records that this replica has taken on. The store
// hands each to another replica unless it hears that the record was written.
type owedRecords struct {
	mu      sync.Mutex
	pending map[string]bool // by key
	written []string        // of which the store has yet to hear
	news    chan struct{}
}

func newOwedRecords() *owedRecords {
	return &owedRecords{pending: map[string]bool{}, news: make(chan struct{}, 1)}
}

// take returns the function to call once the log has written or dropped the record.
func (o *owedRecords) take(key string) (done func(written bool)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pending[key] = true
	// A dropped record is counted there. Left owed, a broken log would fill the store.
	return func(bool) {
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.pending, key)
		o.written = append(o.written, key)
		o.written = o.written[max(0, len(o.written)-maxTracked):]
		select {
		case o.news <- struct{}{}:
		default:
		}
	}
}

func (o *owedRecords) has(key string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.pending[key] || slices.Contains(o.written, key)
}

// settleOwed tells the store of each record at once, until ctx ends. A replica
// that is killed in between causes the record to be repeated.
func (m *Manager) settleOwed(ctx context.Context) {
	retry, remind := time.NewTicker(tick), time.NewTicker(stillWriting)
	defer retry.Stop()
	defer remind.Stop()
	for ctx.Err() == nil {
		select {
		case <-m.owed.news:
			m.reportWritten(false)
		case <-retry.C:
			m.reportWritten(false)
		case <-remind.C:
			m.reportWritten(true)
		case <-ctx.Done():
		}
	}
}

func (m *Manager) reportWritten(withPending bool) {
	o := m.owed
	var written, pending []string
	o.mu.Lock()
	written, o.written = o.written, nil
	if withPending {
		pending = slices.Collect(maps.Keys(o.pending))
	}
	o.mu.Unlock()
	if m.store.Logged(context.WithoutCancel(m.life), written, pending) != nil {
		o.mu.Lock()
		o.written = append(written, o.written...)
		o.mu.Unlock()
	}
}

// writeOwed writes the records that other replicas, or this one before a restart, have left unwritten.
func (m *Manager) writeOwed(owed []queue.Entry) {
	for _, e := range owed {
		if m.owed.has(e.Key) {
			continue
		}
		rec, err := m.store.End(m.life, queue.End{Key: e.Key, Token: e.EndedBy})
		if err != nil {
			return // they are handed out again
		}
		if rec.State == queue.Ended {
			m.record(&rec, Describe(&rec), readReport(&e).Unlogged || neverAnswered(&e))
		}
	}
}
