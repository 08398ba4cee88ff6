package proxy

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"net/http"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/query"
	"github.com/presto-gateway/gateway/internal/ticket"
	"github.com/presto-gateway/gateway/routing"
)

const requestVersion = 1

// request is a statement as any cluster may get it. While its query is held it
// is a stored format, in gob because headers and SQL need not be UTF-8.
type request struct {
	Target     string
	Header     http.Header
	SQL        string
	Properties map[protocol.Engine][]string // session properties to add on each engine

	// What the rules saw besides, so that they can judge it again. Older releases store neither.
	ClientIP string
	Stored   []string // the stored session's properties
}

func (r *request) addProperties(properties map[protocol.Engine][]string) {
	for engine, pairs := range properties {
		if r.Properties == nil {
			r.Properties = map[protocol.Engine][]string{}
		}
		r.Properties[engine] = append(r.Properties[engine], pairs...)
	}
}

func (r *request) encode() []byte {
	encoded := bytes.NewBuffer([]byte{requestVersion})
	_ = gob.NewEncoder(encoded).Encode(r) // plain data, into memory
	return encoded.Bytes()
}

func decodeRequest(encoded []byte) (*request, error) {
	body, ok := bytes.CutPrefix(encoded, []byte{requestVersion})
	if !ok {
		return nil, errors.New("a newer gateway stored it")
	}
	r := &request{}
	return r, gob.NewDecoder(bytes.NewReader(body)).Decode(r)
}

// post is one attempt to submit a statement. Nothing runs until the page's
// nextUri is fetched, so it may be repeated, on any cluster.
func (c *call) post(r *request, cluster *routing.Cluster, t *ticket.Ticket) (*fetched, error) {
	c.speakTo(cluster)
	if t.Trouble.Cluster != "" && t.Trouble.Cluster != cluster.Name() {
		c.metrics.failovers.Inc()
	}
	req := c.newRequest(cluster, http.MethodPost, r.Target, headersOf(r.Header))
	defer fasthttp.ReleaseRequest(req)
	req.SetBodyString(r.SQL)
	if pairs := r.Properties[cluster.Engine()]; len(pairs) > 0 {
		req.Header.Add(cluster.Engine().Header("Session"), strings.Join(pairs, ","))
	}

	next := *t
	next.Kind, next.Site, next.Translated = ticket.First, cluster.Ref(), c.translated
	f, err := c.fetch(cluster, req, &next)
	if err != nil {
		return nil, err
	}
	c.advice.aboutCredentials(cluster, r.Header.Get("Authorization") != "", c.origin.scheme, f.reply.Header.StatusCode())
	if f.page != nil {
		if _, err := f.acceptance(); err != nil {
			f.close()
			return nil, err
		}
	}
	return f, nil
}

// acceptance reads the page by which a coordinator takes a statement.
func (f *fetched) acceptance() (query.Acceptance, error) {
	if _, whole := f.page.Whole(); !whole {
		return query.Acceptance{}, errors.New("its first page is far too large")
	}
	if summary := f.page.Summary(); summary.Last {
		return query.Acceptance{}, errors.New("it ended the query at once: " + cmp.Or(summary.ErrorMessage, "its first page has no nextUri"))
	}
	return query.Acceptance{Cluster: f.cluster.Name(), Site: f.cluster.Ref(), QueryID: f.links.next.QueryID, Next: f.links.target}, nil
}
