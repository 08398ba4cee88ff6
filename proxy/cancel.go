package proxy

import (
	"net/http"

	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/internal/ticket"
)

const storeIsDown = "The gateway cannot look the query up, because its store is down. Try again later."

// cancelByTicket serves DELETE on a nextUri. Whoever has the URL owns the query.
func (c *call) cancelByTicket(t *ticket.Ticket) {
	c.http.SetStatusCode(http.StatusNoContent)
	if t.Kind == ticket.Refused || c.forgotten(t) {
		return
	}
	if t.Kind != ticket.Poll {
		// Presto would still run a query that is cancelled before its first GET.
		e, err := c.queries.CancelUnstarted(t.Key)
		switch {
		case err != nil:
			c.refuseHTTP(http.StatusServiceUnavailable, storeIsDown)
			return
		case e.State == queue.Missing:
			c.beginVisit(t).Cancel()
			return
		case e.State != queue.Running:
			return
		case t.Kind == ticket.Held: // handed over and started meanwhile
			c.queries.Cancel(&e, c.credentials(), false)
			return
		}
	}

	cluster, visit := c.router.Cluster(t.Site), c.beginVisit(t)
	if cluster == nil {
		visit.Cancel()
		return
	}
	reply := c.forward(cluster, c.target())
	if reply == nil || reply.Header.StatusCode() >= http.StatusInternalServerError {
		// The gateway takes the cancel upon itself, and goes on trying.
		if reply != nil {
			reply.Discard()
		}
		c.http.Response.ResetBody()
		c.http.SetStatusCode(http.StatusNoContent)
		visit.Cancel()
		return
	}
	if status := reply.Header.StatusCode(); status != http.StatusUnauthorized && status != http.StatusForbidden {
		visit.Canceled()
	}
	c.pass(reply, cluster)
}

// cancelUnstartedByID cancels a query that no coordinator can authorize a cancel
// for. It returns false, without an answer, if the query turns out to be running.
func (c *call) cancelUnstartedByID(rec *queue.Record, who caller, h http.Header) (answered bool) {
	switch c.checkOwner(rec, who, h) {
	case stranger:
		c.refuseHTTP(http.StatusForbidden, "A query that has not started can be cancelled only with the user and credentials that submitted it.")
		return true
	case refused:
		return true
	case unchecked:
		c.refuseHTTP(http.StatusServiceUnavailable, cannotCheck)
		return true
	}
	e, err := c.queries.CancelUnstarted(rec.Key)
	switch {
	case err != nil:
		c.refuseHTTP(http.StatusServiceUnavailable, storeIsDown)
	case e.State == queue.Running:
		rec.Entry = e
		return false
	case c.method == http.MethodDelete:
		c.http.SetStatusCode(http.StatusNoContent)
	default:
		c.http.SetStatusCode(http.StatusAccepted)
	}
	return true
}
