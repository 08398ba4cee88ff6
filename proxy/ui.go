package proxy

import (
	"bytes"
	"net/http"
	"net/url"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/routing"
)

const (
	// viewCookie remembers whose UI a browser last opened, for the requests that name no query.
	viewCookie = "gateway_view"
	// loginCookie is good on one coordinator only, so the browser keeps one under each cluster's name.
	loginCookie = "Trino-UI-Token"
)

// browse serves the coordinators' own web UI, from the cluster that owns the query in view.
func (c *call) browse() {
	target := c.target()
	var cluster *routing.Cluster
	if id := protocol.FindQueryID(target); id != "" {
		rec, err := c.queries.Find(id)
		switch cluster = c.router.Cluster(rec.Site); {
		case rec.State != queue.Missing && rec.QueryID == "":
			c.showPlace(&rec)
			return
		case cluster != nil && id == rec.Key:
			c.redirect(strings.Replace(target, id, rec.QueryID, 1))
			return
		case cluster == nil:
			if cluster = c.clusterWithoutGuess(); cluster == nil || strings.HasPrefix(id, protocol.GatewayIDPrefix) {
				c.refuseUnknownQuery(err)
				return
			}
		}
	} else if cluster = c.clusterInView(); cluster == nil {
		return
	}

	login := loginCookie + "." + cluster.Name()
	adjust := func(req *fasthttp.Request) {
		if token := c.cookie(login); token != "" {
			req.Header.Set("Cookie", c.header("Cookie")+"; "+loginCookie+"="+token)
		}
		// Clusters serve different files under the same URL, so none may be cached.
		req.Header.Del("If-Modified-Since")
		req.Header.Del("If-None-Match")
	}
	reply := c.forward(cluster, target, adjust)
	if reply != nil && !cluster.Config().ForwardHeaders && bytes.Contains(reply.Header.Peek("Location"), []byte("redirect_uri=")) {
		reply.Discard()
		reply = c.forward(cluster, target, adjust, c.underPublicHost)
	}
	c.pass(reply, cluster)
	header := &c.http.Response.Header
	header.Set("Cache-Control", "no-store")
	if set := string(header.PeekCookie(loginCookie)); set != "" {
		header.DelCookie(loginCookie)
		header.Add("Set-Cookie", login+strings.TrimPrefix(set, loginCookie))
	}
	if strings.HasSuffix(c.path, ".html") || strings.HasSuffix(c.path, "/") {
		view := http.Cookie{Name: viewCookie, Value: cluster.Name(), Path: "/", HttpOnly: true, Secure: c.origin.scheme == "https", SameSite: http.SameSiteLaxMode}
		header.Add("Set-Cookie", view.String())
	}
}

func (c *call) refuseUnknownQuery(storeErr error) {
	if storeErr != nil {
		c.refuseHTTP(http.StatusServiceUnavailable, storeIsDown)
		return
	}
	c.refuseHTTP(http.StatusNotFound, "The gateway does not know which cluster ran this query. It forgets a query about twenty minutes after its end; the audit log names the cluster.")
}

// clusterWithoutGuess returns the cluster that a browser is looking at, or the
// only one, or nil.
func (c *call) clusterWithoutGuess() *routing.Cluster {
	if id := protocol.FindQueryID(c.header("Referer")); id != "" {
		if rec, _ := c.queries.Find(id); rec.Site != "" {
			return c.router.Cluster(rec.Site)
		}
	}
	if cluster := c.router.Cluster(c.cookie(viewCookie)); cluster != nil {
		return cluster
	}
	if clusters := c.router.Clusters(); len(clusters) == 1 {
		return clusters[0]
	}
	return nil
}

// clusterInView returns the cluster for a request that names no query. With
// none, the client has been told why.
func (c *call) clusterInView() *routing.Cluster {
	c.dialect = c.dialectOf(collect(c.clientHeaders))
	cluster := c.clusterWithoutGuess()
	if cluster == nil {
		choice := c.router.Peek(c.cfg.Routing.DefaultGroup, c.dialect, "")
		if choice.Refusal != nil {
			choice.Unavailable = choice.Refusal.Message
		}
		if len(choice.Clusters) == 0 {
			c.refuseHTTP(http.StatusServiceUnavailable, choice.Unavailable)
			return nil
		}
		cluster = choice.Clusters[0]
	}
	c.speakTo(cluster)
	return cluster
}

// relocate keeps a redirect within the gateway, or marks one that will come back to it.
func (c *call) relocate(location string, cluster *routing.Cluster) string {
	to, err := url.Parse(location)
	if err != nil {
		return location
	}
	ownHost := to.Host == cluster.URL().Host || to.Host == c.origin.host
	if ownHost && !to.Query().Has("redirect_uri") {
		to.Scheme, to.Host = c.origin.scheme, c.origin.host
		return to.String()
	}
	return c.markState(to, location, cluster)
}
