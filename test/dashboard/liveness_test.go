package dashboard_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/presto-gateway/gateway/internal/testkit/browser"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
	"github.com/presto-gateway/gateway/test/harness"
)

func (p *page) usePhone() { browser.Run(p.Browser, chromedp.EmulateViewport(390, 844)) }

type point struct{ X, Y float64 }

func (p *page) middleOf(selector string) point {
	p.t.Helper()
	p.awaitIn(selector)
	return evaluate[point](p, "(box => ({X: box.x + box.width / 2, Y: box.y + box.height / 2}))("+element(selector)+".getBoundingClientRect())")
}

// awaitOnScreen waits until an element shows text, in the window and with nothing over it.
func (p *page) awaitOnScreen(selector, text string) {
	p.t.Helper()
	p.awaitIn(selector, text)
	at := p.middleOf(selector)
	p.Await(fmt.Sprintf("%s.contains(document.elementFromPoint(%f, %f))", element(selector), at.X, at.Y))
}

func TestNothingReadsAsLiveOnAPhoneOnceTheGatewayIsGone(t *testing.T) {
	p := start(t, "")
	id := p.startSilent("ann", "SELECT slow"+strings.Repeat(",\n1", 100))
	p.usePhone()
	p.open("?query=" + id)
	p.awaitIn("#detail .pill", "Running")

	p.gateway.Stop()
	p.awaitIn("#detail .pill", "Was running")
	evaluate[any](p, element("#detail")+".scrollTop = 1000")
	p.awaitOnScreen("#notices .note", "The gateway cannot be reached")
	p.press("w")
	p.awaitIn("#route")
	p.awaitOnScreen("#notices .note", "The gateway cannot be reached")
	p.press("Escape")
	evaluate[any](p, "scrollTo(0, 1000)")
	p.awaitOnScreen("#notices .note", "The gateway cannot be reached")
	p.awaitIn(row(id), "Was running")
	p.awaitIn(cluster("adhoc"), "Was healthy")
}

func TestAnUpdateThatHangsOrFailsInAnyPartIsNotLive(t *testing.T) {
	t.Parallel()
	for _, route := range []string{"status", "clusters", "queues", "queries", "queries/ID"} {
		t.Run(route, func(t *testing.T) {
			p := start(t, "")
			p.expected = []string{"502"}
			id, proxy := p.startSilent("ann", "SELECT slow"), p.proxy()
			var hanging, failing atomic.Bool
			released := make(chan struct{})
			p.Open(p.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path != "/api/v1/"+strings.Replace(route, "ID", id, 1):
				case failing.Load():
					http.Error(w, `{"message": "no healthy upstream"}`, http.StatusBadGateway)
					return
				case hanging.Load():
					select {
					case <-released:
					case <-r.Context().Done():
					}
				}
				proxy.ServeHTTP(w, r)
			})) + "/?query=" + id)
			p.awaitIn("#live", "Live")

			hanging.Store(true)
			p.awaitIn("#live", "No answer") // a request that has timed out gives Offline instead
			p.awaitIn("#detail", "Was running")
			p.awaitIn("#notices", "The gateway is not answering", "how things stood")
			close(released)
			p.awaitIn("#live", "Live")
			p.awaitIn("#detail .pill", "Running")

			failing.Store(true)
			p.awaitIn("#live", "Offline")
			p.awaitIn("#detail", "Was running")
		})
	}
}

func TestAPausedPageSaysSoAndCallsNoClusterSafeToStop(t *testing.T) {
	p := start(t, "")
	p.gateway.Admin(http.MethodPost, "/api/v1/clusters/batch/drain", "")
	id := p.startSilent("ann", "SELECT slow")
	p.open("")
	safe := element(cluster("batch")+" .pill") + `.dataset.tip.includes("safe to stop")`
	p.Await(safe)
	before := p.middleOf(cluster("adhoc"))
	p.press("p")
	p.awaitIn("#notices", "Updates are paused", "how things stood")
	assert.Equal(t, before, p.middleOf(cluster("adhoc")), "the note moves nothing")
	p.awaitIn(row(id), "Was running")
	assert.False(t, evaluate[bool](p, safe))
	p.press("p")
	p.awaitIn(row(id), "Running")
	p.awaitHidden("#notices .note")
}

func TestAListHeldByThePointerSaysSoAndStaysTrue(t *testing.T) {
	p := start(t, "")
	stays, leaves := p.startSilent("ann", "SELECT slow"), p.startSilent("bob", "SELECT slow")
	p.open("?state=running,killed")
	p.awaitRows(leaves, stays)
	// The page moves the pointer itself, so a busy machine cannot make it rest.
	evaluate[any](p, `{
		const move = () => `+element(row(stays))+`.dispatchEvent(new PointerEvent("pointermove", {bubbles: true}));
		move();
		window.moving = setInterval(move, 50);
	}`)

	newer := p.startSilent("cy", "SELECT slow")
	p.gateway.Admin(http.MethodDelete, "/api/v1/queries/"+stays, "")
	p.adhoc.Finish(t, leaves)
	p.awaitIn("#held", "held while the pointer moves")
	p.awaitIn(row(stays), "Killed")
	p.awaitIn(row(leaves), "Was running")
	p.awaitRows(leaves, stays)

	evaluate[any](p, "clearInterval(moving)")
	p.awaitRows(newer, stays)
	assert.Empty(t, p.textOf("#held"))
}

func TestChartsShowWhatHappenedBeforeThePageWasOpened(t *testing.T) {
	p := start(t, "")
	p.adhoc.SetStatus(func(s *scripted.Status) { s.Blocked = 7 })
	harness.Await(t, "two samples have the peak", func() bool {
		_, samples := p.gateway.Admin(http.MethodGet, "/api/v1/samples", "")
		return strings.Count(samples, `"blocked":7`) >= 2
	})
	p.adhoc.SetStatus(func(s *scripted.Status) { s.Blocked = 0 })
	harness.Await(t, "the peak is over", func() bool {
		_, clusters := p.gateway.Admin(http.MethodGet, "/api/v1/clusters", "")
		return !strings.Contains(clusters, `"blocked":7`)
	})

	p.open("")
	blocked := cluster("adhoc") + " .figure:nth-child(3)"
	p.awaitIn(blocked, "Blocked 0")
	assert.Contains(t, evaluate[string](p, element(blocked)+".dataset.tip"), "minute: 7.")
	assert.Positive(t, evaluate[float64](p, element(blocked+" .line")+".getBBox().height"))
}
