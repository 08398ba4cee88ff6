package query

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/presto-gateway/gateway/internal/queue"
)

func TestAnOwedRecordIsTakenOnOnceUntilTheStoreHasHeardOfIt(t *testing.T) {
	owed, batch := newOwedRecords(), []queue.Entry{{Key: "first"}, {Key: "second"}}
	assert.Equal(t, batch, owed.reserve(batch))
	done := owed.take("first")
	assert.Empty(t, owed.reserve(batch), "the log hangs at the first")
	done(true)
	assert.Empty(t, owed.reserve(batch), "the store has not heard")
	owed.release("second")
	assert.Equal(t, batch[1:], owed.reserve(batch))
}
