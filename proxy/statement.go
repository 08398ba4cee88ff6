package proxy

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/query"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/internal/sqlscan"
	"github.com/presto-gateway/gateway/internal/ticket"
	"github.com/presto-gateway/gateway/routing"
	"github.com/presto-gateway/gateway/sessions"
)

// statement is a POST that has been read and routed.
type statement struct {
	*query.Query
	request *request
	ticket  *ticket.Ticket // all but its kind and its cluster
	session *sessions.Turn
	digest  credentialDigest
	refusal *protocol.Failure
	caller  caller
	victim  *queue.Record // the query that it kills, if that has not started
}

// readStatement applies the session and the rules to a POST. An error means
// that it is no statement at all.
func (c *call) readStatement() (*statement, error) {
	req := &request{Target: withQuery(protocol.StatementPath, c.params.forwarded), Header: collect(c.clientHeaders), SQL: string(c.http.Request.Body())}
	if len(bytes.TrimSpace(c.http.Request.Body())) == 0 {
		return nil, errors.New("its SQL statement is empty")
	}
	sql, err := req.text()
	if err != nil {
		return nil, err
	}
	who, err := c.readCaller(req.Header)
	if err != nil {
		return nil, err
	}

	turn, refusal := c.beginSession(who, req.Header)
	// The session may have switched the user.
	who.user = cmp.Or(protocol.HeaderText(req.Header.Get(c.dialect.Header("User"))), who.user)
	who.originalUser = protocol.HeaderText(req.Header.Get(c.dialect.Header("Original-User")))
	if c.params.retriesElsewhere {
		c.advice.droppedRetryURL(who.user)
	}

	req.ClientIP, req.Stored = c.origin.client.String(), turn.Properties[c.dialect]
	if req.Stored == nil {
		req.Stored = turn.Properties[protocol.Trino] // set through translation
	}
	decision := c.judge(req, sql, who)
	req.addProperties(decision.Properties)
	req.addProperties(turn.Properties) // later, so they win

	s := &statement{request: req, session: turn, caller: who, digest: c.digestOf(req.Header, who, decision.Group)}
	s.ticket = &ticket.Ticket{
		Dialect: c.dialect, Target: ticket.Target{Group: decision.Group},
		Session: string(turn.Token), Commits: decision.Scan.Statement == "COMMIT",
	}
	description := c.describe(s, sql, who, &decision)
	if s.refusal = cmp.Or(refusal, decision.Refusal); s.refusal == nil {
		s.refusal = c.pin(s, &decision.Scan)
	}
	if pinned := c.router.Cluster(s.ticket.Target.Pin); pinned != nil {
		description.Group = pinned.Config().Group
		description.Why = "Its transaction, or the query that it kills, is on cluster " + pinned.Name() + "."
	}
	s.Query = c.queries.New(description, priorityOf(&decision.Scan, turn), decision.Cancel)
	s.ticket.Ref = s.Ref
	return s, nil
}

// beginSession merges the stored session into h. After a refusal the turn is empty.
func (c *call) beginSession(who caller, h http.Header) (*sessions.Turn, *protocol.Failure) {
	if who.principal == "" && h.Get("Authorization") != "" && h.Get(protocol.SessionHeader) != "" {
		// Only the user header would keep callers apart, and any of them can send any.
		return &sessions.Turn{}, protocol.Failf(protocol.PermissionDenied, "A named session needs credentials that name their principal: Basic, or a token with the claim %q (identity.token_claim).", c.cfg.Identity.TokenClaim)
	}
	// Stored sessions are filed under the bytes of these names.
	principal := protocol.PrincipalBytes(h.Get("Authorization"), c.cfg.Identity.TokenClaim)
	login := cmp.Or(h.Get(c.dialect.Header("Original-User")), h.Get(protocol.Presto.Header("User")), h.Get(protocol.Trino.Header("User")), principal)
	turn, refusal := c.sessions.Begin(c.ctx, sessions.Request{
		Dialect: c.dialect, User: login, Principal: principal, Secure: c.origin.scheme == "https", Header: h,
	})
	if refusal != nil {
		return &sessions.Turn{}, refusal
	}
	if turn.SetCookie != "" {
		c.http.Response.Header.Add("Set-Cookie", turn.SetCookie)
	}
	return turn, nil
}

// judge applies the rules to a request whose text is sql.
func (c *call) judge(r *request, sql string, who caller) routing.Decision {
	header := protocol.HeadersText(r.Header)
	if name := c.dialect.Header("Session"); len(r.Stored) > 0 {
		header[name] = slices.Concat(header[name], r.Stored)
	}
	return c.router.Route(routing.Request{
		Dialect: c.dialect, User: who.user, Principal: who.principal, ClientIP: cmp.Or(r.ClientIP, c.origin.client.String()), SQL: sql, Header: header,
	})
}

func (c *call) describe(s *statement, sql string, who caller, d *routing.Decision) *query.Description {
	prepared := d.Scan.Prepared
	if c.cfg.Audit.MaskLiterals {
		sql, prepared = sqlscan.Mask(sql), sqlscan.Mask(prepared)
	}
	return &query.Description{
		Statement: audit.Statement{
			User: who.user, OriginalUser: who.originalUser, Principal: who.principal, ClientIP: c.origin.client.String(),
			Source: d.Source, Tags: d.Tags, Catalog: d.Catalog, Schema: d.Schema,
			Statement: d.Scan.Statement, Tables: d.Scan.Tables, TablesTruncated: d.Scan.Truncated, SQL: sql, PreparedSQL: prepared,
			Rule: d.Rule, Group: d.Group, Replica: c.cfg.Replica,
		},
		Dialect: c.dialect, Why: d.Why, Credential: slices.Clone(s.digest[:]),
	}
}

// priorityOf lets through what frees resources, and hurries what holds them.
func priorityOf(scan *sqlscan.Result, turn *sessions.Turn) queue.Priority {
	switch {
	case scan.Statement == "COMMIT" || scan.Statement == "ROLLBACK" || scan.KillTarget != "":
		return queue.Bypass
	case turn.InTransaction:
		return queue.Front
	}
	return queue.Normal
}

// pin ties a statement to the cluster of its transaction, or of the query that it kills.
func (c *call) pin(s *statement, scan *sqlscan.Result) *protocol.Failure {
	if scan.KillTarget != "" {
		if refusal := c.pinToVictim(s, scan.KillTarget); refusal != nil || s.victim != nil {
			return refusal
		}
	}
	switch {
	case s.session.Cluster != "":
		s.ticket.Target.Pin = s.session.Cluster
	case s.session.InTransaction && scan.Statement != "ROLLBACK" && len(c.router.Clusters()) > 1:
		// On a guess some of its statements would fail, and its COMMIT might still succeed.
		_ = c.sessions.Finish(c.ctx, s.session.Token, "", protocol.UnknownTransaction) // or the next statement tries again
		return protocol.Failf(protocol.UnknownTransaction, "The gateway does not know which cluster has this transaction: it has ended, or was idle for too long. Start a new one.")
	}
	return nil
}
