package admin

import (
	"context"
	"net/http"
	"slices"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/query"
	"github.com/presto-gateway/gateway/internal/queue"
)

type queryPage struct {
	Queries []queryView    `json:"queries"`
	Next    string         `json:"next,omitempty"`
	Counts  map[string]int `json:"counts"`
	notRunning
}

func (a *api) listQueries(w http.ResponseWriter, r *http.Request) *problem {
	f, p := readFilter(r, "user", "user_part", "cluster", "state", "text", "limit", "cursor")
	if p != nil {
		return p
	}
	all, err := a.allQueries(r.Context())
	if err != nil {
		return storeDown(err)
	}
	page := queryPage{Queries: []queryView{}, Counts: map[string]int{queued: 0, starting: 0, running: 0, ended: 0}}
	var last *queue.Record
	now := a.Queries.Now()
	for _, rec := range all {
		if !f.inScope(&rec.Entry) {
			continue
		}
		page.Counts[stateOf(&rec.Entry)]++
		page.notRunning = page.plus(&rec.Entry, now)
		switch {
		case page.Next != "" || !f.onPage(rec):
		case len(page.Queries) < f.limit:
			page.Queries, last = append(page.Queries, a.viewQuery(rec)), rec
		default:
			page.Next = cursorAfter(last)
		}
	}
	answer(w, http.StatusOK, page)
	return nil
}

func (a *api) showQuery(w http.ResponseWriter, r *http.Request) *problem {
	rec, p := a.findQuery(r.Context(), r.PathValue("id"))
	if p != nil {
		return p
	}
	v := a.viewQuery(rec)
	if rec.State == queue.Waiting {
		if ahead, err := a.Queries.Ahead(&rec.Entry); err == nil {
			v.Ahead = &ahead
		}
	}
	answer(w, http.StatusOK, v)
	return nil
}

// findQuery looks in the history too, which has the descriptions of ended
// queries and may outlast their tombstones.
func (a *api) findQuery(ctx context.Context, id string) (*queue.Record, *problem) {
	if !protocol.IsQueryID(id) {
		return nil, notFound("%.128q is not a query id.", id)
	}
	rec, err := a.Queries.Find(id)
	if err == nil && (rec.State == queue.Missing || rec.State == queue.Ended) {
		var history []*queue.Record
		history, err = a.history.get(ctx)
		if i := slices.IndexFunc(history, func(h *queue.Record) bool { return h.Key == id || h.ID == id || h.QueryID == id }); i >= 0 {
			return history[i], nil
		}
	}
	switch {
	case rec.State != queue.Missing:
		return &rec, nil
	case err != nil:
		return nil, storeDown(err)
	}
	return nil, notFound("No live or recent query has the id %s. The audit log has the older ones.", id)
}

func (a *api) killQuery(w http.ResponseWriter, r *http.Request) *problem {
	rec, p := a.findQuery(r.Context(), r.PathValue("id"))
	if p != nil {
		return p
	}
	e, err := a.Queries.Kill(rec.Key)
	if err == nil && (e.State == queue.Ended || e.State == queue.Missing) {
		return problemf(http.StatusConflict, "already_ended", "The query has already ended.")
	}
	if p := a.audited(r, "kill", query.Describe(rec).ID, err); p != nil {
		return p
	}
	// One that had not started has ended by now.
	killed := queue.Record{Entry: e, About: rec.About, Rest: rec.Rest}
	if now, _ := a.Queries.Find(rec.Key); now.State == queue.Ended {
		killed.Entry = now.Entry
	}
	answer(w, http.StatusAccepted, a.viewQuery(&killed))
	return nil
}
