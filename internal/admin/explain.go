package admin

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/routing"
)

// question is a statement as a client would send it.
type question struct {
	User      string            `json:"user"`
	SQL       string            `json:"sql"`
	Dialect   protocol.Engine   `json:"dialect"`
	Principal string            `json:"principal"`
	ClientIP  string            `json:"client_ip"`
	Source    string            `json:"source"`
	Catalog   string            `json:"catalog"`
	Schema    string            `json:"schema"`
	Tags      []string          `json:"tags"`
	Headers   map[string]string `json:"headers"`
}

func (a *api) explainRoute(w http.ResponseWriter, r *http.Request) *problem {
	limits := a.Config().Limits
	body := json.NewDecoder(http.MaxBytesReader(w, r.Body, int64(limits.MaxSQLSize+limits.MaxHeaderSize)))
	body.DisallowUnknownFields()
	var q question
	err := body.Decode(&q)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return problemf(http.StatusRequestEntityTooLarge, "too_large", "The body is over %d bytes (limits.max_sql_size plus limits.max_header_size).", tooLarge.Limit)
	}
	switch {
	case err != nil:
		return badRequest(`The body must be JSON such as {"user": "ann", "sql": "SELECT 1"}: %.200v.`, err)
	case q.User == "":
		return badRequest("user is missing.")
	case strings.TrimSpace(q.SQL) == "":
		return badRequest("sql is missing.")
	case q.Dialect != "" && q.Dialect != protocol.Presto && q.Dialect != protocol.Trino:
		return badRequest("dialect must be presto or trino.")
	}
	answer(w, http.StatusOK, a.Router.Explain(q.request(a.Router.DefaultDialect())))
	return nil
}

func (q *question) request(defaultDialect protocol.Engine) routing.Request {
	header := http.Header{}
	for name, value := range q.Headers {
		header.Add(name, value)
	}
	dialect := cmp.Or(q.Dialect, protocol.DialectOf(header), defaultDialect)
	for field, value := range map[string]string{"Source": q.Source, "Catalog": q.Catalog, "Schema": q.Schema, "Client-Tags": strings.Join(q.Tags, ",")} {
		if value != "" {
			header.Set(dialect.Header(field), value)
		}
	}
	return routing.Request{Dialect: dialect, User: q.User, Principal: q.Principal, ClientIP: cmp.Or(q.ClientIP, "127.0.0.1"), SQL: q.SQL, Header: header}
}
