package scripted

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/presto-gateway/gateway/internal/testkit"
)

// Statement is a submission.
type Statement struct {
	Engine testkit.Engine
	SQL    string
	// User is the user header, or else the Basic user.
	User   string
	Header http.Header
}

// Plan is how a query goes. Each of its Pages answers one poll, and a last page without rows
// follows. Presto gives the first of them on the queued URL; Trino takes one more poll.
type Plan struct {
	// Columns default to ones that fit the first row.
	Columns []Column
	Pages   []Page
	// Header is sent with the last page, unless the query is cancelled.
	Header http.Header
	// Error, if set, fails the query on its last page.
	Error       *Error
	UpdateType  string
	UpdateCount *int64
	// Queue, if set, keeps the query in the coordinator's own queue, from its first GET until it is closed.
	Queue <-chan struct{}
	// EndsEarly ends the query when the engines do, and not at its last page: Trino once it has handed
	// out the last of Pages, and Presto once no gate holds any of them back, read or not. The last of
	// Pages then shows the update count too.
	EndsEarly bool
	// FinalCPUMillis, if set, replaces the query's CPU time once its figures are final. That is at its
	// end, or if FinalGate is set, once that is closed as well.
	FinalCPUMillis int
	FinalGate      <-chan struct{}
	// Retry, on Presto, hides Error behind the retry route, which starts this plan under a new id.
	Retry *Plan
	// KeyOrder lists the keys that come first in every page; the others follow as usual.
	KeyOrder []string
	// Indent spreads pages over lines, as ?pretty does.
	Indent bool
}

// Page is one page of a plan. Set at most one of Rows, Generate, Data and Segments.
type Page struct {
	// Gate, if set, holds this page back until it is closed. Meanwhile polls get empty pages.
	Gate <-chan struct{}
	Rows [][]any
	// Generate streams this many rows in constant memory. See GeneratedRow.
	Generate int
	// Data is the value of "data", byte for byte.
	Data json.RawMessage
	// Segments make "data" a spooled object.
	Segments []Segment
	Header   http.Header
}

// Column is a result column. Its type takes no parameters.
type Column struct{ Name, Type string }

// Error is a query's failure. Type defaults to USER_ERROR.
type Error struct {
	Name, Type, Message string
	Code                int
}

// Always is a script with one plan for every statement.
func Always(plan Plan) func(Statement) Plan { return func(Statement) Plan { return plan } }

// Rows plans a single page.
func Rows(rows ...[]any) Plan { return Plan{Pages: []Page{{Rows: rows}}} }

// Gated plans a query that runs until the gate is closed, then gives the row [1]. Nil never opens.
func Gated(gate <-chan struct{}) Plan {
	if gate == nil {
		gate = make(chan struct{})
	}
	return Plan{Pages: []Page{{Gate: gate, Rows: [][]any{{1}}}}}
}

var (
	useSyntax        = regexp.MustCompile(`(?i)^USE (?:(\w+)\.)?(\w+)$`)
	setSyntax        = regexp.MustCompile(`(?is)^SET SESSION ([\w.]+) *= *'?(.*?)'?$`)
	resetSyntax      = regexp.MustCompile(`(?i)^RESET SESSION ([\w.]+)$`)
	prepareSyntax    = regexp.MustCompile(`(?is)^PREPARE (\w+) FROM (.*)$`)
	deallocateSyntax = regexp.MustCompile(`(?i)^DEALLOCATE PREPARE (\w+)$`)
)

// Default answers USE, SET SESSION, RESET SESSION, PREPARE and DEALLOCATE PREPARE with their
// session headers, and a statement that is not about the session or a transaction with the row [1].
// Transactions' headers and errors are added to the plans of any script.
func Default(s Statement) Plan {
	header := http.Header{}
	update := func(kind, name, value string) Plan {
		if name != "" {
			header.Set(s.Engine.Header(name), value)
		}
		plan := byEngine(s.Engine, Rows([]any{true}), Plan{})
		plan.UpdateType, plan.Header = kind, header
		return plan
	}
	if m := useSyntax.FindStringSubmatch(s.SQL); m != nil {
		if m[1] != "" {
			header.Set(s.Engine.Header("Set-Catalog"), m[1])
		}
		return update("USE", "Set-Schema", m[2])
	}
	if m := setSyntax.FindStringSubmatch(s.SQL); m != nil {
		return update("SET SESSION", "Set-Session", m[1]+"="+url.QueryEscape(m[2]))
	}
	if m := resetSyntax.FindStringSubmatch(s.SQL); m != nil {
		return update("RESET SESSION", "Clear-Session", m[1])
	}
	if m := prepareSyntax.FindStringSubmatch(s.SQL); m != nil {
		return update("PREPARE", "Added-Prepare", m[1]+"="+url.QueryEscape(m[2]))
	}
	if m := deallocateSyntax.FindStringSubmatch(s.SQL); m != nil {
		return update("DEALLOCATE", "Deallocated-Prepare", m[1])
	}
	if verb := transactionSyntax.FindString(s.SQL); verb != "" {
		return update(strings.ToUpper(verb), "", "")
	}
	return Rows([]any{1})
}

func (p *Plan) columns() []Column {
	if p.Columns != nil {
		return p.Columns
	}
	for _, page := range p.Pages {
		switch {
		case page.Generate > 0:
			return columnsFor(GeneratedRow(0))
		case len(page.Rows) > 0:
			return columnsFor(page.Rows[0])
		case len(page.Segments) > 0 && len(page.Segments[0].Rows) > 0:
			return columnsFor(page.Segments[0].Rows[0])
		}
	}
	return []Column{}
}

func columnsFor(row []any) []Column {
	columns := make([]Column, len(row))
	for i, value := range row {
		columns[i] = Column{Name: "_col" + strconv.Itoa(i), Type: "varchar"}
		switch value.(type) {
		case int, int64, json.Number:
			columns[i].Type = "bigint"
		case float64:
			columns[i].Type = "double"
		case bool:
			columns[i].Type = "boolean"
		}
	}
	return columns
}
