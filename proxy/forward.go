package proxy

import (
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/presto-gateway/gateway/internal/ticket"
	"github.com/presto-gateway/gateway/internal/upstream"
	"github.com/presto-gateway/gateway/routing"
)

// forwardTimeout bounds the wait for an answer to anything but a page or a cancel. Trino holds a
// token poll for ten seconds.
const forwardTimeout = 30 * time.Second

// forward sends the request to target on cluster as it is, under its caller's
// own credentials, and retries it for as long as a client waits. The caller
// passes or closes the reply. With none, the client has been told why.
func (c *call) forward(cluster *routing.Cluster, target string, adjust ...func(*fasthttp.Request)) *upstream.Reply {
	req := c.newRequest(cluster, c.method, target, c.clientHeaders)
	defer fasthttp.ReleaseRequest(req)
	req.SetBody(c.http.Request.Body())
	for _, change := range adjust {
		change(req)
	}
	var trouble ticket.Trouble
	for {
		deadline := time.Now().Add(forwardTimeout)
		if c.method == http.MethodDelete || c.method == http.MethodPut {
			deadline = c.answerBy()
		}
		reply, err := c.exchange(cluster, req, deadline)
		switch {
		case err == nil:
			return reply
		case c.ctx.Err() != nil:
			c.hangUp()
			return nil
		case c.suffer(&trouble, cluster, err) || !c.pause(&trouble):
			c.refuseHTTP(http.StatusServiceUnavailable, fmt.Sprintf("The gateway has no answer from cluster %s: %v. Try again later.", cluster.Name(), err))
			return nil
		}
	}
}

// pass gives the client a reply unchanged but for the URLs in its headers, and
// closes it. It does nothing with nil.
func (c *call) pass(reply *upstream.Reply, cluster *routing.Cluster) {
	if reply == nil {
		return
	}
	c.copyHeaders(reply.Header, cluster)
	if !reply.HasBody() {
		reply.Close()
		return
	}
	reply.Relax(forwardTimeout)
	c.stream(reply.Close, func(w io.Writer) error {
		_, err := io.Copy(w, reply)
		return err
	})
}

// relay serves a partial cancel or a spooled segment.
func (c *call) relay(t *ticket.Ticket) {
	if cluster := c.clusterOr404(t.Site); cluster != nil {
		c.pass(c.forward(cluster, c.target()), cluster)
	}
}

func (c *call) clusterOr404(ref string) *routing.Cluster {
	cluster := c.router.Cluster(ref)
	if cluster == nil {
		c.refuseHTTP(http.StatusNotFound, "The cluster that this URL leads to is not in the gateway's configuration.")
	}
	return cluster
}

// askCluster serves a question that changes nothing, such as /v1/info.
func (c *call) askCluster() {
	if cluster, target := c.clusterAsked(); cluster != nil {
		c.pass(c.forward(cluster, target), cluster)
	}
}
