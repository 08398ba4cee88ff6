package proxy

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/internal/redisconn"
	"github.com/presto-gateway/gateway/internal/ticket"
	"github.com/presto-gateway/gateway/rewrite"
	"github.com/presto-gateway/gateway/routing"
	"github.com/presto-gateway/gateway/sessions"
)

// storeSetback is the reason of a setback that is no fault of the coordinator's.
const storeSetback = "store"

// reloadLag is how far a replica's configuration may be behind another's.
// Kubernetes can take over a minute to update a file.
const reloadLag = 2 * time.Minute

var errForgotten = protocol.Failf(protocol.AbandonedQuery, "The query has not been polled for so long that the gateway has forgotten it. %s", protocol.MayHaveCommitted)

// poll relays a page of a submitted query, from the one cluster that has it.
func (c *call) poll(t *ticket.Ticket, shape protocol.Shape) {
	if c.forgotten(t) {
		c.fail(t, errForgotten)
		return
	}
	visit, cluster := c.beginVisit(t), c.router.Cluster(t.Site)
	if cluster == nil {
		c.awaitReload(t)
		return
	}
	if !t.Translated {
		c.speakTo(cluster)
		t.Translated = c.translated
	}
	attempt := c.relayPage
	if shape == protocol.Retry {
		attempt = c.followRetry
	}

	for c.pause(&t.Trouble) {
		// Until a GET has been answered, each may be the one that starts the query.
		if t.Kind == ticket.First {
			if f := visit.Start(c.expired(t), t.Trouble.Since != 0); f != nil {
				c.fail(t, f)
				return
			}
		}
		err := attempt(t, cluster)
		if err == nil {
			return
		}
		if c.ctx.Err() != nil {
			break
		}
		if f, final := errors.AsType[*protocol.Failure](err); final {
			c.fail(t, visit.Fail(f))
			return
		}
		if c.suffer(&t.Trouble, cluster, err) {
			c.fail(t, visit.Fail(c.lostContact(cluster, err)))
			return
		}
	}
	if c.ctx.Err() != nil {
		c.hangUp()
		return
	}
	c.sendEmpty(t, c.target())
}

// awaitReload stalls a query whose cluster only other replicas know so far.
func (c *call) awaitReload(t *ticket.Ticket) {
	now := c.queries.Now()
	if t.Trouble.OutageSince = cmp.Or(t.Trouble.OutageSince, now); now.Sub(t.Trouble.OutageSince) > reloadLag {
		c.fail(t, c.visit.Fail(protocol.Failf(protocol.NoNodesAvailable, "The query's cluster is not in the gateway's configuration. %s", protocol.MayHaveCommitted)))
		return
	}
	c.sleep(time.Until(c.holdUntil()), nil)
	c.sendEmpty(t, c.target())
}

// forgotten reports whether a ticket has outlived its query. One that has
// expired is still good while heartbeats keep the query alive.
func (c *call) forgotten(t *ticket.Ticket) bool {
	if !c.expired(t) {
		return false
	}
	rec, err := c.queries.Find(t.Key)
	return err == nil && rec.State == queue.Missing
}

func (c *call) lostContact(cluster *routing.Cluster, err error) *protocol.Failure {
	s, transient := errors.AsType[*setback](err)
	switch {
	case !transient:
		return protocol.Failf(protocol.GenericInternalError, "The gateway cannot follow the query on cluster %s: %v. %s", cluster.Name(), err, protocol.MayHaveCommitted)
	case s.reason == storeSetback:
		return protocol.Failf(protocol.GenericInternalError, "The statement ran, but for %v (retry.max_elapsed) the gateway could not save its effect on the session or transaction, because its store is down.", c.cfg.Retry.MaxElapsed)
	}
	return protocol.Failf(protocol.NoNodesAvailable, "The gateway has got no page from cluster %s for %v (retry.max_elapsed): %v. %s", cluster.Name(), c.cfg.Retry.MaxElapsed, err, protocol.MayHaveCommitted)
}

func (c *call) fetchPoll(cluster *routing.Cluster, next *ticket.Ticket) (*fetched, error) {
	req := c.newRequest(cluster, http.MethodGet, c.target(), c.clientHeaders)
	defer fasthttp.ReleaseRequest(req)
	return c.fetch(cluster, req, next)
}

