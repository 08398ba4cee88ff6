package dashboard_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/testkit/browser"
	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/test/harness"
)

func TestFiltersNarrowTheListAndLiveInTheURL(t *testing.T) {
	p := start(t, "")
	p.open("")
	p.awaitIn("#queries", "No queries yet", p.gateway.URL)

	orders, load := p.run("analyst", "SELECT * FROM orders"), p.run("etl", "INSERT INTO orders VALUES 1")
	broken := p.run("analyst", "SELECT broken")
	p.awaitRows(broken, load, orders)

	p.Type("#filters [name=text]", "orders")
	p.awaitRows(load, orders)
	p.Type("#filters [name=user]", "analyst")
	p.awaitRows(orders)
	assert.Equal(t, url.Values{"text": {"orders"}, "user": {"analyst"}}, p.parameters())

	browser.Run(p.Browser, chromedp.Reload())
	p.awaitRows(orders)
	assert.Equal(t, "analyst", evaluate[string](p, element("#filters [name=user]")+".value"))

	p.Type("#filters [name=cluster]", "b")
	p.awaitIn("#queries", "No query matches")
	p.Click("[data-action=clear]")
	p.awaitRows(broken, load, orders)
	assert.Empty(t, p.parameters())

	p.Type("#filters [name=state]", "fa")
	p.awaitRows(broken)

	p.expected = []string{"400"}
	p.open("?state=sleepy")
	p.awaitIn("#queries", "Cannot show queries", "sleepy")
}

func TestAnOpenQueryTellsItsStory(t *testing.T) {
	p := start(t, "")
	id := p.run("etl", "SELECT broken FROM hive.sales.orders")
	p.open("")
	p.Click(row(id) + " .user")
	story := []string{id, "Failed", "SYNTAX_ERROR", "Cannot read SELECT broken", "Rule loads", "Cluster batch",
		`Rule "loads" chose group "batch"`, "Tables hive.sales.orders", "Waited", "Ran", "CPU", "Retries 0"}
	p.awaitIn("#detail", story...)
	assert.Equal(t, p.gateway.URL+"/ui/@batch/plan.html?"+id, evaluate[string](p, element("#detail a")+".href"))
	assert.Equal(t, id, p.parameters().Get("query"))
	p.awaitHidden("[data-action=kill]")

	evaluate[any](p, "history.back()")
	p.awaitHidden("#detail")
	p.open("?query=" + id)
	p.awaitIn("#detail", story...)

	p.expected = []string{"404"}
	p.open("?query=forgotten")
	p.awaitIn("#detail", "Cannot show this query")
}

func TestQueuesNameTheirLimitAndAKillAsksFirst(t *testing.T) {
	p := start(t, "")
	running, ended := p.keepPolling("analyst", "SELECT slow")
	waiting, _ := p.keepPolling("analyst", "SELECT 2")
	p.keepPolling("etl-1", "SELECT slow")
	p.keepPolling("etl-2", "SELECT 3")
	p.open("")
	p.awaitIn(".queue[data-key=analyst]", "1 queued", "1 of 1 running", "At the user's limit")
	p.awaitIn(".queue[data-key=etl-2]", "Clusters are full", "batch (max_running is 1)")

	p.Click(".queue[data-key=analyst] a")
	p.awaitRows(waiting, running)
	p.Click(row(waiting) + " .user")
	p.awaitIn("#detail", "Queued", "At the user's limit", "ahead of it for that slot: 0.")

	p.Click(row(running) + " .user")
	p.awaitIn("#detail", running, "Running")
	p.Click("[data-action=kill]")
	p.awaitIn("#confirm", "Kill this query?")
	p.press("Enter") // the safe answer has the focus
	p.awaitHidden("#confirm")
	p.awaitUpdates()
	assert.Empty(t, harness.Audit("admin", p.gateway))

	p.Click("[data-action=kill]")
	p.Click("#agree")
	p.awaitIn("#detail", "Killed")
	assert.Equal(t, "ADMINISTRATIVELY_KILLED", client.ErrorName(ended()))
	assert.Equal(t, audit.Finished, harness.AwaitEnded(waiting, p.gateway).Outcome)
}

func TestMarkupInAQueryIsShownAsText(t *testing.T) {
	const user, sql = `<img src=x onerror="alert(1)">`, `SELECT '</code><script>alert(2)</script><b>&amp;</b>'`
	p := start(t, "")
	failed := p.run(user, sql+" broken")
	running, _ := p.keepPolling(user, sql+" slow")

	p.open("?" + url.Values{"user": {user}, "query": {failed}}.Encode())
	p.awaitIn(row(failed), user, sql)
	p.awaitIn("#queues", user)
	p.awaitIn("#detail", "User "+user, "Cannot read "+sql)
	p.awaitIn("#detail pre", sql)
	p.Click(row(running) + " .user")
	p.Click("[data-action=kill]")
	p.awaitIn("#confirm", user)
	assert.Zero(t, evaluate[int](p, `document.querySelectorAll("body script, b, img[onerror]").length`))

	// Were the page ever to try, the browser would refuse; and Console would show it.
	other := browser.Start(t)
	other.Open(p.gateway.AdminURL)
	other.Await(`(() => { try { document.body.innerHTML = "<b>"; } catch (error) { return error instanceof TypeError; } })()`)
	harness.Await(t, "the violation is reported", func() bool { return len(other.Console()) > 0 })
}

