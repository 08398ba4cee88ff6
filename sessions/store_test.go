package sessions

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/redisconn"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

func TestStoreContract(t *testing.T) {
	onEveryStore(t, map[string]func(*testing.T, func() *Manager){
		"swap needs the current value":      swapNeedsTheCurrentValue,
		"only unclaimed sessions make room": onlyUnclaimedSessionsMakeRoom,
		"expired sessions free their place": expiredSessionsFreeTheirPlace,
		"pins stay put and stay ended":      pinsStayPutAndStayEnded,
		"pins expire":                       pinsExpire,
		"concurrent updates lose nothing":   concurrentUpdatesLoseNothing,
		"owners are kept apart":             ownersAreKeptApart,
		"a transaction spans replicas":      transactionSpansReplicas,
	})
}

func keyNamed(name string) sessionKey {
	return sessionKey{user: digestOf("ana"), principal: digestOf(""), name: digestOf(name)}
}

func creation(limit int) write { return write{new: []byte("one"), ttl: time.Hour, maxSessions: limit} }

func loaded(t *testing.T, s store, name string) (string, int) {
	stored, claimed, err := s.load(t.Context(), keyNamed(name))
	assert.NoError(t, err)
	return string(stored), claimed
}

func swapNeedsTheCurrentValue(t *testing.T, replica func() *Manager) {
	s, key := replica().store, keyNamed("a")
	change := write{old: []byte("one"), new: []byte("two\xff\x00"), ttl: time.Hour, maxSessions: 1}
	require.ErrorIs(t, s.swap(t.Context(), key, change), errConflict)
	require.NoError(t, s.swap(t.Context(), key, creation(1)))
	require.ErrorIs(t, s.swap(t.Context(), key, creation(1)), errConflict)
	require.NoError(t, s.swap(t.Context(), key, change), "the limit is for new sessions")
	require.ErrorIs(t, s.swap(t.Context(), key, change), errConflict)
	stored, _ := loaded(t, s, "a")
	assert.Equal(t, "two\xff\x00", stored)

	for _, want := range []bool{true, false} {
		found, err := s.remove(t.Context(), key)
		require.NoError(t, err)
		assert.Equal(t, want, found)
	}
	require.NoError(t, s.swap(t.Context(), keyNamed("b"), creation(1)))
}

func onlyUnclaimedSessionsMakeRoom(t *testing.T, replica func() *Manager) {
	s := replica().store
	for i, name := range []string{"claimed later", "older", "newer"} {
		w := creation(3)
		w.unclaimed, w.ttl = true, time.Duration(i+1)*time.Hour
		require.NoError(t, s.swap(t.Context(), keyNamed(name), w))
	}
	claim := creation(3)
	claim.old = claim.new
	require.NoError(t, s.swap(t.Context(), keyNamed("claimed later"), claim))

	require.NoError(t, s.swap(t.Context(), keyNamed("b"), creation(3)))
	stored, claimed := loaded(t, s, "older")
	assert.Empty(t, stored)
	assert.Equal(t, 2, claimed)
	stored, _ = loaded(t, s, "newer")
	assert.NotEmpty(t, stored)

	require.NoError(t, s.swap(t.Context(), keyNamed("c"), creation(3)))
	require.ErrorIs(t, s.swap(t.Context(), keyNamed("d"), creation(3)), errTooManySessions)
	other := keyNamed("d")
	other.principal = digestOf("other")
	require.NoError(t, s.swap(t.Context(), other, creation(3)))
}

func expiredSessionsFreeTheirPlace(t *testing.T, replica func() *Manager) {
	s, brief := replica().store, creation(2)
	brief.ttl = 20 * time.Millisecond
	require.NoError(t, s.swap(t.Context(), keyNamed("long"), creation(2)))
	require.NoError(t, s.swap(t.Context(), keyNamed("brief"), brief))
	require.Eventually(t, func() bool {
		stored, claimed := loaded(t, s, "brief")
		return stored == "" && claimed == 1
	}, 10*time.Second, 5*time.Millisecond)

	require.NoError(t, s.swap(t.Context(), keyNamed("next"), creation(2)))
	stored, _ := loaded(t, s, "long")
	assert.Equal(t, "one", stored)
}

func pinsStayPutAndStayEnded(t *testing.T, replica func() *Manager) {
	m := replica()
	keep := func(id, cluster string) bool {
		open, err := m.store.keepPin(t.Context(), digestOf(id), cluster, time.Hour)
		require.NoError(t, err)
		return open
	}
	assert.True(t, keep("a", "east:1"))
	assert.True(t, keep("a", "west"))
	assert.True(t, keep("b", "west"))
	assert.Equal(t, map[string]int{"east:1": 1, "west": 1}, ana(t, m).transactions())

	require.NoError(t, m.store.endPin(t.Context(), digestOf("b"), time.Hour))
	assert.False(t, keep("b", "west"))
	assert.Equal(t, map[string]int{"east:1": 1}, ana(t, m).transactions())
	for id, want := range map[string]string{"a": "east:1", "b": "", "c": ""} {
		cluster, err := m.store.pin(t.Context(), digestOf(id))
		require.NoError(t, err)
		assert.Equal(t, want, cluster)
	}
}

