package scripted

import (
	"slices"
	"testing"
)

// UntilLifted, as a number of times, keeps a fault in force until Lift.
const UntilLifted = -1

// Fault is an injected effect.
type Fault struct {
	coordinator *Coordinator
	match       Match
	effect      Effect
	times, hits int
	lifted      chan struct{}
}

// Inject applies an effect to the next matching requests, so many times or UntilLifted.
// A request meets only the oldest fault that still wants it, so several faults form a sequence.
func (c *Coordinator) Inject(match Match, times int, effect Effect) *Fault {
	fault := &Fault{coordinator: c, match: match, effect: effect, times: times, lifted: make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = append(c.faults, fault)
	return fault
}

// Lift ends the fault and releases the requests that it has stalled. It may be repeated.
func (f *Fault) Lift() {
	c := f.coordinator
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.faults, f); i >= 0 {
		c.faults = slices.Delete(c.faults, i, i+1)
		close(f.lifted)
	}
}

// Hits returns how many requests have met the fault.
func (f *Fault) Hits() int {
	f.coordinator.mu.Lock()
	defer f.coordinator.mu.Unlock()
	return f.hits
}

// AwaitHits waits until n requests have met the fault.
func (f *Fault) AwaitHits(t testing.TB, n int) {
	t.Helper()
	f.coordinator.await(t, "requests to meet a fault", func() bool { return f.hits >= n })
}

// record notes a request's arrival and returns the fault that it meets, if any.
func (c *Coordinator) record(request Request) *Fault {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.notify()
	if !c.options.Unrecorded {
		c.requests = append(c.requests, request)
	}
	for _, fault := range c.faults {
		if fault.hits != fault.times && fault.match(request) {
			fault.hits++
			return fault
		}
	}
	return nil
}
