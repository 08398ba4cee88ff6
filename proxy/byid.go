package proxy

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/query"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/routing"
)

// byID serves /v1/query/{id}, where the id may be the gateway's or the
// coordinator's. The query's cluster decides who may see or stop it.
func (c *call) byID() {
	id, action, _ := strings.Cut(strings.TrimPrefix(strings.TrimSuffix(c.path, "/"), protocol.QueryPath), "/")
	reads := action == "" && (c.method == http.MethodGet || c.method == http.MethodHead)
	stops := (action == "" && c.method == http.MethodDelete) || ((action == "killed" || action == "preempted") && c.method == http.MethodPut)
	if !protocol.IsQueryID(id) || (!reads && !stops) {
		c.refuseRoute()
		return
	}
	h := collect(c.clientHeaders)
	who, err := c.readCaller(h)
	if err != nil {
		c.refuseRequest(err)
		return
	}

	rec, err := c.queries.Find(id)
	if stops && rec.State != queue.Missing && rec.State.Before(queue.Running) && c.cancelUnstartedByID(&rec, who, h) {
		return
	}
	cluster := c.router.Cluster(rec.Site)
	if rec.State == queue.Missing && !strings.HasPrefix(id, protocol.GatewayIDPrefix) {
		cluster, rec.QueryID = c.clusterInView(), id
	}
	switch {
	case cluster != nil:
		c.forwardByID(cluster, &rec.Entry, strings.Replace(c.target(), id, rec.QueryID, 1), stops)
	case err != nil:
		c.refuseHTTP(http.StatusServiceUnavailable, storeIsDown)
	case c.method == http.MethodDelete:
		c.http.SetStatusCode(http.StatusNoContent) // as coordinators do for any id
	case reads && rec.State != queue.Missing:
		c.describeUnsubmitted(&rec.Entry)
	default:
		c.refuseHTTP(http.StatusGone, "The gateway knows no such query on any cluster.")
	}
}

func (c *call) forwardByID(cluster *routing.Cluster, e *queue.Entry, target string, stops bool) {
	c.speakTo(cluster)
	reply := c.forward(cluster, target)
	if reply != nil && stops && e.State == queue.Running && reply.Header.StatusCode() < http.StatusMultipleChoices {
		c.queries.Cancel(e, c.credentials(), true)
	}
	c.pass(reply, cluster)
}

// describeUnsubmitted answers with the fields of a coordinator's detail that
// such a query has. Only its client knows its id, and the answer holds no SQL.
func (c *call) describeUnsubmitted(e *queue.Entry) {
	detail := map[string]any{"queryId": e.Key, "state": "QUEUED"}
	switch ending, _ := query.Ending(e); {
	case e.State != queue.Ended:
	case ending.ErrorName == "":
		detail["state"] = "FINISHED"
	default:
		detail["state"] = "FAILED"
		detail["errorCode"] = map[string]string{"name": ending.ErrorName}
		detail["failureInfo"] = map[string]string{"type": "GatewayException", "message": ending.ErrorMessage}
	}
	c.http.SetContentType("application/json")
	_ = json.NewEncoder(c.http).Encode(detail) // plain data, into memory
}