func pinsExpire(t *testing.T, replica func() *Manager) {
	m := replica()
	for cluster, ttl := range map[string]time.Duration{"east": 20 * time.Millisecond, "west": time.Hour} {
		_, err := m.store.keepPin(t.Context(), digestOf(cluster), cluster, ttl)
		require.NoError(t, err)
	}
	require.Eventually(t, func() bool {
		cluster, err := m.store.pin(t.Context(), digestOf("east"))
		return err == nil && cluster == ""
	}, 10*time.Second, 5*time.Millisecond)
	assert.Equal(t, map[string]int{"west": 1}, ana(t, m).transactions())
}

func concurrentUpdatesLoseNothing(t *testing.T, replica func() *Manager) {
	replicas := []*Manager{replica(), replica()}
	want := map[string]string{}
	var statements []statement
	for i := range 32 {
		want[fmt.Sprint("p", i)] = fmt.Sprint(i)
		statements = append(statements, ana(t, replicas[i%2]).send())
	}
	var saves sync.WaitGroup
	for i, s := range statements {
		saves.Go(func() { assert.NoError(t, s.save(protocol.Trino, fmt.Sprintf("Set-Session: p%d=%d", i, i))) })
	}
	saves.Wait()
	assert.Equal(t, want, ana(t, replicas[0]).views()[0].Properties[protocol.Trino])
}

func ownersAreKeptApart(t *testing.T, replica func() *Manager) {
	plain := ana(t, replica())
	plain.user, plain.name = "a}{n:a", "w{o}rk *"
	proven, otherUser, otherName := plain, plain, plain
	proven.principal, otherUser.user, otherName.name = "ana@example.com", "bo", "play"

	plain.send().answer("Set-Catalog: plain")
	for _, c := range []caller{proven, otherUser, otherName} {
		assert.Empty(t, c.send().answer("Set-Catalog: other").get("Catalog"))
	}
	views := plain.views()
	require.Len(t, views, 2)
	assert.Equal(t, []string{"", "plain", "ana@example.com", "other"},
		[]string{views[0].Principal, views[0].Catalog, views[1].Principal, views[1].Catalog})

	for _, want := range []bool{true, false} {
		found, err := plain.m.Forget(t.Context(), plain.user, plain.name)
		require.NoError(t, err)
		assert.Equal(t, want, found)
	}
	assert.Empty(t, plain.views())
	assert.Equal(t, "other", otherUser.send().get("Catalog"))
	assert.Equal(t, "other", otherName.send().get("Catalog"))
}

func transactionSpansReplicas(t *testing.T, replica func() *Manager) {
	one, two := ana(t, replica()), ana(t, replica())
	start := one.send().answer("Started-Transaction-Id: tx")
	commit := two.send()
	assert.Equal(t, "tx", commit.get("Transaction-Id"))
	assert.Equal(t, "east", commit.Cluster)
	commit.answer("Clear-Transaction-Id: true").finish("")

	start.answer("Started-Transaction-Id: tx")
	assert.Equal(t, "NONE", one.send().get("Transaction-Id"))
	assert.Empty(t, one.transactions())
}

func TestMemoryStoreIsBoundedAndFreesWhatExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const capacity = 4 << 10
		m, memory := inProcess(), newMemoryStore(capacity)
		m.store = memory
		go m.Run(t.Context())

		c := ana(t, m)
		var err error
		for i := 0; err == nil; i++ {
			require.Less(t, i, capacity/recordOverhead)
			c.user = fmt.Sprint("user", i)
			err = c.send().save(protocol.Trino, fmt.Sprint("Started-Transaction-Id: tx", i))
		}
		requireRefusal(t, err, "no memory left")

		time.Sleep(settings().TTL + time.Minute)
		synctest.Wait()
		assert.Equal(t, capacity, memory.free)
		assert.Empty(t, memory.sessions)
		assert.Empty(t, memory.pins)
	})
}

func TestRedisOutageFailsOnlyStatementsThatNeedIt(t *testing.T) {
	server := lab.StartRedis(t)
	conn := connect(t, "standalone", server.URL(), "gateway")
	named := ana(t, New(settings(), conn, prometheus.NewRegistry()))
	nameless := named
	nameless.name = ""
	use := named.send().answer("Set-Catalog: tpch")

	server.Kill()
	_, failure := named.try()
	requireRefusal(t, failure, "stored session because Redis is unavailable")
	_, failure = nameless.try("Transaction-Id: tx")
	requireRefusal(t, failure, "transaction because Redis is unavailable")
	require.ErrorIs(t, use.save(protocol.Trino, "Set-Catalog: tpch"), redisconn.ErrUnavailable)
	nameless.send("Transaction-Id: NONE").answer("Set-Catalog: tpch").finish("")

	server.Restart()
	require.Eventually(t, func() bool { return conn.Check(t.Context()) == nil }, 10*time.Second, 10*time.Millisecond)
	assert.Equal(t, "hive", named.send("Catalog: hive").answer("Set-Catalog: memory").get("Catalog"))
	assert.Equal(t, "memory", named.send("Catalog: hive").get("Catalog"))
}
