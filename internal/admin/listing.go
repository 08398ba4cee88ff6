package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/presto-gateway/gateway/internal/queue"
)

// A read of more than largeListing records is reused for listingReuse, so that
// what it costs the store does not grow with the number of open dashboards.
const (
	largeListing = 2000
	listingReuse = 2 * time.Second
)

// listing reads the live or the ended queries, one read at a time.
type listing struct {
	read func(context.Context) ([]queue.Record, error)

	mu      sync.Mutex
	records []*queue.Record
	expires time.Time
}

// get returns the records, newest first. The caller must not change them.
func (l *listing) get(ctx context.Context) ([]*queue.Record, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.expires) {
		return l.records, nil
	}
	l.records = nil
	found, err := l.read(ctx)
	if err != nil {
		return nil, err
	}
	records := make([]*queue.Record, len(found))
	for i := range found {
		records[i] = &found[i]
	}
	slices.SortFunc(records, newestFirst)
	if len(records) > largeListing {
		l.records, l.expires = records, time.Now().Add(listingReuse)
	}
	return records, nil
}

// newestFirst goes by what never changes, so a query keeps its place when it ends.
func newestFirst(a, b *queue.Record) int {
	if a.Arrived != b.Arrived {
		return cmp.Compare(b.Arrived, a.Arrived)
	}
	return strings.Compare(b.Key, a.Key)
}

// allQueries returns the live and the recent queries, newest first. The history
// is read last, and wins, for a query that ends between the reads.
func (a *api) allQueries(ctx context.Context) ([]*queue.Record, error) {
	live, err := a.live.get(ctx)
	if err != nil {
		return nil, err
	}
	ended, err := a.history.get(ctx)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(ended, live)
	slices.SortStableFunc(all, newestFirst)
	return slices.CompactFunc(all, func(a, b *queue.Record) bool { return a.Key == b.Key }), nil
}
