package admin

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/queue"
)

func TestOnlyALargeListingIsReused(t *testing.T) {
	for size, want := range map[int]int{largeListing: 4, largeListing + 1: 2} {
		synctest.Test(t, func(t *testing.T) {
			reads := 0
			l := &listing{read: func(context.Context) ([]queue.Record, error) {
				reads++
				return make([]queue.Record, size), nil
			}}
			for range 4 {
				records, err := l.get(t.Context())
				require.NoError(t, err)
				assert.Len(t, records, size)
				time.Sleep(listingReuse / 2)
			}
			assert.Equal(t, want, reads)
		})
	}
}
