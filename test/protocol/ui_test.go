package protocol_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/scripted"
)

func (r *rig) browser(pairs ...string) *rig {
	return r.with(append(pairs, "Accept", "text/html,*/*")...)
}

func TestALinkLeadsToItsClusterThoughTheGatewayHasForgottenTheQuery(t *testing.T) {
	r := alone(t, setup{Options: scripted.Options{Other: http.HandlerFunc(echoHost)}, two: true})
	const page = "query.html?20260101_000000_00001_abcde"
	b := r.browser("Cookie", "gateway_view=a")
	assert.Equal(t, r.b.Addr, string(b.get("/ui/@b/"+page).Body))

	choice := b.get("/ui/" + page)
	assert.Equal(t, http.StatusNotFound, choice.Status)
	for _, cluster := range []string{"a", "b"} {
		assert.Contains(t, string(choice.Body), `href="`+r.URL+"/ui/@"+cluster+"/"+page+`"`)
	}
}

func TestABrowserIsSentToTheAddressOfItsCluster(t *testing.T) {
	r := alone(t, setup{two: true, settings: roundRobin})
	for _, q := range r.beginOnEach() {
		assert.Equal(t, q.Last.Page.InfoURI, r.browser().get("/ui/query.html?"+q.ID()).Header.Get("Location"))
	}
	assert.Equal(t, r.URL+"/ui/@b/", r.browser("Cookie", "gateway_view=b").get("/ui/").Header.Get("Location"))
	assert.Equal(t, r.URL+"/ui/@a/", r.browser().get("/ui/@a").Header.Get("Location"))
}

func TestPagesRedirectsAndCookiesStayAtTheirAddressAndDataIsLeftAlone(t *testing.T) {
	const file = `fetch("/ui/api/stats")`
	files := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.URL.Query().Get("type"))
		w.Header().Set("Location", "http://"+r.Host+"/ui/login.html?/ui/")
		w.Header().Set("Set-Cookie", "Trino-UI-Token=t; Path=/ui; HttpOnly")
		_, _ = fmt.Fprint(w, file)
	})
	r := alone(t, setup{Options: scripted.Options{Other: files}, settings: "external_url: https://public.test/sql"})
	script := r.get("/ui/@a/x?type=text/javascript")
	assert.Equal(t, `fetch("/sql/ui/@a/api/stats")`, string(script.Body))
	assert.Equal(t, "https://public.test/sql/ui/@a/login.html?/ui/", script.Header.Get("Location"))
	assert.Equal(t, []string{"Trino-UI-Token.a=t; Path=/sql/ui; HttpOnly"}, script.Header.Values("Set-Cookie"))
	assert.Equal(t, file, string(r.get("/ui/@a/x?type=application/json").Body))
}

func TestTheLinkOfAQueryOnTrino483LeadsToItsNewPage(t *testing.T) {
	r := alone(t, setup{Options: scripted.Options{Version: "483"}})
	q := r.begin(slow)
	assert.Equal(t, r.URL+"/ui/@a/#/queries/"+q.ID(), r.get(q.Last.Page.InfoURI).Header.Get("Location"))
	assert.Equal(t, r.URL+"/ui/@a/legacy/plan.html?"+q.ID(), r.get("/ui/plan.html?"+q.ID()).Header.Get("Location"))
}

func TestACoordinatorsOwnLinkTemplateIsKept(t *testing.T) {
	each(t, map[string]string{"another host": "https://history.test/ui/query.html?", "another path": "http://127.0.0.1:1/history/"}, func(t *testing.T, base string) {
		q := start(t, setup{Options: scripted.Options{InfoURLTemplate: base + "${QUERY_ID}"}}).run(quick)
		assert.Equal(t, base+q.ID(), q.Last.Page.InfoURI)
	})
}

func TestACoordinatorThatHasAnotherNameForItselfIsStillHidden(t *testing.T) {
	r := alone(t, setup{})
	q := r.begin(slow)
	r.a.Inject(scripted.ExecutingPolls, 2, scripted.Handle(func(w http.ResponseWriter, poll *http.Request) {
		_, _ = fmt.Fprintf(w, `{"id":%q,"infoUri":"http://inner.invalid/ui/query.html?%[1]s","nextUri":"http://inner.invalid%s"}`, q.ID(), poll.URL.Path)
	}))
	for range 2 {
		r.next(q)
		assert.Equal(t, r.URL+"/ui/@a/query.html?"+q.ID(), q.Last.Page.InfoURI)
	}
}

func TestAUIsFilesAndDataAreCompressedAndStreamed(t *testing.T) {
	resume := make(chan struct{})
	defer close(resume)
	endless := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.URL.Query().Get("type"))
		_, _ = io.CopyN(w, rand.Reader, 1<<20)
		<-resume
	})
	r := alone(t, setup{Options: scripted.Options{Other: endless}})
	for _, kind := range []string{"text/javascript", "application/json"} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, r.URL+"/ui/@a/x?type="+kind, nil)
		require.NoError(t, err)
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		require.NoError(t, err)
		assert.True(t, response.Uncompressed, "it came as gzip")
		_, err = io.CopyN(io.Discard, response.Body, 1<<19)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
	}
}

func TestThePageOfAQueryThatNoCoordinatorKnowsSaysWhy(t *testing.T) {
	r := alone(t, setup{})
	q := r.submit(quick)
	link := q.Last.Page.InfoURI
	assert.Contains(t, string(r.browser().get(link).Body), "starts it when its client polls")
	r.do("DELETE", q.NextURI(), "")
	r.endsAs(q, "canceled")
	assert.Contains(t, string(r.browser().get(link).Body), "USER_CANCELED")
}

func TestABrowserGetsAPageForAnError(t *testing.T) {
	r := alone(t, setup{})
	assert.Contains(t, r.get("/ui/@nobody/").Header.Get("Content-Type"), "text/plain")
	assert.Contains(t, string(r.browser().get("/ui/@nobody/").Body), "<h1>Not Found</h1>")
}
