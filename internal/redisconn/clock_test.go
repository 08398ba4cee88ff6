package redisconn

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// probeClock simulates a probe of a Redis whose clock is ahead of the local one by skew.
func probeClock(c *clock, skew, outward, back time.Duration) {
	sent := time.Now()
	time.Sleep(outward)
	remote := time.Now().Add(skew)
	time.Sleep(back)
	c.observe(sent, time.Now(), remote)
}

func TestClockTrustsTheRecentSampleWithTheShortestRoundTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClock()
		c.now()
		probeClock(c, -500*time.Millisecond, time.Millisecond, time.Millisecond)
		for range clockSamples - 1 {
			probeClock(c, -500*time.Millisecond, 90*time.Millisecond, 10*time.Millisecond)
			assert.Equal(t, -500*time.Millisecond, time.Until(c.now()))
		}
		probeClock(c, -500*time.Millisecond, 90*time.Millisecond, 10*time.Millisecond)
		assert.Equal(t, -460*time.Millisecond, time.Until(c.now()), "the good sample has aged out")

		time.Sleep(time.Hour)
		assert.Equal(t, -460*time.Millisecond, time.Until(c.now()), "it runs without probes")
	})
}

func TestClockWaitsOutSmallStepsBackAndFollowsLargeOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClock()
		probeClock(c, 0, 0, 0)
		before := c.now()
		probeClock(c, -100*time.Millisecond, time.Millisecond, time.Millisecond)
		assert.Equal(t, time.Microsecond, c.now().Sub(before))
		time.Sleep(time.Second)
		assert.Equal(t, -100*time.Millisecond, time.Until(c.now()))

		for _, skew := range []time.Duration{-time.Hour, time.Hour} {
			probeClock(c, skew, 5*time.Millisecond, 5*time.Millisecond)
			assert.Equal(t, skew, time.Until(c.now()))
		}
	})
}
