package scripted

import (
	"net/http"
	"slices"
	"strings"
)

// visible returns the queries that the caller of r may see, oldest first. It needs the mutex.
func (c *Coordinator) visible(r *http.Request) (queries []*query) {
	for _, q := range c.history {
		if c.known(q.id) != nil && c.mayView(r, q) {
			queries = append(queries, q)
		}
	}
	return queries
}

// listStates serves /v1/queryState. Only Presto heeds its parameters.
func (c *Coordinator) listStates(w http.ResponseWriter, r *http.Request) {
	asked := func(name string) bool { return c.Engine == Presto && r.URL.Query().Get(name) == "true" }
	list := []object{}
	c.mu.Lock()
	for _, q := range c.visible(r) {
		if !q.hasEnded() || asked("includeAllQueries") {
			list = append(list, q.stateInfo(asked("includeAllQueryProgressStats")))
		}
	}
	c.mu.Unlock()
	sendJSON(w, list)
}

func (q *query) stateInfo(alwaysProgress bool) object {
	info := object{
		{"queryId", q.id}, {"queryState", q.state()}, {"query", q.SQL}, {"createTime", q.created.Format(timeLayout)}, {"user", q.User},
	}
	if q.state() == "RUNNING" || alwaysProgress {
		cpu, memory := q.usage()
		info = append(info, member{"progress", object{
			{"elapsedTimeMillis", q.elapsed().Milliseconds()}, {"queuedTimeMillis", q.queuedTime().Milliseconds()},
			{"cpuTimeMillis", cpu}, {"peakMemoryBytes", memory}, {"inputRows", q.rows}, {"inputBytes", q.rows * BytesPerRow},
		}})
	}
	return info
}

// listQueries serves /v1/query. Presto and Trino 434 ignore every state but the first.
func (c *Coordinator) listQueries(w http.ResponseWriter, r *http.Request) {
	states := r.URL.Query()["state"]
	if !c.trinoFrom(483) {
		states = states[:min(len(states), 1)]
	}
	list := []object{}
	c.mu.Lock()
	for _, q := range c.visible(r) {
		if len(states) == 0 || slices.ContainsFunc(states, func(state string) bool { return strings.EqualFold(state, q.state()) }) {
			list = append(list, c.describe(q, false))
		}
	}
	c.mu.Unlock()
	sendJSON(w, list)
}
