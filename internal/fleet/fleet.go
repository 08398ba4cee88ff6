// Package fleet owns what replicas agree on besides queries: that they exist,
// and which clusters an operator has drained.
package fleet

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/presto-gateway/gateway/internal/queue"
)

const (
	syncEvery   = 500 * time.Millisecond
	fileVersion = 1
)

// Member is this replica's part in the fleet. Each member keeps its own copy
// of the drains, in memory and in data_dir, and offers it to the store on every
// sync, so a drain survives the loss of either.
type Member struct {
	id     string
	store  queue.Store
	clock  func() time.Time
	path   string
	apply  func(drained []string)
	logger *slog.Logger

	mu     sync.Mutex
	drains queue.Drains
}

type drainsFile struct {
	Version int          `json:"v"`
	Drains  queue.Drains `json:"drains"`
}

// Join reads the drains kept in dataDir. It calls apply with the drained
// clusters now and after each change.
func Join(store queue.Store, clock func() time.Time, dataDir string, apply func(drained []string), logger *slog.Logger) (*Member, error) {
	m := &Member{id: rand.Text(), store: store, clock: clock, path: filepath.Join(dataDir, "drains.json"), apply: apply, logger: logger}
	file := drainsFile{Version: fileVersion}
	data, err := os.ReadFile(m.path)
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read %s: %w", m.path, err)
	}
	if file.Version != fileVersion {
		return nil, fmt.Errorf("%s: format version %d is from a newer gateway", m.path, file.Version)
	}
	m.drains = queue.Drains{}
	m.drains.Merge(file.Drains)
	m.apply(m.drained())
	return m, nil
}

// Run keeps the member in step with the others until ctx ends.
func (m *Member) Run(ctx context.Context) {
	ticker := time.NewTicker(syncEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = m.Sync(ctx) // the store reports its own outages
		}
	}
}

// Sync exchanges drains with the store now.
func (m *Member) Sync(ctx context.Context) error { return m.exchange(ctx, nil) }

// SetDrained drains or resumes a cluster for all replicas. After an error the
// change may or may not have been made.
func (m *Member) SetDrained(ctx context.Context, cluster string, drained bool) error {
	if err := m.Sync(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	last := m.drains[cluster]
	m.mu.Unlock()
	change := max(queue.At(m.clock()), last+1, -last+1) // it must win, whatever the clocks say
	if !drained {
		change = -change
	}
	return m.exchange(ctx, queue.Drains{cluster: change})
}

func (m *Member) exchange(ctx context.Context, changes queue.Drains) error {
	m.mu.Lock()
	offer := maps.Clone(m.drains)
	m.mu.Unlock()
	offer.Merge(changes)
	fleet, err := m.store.Sync(ctx, m.id, offer)
	if err != nil {
		return err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.drains.Merge(fleet.Drains) {
		m.apply(m.drained())
		data, _ := json.Marshal(drainsFile{Version: fileVersion, Drains: m.drains}) // plain data
		if err := maybe.WriteFile(m.path, data, 0o600); err != nil {
			m.logger.Warn("cannot keep the drains in data_dir", "error", err)
		}
	}
	return nil
}

func (m *Member) drained() (names []string) {
	for name, change := range m.drains {
		if change > 0 {
			names = append(names, name)
		}
	}
	return names
}
