package proxy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/query"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/internal/ticket"
	"github.com/presto-gateway/gateway/internal/upstream"
	"github.com/presto-gateway/gateway/rewrite"
	"github.com/presto-gateway/gateway/routing"
)

var errNotAPage = errors.New("its answer is not a JSON result page; check that the cluster's url leads to a coordinator")

// fetched is a coordinator's answer on a statement route. Send or close it
// before the next is fetched.
type fetched struct {
	cluster *routing.Cluster
	reply   *upstream.Reply
	page    *rewrite.Page // nil for an HTTP error, which passes unchanged
	links   links
}

// fetch makes one attempt at a page and reads as much of it as can still be
// taken back. next is the ticket for its nextUri.
func (c *call) fetch(cluster *routing.Cluster, req *fasthttp.Request, next *ticket.Ticket) (*fetched, error) {
	req.Header.Del("Accept-Encoding")
	req.Header.Set("Accept-Encoding", "identity")
	reply, err := c.exchange(cluster, req, c.answerBy())
	if err != nil {
		return nil, err
	}
	return c.open(cluster, reply, next)
}

// open is apart from fetch so that its frame is on no stack during a long poll.
//
//go:noinline
func (c *call) open(cluster *routing.Cluster, reply *upstream.Reply, next *ticket.Ticket) (f *fetched, err error) {
	f = &c.fetched
	*f = fetched{cluster: cluster, reply: reply, links: links{call: c, cluster: cluster, next: next.Untroubled()}}
	switch status := reply.Header.StatusCode(); {
	case status >= http.StatusBadRequest:
		return f, nil
	case status != http.StatusOK:
		err = fmt.Errorf("it answered %d instead of a result page; check the scheme and port of the cluster's url", status)
	default:
		began := time.Now()
		f.page, err = rewrite.Open(reply, &f.links)
		c.countWait(began)
	}
	if err == nil {
		cluster.Observe(true)
		return f, nil
	}
	reply.Close()
	switch {
	case errors.Is(err, rewrite.ErrRead) || errors.Is(err, rewrite.ErrTruncated):
		return nil, brokenConnection(err)
	case errors.Is(err, rewrite.ErrMalformed):
		return nil, errNotAPage
	}
	return nil, err
}

func (f *fetched) close() {
	if f.page != nil {
		f.page.Close()
	}
	f.reply.Close()
}

// sendPage gives the client a page. If it is the last, the query has ended
// before the client has all of it, so the client's next query finds the slot free.
// ended is nil for the answer to a POST.
func (c *call) sendPage(f *fetched, ended func(rewrite.Summary)) {
	c.copyHeaders(f.reply.Header, f.cluster)
	delivered := func(size int64, summary rewrite.Summary, progress rewrite.Progress) {
		c.metrics.pageBytes.Add(float64(size))
		switch {
		case summary.Last:
			ended(summary)
		case ended != nil:
			c.visit.Report(progressOf(progress))
		}
	}
	body, whole := f.page.Whole()
	encoder := c.chooseEncoder(whole && len(body) < minCompressed)
	if whole {
		size, _ := encoder.encode(c.http, f.page) // from memory to memory
		summary, progress := f.page.Summary(), f.page.Progress()
		f.close() // first, or a burst of ends would each keep a buffer while the store is busy
		delivered(size, summary, progress)
		return
	}

	f.reply.Relax(max(c.cfg.Retry.MaxElapsed, 2*c.cfg.Retry.MaxSilence))
	c.stream(f.close, func(w io.Writer) error {
		size, err := encoder.encode(w, f.page)
		if err == nil {
			delivered(size, f.page.Summary(), f.page.Progress())
		} else if c.ctx.Err() == nil {
			c.broken = true
			c.logger.Warn("a page broke off; dropping its client's connection", "cluster", f.cluster.Name(), "query_id", f.links.next.QueryID, "error", err)
		}
		return err
	})
}

func progressOf(p rewrite.Progress) queue.Progress {
	return queue.Progress{
		State: p.State, UpdateCount: p.UpdateCount,
		CPU: time.Duration(p.CPUMillis) * time.Millisecond, Queued: time.Duration(p.QueuedMillis) * time.Millisecond,
	}
}

// endingOf reads the last page's summary for the audit.
func endingOf(s rewrite.Summary) audit.Ending {
	if s.Failed && s.ErrorName == "" {
		s.ErrorName = string(protocol.GenericInternalError)
	}
	return audit.Ending{
		Outcome: query.OutcomeOf(s.ErrorName), ErrorName: s.ErrorName, ErrorMessage: s.ErrorMessage,
		QueuedMillis: s.QueuedMillis, CPUMillis: s.CPUMillis,
		ProcessedRows: s.ProcessedRows, ProcessedBytes: s.ProcessedBytes, PeakMemoryBytes: s.PeakMemoryBytes,
		UpdateType: s.UpdateType, UpdateCount: s.UpdateCount,
	}
}
