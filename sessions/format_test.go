package sessions

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

// The files in testdata/v1 are what a release has stored. Never change them: a
// new format gets a new directory.
func fixture(t *testing.T, name string) string {
	data, err := os.ReadFile("testdata/v1/" + name)
	require.NoError(t, err)
	return strings.TrimSpace(string(data))
}

func fixtureOwner(t *testing.T, m *Manager) caller {
	c := ana(t, m)
	c.principal = "ana@example.com"
	return c
}

func plant(t *testing.T, c caller, document string) {
	key := sessionKey{user: digestOf(c.user), principal: digestOf(c.principal), name: digestOf(c.name)}
	require.NoError(t, c.m.store.swap(t.Context(), key, write{new: []byte(document), ttl: time.Hour, maxSessions: 1}))
}

func TestVersion1DocumentIsStillRead(t *testing.T) {
	c := fixtureOwner(t, inProcess())
	plant(t, c, fixture(t, "session.json"))
	view, err := json.Marshal(c.views())
	require.NoError(t, err)
	assert.JSONEq(t, fixture(t, "view.json"), string(view))

	s := c.send("Catalog: hive", "Session: gone=a%20b", "Transaction-Id: NONE")
	assert.Equal(t, []string{"tpch.tiny", "query_max_run_time=1h", "tx"}, []string{s.location(), s.get("Session"), s.get("Transaction-Id")})
}

func TestVersion1TokenIsStillRead(t *testing.T) {
	token, err := hex.DecodeString(fixture(t, "token.hex"))
	require.NoError(t, err)
	c := fixtureOwner(t, inProcess())
	s := statement{caller: c, Turn: &Turn{Token: token, Cluster: "east"}}
	s.answer("Set-Schema: sf1", "Clear-Session: own").finish("")

	next := c.send("Catalog: hive", "Session: own=1", "Transaction-Id: tx")
	assert.Equal(t, []string{"tpch.sf1", "", "east"}, []string{next.location(), next.get("Session"), next.Cluster})
	assert.Equal(t, c.principal, c.views()[0].Principal)

	for _, damaged := range [][]byte{token[:1], token[:40], token[:len(token)-1], append([]byte{2}, token[1:]...)} {
		require.ErrorIs(t, c.m.Save(t.Context(), damaged, "east", protocol.Trino, nil), errToken)
	}
}

func TestVersion1RedisKeysAreStillReadAndWritten(t *testing.T) {
	server := lab.StartRedis(t)
	client := server.Client()
	c := fixtureOwner(t, New(settings(), connect(t, "standalone", server.URL(), "gateway"), prometheus.NewRegistry()))
	var keys []string
	for line := range strings.Lines(fixture(t, "keys.txt")) {
		var command []any
		for _, word := range strings.Fields(line) {
			command = append(command, strings.Replace(word, "DOCUMENT", fixture(t, "session.json"), 1))
		}
		require.NoError(t, client.Do(t.Context(), command...).Err())
		keys = append(keys, strings.Fields(line)[1])
	}
	s := c.begin()
	assert.Equal(t, []string{"tpch.tiny", "east"}, []string{s.location(), s.Cluster})
	assert.Equal(t, map[string]int{"east": 1}, c.transactions())
	assert.Len(t, c.views(), 1)

	require.NoError(t, client.FlushAll(t.Context()).Err())
	c.send().answer("Started-Transaction-Id: tx")
	assert.ElementsMatch(t, keys, client.Keys(t.Context(), "gateway:v1:{[ut]*").Val())
	for _, key := range keys {
		assert.Positive(t, client.PTTL(t.Context(), key).Val(), "%s must expire", key)
	}
}

func TestUnreadableSessionFailsItsStatementsUntilForgotten(t *testing.T) {
	for _, document := range []string{`{"v":2}`, `{"v":1,"entries":[{"kind":"novel"}]}`, `{"v":1,`} {
		c := ana(t, inProcess())
		plant(t, c, document)
		_, failure := c.try()
		requireRefusal(t, failure, "newer release")
		_, err := c.m.Forget(t.Context(), c.user, c.name)
		require.NoError(t, err)
		c.send()
	}
}
