package proxy

import (
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/internal/sqlscan"
)

// pinToVictim sends a kill_query to the cluster of the query that it names. If
// that has not started, no coordinator knows it, and the gateway will kill it itself.
func (c *call) pinToVictim(s *statement, id string) *protocol.Failure {
	victim, err := c.queries.Find(id)
	owner := c.router.Cluster(victim.Site)
	switch {
	case err != nil && len(c.router.Clusters()) > 1:
		return protocol.Failf(protocol.GenericInternalError, "The gateway cannot look up which cluster runs that query, because its store is down. Try again later.")
	case victim.State != queue.Missing && victim.State.Before(queue.Running):
		s.victim = &victim
		return nil
	case owner == nil:
		return nil // not one of ours, which the coordinator will say
	case owner.Engine() != c.dialect && (c.dialect != protocol.Presto || !c.cfg.Routing.Groups[owner.Config().Group].Translate):
		return protocol.Failf(protocol.GenericUserError, "Query %s runs on %s. Kill it with a client of that engine.", id, owner.Engine().Title())
	}
	s.ticket.Target.Pin = victim.Site
	s.request.SQL = sqlscan.ReplaceKillTarget(s.request.SQL, id, victim.QueryID)
	return nil
}

// killUnstarted carries out a kill_query. No coordinator can say whether the
// caller may kill another's query that it does not know, so only the owner may.
func (c *call) killUnstarted(s *statement) {
	switch c.checkOwner(s.victim, s.caller, s.request.Header) {
	case stranger:
		c.refuse(s, protocol.Failf(protocol.PermissionDenied, "The query has not started on a cluster, so only the user and credentials that submitted it can kill it, or an operator of the gateway."))
	case refused:
		_ = c.queries.Refuse(s.Query, declined(c.http.Response.StatusCode())) // the client gets the coordinator's words
	case unchecked:
		c.refuse(s, protocol.Failf(protocol.NoNodesAvailable, "%s", cannotCheck))
	case accepted:
		c.sendRefusal(s.ticket, c.queries.KillUnstarted(s.Query, s.victim.Key))
	}
}
