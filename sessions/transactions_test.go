package sessions

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/presto-gateway/gateway/internal/protocol"
)

func TestTransactionIsPinnedWithoutASession(t *testing.T) {
	c := ana(t, inProcess())
	c.name = ""
	start := c.send("Transaction-Id: none").answer("Started-Transaction-Id: tx")
	assert.False(t, start.InTransaction)
	assert.Empty(t, start.Token)

	commit := c.send("Transaction-Id: TX")
	assert.True(t, commit.InTransaction)
	assert.Equal(t, "east", commit.Cluster)
	assert.Equal(t, map[string]int{"east": 1}, c.transactions())

	commit.answer("Clear-Transaction-Id: true").finish("")
	start.answer("Started-Transaction-Id: tx")
	assert.Empty(t, c.transactions())
	late := c.send("Transaction-Id: tx")
	assert.True(t, late.InTransaction)
	assert.Empty(t, late.Cluster)
}

func TestStoredTransactionAppliesUntilTheClientTracksItself(t *testing.T) {
	c := ana(t, inProcess())
	assert.Equal(t, "NONE", c.send().answer("Started-Transaction-Id: tx").get("Transaction-Id"))
	for i, step := range [][2]string{
		{"", "tx"}, {"NONE", "tx"}, {"other", "other"}, {"NONE", "tx"}, {"tx", "tx"}, {"NONE", "NONE"}, {"", "tx"},
	} {
		assert.Equal(t, step[1], c.send("Transaction-Id: "+step[0]).get("Transaction-Id"), "step %d", i)
	}
}

func TestEndingAnotherTransactionLeavesTheStoredOne(t *testing.T) {
	c := ana(t, inProcess())
	c.send().answer("Started-Transaction-Id: tx")
	c.send("Transaction-Id: other").answer("Clear-Transaction-Id: true").finish(protocol.UnknownTransaction)
	assert.Equal(t, "east", c.send().Cluster)
}

func TestUnknownTransactionFreesTheSessionButNeverTheClientsOwnID(t *testing.T) {
	c := ana(t, inProcess())
	c.send().answer("Started-Transaction-Id: tx")
	c.send().finish(protocol.UnknownTransaction)
	assert.Empty(t, c.transactions())
	assert.False(t, c.send().InTransaction)
	assert.Equal(t, "tx", c.send("Transaction-Id: tx").get("Transaction-Id"))
}

func TestMadeUpTransactionLeavesNoTrace(t *testing.T) {
	c := ana(t, inProcess())
	s := c.send("Transaction-Id: made-up")
	s.Cluster = "east"
	s.finish("")
	s.answer("Clear-Transaction-Id: true").finish(protocol.UnknownTransaction)
	assert.Equal(t, maxMemory, c.m.store.(*memoryStore).free)
}

func TestPinLastsWhileUsedAndExpiresWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, ttl := ana(t, inProcess()), settings().TransactionTTL
		c.send().answer("Started-Transaction-Id: tx")
		for range 3 {
			time.Sleep(ttl - time.Second)
			assert.Equal(t, "east", c.send().Cluster)
		}
		long := c.send()
		time.Sleep(20 * ttl)
		long.finish("")
		assert.Equal(t, "east", c.send().Cluster)

		time.Sleep(ttl)
		assert.Empty(t, c.transactions())
		lost := c.begin()
		assert.True(t, lost.InTransaction)
		assert.Empty(t, lost.Cluster)
		lost.finish(protocol.UnknownTransaction)
		assert.Equal(t, "NONE", c.send().get("Transaction-Id"))
	})
}