func TestUpdatesKeepFocusSelectionAndScroll(t *testing.T) {
	p := start(t, "")
	var ids []string
	for i := range 52 {
		ids = append(ids, p.run("dashboards", fmt.Sprint("SELECT ", i)))
	}
	p.open("")
	reading := row(ids[15])
	p.awaitIn(reading)
	top := element(reading) + ".getBoundingClientRect().top"
	evaluate[any](p, element(reading+" a")+".focus()")
	assert.Positive(t, evaluate[float64](p, "scrollY"))
	before := evaluate[float64](p, top)

	p.awaitIn(row(p.run("dashboards", "SELECT 'newer'")))
	p.awaitFocus(reading + " a")
	assert.InDelta(t, before, evaluate[float64](p, top), 1)

	// The next query would push the last row off the page.
	last := row(ids[3])
	evaluate[any](p, "getSelection().selectAllChildren("+element(last+" code")+")")
	newest := p.run("dashboards", "SELECT 'newest'")
	p.awaitUpdates()
	assert.Equal(t, "SELECT 3", evaluate[string](p, "String(getSelection())"))
	evaluate[any](p, "getSelection().empty()")
	p.awaitIn(row(newest))

	p.Click("[data-key=Older]")
	p.awaitRows(ids[3], ids[2], ids[1], ids[0])
	p.Click("[data-key=Newest]")
	p.awaitIn(row(newest))
}

func TestTheKeyboardAloneFindsOpensAndKillsAQuery(t *testing.T) {
	p := start(t, "")
	older, ended := p.keepPolling("a", "SELECT slow")
	newer, _ := p.keepPolling("b", "SELECT slow")
	quick := p.run("c", "SELECT 1")
	p.open("")
	p.awaitRows(quick, newer, older)

	p.press("/", "s", "l", "o", "w")
	p.awaitRows(newer, older)
	p.press("Escape", "j", "j", "k", "Enter")
	p.awaitIn("#detail", newer)
	p.press("Escape")
	p.awaitHidden("#detail")
	p.awaitFocus(row(newer) + " a")

	p.press("j", "Enter")
	p.awaitIn("#detail", older, "Kill")
	p.press("Tab", "Tab", "Tab", "Tab", "Tab") // close, state, two links, kill
	p.awaitFocus("[data-action=kill]")
	p.press("Enter", "Tab", "Enter")
	p.awaitIn("#detail", "Killed")
	assert.Equal(t, "ADMINISTRATIVELY_KILLED", client.ErrorName(ended()))

	const background = "getComputedStyle(document.body).backgroundColor"
	light := evaluate[string](p, background)
	p.press("t")
	assert.NotEqual(t, light, evaluate[string](p, background))
	p.press("p")
	p.awaitIn("#live", "Paused")
	p.press("?")
	p.awaitIn("#keys", "Keyboard shortcuts")
}

func TestSearchFindsWhatTheListShows(t *testing.T) {
	p := start(t, "")
	ann, _ := p.keepPolling("ann", "SELECT slow\n  FROM orders")
	joanna, _ := p.keepPolling("Joanna", "SELECT slow")
	bob := p.run("bob", "SELECT 1")
	search := func(field, text string, want ...string) {
		t.Helper()
		p.open("")
		p.awaitRows(bob, joanna, ann)
		p.Type("#filters [name="+field+"]", text)
		p.awaitRows(want...)
	}
	search("text", " "+bob+" ", bob)
	search("text", p.textOf(row(bob)+" .user"), bob)
	search("text", "slow FROM orders", ann)
	search("user", "ann ", joanna, ann)

	p.Click(".queue[data-key=ann] a")
	p.awaitRows(ann)
	evaluate[any](p, element("#filters [name=user]")+".select()")
	p.press("a", "n")
	p.awaitRows(joanna, ann)
}

func TestLongNamesCanBeToldApart(t *testing.T) {
	const name, user = "analytics-production-europe-west-interactive-1a", "service-account-finance-reporting@example.com"
	extreme := strings.Repeat("x", 150) + "-end"
	p := start(t, "")
	p.reconfigure("clusters: [{name: %s, url: %q, group: %[1]s}]\nrouting: {default_group: %[1]s}", name, p.adhoc.URL)
	p.open("")
	p.awaitIn(cluster(name), "Healthy")
	id, other := p.startSilent(user, "SELECT slow"), p.startSilent(extreme, "SELECT slow")
	p.awaitIn(row(other)+" .user", "xxx…xxx", "x-end")
	p.Click(row(other) + " .user .name")
	p.awaitIn("#detail", extreme)
	assert.Equal(t, extreme, evaluate[string](p, element(row(other)+" .user .name")+".dataset.tip"))
	p.press("Escape")

	p.awaitIn(row(id), user, name)
	for _, width := range []int64{1280, 390} {
		browser.Run(p.Browser, chromedp.EmulateViewport(width, 800))
		assert.Empty(t, evaluate[[]string](p, `[...document.querySelectorAll("td.user, td.place, .cluster h3, .queue a, html")]
			.filter(e => e.scrollWidth > e.clientWidth).map(e => e.innerText)`), "cut at %d px", width)
	}
}
