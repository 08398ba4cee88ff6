package query

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/routing"
)

const (
	callTimeout = 10 * time.Second
	// maxDetail bounds a query's detail, which holds its whole plan.
	maxDetail = 64 << 20
)

// cancelOrder is what it takes to cancel a running query.
type cancelOrder struct {
	site        string
	cluster     *routing.Cluster // at site; nil while this replica does not know it
	queryID     string
	next        string // one of its URLs, if any is known
	user        string
	credentials Credentials
	kill        bool
}

func (m *Manager) cancelOrder(t *tracked, e *queue.Entry, cause audit.Outcome) *cancelOrder {
	next, _ := m.keys.Open(e.Next, e.Key) // without it, the id will do
	m.mu.Lock()
	defer m.mu.Unlock()
	return &cancelOrder{
		site: e.Site, queryID: e.QueryID, next: string(next),
		user: t.ref.User, credentials: t.credentials, kill: cause == audit.Killed,
	}
}

// cancelUpstream cancels a query until its coordinator says that it has ended,
// and returns how. A cancel that succeeds proves nothing, since a write may
// just have committed. sent says that the first cancel has been sent already.
func (m *Manager) cancelUpstream(o *cancelOrder, sent bool) audit.Ending {
	unknown := audit.Ending{Outcome: audit.Unknown, ErrorMessage: "The coordinator did not say how the query ended."}
	ctx, cancel := context.WithTimeout(m.life, m.config().Retry.MaxElapsed+callTimeout)
	defer cancel()
	giveUp := time.Now().Add(m.config().Retry.MaxElapsed)
	for attempt := 0; ; attempt++ {
		o.cluster = m.router.Cluster(o.site)
		cancelStatus := 0 // the client's own may have overtaken the query's first GET
		if attempt > 0 || !sent {
			cancelStatus = o.cancel(ctx, attempt)
		}
		var detail queryDetail
		detailStatus := o.call(ctx, http.MethodGet, "/v1/query/"+o.queryID+"?pruned=true", "", &detail)
		if ending, done := detail.ending(); done {
			return ending
		}
		if isFinal(cancelStatus) && isFinal(detailStatus) && detailStatus != http.StatusOK {
			return unknown // it has forgotten the query, or will not tell us
		}
		if time.Now().After(giveUp) && detailStatus == http.StatusGone {
			// No GET ever reached it, and the gateway lets none through now.
			return failed(audit.Canceled, failureOf(audit.Canceled)).Ending
		}
		if time.Now().After(giveUp) {
			m.logger.Warn("gave up cancelling a query", "query_id", o.queryID, "cluster", o.site, "status", cancelStatus)
			return unknown
		}
		select {
		case <-time.After(protocol.Backoff(attempt)):
		case <-ctx.Done():
		}
		if m.cancels.Wait(ctx) != nil {
			return unknown
		}
	}
}

// isFinal reports whether asking again would get the same status. Presto answers
// 500 to a cancel that overtakes the query's first GET.
func isFinal(status int) bool {
	return status != 0 && status < http.StatusInternalServerError && !protocol.IsTransient(status)
}

func isRefusal(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

// cancel sends one cancel and returns its status.
func (o *cancelOrder) cancel(ctx context.Context, attempt int) int {
	byID := "/v1/query/" + o.queryID
	if o.kill && attempt == 0 {
		// A kill tells the client who did it. If it does not take, a plain cancel follows.
		o.call(ctx, http.MethodPut, byID+"/killed", failureOf(audit.Killed).Message, nil)
	}
	return o.call(ctx, http.MethodDelete, cmp.Or(o.next, byID), "", nil)
}

// call makes a request as the client, and if that is refused, as the gateway.
// It returns the status, or 0 for no answer, and decodes a 200 into reply.
func (o *cancelOrder) call(ctx context.Context, method, target, body string, reply any) (status int) {
	if o.cluster == nil {
		return 0
	}
	for _, identify := range []func(http.Header){o.identify, o.cluster.Identify} {
		if status = o.send(ctx, method, target, body, identify, reply); !isRefusal(status) {
			break
		}
	}
	return status
}

func (o *cancelOrder) identify(h http.Header) {
	if o.credentials == (Credentials{}) && o.cluster.Config().Auth.Password+o.cluster.Config().Auth.Token != "" {
		o.cluster.Identify(h)
		return
	}
	for name, value := range map[string]string{
		o.cluster.Engine().Header("User"): o.user, "Authorization": o.credentials.Authorization, "Cookie": o.credentials.Cookie,
	} {
		if value != "" {
			h.Set(name, value)
		}
	}
}

func (o *cancelOrder) send(ctx context.Context, method, target, body string, identify func(http.Header), reply any) int {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, target, strings.NewReader(body))
	if err != nil {
		return 0
	}
	identify(req.Header)
	resp, err := o.cluster.Do(req)
	if err != nil {
		return 0
	}
	defer func() { _ = resp.Body.Close() }()
	if reply != nil && resp.StatusCode == http.StatusOK && json.NewDecoder(io.LimitReader(resp.Body, maxDetail)).Decode(reply) != nil {
		return 0
	}
	return resp.StatusCode
}
