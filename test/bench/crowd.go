//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

const (
	fullCrowd      = 10_000
	queriesPerUser = 10
	// spareDescriptors is what a proxy opens beside two sockets for each poll.
	spareDescriptors = 200
	// crowdLimit bounds one contender's time with a crowd, beyond what the flags ask for.
	crowdLimit = 3 * time.Minute
)

// assemble connects a crowd and has each client begin, a few at a time so that no backlog overflows.
func assemble(ctx context.Context, addr string, size int, j *job, begin func(*client) error) ([]*client, error) {
	clients := make([]*client, size)
	var arriving errgroup.Group
	arriving.SetLimit(32)
	for i := range clients {
		arriving.Go(func() (err error) {
			if clients[i], err = dial(ctx, addr, i%(size/queriesPerUser), j); err != nil {
				return err
			}
			return begin(clients[i])
		})
	}
	return clients, arriving.Wait()
}

// start makes a query run, and stops before its first page of rows.
func start(c *client) error {
	if err := c.submit(); err != nil {
		return err
	}
	return c.poll()
}

// unleash runs work for each client, starting them evenly over a long poll's time. An error goes to fail.
func unleash(clients []*client, fail func(error), work func(*client) error) (wait func()) {
	var running sync.WaitGroup
	for i, c := range clients {
		running.Go(func() {
			time.Sleep(longPoll * time.Duration(i) / time.Duration(len(clients)))
			if err := work(c); err != nil {
				fail(err)
			}
		})
	}
	return running.Wait
}

