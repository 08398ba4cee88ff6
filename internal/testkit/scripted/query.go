package scripted

import (
	"cmp"
	"crypto/rand"
	"crypto/sha1"
	"fmt"
	"net/http"
	"time"
)

// The phases of a query, as they appear in its URLs.
const queued, executing = "queued", "executing"

// query is guarded by its coordinator's mutex, except for the first block, which never changes.
type query struct {
	Statement
	id        string
	secret    string
	created   time.Time
	ended     chan struct{}
	principal string

	plan      Plan
	polled    bool // a GET has arrived; until then the query routes do not know it
	held      bool // it has been in the coordinator's own queue
	ran       bool
	unread    bool // it has finished, and its remaining pages can still be fetched
	retriable bool // it has failed, and its next page leads to the retry route
	cpu       int  // in milliseconds
	heartbeat time.Time
	startTime time.Time
	endTime   time.Time
	failure   *Error
	endHeader http.Header // sent with the last page
	remaining []Page
	rows      int       // sent so far
	waits     int       // queued polls that found it in the queue
	token     int       // of the next executing page
	last      *document // the page of the token before it
	retried   *query
}

// The methods below need the coordinator's mutex.

func (c *Coordinator) create(statement Statement, principal string, plan Plan) *query {
	now := time.Now().UTC()
	q := &query{
		Statement: statement,
		id:        fmt.Sprintf("%s_%05d_%s", now.Format("20060102_150405"), len(c.history)%100_000, c.suffix),
		secret:    rand.Text(),
		created:   now,
		ended:     make(chan struct{}),
		principal: principal,
		plan:      plan,
		endHeader: http.Header{},
		remaining: plan.Pages,
		heartbeat: now,
	}
	c.queries[q.id] = q
	c.history = append(c.history, q)
	c.notify()
	return q
}

// start runs or queues a query at its first GET, unless it has been cancelled or must be refused.
func (c *Coordinator) start(q *query) {
	if q.polled {
		return
	}
	q.polled = true
	if q.hasEnded() {
		return
	}
	if refusal := c.refusal(q); refusal != nil {
		c.end(q, refusal)
		return
	}
	if isOpen(q.plan.Queue) {
		c.run(q)
		return
	}
	q.held = true
	c.held++
	c.after(q, []<-chan struct{}{q.plan.Queue}, c.run)
	c.notify()
}

// run may be repeated.
func (c *Coordinator) run(q *query) {
	if q.ran {
		return
	}
	if q.held {
		c.held--
	}
	q.ran, q.startTime, q.cpu = true, time.Now(), CPUTimeMillis
	c.runs[q.SQL]++
	c.count(q.User, +1)
	if gates := q.gatesAhead(); q.plan.EndsEarly && c.Engine == Presto && (q.held || len(gates) > 0) {
		c.after(q, gates, c.finish)
	}
	c.notify()
}

func (c *Coordinator) refusal(q *query) *Error {
	switch {
	case c.status.Starting:
		return &Error{Name: "SERVER_STARTING_UP", Code: 65548, Type: "INTERNAL_ERROR", Message: c.Engine.Title() + " server is still initializing"}
	case c.Engine == Trino && q.principal != "" && q.principal != q.User:
		return &Error{Name: "PERMISSION_DENIED", Code: 4, Message: "Access Denied: User " + q.principal + " cannot impersonate user " + q.User}
	}
	return c.transactionRefusal(q)
}

// end ends a query, with a nil failure if it finished. It reports whether the query was still open.
func (c *Coordinator) end(q *query, failure *Error) bool {
	if q.hasEnded() {
		return false
	}
	if failure != nil {
		copied := *failure
		copied.Type = cmp.Or(copied.Type, "USER_ERROR")
		q.failure = &copied
	}
	q.endTime = time.Now().UTC()
	close(q.ended)
	if q.ran {
		c.count(q.User, -1)
	} else if q.held {
		c.held--
	}
	c.settleTransaction(q)
	c.notify()
	return true
}

func (q *query) hasEnded() bool { return !q.endTime.IsZero() }

func (q *query) state() string {
	switch {
	case q.failure != nil:
		return "FAILED"
	case q.hasEnded():
		return "FINISHED"
	case q.ran:
		return "RUNNING"
	case q.held:
		return "QUEUED"
	}
	return byEngine(q.Engine, "WAITING_FOR_PREREQUISITES", "QUEUED")
}

// elapsed is a millisecond at least, as on a real engine.
func (q *query) elapsed() time.Duration {
	return max(cmp.Or(q.endTime, time.Now()).Sub(q.created), time.Millisecond)
}

// queuedTime is the time in the coordinator's own queue.
func (q *query) queuedTime() time.Duration {
	if !q.held {
		return 0
	}
	return cmp.Or(q.startTime, q.endTime, time.Now()).Sub(q.created)
}

// isFinal reports whether the query's figures will change no more.
func (q *query) isFinal() bool { return q.hasEnded() && isOpen(q.plan.FinalGate) }

// slug is constant for a Presto query, and differs for each phase and token on Trino.
func (q *query) slug(phase string, token int) string {
	if q.Engine == Presto {
		return fmt.Sprintf("x%.16x", sha1.Sum([]byte(q.secret)))
	}
	return fmt.Sprintf("y%x", sha1.Sum(fmt.Append(nil, q.secret, phase, token)))
}

func (q *query) path(phase string, token int) string {
	if q.Engine == Presto {
		return fmt.Sprintf("/v1/statement/%s/%s/%d?slug=%s", phase, q.id, token, q.slug(phase, token))
	}
	return fmt.Sprintf("/v1/statement/%s/%s/%s/%d", phase, q.id, q.slug(phase, token), token)
}

func canceled() *Error { return &Error{Name: "USER_CANCELED", Code: 3, Message: "Query was canceled"} }
