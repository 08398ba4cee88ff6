package scripted

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// position is the place in a query that a URL with the right slug names.
type position struct {
	*query
	phase string
	at    int
}

func (c *Coordinator) submit(w http.ResponseWriter, r *http.Request) {
	sql, _ := io.ReadAll(r.Body) // already in memory
	principal, _, _ := r.BasicAuth()
	statement := Statement{Engine: c.Engine, SQL: string(sql), User: r.Header.Get(c.Engine.Header("User")), Header: r.Header}
	if statement.User == "" && c.Engine == Trino {
		statement.User = principal
	}
	switch {
	case statement.User == "":
		http.Error(w, "User must be set", http.StatusBadRequest)
		return
	case statement.SQL == "":
		http.Error(w, "SQL statement is empty", http.StatusBadRequest)
		return
	case r.Header.Get(c.Engine.Header("Schema")) != "" && r.Header.Get(c.Engine.Header("Catalog")) == "":
		http.Error(w, "Schema is set but catalog is not", http.StatusBadRequest)
		return
	}
	if c.options.Passwords == nil {
		principal = ""
	}
	plan := c.options.Script(statement)

	c.mu.Lock()
	q := c.create(statement, principal, plan)
	page := c.waitingPage(r, q, q.path(queued, 1))
	c.mu.Unlock()
	page.send(w, r)
}

// retry is Presto's route that submits a query again under a new id, whether or not it failed.
func (c *Coordinator) retry(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	q := c.queries[r.PathValue("id")]
	if q == nil {
		c.mu.Unlock()
		http.Error(w, "failed to find the query to retry", http.StatusNotFound)
		return
	}
	if q.retried == nil {
		plan := q.plan
		if plan.Retry != nil {
			plan = *plan.Retry
		}
		q.retried = c.create(q.Statement, q.principal, plan)
	}
	page := c.waitingPage(r, q.retried, q.retried.path(queued, 1))
	c.mu.Unlock()
	page.send(w, r)
}

// addressed answers 404 unless the URL's id and slug are right.
func (c *Coordinator) addressed(phase string, next func(http.ResponseWriter, *http.Request, position)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		q := c.queries[r.PathValue("id")]
		c.mu.Unlock()
		token, err := strconv.Atoi(r.PathValue("token"))
		slug := byEngine(c.Engine, r.URL.Query().Get("slug"), r.PathValue("slug"))
		if q == nil || err != nil || slug != q.slug(phase, token) {
			http.Error(w, "Query not found", http.StatusNotFound)
			return
		}
		next(w, r, position{q, phase, token})
	}
}

func (c *Coordinator) poll(w http.ResponseWriter, r *http.Request, p position) {
	c.mu.Lock()
	p.heartbeat = time.Now().UTC()
	if r.Method == http.MethodHead && p.phase == executing && c.trinoFrom(475) {
		c.mu.Unlock()
		return
	}
	page, status := c.pageAt(r, p)
	c.mu.Unlock()
	if page == nil {
		http.Error(w, http.StatusText(status), status)
		return
	}
	page.send(w, r)
}

// pageAt returns the page for a position, or the status that refuses it. It needs the mutex.
func (c *Coordinator) pageAt(r *http.Request, p position) (*document, int) {
	q, token := p.query, p.at
	if p.phase == queued {
		if token < 1 || token > q.waits+1 {
			return nil, http.StatusNotFound
		}
		c.start(q)
		if c.staysQueued(q) {
			q.waits = max(q.waits, token)
			return c.waitingPage(r, q, q.path(queued, token+1)), 0
		}
		if c.Engine == Trino {
			if !q.ran {
				return c.lastPage(r, q), 0
			}
			return c.waitingPage(r, q, q.path(executing, 0)), 0
		}
		token = 0 // Presto's last queued poll is also its first executing one
	}
	if !q.polled {
		return nil, http.StatusNotFound
	}

	// A poll that overlaps this one may move the token on during the wait.
	open := token == q.token && c.awaitGate(q)
	switch {
	case token == q.token-1:
		return q.last, 0
	case token < q.token:
		return nil, http.StatusGone
	case token > q.token || q.last != nil && q.last.final:
		return nil, http.StatusNotFound
	}
	q.token++
	q.last = c.nextPage(r, q, open)
	c.finishEarly(q)
	return q.last, 0
}

// staysQueued reports whether a query is still in the coordinator's own queue after one long poll.
func (c *Coordinator) staysQueued(q *query) bool {
	inQueue := func() bool { return !q.ran && !q.hasEnded() }
	if inQueue() && c.longPoll(q, q.plan.Queue) && inQueue() {
		c.run(q)
	}
	return inQueue()
}

// awaitGate reports whether the next page may go, after one long poll at most.
func (c *Coordinator) awaitGate(q *query) bool {
	return len(q.remaining) == 0 || q.remaining[0].Gate == nil || q.unread || c.longPoll(q, q.remaining[0].Gate)
}

// longPoll gives up the mutex while it waits, and reports whether the gate has opened.
// Like the engines, it does not notice a client that has left.
func (c *Coordinator) longPoll(q *query, gate <-chan struct{}) bool {
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-gate:
		return true
	case <-q.ended:
	case <-time.After(c.options.LongPoll):
	}
	return false
}

func (c *Coordinator) nextPage(r *http.Request, q *query, open bool) *document {
	if len(q.remaining) == 0 && !q.hasEnded() {
		c.finish(q)
	}
	if q.retriable {
		page := c.waitingPage(r, q, "/v1/statement/queued/retry/"+q.id)
		page.final = true
		return page
	}
	if q.hasEnded() && (!q.unread || len(q.remaining) == 0) {
		return c.lastPage(r, q)
	}
	var content Page
	if open {
		content, q.remaining = q.remaining[0], q.remaining[1:]
	}
	return c.runningPage(r, q, content)
}

func (c *Coordinator) cancel(w http.ResponseWriter, _ *http.Request, p position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Engine == Presto && !p.polled {
		http.Error(w, "java.lang.NullPointerException", http.StatusInternalServerError)
		return
	}
	c.end(p.query, canceled())
	w.WriteHeader(http.StatusNoContent)
}

// cancelPart lets the query succeed without its remaining pages.
func (c *Coordinator) cancelPart(w http.ResponseWriter, _ *http.Request, p position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end(p.query, nil)
	w.WriteHeader(http.StatusNoContent)
}

// cancelStage is Presto's partial cancel, which has no slug.
func (c *Coordinator) cancelStage(w http.ResponseWriter, r *http.Request) {
	id, _, _ := strings.Cut(r.PathValue("stage"), ".")
	c.endByID(w, id, nil)
}

func (c *Coordinator) partialCancelURI(r *http.Request, q *query) string {
	if c.Engine == Presto { // built from the node's own address, whatever the Host header says
		return c.URL + "/v1/stage/" + q.id + ".0"
	}
	return fmt.Sprintf("%s/v1/statement/executing/partialCancel/%s/0/%s/%d", c.base(r), q.id, q.slug(executing, q.token), q.token)
}