func (b *bench) longPolls(ctx context.Context, name string) error {
	size := min(b.crowd, (b.descriptors-spareDescriptors)/2)
	heading("%d long polls at once, one turn", size)
	fmt.Println("\nThe coordinator answers a second after all are open, twice over. Any error fails the scenario.")
	if size < b.crowd {
		fmt.Printf("A process may open only %d descriptors here, and %d polls need %d (`ulimit -Hn`).\n", b.descriptors, b.crowd, 2*b.crowd+spareDescriptors)
	}
	var all []*series
	var atTheEnd []float64
	for _, proxy := range b.contenders {
		// One stage each, because idle upstream connections would use up the coordinator's descriptors.
		err := b.withStage(ctx, setup{Clients: size, Patient: true}, []string{proxy}, func(s *stage) error {
			all = append(all, s.series(newJob(plan{pages: 2, gather: size}, ""))...)
			peak, err := b.holdPolls(ctx, name, all[len(all)-1])
			atTheEnd = append(atTheEnd, peak)
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", proxy, err)
		}
	}
	perRequest().table(all)
	columns("Proxy", "Peak MB, once all the queries have then ended within a second")
	for i, s := range all {
		row(s.name, number(atTheEnd[i]/megabyte))
	}
	memory := memoryTarget(all, 400)
	memory.what, memory.scaled = memory.what+", with no errors", size < fullCrowd
	judge(memory)
	return nil
}

// holdPolls samples the long polls, and returns the peak memory once their queries have all ended at once too.
func (b *bench) holdPolls(ctx context.Context, name string, s *series) (atTheEnd float64, err error) {
	ctx, hangUp := context.WithTimeout(ctx, crowdLimit)
	defer hangUp()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	clients, err := assemble(ctx, s.addr, s.job.gather, s.job, start)
	if err != nil {
		return 0, err
	}
	save := b.profile(ctx, s.contender, name, 3*longPoll)
	err = s.record(clients, func() error {
		unleash(clients, fail, func(c *client) (err error) {
			for err == nil && c.pages < c.job.pages {
				err = c.poll()
			}
			return err
		})()
		return context.Cause(ctx)
	})
	if err != nil {
		return 0, err
	}
	unleash(clients, fail, (*client).finish)()
	atTheEnd, err = s.process.peakMemory()
	return atTheEnd, errors.Join(err, context.Cause(ctx), save())
}

// line is a measurement of a full queue.
type line struct {
	gaps                  []time.Duration // from a query's end to the next POST, at the coordinator
	scripts, scriptMicros float64         // Redis's runs of the queue's script
	elapsed               time.Duration
	peakMemory            float64
}

func (l line) perDecision() float64 { return l.scriptMicros / l.scripts }

func (b *bench) waiting(ctx context.Context, name string) error {
	if !b.hasGateway() {
		return nil
	}
	heading("%d waiting queries from %d users", b.crowd, b.crowd/queriesPerUser)
	fmt.Println("\nThe cluster has one slot and a query runs for 10 ms. Every client polls, and submits again when its query ends.")
	fmt.Println("A decision is one run of the queue's script in Redis, including those that report a batch of polls.")
	sizes := [...]int{b.crowd / 10, b.crowd}
	var lines [len(sizes)]line
	for i, size := range sizes {
		err := b.withStage(ctx, setup{Clients: size, Slots: 1}, []string{gateway}, func(s *stage) (err error) {
			lines[i], err = b.keepWaiting(ctx, fmt.Sprint(name, "-", size), s)
			return err
		})
		if err != nil {
			return fmt.Errorf("%d waiting: %w", size, err)
		}
	}
	columns("Waiting", "Slots handed over", "Slot free p50, ms", "Slot free p99, ms", "Decisions/s", "Redis, µs/decision", "Redis, µs/hand-over", "Peak MB")
	for i, l := range lines {
		row(fmt.Sprint(sizes[i]), fmt.Sprint(len(l.gaps)), number(percentile(l.gaps, 50)), number(percentile(l.gaps, 99)),
			number(l.scripts/l.elapsed.Seconds()), number(l.perDecision()), number(l.scriptMicros/float64(len(l.gaps))), number(l.peakMemory/megabyte))
	}
	few, many, scaled := lines[0], lines[1], b.crowd < fullCrowd
	judge(
		target{"A freed slot is in use again, p99, ms", 20, []float64{percentile(many.gaps, 99)}, scaled},
		target{fmt.Sprintf("Redis time per decision, × that at %d", sizes[0]), 2, []float64{many.perDecision() / few.perDecision()}, scaled},
	)
	return nil
}

// keepWaiting fills the queue behind one query, lets that end, and watches the queue move.
func (b *bench) keepWaiting(ctx context.Context, name string, s *stage) (line, error) {
	window := time.Duration(b.turns) * b.duration
	ctx, hangUp := context.WithTimeout(ctx, crowdLimit+window)
	defer hangUp()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	c, j := s.find(gateway), newJob(plan{pages: 1, runMillis: 10}, "")
	first, err := dial(ctx, c.addr, s.Clients, j)
	if err != nil {
		return line{}, err
	}
	if err := start(first); err != nil {
		return line{}, err
	}
	clients, err := assemble(ctx, c.addr, s.Clients, j, (*client).submit)
	if err != nil {
		return line{}, err
	}
	wait := unleash(clients, fail, func(c *client) error {
		err := c.finish()
		for err == nil {
			err = c.run()
		}
		return err
	})
	defer func() { hangUp(); wait() }()
	if err := pause(ctx, 2*longPoll); err != nil { // until all are polling
		return line{}, err
	}
	if err := first.finish(); err != nil {
		return line{}, err
	}
	save := b.profile(ctx, c, name, window)
	l, err := s.watchLine(ctx, window)
	if err != nil {
		return l, errors.Join(err, context.Cause(ctx))
	}
	return l, save()
}

// watchLine measures for window, and on until a slot has been handed over.
func (s *stage) watchLine(ctx context.Context, window time.Duration) (l line, err error) {
	c := s.find(gateway)
	store := redis.NewClient(&redis.Options{Addr: c.storeAddr})
	defer func() { _ = store.Close() }()
	if err := store.ConfigResetStat(ctx).Err(); err != nil {
		return l, err
	}
	if _, err := get(ctx, s.Upstream, gapsPath); err != nil {
		return l, err
	}
	began := time.Now()
	for len(l.gaps) == 0 {
		if err := pause(ctx, window); err != nil {
			return l, err
		}
		gaps, err := get(ctx, s.Upstream, gapsPath)
		if err != nil {
			return l, err
		}
		if err := json.Unmarshal(gaps, &l.gaps); err != nil {
			return l, err
		}
	}
	stats := store.InfoMap(ctx, "commandstats").Item("Commandstats", "cmdstat_evalsha")
	l.elapsed = time.Since(began)
	if _, err := fmt.Sscanf(stats, "calls=%f,usec=%f", &l.scripts, &l.scriptMicros); err != nil {
		return l, fmt.Errorf("reading Redis's commandstats: %w", err)
	}
	queued, err := c.metric(ctx, "gateway_queries_queued")
	if err != nil {
		return l, err
	}
	if queued < 0.9*float64(s.Clients) {
		return l, fmt.Errorf("only %.0f queries were waiting at the end", queued)
	}
	l.peakMemory, err = c.process.peakMemory()
	return l, err
}
