package sessions

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/config"
	"github.com/presto-gateway/gateway/internal/protocol"
)

func TestStatementWithNoNameIsUntouchedAndNeedsNoStore(t *testing.T) {
	c := ana(t, inProcess())
	c.name, c.m.store = "", nil
	own := []string{"Catalog: hive", "Session: ", "Cookie: a=1;b=\"x y\""}
	s := c.send(own...).answer("Set-Catalog: tpch")
	s.finish(protocol.UnknownTransaction)
	assert.Equal(t, headers(protocol.Trino, own...), s.header)
	assert.Equal(t, &Turn{}, s.Turn)
}

// loadCounter counts loads, with which every write begins too.
type loadCounter struct {
	store
	loads int
}

func (s *loadCounter) load(ctx context.Context, key sessionKey) ([]byte, int, error) {
	s.loads++
	return s.store.load(ctx, key)
}

func TestOrdinaryStatementCostsOneRoundTrip(t *testing.T) {
	c := ana(t, inProcess())
	c.send("Catalog: a").answer("Set-Catalog: b", "Set-Session: p=1")
	counter := &loadCounter{store: c.m.store}
	c.m.store = counter
	c.send("Catalog: a").finish("")
	assert.Equal(t, 1, counter.loads)
}

func TestNamedSessionDeclaresWhatItCanRemember(t *testing.T) {
	c := ana(t, inProcess())
	assert.Equal(t, headers(protocol.Trino, "Transaction-Id: NONE", "Client-Capabilities: PARAMETRIC_DATETIME,PATH,SESSION_AUTHORIZATION"),
		c.send("Client-Capabilities: PARAMETRIC_DATETIME, PATH").header)
	c.dialect = protocol.Presto
	assert.Equal(t, headers(protocol.Presto, "Transaction-Id: NONE"), c.send().header)
	assert.Empty(t, c.views(), "nothing has changed yet")
}

func cookieLine(t *testing.T, s statement) string {
	cookie, err := http.ParseSetCookie(s.SetCookie)
	require.NoError(t, err)
	return "Cookie: " + cookie.Name + "=" + cookie.Value
}

func TestCookieNamesASession(t *testing.T) {
	c := ana(t, inProcess(withCookies))
	c.name = ""
	first := c.send().answer("Set-Catalog: tpch")
	assert.Empty(t, first.header, "a client that drops the cookie must not be able to start a transaction")
	assert.Regexp(t, `^gateway-session=\w{26}; Path=/; HttpOnly; SameSite=Strict$`, first.SetCookie)

	next := c.send(cookieLine(t, first) + "; lb=7")
	assert.Equal(t, []string{"tpch", "NONE", "lb=7", ""},
		[]string{next.get("Catalog"), next.get("Transaction-Id"), next.header.Get("Cookie"), next.SetCookie})
	assert.Empty(t, c.send().get("Catalog"))

	c.name = "work"
	named := c.send(cookieLine(t, first))
	assert.Empty(t, named.get("Catalog"), "the header beats the cookie")
	assert.NotContains(t, named.header, "Cookie")

	secure, failure := c.m.Begin(t.Context(), Request{Dialect: protocol.Trino, Secure: true, Header: http.Header{}})
	require.Nil(t, failure)
	assert.Contains(t, secure.SetCookie, "; Secure")
}

func TestClientsThatDropCookiesDoNotUseUpTheLimit(t *testing.T) {
	c := ana(t, inProcess(withCookies, func(cfg *config.Sessions) { cfg.MaxPerUser = 2 }))
	c.name = ""
	cookie := cookieLine(t, c.send().answer("Set-Catalog: kept"))
	c.send(cookie)
	for range 5 {
		c.send().answer("Set-Session: p=1")
	}
	ana(t, c.m).send().answer("Set-Catalog: named")
	assert.Equal(t, "kept", c.send(cookie).get("Catalog"))
}

func TestBadNamesAreRefused(t *testing.T) {
	c := ana(t, inProcess())
	_, failure := c.try("X-Gateway-Session: another")
	requireRefusal(t, failure, "more than one session")

	c.name = strings.Repeat("n", 128)
	c.send()
	c.name += "n"
	_, failure = c.try()
	requireRefusal(t, failure, "129 bytes, over the limit of 128")

	c.m.Reload(settings(func(cfg *config.Sessions) { cfg.IdentifyBy = []string{"cookie"} }))
	_, failure = ana(t, c.m).try()
	requireRefusal(t, failure, "sessions.identify_by")
	assert.Equal(t, 3.0, testutil.ToFloat64(c.m.refusals.WithLabelValues("name")))
}

func TestSessionsPerUserAreLimited(t *testing.T) {
	first := ana(t, inProcess(func(cfg *config.Sessions) { cfg.MaxPerUser = 1 }))
	second := first
	second.name = "another"
	running := second.send()
	first.send().answer("Set-Catalog: a")

	requireRefusal(t, running.save(protocol.Trino, "Set-Catalog: b"), "limit of 1 stored sessions")
	_, failure := second.try()
	requireRefusal(t, failure, "sessions.max_per_user")
	first.send().answer("Set-Catalog: c")
	assert.Equal(t, 1.0, testutil.ToFloat64(first.m.created))
}

func TestSessionSizeIsLimitedButCanAlwaysShrink(t *testing.T) {
	c := ana(t, inProcess(func(cfg *config.Sessions) { cfg.MaxSize = 1000 }))
	sql := strings.Repeat("x", 400)
	c.send().answer("Added-Prepare: a="+sql, "Added-Prepare: b="+sql)
	requireRefusal(t, c.send().save(protocol.Trino, "Added-Prepare: c="+sql, "Set-Catalog: z"), "sessions.max_size")
	_, failure := c.try("Prepared-Statement: a=" + sql + sql)
	requireRefusal(t, failure, "sessions.max_size")

	c.m.Reload(settings(func(cfg *config.Sessions) { cfg.MaxSize = 100 }))
	c.send().answer("Deallocated-Prepare: a")
	s := c.send()
	assert.Equal(t, []string{"b=" + sql, ""}, []string{s.get("Prepared-Statement"), s.get("Catalog")})
}

func TestSessionLastsWhileAcceptedStatementsUseIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, ttl := ana(t, inProcess()), settings().TTL
		c.send().answer("Set-Catalog: tpch")
		for range 3 {
			time.Sleep(ttl - time.Second)
			assert.Equal(t, "tpch", c.send().get("Catalog"))
		}
		time.Sleep(ttl - time.Second)
		late := c.begin()
		time.Sleep(time.Second)
		require.NoError(t, c.m.Accept(t.Context(), late.Turn))
		assert.Empty(t, c.views())
	})
}
