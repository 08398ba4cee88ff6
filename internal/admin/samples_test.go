package admin

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSamplesCoverOnlyTheLastFiveMinutes(t *testing.T) {
	var s samples
	now := time.Now()
	for age := time.Hour; age > 0; age -= sampleEvery {
		s.add(now.Add(-age), nil)
	}
	all := s.asOf(now)
	assert.Equal(t, (5 * time.Minute).Milliseconds(), all[0].AgeMillis)
	assert.Equal(t, sampleEvery.Milliseconds(), all[len(all)-1].AgeMillis)
}
