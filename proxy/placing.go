package proxy

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/query"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/internal/ticket"
	"github.com/presto-gateway/gateway/routing"
)

// placing is the search for a cluster that takes a statement, within one request.
type placing struct {
	*call
	ticket   *ticket.Ticket
	choice   routing.Choice
	failed   []string // clusters that have failed it since the last pause
	retrying bool     // the last attempt got no answer
}

func (c *call) startPlacing(t *ticket.Ticket) *placing {
	p := &placing{call: c, ticket: t}
	if t.Trouble.Since != 0 {
		p.failed = []string{t.Trouble.Cluster}
	}
	return p
}

// demand asks the router afresh where the statement may run. A refusal means
// that waiting is of no use.
func (p *placing) demand() (*queue.Demand, *protocol.Failure) {
	t, target := p.ticket, &p.ticket.Target
	limits := p.cfg.Queues.For(query.QueueName(t.User))
	d := &queue.Demand{MaxRunning: limits.MaxRunning, Weight: limits.Weight}
	switch {
	case target.Pin != "":
		// Healthy or not, drained or not, no other cluster will do.
		d.Lane, d.Pinned = query.ClusterLane(target.Pin), true
		p.choice = routing.Choice{OutageWait: reloadLag, Unavailable: "The statement needs a cluster that is not in the gateway's configuration."}
		if cluster := p.router.Cluster(target.Pin); cluster != nil && cluster.Ref() == target.Pin {
			p.choice.Clusters = []*routing.Cluster{cluster}
		}
	case target.Prefer == "":
		// A query takes one turn in its group's rotation, however often it asks.
		if p.choice = p.router.Choose(target.Group, t.Dialect, t.User); len(p.choice.Clusters) > 0 {
			target.Prefer = p.choice.Clusters[0].Name()
		}
	default:
		p.choice = p.router.Peek(target.Group, t.Dialect, t.User)
	}
	if !d.Pinned {
		d.Lane, d.ByLoad = query.GroupLane(target.Group, t.Dialect), p.choice.ByLoad
	}

	for _, cluster := range p.choice.Clusters {
		cfg, at := cluster.Config(), len(d.Clusters)
		if cfg.Name == target.Prefer {
			at = 0
		}
		d.Clusters = slices.Insert(d.Clusters, at, queue.Candidate{
			Name: cfg.Name, MaxRunning: cfg.MaxRunning, Weight: cfg.Weight, Avoid: slices.Contains(p.failed, cfg.Name),
		})
	}
	return d, cmp.Or(p.choice.Refusal, p.outage())
}

// outage times how long there has been no cluster, and refuses after outage_wait.
func (p *placing) outage() *protocol.Failure {
	trouble, now := &p.ticket.Trouble, p.queries.Now()
	if len(p.choice.Clusters) > 0 {
		trouble.OutageSince = 0
		return nil
	}
	trouble.OutageSince = cmp.Or(trouble.OutageSince, now)
	if now.Sub(trouble.OutageSince) < p.choice.OutageWait {
		return nil
	}
	return protocol.Failf(protocol.NoNodesAvailable, "%s The query has waited %v (outage_wait) and has not run. Try again later.", p.choice.Unavailable, p.choice.OutageWait)
}

// attempt posts the statement to the named candidate. With neither result, it
// has failed in a way that is worth another attempt; see mayGoOn.
func (p *placing) attempt(r *request, name string) (*fetched, *protocol.Failure) {
	cluster := p.choice.Clusters[slices.IndexFunc(p.choice.Clusters, func(c *routing.Cluster) bool { return c.Name() == name })]
	p.retrying = true
	if slices.Contains(p.failed, name) {
		// Every cluster with room has failed: wait, then go round again.
		if !p.pause(&p.ticket.Trouble) {
			return nil, nil
		}
		p.failed = nil
	}
	f, err := p.post(r, cluster, p.ticket)
	if p.retrying = err != nil; err == nil || p.ctx.Err() != nil {
		return f, nil
	}
	p.failed = append(p.failed, name)
	if !p.suffer(&p.ticket.Trouble, cluster, err) {
		return nil, nil
	}
	if _, transient := errors.AsType[*setback](err); transient {
		return nil, protocol.Failf(protocol.NoNodesAvailable, "No cluster has taken the query for %v (retry.max_elapsed); the last one tried was %s, and %v. The query has not run. Try again later.", p.cfg.Retry.MaxElapsed, name, err)
	}
	return nil, protocol.Failf(protocol.GenericInternalError, "The gateway cannot submit the query to cluster %s: %v. The query has not run.", name, err)
}

// mayGoOn reports whether this request has time for another attempt.
func (p *placing) mayGoOn() bool { return p.ctx.Err() == nil && time.Now().Before(p.lastAttempt()) }

// declined words a coordinator's HTTP error for the audit; the client gets the error itself.
func declined(status int) *protocol.Failure {
	name := protocol.GenericUserError
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		name = protocol.PermissionDenied
	case status >= http.StatusInternalServerError:
		name = protocol.GenericInternalError
	}
	return protocol.Failf(name, "The coordinator refused the statement with HTTP status %d.", status)
}
