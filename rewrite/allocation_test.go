//go:build !race

package rewrite

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The race detector makes pools forgetful, encoding/json's among them, so this runs without it.
func TestPagesBeforeTheLastAllocateNothing(t *testing.T) {
	for _, page := range []string{smallPage, largePage(rowShapes[0].row, 300<<10)} {
		p, src := newPage(bufferSize), new(strings.Reader)
		var err error
		allocations := testing.AllocsPerRun(10, func() {
			src.Reset(page)
			if err = p.open(src, gatewayLinker{}); err == nil {
				_, err = p.WriteTo(io.Discard)
			}
		})
		require.NoError(t, err)
		assert.Zero(t, allocations)
	}
}
