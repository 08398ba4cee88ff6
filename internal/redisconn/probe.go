package redisconn

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

const probeInterval = 500 * time.Millisecond

// probeScript writes, because a replica or a full Redis still answers PING. It
// has a key, so that in a Cluster every gateway reads the same node's clock.
const probeScript = `redis.call('SET', KEYS[1], '', 'PX', 10000) return redis.call('TIME')`

// Check probes Redis once, and sets Up and the clock by the result.
func (c *Conn) Check(ctx context.Context) error {
	probe, cancel := within(ctx, c.timeout)
	defer cancel()
	if err := c.probe(probe); err != nil {
		if cluster, ok := c.client.(*redis.ClusterClient); ok {
			cluster.ReloadState(ctx) // a dead node sends no redirect to its successor
		}
		return c.fail(ctx, err)
	}
	c.setState(nil)
	return nil
}

// Run probes and reviews Redis until ctx ends.
func (c *Conn) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { c.meter.Run(ctx) })
	tasks.Go(func() { c.keepReviewing(ctx) })
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = c.Check(ctx) // logged and counted there
		}
	}
}

func (c *Conn) probe(ctx context.Context) error {
	keys, err := c.probeKeys(ctx)
	if err != nil {
		return err
	}
	var probes errgroup.Group
	for i, key := range keys {
		probes.Go(func() error {
			sent := time.Now()
			reply, err := c.client.Eval(ctx, probeScript, []string{key}).Int64Slice()
			if err == nil && i == 0 {
				c.clock.observe(sent, time.Now(), time.Unix(reply[0], reply[1]*1000))
			}
			return err
		})
	}
	return probes.Wait()
}

// probeKeys returns a key on each primary. The first is always the same.
func (c *Conn) probeKeys(ctx context.Context) ([]string, error) {
	cluster, ok := c.client.(*redis.ClusterClient)
	if !ok {
		return []string{c.Key("0", "probe")}, nil
	}
	const candidates = 512 // enough to reach every shard of several dozen
	var keys []string
	covered := map[*redis.Client]bool{}
	for i := range candidates {
		key := c.Key(strconv.Itoa(i), "probe")
		primary, err := cluster.MasterForKey(ctx, key)
		if err != nil {
			return nil, err
		}
		if !covered[primary] {
			covered[primary] = true
			keys = append(keys, key)
		}
	}
	return keys, nil
}
