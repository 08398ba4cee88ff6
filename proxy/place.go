package proxy

import (
	"html/template"
	"time"

	"github.com/presto-gateway/gateway/internal/query"
	"github.com/presto-gateway/gateway/internal/queue"
)

var placePage = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
{{if not .Error}}<meta http-equiv="refresh" content="2">{{end}}
<title>Query {{.ID}}</title>
<body style="font: 1rem/1.5 system-ui; max-width: 40rem; margin: 4rem auto; padding: 0 1rem">
{{if .Error -}}
<h1>The query did not run</h1>
<p>{{.Error}}</p>
{{- else -}}
<h1>Waiting in the gateway</h1>
{{if .Place}}<p>It is number <strong>{{.Place}}</strong> in its user's line.</p>{{end}}
<p>{{.Reason}}</p>
<p>It has waited {{.Waited}}. This page moves on to the coordinator's when the query starts.</p>
{{- end}}
<p><small>Query {{.ID}}</small></p>
</html>
`))

// showPlace serves the infoUri of a query that no coordinator has.
func (c *call) showPlace(rec *queue.Record) {
	view := struct {
		ID, Error, Reason string
		Place             int
		Waited            time.Duration
	}{ID: rec.Key, Waited: c.queries.Now().Sub(rec.Arrived).Round(time.Second)}
	if rec.State == queue.Ended {
		ending, _ := query.Ending(&rec.Entry)
		view.Error = ending.ErrorName + ": " + ending.ErrorMessage
	} else {
		place, err := c.queries.Place(rec.Key)
		if err == nil && rec.State == queue.Waiting {
			view.Place = place.Ahead + 1
		}
		view.Reason = c.queries.Holdup(&rec.Entry, place.UserRunning).Sentence
	}
	c.http.SetContentType("text/html; charset=utf-8")
	c.http.Response.Header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
	c.http.Response.Header.Set("Cache-Control", "no-store")
	_ = placePage.Execute(c.http, view) // plain data, into memory
}
