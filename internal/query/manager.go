// Package query owns a query's lifecycle: held, submitted, running, ended.
// It keeps leases alive, follows quiet queries on their coordinators, cancels
// what clients leave behind, and has the one function through which every query ends.
package query

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/config"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/internal/secret"
	"github.com/presto-gateway/gateway/routing"
)

// Options are a Manager's collaborators.
type Options struct {
	Config  func() *config.Config // the current one
	Store   queue.Store
	Clock   func() time.Time // the store's
	Router  *routing.Router
	Audit   *audit.Log
	Keys    *secret.Keyring
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Manager runs the lifecycle of the queries that this replica serves.
type Manager struct {
	config  func() *config.Config
	store   queue.Store
	clock   func() time.Time
	router  *routing.Router
	audit   *audit.Log
	keys    *secret.Keyring
	logger  *slog.Logger
	metrics *metrics

	// life is the context of every step that must not be cut short by a client
	// who leaves. It ends with Run.
	life           context.Context
	endLife        context.CancelFunc
	tasks          sync.WaitGroup
	cancels        *rate.Limiter
	refusedCancels rate.Sometimes // paces the log's line about them
	// routineClaims has a place for each poll without news that is asking the store.
	routineClaims chan struct{}
	// settledAt is when the store will have heard from every replica since its last outage.
	settledAt atomic.Int64
	suspect   atomic.Bool   // the store is down, or has yet to be told the latest ends again
	storeBorn queue.Instant // only upkeep uses it
	older     atomic.Int64  // replicas of a release that follows no query
	following following
	line      line
	largeEnd  sync.Mutex
	owed      *owedRecords

	mu          sync.Mutex
	tracked     map[string]*tracked
	laneClaimed map[string]queue.Instant // when the store last heard this replica's view of each lane
	recentEnds  []recentEnd
	stops       map[string]int // under way, by key
}

// NewManager returns a Manager. Its leases and cancels need Run.
func NewManager(o Options) *Manager {
	cfg := o.Config()
	m := &Manager{
		config: o.Config, store: o.Store, clock: o.Clock, router: o.Router, audit: o.Audit, keys: o.Keys, logger: o.Logger,
		cancels: rate.NewLimiter(rate.Limit(cfg.Cancel.MaxPerSecond), cfg.Cancel.MaxPerSecond),
		tracked: map[string]*tracked{}, laneClaimed: map[string]queue.Instant{}, stops: map[string]int{},
		refusedCancels: rate.Sometimes{Interval: time.Minute},
		following:      following{unlisted: rate.Sometimes{Interval: 10 * time.Minute}},
		owed:           newOwedRecords(), routineClaims: make(chan struct{}, maxRoutineClaims),
	}
	m.life, m.endLife = context.WithCancel(context.Background())
	m.metrics = newMetrics(o.Metrics, m)
	m.Expect(cfg.Clusters)
	if cfg.Redis.URL != "" {
		m.unsettle() // there may have been an outage just now
	}
	return m
}

// Now reads the clock that replicas share.
func (m *Manager) Now() queue.Instant { return queue.At(m.clock()) }

// Run does the background work until ctx ends. Call it once, and let it
// outlast the requests: it then tells the store of their last polls, so that
// other replicas go on where this one stopped.
func (m *Manager) Run(ctx context.Context) {
	var watcher sync.WaitGroup
	watcher.Go(func() { m.store.Watch(ctx, m.wake) })
	watcher.Go(func() { m.keepRepaired(ctx) })
	watcher.Go(func() { m.settleOwed(ctx) })
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
			m.upkeep()
		case <-ctx.Done():
		}
	}
	_, _ = m.renewLeases(), m.resendEnds() // the leases lapse if this fails

	// Cancels under way get a moment; other replicas finish the rest.
	abort := time.AfterFunc(lastCall, m.endLife)
	m.tasks.Wait()
	abort.Stop()
	watcher.Wait()
	m.reportWritten(false)
	m.endLife()
}

// lastCall is how long a stopping replica waits for its cancels.
const lastCall = 2 * time.Second

// StartWithin is how long a query may go unpolled before its first GET.
func (m *Manager) StartWithin(r *Ref) time.Duration {
	return min(m.config().Cancel.StartWithin, r.Policy.AbandonAfter)
}
