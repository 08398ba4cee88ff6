package scripted

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// known returns a query that has been polled; the routes under /v1/query know no others. It needs the mutex.
func (c *Coordinator) known(id string) *query {
	if q := c.queries[id]; q != nil && q.polled {
		return q
	}
	return nil
}

func (c *Coordinator) detail(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	var detail object
	refusal := http.StatusGone
	switch q := c.known(r.PathValue("id")); {
	case q == nil:
	case !c.mayView(r, q):
		refusal = http.StatusForbidden
	default:
		// Presto has only the short form of a query that never left its queue, even once that has ended.
		detail = c.describe(q, c.Engine == Trino || q.ran || !q.held)
	}
	c.mu.Unlock()
	if detail == nil {
		w.WriteHeader(refusal)
		return
	}
	sendJSON(w, detail)
}

const timeLayout = "2006-01-02T15:04:05.000Z"

// describe returns a query's whole detail, or else the short form that lists have.
func (c *Coordinator) describe(q *query, whole bool) object {
	detail := object{
		{"queryId", q.id}, {"session", object{{"queryId", q.id}, {"user", q.User}}}, {"state", q.state()},
		{"self", c.URL + "/v1/query/" + q.id}, {"query", q.SQL}, {"queryStats", c.queryStats(q, whole)},
	}
	if e := q.failure; e != nil {
		fields := object{{"code", e.Code}, {"name", e.Name}, {"type", e.Type}}
		if c.Engine == Presto {
			fields = append(fields, member{"retriable", q.retriable})
		}
		code := member{"errorCode", fields}
		if whole || c.Engine == Presto {
			detail = append(detail, member{"failureInfo", append(q.failureInfo(), code)})
		}
		detail = append(detail, member{"errorType", e.Type}, code)
	}
	if !whole {
		return detail
	}
	if q.plan.UpdateType != "" {
		detail = append(detail, member{"updateType", q.plan.UpdateType})
	}
	return append(detail, member{"finalQueryInfo", q.isFinal()})
}

func (c *Coordinator) queryStats(q *query, whole bool) object {
	millis := func(d time.Duration) string { return fmt.Sprintf("%.2fms", d.Seconds()*1000) }
	cpu, memory := q.usage()
	size := fmt.Sprintf("%dB", q.rows*BytesPerRow)
	stats := object{
		{"createTime", q.created.Format(timeLayout)},
		{"elapsedTime", millis(q.elapsed())}, {"queuedTime", millis(q.queuedTime())},
		{"totalCpuTime", fmt.Sprintf("%d.00ms", cpu)},
		{"peakUserMemoryReservation", fmt.Sprintf("%dB", memory)}, {"peakTotalMemoryReservation", fmt.Sprintf("%dB", memory)},
	}
	if !c.trinoFrom(483) {
		stats = append(stats, member{"rawInputDataSize", size}, member{"rawInputPositions", q.rows})
	}
	if whole {
		stats = append(stats, member{"processedInputDataSize", "999MB"}, member{"physicalInputDataSize", size}, member{"processedInputPositions", q.rows},
			member{"outputPositions", q.output()}, member{"lastHeartbeat", q.heartbeat.Format(timeLayout)})
	}
	if q.hasEnded() {
		stats = append(stats, member{"endTime", q.endTime.Format(timeLayout)})
	}
	return stats
}

// output is how many rows the query has produced, read or not. A statement such as SET SESSION
// produces none, though Presto shows its client one.
func (q *query) output() int {
	if q.plan.UpdateType != "" && q.plan.UpdateCount == nil {
		return 0
	}
	rows := q.rows
	if q.unread {
		for _, page := range q.remaining {
			rows += len(page.Rows) + page.Generate
		}
	}
	return rows
}

func (c *Coordinator) cancelByID(w http.ResponseWriter, r *http.Request) {
	c.endByID(w, r.PathValue("id"), canceled())
}

// endByID answers 204 whether or not there was anything to end.
func (c *Coordinator) endByID(w http.ResponseWriter, id string, failure *Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if q := c.known(id); q != nil {
		c.end(q, failure)
	}
	w.WriteHeader(http.StatusNoContent)
}

// killer serves PUT /v1/query/{id}/{verb}.
func (c *Coordinator) killer(verb string, code int, errorType string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		message, _ := io.ReadAll(r.Body) // already in memory
		failure := &Error{
			Name: "ADMINISTRATIVELY_" + strings.ToUpper(verb), Code: code, Type: errorType,
			Message: fmt.Sprintf("Query %s. Message: %s", verb, message),
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		switch q := c.known(r.PathValue("id")); {
		case q == nil:
			w.WriteHeader(http.StatusGone)
		case c.end(q, failure):
			w.WriteHeader(byEngine(c.Engine, http.StatusOK, http.StatusAccepted))
		default:
			w.WriteHeader(http.StatusConflict)
		}
	}
}
