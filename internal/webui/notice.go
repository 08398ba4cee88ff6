package webui

import (
	"html/template"
	"io"
)

// Notice is a page of the gateway's own, in place of a coordinator's.
type Notice struct {
	Title     string
	Sentences []string
	Links     []Link
	QueryID   string
	Refreshes bool // what it says may change
}

// Link leads to another page.
type Link struct{ Text, URL string }

// Policy is the Content-Security-Policy of a Notice.
const Policy = "default-src 'none'; style-src 'unsafe-inline'"

var noticePage = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
{{if .Refreshes}}<meta http-equiv="refresh" content="2">{{end}}
<title>{{.Title}}</title>
<body style="font: 1rem/1.5 system-ui; max-width: 40rem; margin: 4rem auto; padding: 0 1rem; overflow-wrap: anywhere">
<h1>{{.Title}}</h1>
{{range .Sentences}}<p>{{.}}</p>
{{end}}
{{- with .Links}}<ul>{{range .}}<li><a href="{{.URL}}">{{.Text}}</a></li>{{end}}</ul>
{{end}}
{{- with .QueryID}}<p><small>Query {{.}}</small></p>
{{end -}}
</html>
`))

// Render writes the page.
func (n *Notice) Render(w io.Writer) error { return noticePage.Execute(w, n) }
