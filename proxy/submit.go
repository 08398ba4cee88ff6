package proxy

import (
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/internal/ticket"
)

// submit serves POST /v1/statement: the statement goes to a coordinator if
// there is room and one takes it in time, and is held otherwise.
func (c *call) submit() {
	s, err := c.readStatement()
	if err != nil {
		c.refuseRequest(err)
		return
	}
	if s.refusal != nil {
		c.refuse(s, s.refusal)
		return
	}
	if s.victim != nil {
		c.killUnstarted(s)
		return
	}

	p := c.startPlacing(s.ticket)
	for {
		demand, refusal := p.demand()
		if refusal != nil {
			c.refuse(s, refusal)
			return
		}
		cluster, killed := c.queries.Admit(s.Query, demand)
		if killed != nil {
			c.sendRefusal(s.ticket, killed)
			return
		}
		if cluster == "" {
			c.hold(s, p, demand)
			return
		}
		f, refusal := p.attempt(s.request, cluster)
		s.Retries = s.ticket.Trouble.Retries
		switch {
		case f != nil:
			c.submitted(s, f)
			return
		case refusal != nil:
			c.refuse(s, refusal)
			return
		case !p.mayGoOn():
			c.hold(s, p, demand)
			return
		}
	}
}

func (c *call) refuse(s *statement, f *protocol.Failure) {
	c.sendRefusal(s.ticket, c.queries.Refuse(s.Query, f))
}

// submitted passes on a coordinator's answer to the POST.
func (c *call) submitted(s *statement, f *fetched) {
	if f.page == nil {
		_ = c.queries.Refuse(s.Query, declined(f.reply.Header.StatusCode())) // the client gets the coordinator's words
		c.pass(f.reply, f.cluster)
		return
	}
	c.callers.accept(s.digest)
	c.acceptSession(s)
	acceptance, _ := f.acceptance() // post has checked it
	if refusal := c.queries.Accept(s.Query, acceptance, c.credentials()); refusal != nil {
		f.close()
		s.ticket.Ref = s.Ref
		c.sendRefusal(s.ticket, refusal)
		return
	}
	c.sendPage(f, nil)
}

// acceptSession lets the statement count for its session, now that its caller
// is verified. If that fails, the next statement says the same again.
func (c *call) acceptSession(s *statement) {
	if err := c.sessions.Accept(c.ctx, s.session); err != nil {
		c.logger.Debug("cannot refresh a session", "error", err)
	}
}

// hold makes a statement wait in the gateway, unless a coordinator would refuse its caller.
func (c *call) hold(s *statement, p *placing, demand *queue.Demand) {
	verdict := c.checkCaller(s.request.Header, s.digest, p.choice.Clusters)
	switch {
	case verdict == refused:
		_ = c.queries.Refuse(s.Query, declined(c.http.Response.StatusCode())) // the client gets the coordinator's words
		return
	case c.ctx.Err() != nil:
		c.queries.Desert(s.Query)
		c.hangUp()
		return
	case verdict == accepted && c.failures == 0: // or retries would keep the pin to a dead cluster alive
		c.acceptSession(s)
	}
	if refusal := c.queries.Hold(s.Query, demand, s.request.encode(), c.credentials(), verdict == accepted); refusal != nil {
		c.sendRefusal(s.ticket, refusal)
		return
	}
	s.ticket.Kind, s.ticket.Ref = ticket.Held, s.Ref
	c.sendQueued(s.ticket)
}
