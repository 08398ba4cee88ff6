package dashboard_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/browser"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
	"github.com/presto-gateway/gateway/test/harness"
)

func TestTheTokenIsAskedForAndAReadOnlyOneChangesNothing(t *testing.T) {
	const operator, reader = "the-operator-token-ключ-鍵", "the-read-only-token-clé"
	p := start(t, fmt.Sprintf("admin: {token: %s, read_token: %s}", operator, reader))
	p.expected = []string{"401"}
	id, _ := p.keepPolling("analyst", "SELECT slow")
	p.open("?query=" + id)
	p.awaitFocus("#sign-in input")
	p.Type("#sign-in input", "wrong\r")
	p.awaitIn("#sign-in", "did not accept")

	p.Type("#sign-in input", reader+"\r")
	p.awaitIn("#about", "Read-only")
	p.awaitIn("#detail", "SELECT slow")
	for _, button := range []string{"[data-action=kill]", cluster("adhoc") + " button"} {
		p.Click(button)
		p.awaitIn("#tooltip", "read-only")
		assert.False(t, evaluate[bool](p, element("#confirm")+".open"), button)
	}

	p.Click("#sign-out")
	p.awaitFocus("#sign-in input")
	p.Type("#sign-in input", operator+"\r")
	p.awaitIn("#detail", "SELECT slow")
	browser.Run(p.Browser, chromedp.Reload())
	p.Click("[data-action=kill]")
	p.Click("#agree")
	p.awaitIn("#detail", "Killed")
	assert.NotContains(t, evaluate[string](p, "location.href + JSON.stringify(localStorage)"), operator)
	assert.Empty(t, evaluate[string](p, "document.cookie"))
}

func TestAClusterShowsItsFiguresAndExplainsThem(t *testing.T) {
	p := start(t, "")
	p.adhoc.SetStatus(func(s *scripted.Status) { s.Workers, s.Queued, s.Blocked, s.ReservedBytes = 12, 3, 2, 3<<29 })
	p.keepPolling("analyst", "SELECT slow")
	p.open("")
	p.awaitIn(cluster("adhoc"), "Healthy", "Trino 434", "12 workers", "Running 1 of 8", "Queued 3", "Blocked 2", "Memory 1.5 GB")
	p.Await(element(cluster("adhoc")+" .line") + ".getBBox().width > 0")

	p.Click(cluster("adhoc") + " .figure:nth-child(3)")
	p.awaitIn("#tooltip", "whose every task is waiting")
	p.press("Tab")
	p.awaitIn("#tooltip", "have reserved", "1.5 GB")
	p.press("Escape")
	p.awaitHidden("#tooltip")

	p.batch.Kill()
	p.awaitIn(cluster("batch"), "Unhealthy since")

	browser.Run(p.Browser, chromedp.EmulateViewport(360, 740))
	assert.True(t, evaluate[bool](p, "document.documentElement.scrollWidth <= innerWidth"), "a phone would scroll sideways")
}

func TestDrainAndResume(t *testing.T) {
	p := start(t, "")
	id, _ := p.keepPolling("analyst", "SELECT slow")
	p.open("")
	p.Click(cluster("adhoc") + " [data-action=drain]")
	p.awaitIn("#confirm", "Drain adhoc?", "no other healthy cluster")
	p.Click("#agree")
	p.awaitIn(cluster("adhoc"), "Draining")

	status, _ := p.gateway.Admin(http.MethodDelete, "/api/v1/queries/"+id, "")
	require.Equal(t, http.StatusAccepted, status)
	p.awaitIn(cluster("adhoc"), "Drained")

	p.Click(cluster("adhoc") + " [data-action=resume]")
	p.awaitIn(cluster("adhoc"), "Healthy")
	assert.Equal(t, "adhoc", harness.AwaitEnded(p.run("analyst", "SELECT 1"), p.gateway).Cluster)
}

func TestTheRouteFormExplainsWithoutRunning(t *testing.T) {
	p := start(t, "")
	p.open("")
	p.awaitIn("#open-route")
	p.press("w")
	p.Type("#route [name=sql]", "SELECT * FROM orders")
	p.Type("#route [name=catalog]", "hive")
	p.Type("#route [name=schema]", "sales")
	p.Type("#route [name=user]", "analyst\r")
	p.awaitIn("#explanation", "It would go to adhoc", "Statement SELECT", "hive.sales.orders", "loads No match")

	p.Type("#route [name=headers]", "X-Team")
	p.Click("#route [type=submit]")
	p.awaitIn("#explanation", `Write each header as "Name: value"`)
	p.Type("#route [name=headers]", ": data")
	p.Click("#route [type=submit]")
	p.awaitIn("#explanation", "It would go to batch", "loads Matches", "batch Usable")

	evaluate[any](p, element("#route [name=sql]")+`.value = "DROP TABLE orders"`)
	p.Click("#route [type=submit]")
	p.awaitIn("#explanation", "Refused with PERMISSION_DENIED", "Ask the data team.", "Matches, but no-drops wins")
	assert.Empty(t, harness.Audit("submitted", p.gateway))
}

func TestThePageOutlivesItsGateway(t *testing.T) {
	p := start(t, "")
	id := p.run("analyst", "SELECT 1")
	p.open("")
	p.awaitRows(id)

	p.gateway.Stop()
	p.awaitIn("#notices", "The gateway cannot be reached", "how things stood")
	p.awaitIn("#live", "Offline")
	p.awaitRows(id)

	p.gateway.Restart()
	p.awaitIn("#live", "Live")
	p.awaitIn(row(p.run("analyst", "SELECT 2")))
	assert.Empty(t, evaluate[string](p, element("#notices")+".innerText"))
}

func TestThePageSaysWhenRedisIsDown(t *testing.T) {
	redis := lab.StartRedis(t)
	p := start(t, fmt.Sprintf("redis: {url: %q}", redis.URL()))
	p.expected = []string{"503"}
	p.open("")
	p.awaitIn("#queries", "No queries yet")

	redis.Kill()
	p.awaitIn("#notices", "Redis is down")
	p.awaitIn("#queries", "when Redis is back")
	p.awaitIn(cluster("adhoc"), "Healthy", "Running –")
	p.Click(cluster("adhoc") + " [data-action=drain]")
	p.Click("#agree")
	p.awaitIn("#toast", "Could not drain adhoc")
	assert.NotContains(t, p.Text(), "redis is unavailable")
	p.open("?query=20260101_000000_00000_aaaaa")
	p.awaitIn("#detail", "cannot read from Redis")
	assert.NotContains(t, p.Text(), "redis is unavailable")
	p.open("")

	redis.Restart()
	p.awaitIn("#queries", "No queries yet")
	p.awaitHidden("#notices .note")
}
