package scripted

import (
	"testing"
	"time"
)

// patience bounds every wait. It is long because a wait that passes does not use it.
const patience = 30 * time.Second

// Query is a snapshot of a submitted statement.
type Query struct {
	Statement
	ID string
	// Ran says whether it ever started running.
	Ran bool
	// State is the engine's: a waiting state, RUNNING, FINISHED or FAILED.
	State     string
	ErrorName string
}

type gauge struct{ now, peak int }

func (g gauge) plus(delta int) gauge { return gauge{g.now + delta, max(g.peak, g.now+delta)} }

// Requests returns the matching requests so far, oldest first, those that met a fault included.
func (c *Coordinator) Requests(match Match) []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	var matching []Request
	for _, request := range c.requests {
		if match(request) {
			matching = append(matching, request)
		}
	}
	return matching
}

// Queries returns every statement that was accepted, oldest first, even if it never ran.
func (c *Coordinator) Queries() []Query {
	c.mu.Lock()
	defer c.mu.Unlock()
	queries := make([]Query, len(c.history))
	for i, q := range c.history {
		queries[i] = q.snapshot()
	}
	return queries
}

// Runs returns how often a SQL text has started running.
func (c *Coordinator) Runs(sql string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.runs[sql]
}

// Running returns how many queries run now, and the most that ever ran at once. A query runs
// from its first GET until it is cancelled or its last page is asked for, unless its plan says otherwise.
func (c *Coordinator) Running() (now, peak int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.overall.now, c.overall.peak
}

// RunningFor is Running for one user, whose name must match exactly.
func (c *Coordinator) RunningFor(user string) (now, peak int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byUser[user].now, c.byUser[user].peak
}

// AwaitRequest waits for a matching request and returns the first. Like all waits here, it counts
// what happened before the call, and fails the test after 30 seconds.
func (c *Coordinator) AwaitRequest(t testing.TB, match Match) Request {
	t.Helper()
	return c.AwaitRequests(t, match, 1)[0]
}

// AwaitRequests waits until n matching requests have arrived, and returns them.
func (c *Coordinator) AwaitRequests(t testing.TB, match Match, n int) []Request {
	t.Helper()
	var matching []Request
	seen := 0
	c.await(t, "the requests", func() bool {
		for ; seen < len(c.requests) && len(matching) < n; seen++ {
			if match(c.requests[seen]) {
				matching = append(matching, c.requests[seen])
			}
		}
		return len(matching) == n
	})
	return matching
}

// AwaitStarted waits until the SQL text has started running.
func (c *Coordinator) AwaitStarted(t testing.TB, sql string) Query {
	t.Helper()
	return c.awaitQuery(t, "the start of "+sql, func(q Query) bool { return q.SQL == sql && q.Ran })
}

// AwaitEnded waits until the query with this id has finished or failed.
func (c *Coordinator) AwaitEnded(t testing.TB, id string) Query {
	t.Helper()
	return c.awaitQuery(t, "the end of "+id, func(q Query) bool { return q.ID == id && (q.State == "FINISHED" || q.State == "FAILED") })
}

// AwaitCanceled waits until the query with this id has ended, and fails the test unless it was cancelled.
func (c *Coordinator) AwaitCanceled(t testing.TB, id string) Query {
	t.Helper()
	q := c.AwaitEnded(t, id)
	if q.ErrorName != canceled().Name {
		t.Fatalf("query %s was not cancelled: it ended as %s %s", id, q.State, q.ErrorName)
	}
	return q
}

// AwaitRunning waits until exactly n queries run.
func (c *Coordinator) AwaitRunning(t testing.TB, n int) {
	t.Helper()
	c.await(t, "the number of running queries", func() bool { return c.overall.now == n })
}

func (c *Coordinator) awaitQuery(t testing.TB, what string, match func(Query) bool) (found Query) {
	t.Helper()
	c.await(t, what, func() bool {
		for _, q := range c.history {
			if found = q.snapshot(); match(found) {
				return true
			}
		}
		return false
	})
	return found
}

// await checks the condition, under the mutex, after each change.
func (c *Coordinator) await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	timeout := time.After(patience)
	for {
		c.mu.Lock()
		met := condition()
		if c.changed == nil {
			c.changed = make(chan struct{})
		}
		changed := c.changed
		c.mu.Unlock()
		if met {
			return
		}
		select {
		case <-changed:
		case <-timeout:
			t.Fatalf("waited %s at %s for %s", patience, c.URL, what)
		}
	}
}

// The methods below need the mutex.

func (c *Coordinator) notify() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

func (c *Coordinator) count(user string, delta int) {
	c.overall, c.byUser[user] = c.overall.plus(delta), c.byUser[user].plus(delta)
}

func (q *query) snapshot() Query {
	snapshot := Query{Statement: q.Statement, ID: q.id, Ran: q.ran, State: q.state()}
	if q.failure != nil {
		snapshot.ErrorName = q.failure.Name
	}
	return snapshot
}