// relayPage is one attempt at a poll. Unless it returns an error, it has answered.
func (c *call) relayPage(t *ticket.Ticket, cluster *routing.Cluster) error {
	next := *t
	next.Kind = ticket.Poll
	f, err := c.fetchPoll(cluster, &next)
	if err != nil {
		return err
	}
	if f.page == nil {
		switch {
		case f.reply.Header.StatusCode() >= http.StatusInternalServerError:
			c.broken = true
		case f.reply.Header.StatusCode() != http.StatusNotFound:
		case cluster.Ref() != t.Site: // the same name at another URL
			f.close()
			c.awaitReload(t)
			return nil
		default:
			_ = c.visit.Fail(protocol.Failf(protocol.GenericInternalError, "The coordinator no longer knows the query; it may have restarted."))
		}
		c.pass(f.reply, cluster)
		return nil
	}
	// A COMMIT must never look failed when it is not, and its pin expires anyway.
	if err := c.saveSession(t, f); err != nil && !t.Commits {
		f.close()
		return err
	}
	c.sendPage(f, func(last rewrite.Summary) {
		errorName := protocol.ErrorName(last.ErrorName)
		if t.Commits && errorName == "TRANSACTION_ALREADY_ABORTED" {
			errorName = protocol.UnknownTransaction // it is gone, though Trino sends no header to say so
		}
		// A pin that is not kept alive now lasts from the statement's start.
		_ = c.sessions.Finish(c.ctx, []byte(t.Session), t.Site, errorName)
		c.visit.Finish(endingOf(last), time.Duration(last.ElapsedMillis)*time.Millisecond)
	})
	return nil
}

// saveSession stores what a page changes, so that the client's next statement
// finds it on any replica. The coordinator replays the page if this fails.
func (c *call) saveSession(t *ticket.Ticket, f *fetched) error {
	var changes http.Header
	for name, value := range f.reply.Header.All() {
		if sessions.Changes(name) {
			if changes == nil {
				changes = http.Header{}
			}
			changes.Add(string(name), string(value))
		}
	}
	if changes == nil {
		return nil
	}
	engine := t.Dialect
	if t.Translated {
		engine = protocol.Trino
	}
	err := c.sessions.Save(c.ctx, []byte(t.Session), t.Site, engine, changes)
	if errors.Is(err, redisconn.ErrUnavailable) {
		return &setback{reason: storeSetback, what: "the gateway's store is down", cause: err}
	}
	return err
}

// followRetry is one attempt at the URL by which Presto runs a failed query
// again under a new id. It is a hand-over: only one successor is ever started.
func (c *call) followRetry(t *ticket.Ticket, cluster *routing.Cluster) error {
	turn := c.visit.Successor()
	if turn.Winner == nil && turn.Failure == nil {
		next := *t
		next.Kind, next.QueryID = ticket.First, ""
		f, err := c.fetchPoll(cluster, &next)
		if err != nil {
			return err
		}
		if f.page == nil {
			c.pass(f.reply, cluster)
			return nil
		}
		defer f.close()
		accepted, err := f.acceptance()
		if err != nil {
			return err
		}
		turn = c.visit.HandOver(accepted)
	}
	if !c.sendTurn(t, turn) {
		return &setback{reason: storeSetback, what: "the gateway's store is down"}
	}
	return nil
}

// heartbeat answers a HEAD, by which a client says that it is still there.
func (c *call) heartbeat(t *ticket.Ticket, shape protocol.Shape) {
	if t.Kind == ticket.Refused {
		return
	}
	if c.forgotten(t) {
		c.http.SetStatusCode(http.StatusNotFound)
		return
	}
	c.beginVisit(t)
	cluster := c.router.Cluster(t.Site)
	if shape != protocol.Executing || cluster == nil || !releaseOf(cluster).TakesHeartbeats() {
		return
	}
	req := c.newRequest(cluster, http.MethodHead, c.target(), c.clientHeaders)
	defer fasthttp.ReleaseRequest(req)
	if reply, err := c.exchange(cluster, req, c.answerBy()); err == nil {
		c.pass(reply, cluster)
	}
}
