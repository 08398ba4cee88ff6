package proxy

import (
	"net/http"
	"time"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/query"
	"github.com/presto-gateway/gateway/internal/ticket"
)

// await serves a held query's poll. It waits a moment for the query's turn, and
// hands the query over to a coordinator if it comes.
func (c *call) await(t *ticket.Ticket) {
	if c.forgotten(t) {
		c.fail(t, errForgotten)
		return
	}
	visit, p := c.beginVisit(t), c.startPlacing(t)
	until := c.holdUntil()
	for {
		woken := visit.Woken()
		turn := c.claim(p)
		if turn.Request != nil {
			var answered bool
			if turn, answered = c.handOver(p, turn); answered {
				return
			}
			if turn.Winner == nil && turn.Failure == nil && p.retrying && p.mayGoOn() {
				continue
			}
		}
		if c.sendTurn(t, turn) {
			return
		}
		if c.sleep(time.Until(until), woken); c.ctx.Err() != nil {
			c.hangUp()
			return
		}
		if !time.Now().Before(until) {
			c.sendQueued(t)
			return
		}
	}
}

// holdUntil is when a poll that has nothing to tell is answered.
func (c *call) holdUntil() time.Time {
	return c.began.Add(min(c.visit.HoldFor(), c.cfg.Retry.MaxSilence/2))
}

// claim asks for the query's turn, or ends it if it may wait no longer.
func (c *call) claim(p *placing) query.Turn {
	t := p.ticket
	demand, refusal := p.demand()
	if refusal != nil {
		return c.visit.Reject(refusal)
	}
	turn := c.visit.Claim(demand)
	if turn.Request != nil || turn.Winner != nil || turn.Failure != nil {
		return turn
	}
	if limit := c.cfg.Queues.MaxWait; c.queries.Now().Sub(t.Arrived) >= limit {
		return c.visit.Reject(protocol.Failf(protocol.ExceededTimeLimit, "The query has waited %v in the gateway's queue (queues.max_wait) and has not run. Try again when there is less load.", limit))
	}
	if len(demand.Clusters) > 0 {
		t.Trouble.Since = 0 // it waits for room now, which retry.max_elapsed does not bound
	}
	return turn
}

// handOver posts a query whose turn has come. Unless it has answered the client
// itself, it returns what became of the query.
func (c *call) handOver(p *placing, turn query.Turn) (result query.Turn, answered bool) {
	r, err := decodeRequest(turn.Request)
	if err != nil {
		return c.visit.Reject(protocol.Failf(protocol.GenericInternalError, "The gateway cannot read the waiting query: %v. It has not run; submit it again.", err)), false
	}
	fresh, claim := c.header("Authorization"), c.cfg.Identity.TokenClaim
	who := caller{user: p.ticket.User, principal: protocol.Principal(r.Header.Get("Authorization"), claim)}
	if refusal := c.judgeAgain(r, who); refusal != nil {
		return c.visit.Reject(refusal), false
	}
	// A token may have expired in the queue. One of Kerberos works once, and has been used.
	negotiates := protocol.HasScheme(r.Header.Get("Authorization"), "Negotiate")
	if negotiates {
		r.Header.Del("Authorization")
	}
	if fresh != "" && protocol.Principal(fresh, claim) == who.principal {
		r.Header.Set("Authorization", fresh)
	}

	f, refusal := p.attempt(r, turn.Cluster)
	switch {
	case refusal != nil:
		return c.visit.Reject(refusal), false
	case f == nil:
		return query.Turn{}, false
	case f.page == nil:
		// A client that is refused a token gets a new one and repeats the poll.
		status := f.reply.Header.StatusCode()
		if status != http.StatusUnauthorized || !negotiates && !protocol.HasScheme(fresh, "Bearer") {
			c.visit.Reject(declined(status))
		}
		c.pass(f.reply, f.cluster)
		return query.Turn{}, true
	}
	acceptance, _ := f.acceptance() // post has checked it
	if result = c.visit.HandOver(acceptance); result.Winner != nil && *result.Winner == acceptance {
		c.sendPage(f, nil)
		return result, true
	}
	f.close()
	return result, false
}

// judgeAgain refuses a query that a reload has forbidden while it waited. It keeps its group.
func (c *call) judgeAgain(r *request, who caller) *protocol.Failure {
	sql, err := r.text()
	if err != nil { // an older release took it
		return protocol.Failf(protocol.GenericUserError, "The gateway cannot take the statement: %v.", err)
	}
	return c.judge(r, sql, who).Refusal
}

// sendTurn answers for a query that is no longer held, and reports whether turn says that it is one.
func (c *call) sendTurn(t *ticket.Ticket, turn query.Turn) bool {
	switch won := turn.Winner; {
	case turn.Failure != nil:
		c.fail(t, turn.Failure)
	case won == nil:
		return false
	default:
		first := t.Untroubled()
		first.Kind, first.Site, first.QueryID = ticket.First, won.Site, won.QueryID
		c.sendEmpty(&first, won.Next)
	}
	return true
}
