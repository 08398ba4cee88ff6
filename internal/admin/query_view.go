package admin

import (
	"net/url"
	"time"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/query"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/internal/webui"
)

// The states of a query, as the API names them.
const (
	queued   = "queued"
	starting = "starting"
	running  = "running"
	ended    = "ended"
)

func stateOf(e *queue.Entry) string {
	switch e.State {
	case queue.Waiting, queue.Parked:
		return queued
	case queue.Running:
		return running
	case queue.Ended:
		return ended
	default:
		return starting
	}
}

// queryView embeds only what the audit log shows too. A Description and an
// Entry hold secrets, so their other fields are copied by name.
type queryView struct {
	audit.Statement
	*audit.Ending
	progressView

	State    string          `json:"state"`
	Stopping string          `json:"stopping,omitempty"`
	Dialect  protocol.Engine `json:"dialect"`
	Why      string          `json:"why"`
	Abridged bool            `json:"abridged,omitempty"`

	SubmittedAt time.Time `json:"submitted_at"`
	AcceptedAt  time.Time `json:"accepted_at,omitzero"`
	EndedAt     time.Time `json:"ended_at,omitzero"`
	// The first three hide the Ending's, because a live query has them too.
	CPUMillis     *int64 `json:"cpu_ms,omitempty"`
	QueuedMillis  int64  `json:"queued_ms"`
	ElapsedMillis int64  `json:"elapsed_ms"`
	HeldMillis    int64  `json:"held_ms"`

	Holdup *query.Holdup `json:"holdup,omitempty"`
	Place  int           `json:"place,omitempty"`
	Ahead  *int          `json:"ahead,omitempty"`
	Links  links         `json:"links,omitzero"`
}

type links struct {
	Page string `json:"page"`
	Plan string `json:"plan"`
}

// linksOf names the cluster, so that a link outlasts the gateway's memory of its query.
func (a *api) linksOf(e *queue.Entry) links {
	ui, id := a.clientURL()+"/ui", url.QueryEscape(e.QueryID)
	if cluster := a.Router.Cluster(e.Site); cluster != nil {
		ui = a.clientURL() + webui.Root(cluster.Name())
	}
	return links{Page: ui + "/query.html?" + id, Plan: ui + "/plan.html?" + id}
}

func (a *api) viewQuery(rec *queue.Record) queryView {
	d, e := query.Describe(rec), &rec.Entry
	v := queryView{
		Statement: d.Statement, State: stateOf(e), Dialect: d.Dialect, Why: d.Why,
		Abridged: d.Abridged || e.Partial || len(rec.About) == 0, SubmittedAt: e.Arrived.Time(),
	}
	v.Tags, v.Tables = append([]string{}, d.Tags...), append([]string{}, d.Tables...) // never null
	if e.QueryID != "" {
		v.AcceptedAt, v.Links = e.Accepted.Time(), a.linksOf(e)
	}
	if e.State == queue.Ended {
		ending, at := query.Ending(e)
		v.Ending, v.EndedAt, v.CPUMillis = ending, at.Time(), &ending.CPUMillis
		v.QueuedMillis, v.ElapsedMillis, v.HeldMillis = ending.QueuedMillis, ending.ElapsedMillis, query.Waited(e, at).Milliseconds()
		return v
	}

	now := a.Queries.Now()
	v.Stopping, v.ElapsedMillis, v.HeldMillis = e.Cause, now.Sub(e.Arrived).Milliseconds(), query.Waited(e, now).Milliseconds()
	v.QueuedMillis, v.progressView = v.HeldMillis+e.Progress.Queued.Milliseconds(), viewProgress(e, now)
	if e.Progress.Seen != 0 {
		v.CPUMillis = new(e.Progress.CPU.Milliseconds())
	}
	if v.State == queued {
		if place, err := a.Queries.Place(e.Key); err == nil {
			v.Holdup = new(a.Queries.Holdup(e, place.UserRunning))
			if e.State == queue.Waiting {
				v.Place = place.Ahead + 1
			}
		}
	}
	return v
}
