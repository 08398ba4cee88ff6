//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

func get(ctx context.Context, addr, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// pause sleeps, unless ctx ends first.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// scrape fetches the gateway's metrics every second until stopped.
func (c *contender) scrape(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var scraper sync.WaitGroup
	scraper.Go(func() {
		for pause(ctx, time.Second) == nil {
			_, _ = get(ctx, c.adminAddr, "/metrics") // checkStore fails if they cannot be read
		}
	})
	return func() { cancel(); scraper.Wait() }
}

// metric returns the first series of one of the gateway's metrics.
func (c *contender) metric(ctx context.Context, name string) (float64, error) {
	page, err := get(ctx, c.adminAddr, "/metrics")
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			return strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		}
	}
	return 0, fmt.Errorf("the gateway has no metric %s", name)
}

func (c *contender) awaitHealthyCluster(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		if healthy, _ := c.metric(ctx, "gateway_cluster_healthy"); healthy == 1 {
			return nil
		}
		if err := pause(ctx, 50*time.Millisecond); err != nil {
			return fmt.Errorf("the gateway does not find its cluster healthy: %w\n%s", err, c.process.logTail())
		}
	}
}

// checkStore voids a run in which the gateway worked without Redis, which is cheaper.
func (c *contender) checkStore(ctx context.Context) error {
	failures, err := c.metric(ctx, "gateway_store_failures_total")
	if failures > 0 {
		return fmt.Errorf("the gateway found Redis unavailable %.0f times, so the figures are void", failures)
	}
	return err
}

// profile starts profiles of CPU time and of allocations, of about the given
// length, if -profile is set and c is the gateway. save waits for them.
func (b *bench) profile(ctx context.Context, c *contender, name string, length time.Duration) (save func() error) {
	var saving errgroup.Group
	if b.profiles == "" || c.name != gateway {
		return saving.Wait
	}
	for kind, suffix := range map[string]string{"profile": ".pprof", "allocs": ".allocs"} {
		saving.Go(func() error {
			profile, err := get(ctx, c.adminAddr, fmt.Sprintf("/debug/pprof/%s?seconds=%d", kind, max(1, int(length.Seconds()))))
			if err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(b.profiles, name+suffix), profile, 0o600)
		})
	}
	return saving.Wait
}
