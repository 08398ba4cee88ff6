package routing

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/scripted"
)

func TestDo_SendsOnlyWhatWasAsked(t *testing.T) {
	c := scripted.Start(t, scripted.Options{})
	c.Inject(scripted.Any, scripted.UntilLifted, scripted.Handle(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/elsewhere", http.StatusSeeOther)
	}))
	a := newFixture(t, "clusters: [{name: a, url: %q, forward_headers: true}]", c.URL).Cluster("a")
	const target = "/v1/statement/executing/q%2F1/0?slug=xsecret"
	req, err := http.NewRequestWithContext(t.Context(), http.MethodDelete, target, nil)
	require.NoError(t, err)
	do := func() error {
		resp, err := a.Do(req)
		if err != nil {
			return err
		}
		assert.Equal(t, http.StatusSeeOther, resp.StatusCode)
		return resp.Body.Close()
	}

	require.NoError(t, do())
	req.SetBasicAuth("u", "p")
	require.NoError(t, do())
	seen := c.Requests(scripted.Any)
	require.Len(t, seen, 2)
	assert.Equal(t, target, seen[0].URI)
	assert.Empty(t, seen[0].Header.Get("X-Forwarded-Proto"))
	assert.Equal(t, "https", seen[1].Header.Get("X-Forwarded-Proto"))
	assert.Empty(t, req.Header.Get("X-Forwarded-Proto"), "the caller's request can be sent again")

	c.Kill()
	err = do()
	require.Error(t, err)
	assert.NotRegexp(t, "xsecret|/v1/", err.Error())
}

func TestIdentify_SpeaksTheClustersDialect(t *testing.T) {
	for keys, want := range map[string]http.Header{
		"engine: trino": {"X-Trino-User": {"gateway"}},
		"engine: presto, auth: {user: u, password: p}": {"X-Presto-User": {"u"}, "Authorization": {"Basic dTpw"}},
		"engine: presto, auth: {token: t}":             {"X-Presto-User": {"gateway"}, "Authorization": {"Bearer t"}},
		"engine: trino, auth: {token: t}":              {"Authorization": {"Bearer t"}},
	} {
		got := http.Header{}
		newFixture(t, "clusters: [{name: a, url: 'http://127.0.0.1:1', %s}]", keys).Cluster("a").Identify(got)
		assert.Equal(t, want, got, keys)
	}
}
