package scripted

import (
	"maps"
	"net/http"
	"strings"
)

// The functions in this file say what is in each kind of page. They need the coordinator's mutex.

func (c *Coordinator) newPage(r *http.Request, q *query, state string) *document {
	page := &document{header: http.Header{}, keyOrder: q.plan.KeyOrder, indent: q.plan.Indent}
	page.fields = map[string]any{
		"id":       q.id,
		"infoUri":  c.infoURI(r, q.id),
		"stats":    q.stats(state),
		"warnings": []any{},
	}
	return page
}

func (c *Coordinator) waitingPage(r *http.Request, q *query, next string) *document {
	page := c.newPage(r, q, byEngine(c.Engine, "WAITING_FOR_PREREQUISITES", "QUEUED"))
	if q.held {
		page.fields["stats"] = q.stats("QUEUED")
	}
	page.fields["nextUri"] = c.base(r) + next
	return page
}

func (c *Coordinator) runningPage(r *http.Request, q *query, content Page) *document {
	var data any
	switch {
	case len(content.Rows) > 0:
		data = content.Rows
		q.rows += len(content.Rows)
	case content.Generate > 0:
		data = generated{first: q.rows, count: content.Generate}
		q.rows += content.Generate
	case content.Data != nil:
		data = content.Data
	case content.Segments != nil:
		data = c.spool(r, q, content.Segments)
	}

	page := c.newPage(r, q, q.state())
	page.fields["partialCancelUri"] = c.partialCancelURI(r, q)
	page.fields["nextUri"] = c.base(r) + q.path(executing, q.token)
	page.fields["columns"] = q.columns()
	if data != nil {
		page.fields["data"] = data
	}
	if content.Segments != nil {
		page.header.Set(c.Engine.Header("Query-Data-Encoding"), "json")
	}
	if q.plan.EndsEarly && data != nil && len(q.remaining) == 0 {
		q.showUpdate(page)
	}
	maps.Copy(page.header, content.Header)
	return page
}

func (c *Coordinator) lastPage(r *http.Request, q *query) *document {
	page := c.newPage(r, q, q.state())
	page.final, page.header = true, q.endHeader
	if q.failure != nil {
		page.fields["error"] = q.errorObject()
		return page
	}
	page.fields["columns"] = q.columns()
	q.showUpdate(page)
	return page
}

func (q *query) showUpdate(page *document) {
	if q.plan.UpdateType != "" {
		page.fields["updateType"] = q.plan.UpdateType
	}
	if q.plan.UpdateCount != nil {
		page.fields["updateCount"] = *q.plan.UpdateCount
	}
}

func (q *query) columns() []object {
	columns := []object{}
	for _, column := range q.plan.columns() {
		signature := object{{"rawType", column.Type}}
		if q.Engine == Presto {
			signature = append(signature, object{{"typeArguments", []any{}}, {"literalArguments", []any{}}}...)
		}
		signature = append(signature, member{"arguments", []any{}})
		columns = append(columns, object{{"name", column.Name}, {"type", column.Type}, {"typeSignature", signature}})
	}
	return columns
}

// What a query that ran reports, in its pages and its detail. It has processed as many rows as it has sent.
const (
	CPUTimeMillis   = 7
	PeakMemoryBytes = 4096
	BytesPerRow     = 10
)

// usage returns a query's CPU time in milliseconds and its peak memory in bytes.
func (q *query) usage() (cpu, memory int) {
	if !q.ran {
		return 0, 0
	}
	if q.isFinal() && q.plan.FinalCPUMillis != 0 {
		return q.plan.FinalCPUMillis, PeakMemoryBytes
	}
	return q.cpu, PeakMemoryBytes
}

func (q *query) stats(state string) object {
	cpu, memory := q.usage()
	stats := object{
		{"state", state}, {"queued", state == "QUEUED"}, {"scheduled", q.ran}, {"nodes", min(cpu, 1)},
		{"totalSplits", 0}, {"queuedSplits", 0}, {"runningSplits", 0}, {"completedSplits", 0},
		{"cpuTimeMillis", cpu}, {"wallTimeMillis", cpu},
		{"queuedTimeMillis", q.queuedTime().Milliseconds()}, {"elapsedTimeMillis", q.elapsed().Milliseconds()},
		{"processedRows", q.rows}, {"processedBytes", q.rows * BytesPerRow}, {"peakMemoryBytes", memory}, {"spilledBytes", 0},
	}
	return append(stats, byEngine(q.Engine,
		object{
			{"waitingForPrerequisites", state == "WAITING_FOR_PREREQUISITES"}, {"waitingForPrerequisitesTimeMillis", 0},
			{"peakTotalMemoryBytes", memory}, {"peakTaskTotalMemoryBytes", memory},
		},
		object{{"physicalInputBytes", 0}, {"physicalWrittenBytes", 0}},
	)...)
}

func (q *query) errorObject() object {
	e := q.failure
	failure := object{{"message", e.Message}, {"errorCode", e.Code}, {"errorName", e.Name}, {"errorType", e.Type}}
	if q.Engine == Presto { // its retriable flag really has this name
		failure = append(failure, member{"boolean", false})
	}
	return append(failure, member{"failureInfo", q.failureInfo()})
}

func (q *query) failureInfo() object {
	class := byEngine(q.Engine, "com.facebook.presto.spi.PrestoException", "io.trino.spi.TrinoException")
	return object{
		{"type", class}, {"message", q.failure.Message}, {"suppressed", []any{}},
		{"stack", []string{"java.base/java.lang.Thread.run(Thread.java:840)"}},
	}
}

func (c *Coordinator) infoURI(r *http.Request, id string) string {
	switch {
	case c.options.InfoURLTemplate != "":
		return strings.ReplaceAll(c.options.InfoURLTemplate, "${QUERY_ID}", id)
	case c.trinoFrom(483):
		return c.base(r) + "/ui#/queries/" + id
	}
	return c.base(r) + "/ui/query.html?" + id
}
