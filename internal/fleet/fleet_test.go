package fleet

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/queue"
)

func join(t *testing.T, store queue.Store, clock func() time.Time, dir string) (*Member, *[]string) {
	var drained []string
	m, err := Join(store, clock, dir, func(names []string) { drained = names }, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return m, &drained
}

func TestAVersion1FileRestoresItsDrainsToAnEmptyStore(t *testing.T) {
	dir, store := t.TempDir(), queue.NewMemory(time.Now, 0)
	const stored = `{"v":1,"drains":{"a":1796083200000000,"b":-1796083200000000}}`
	require.NoError(t, os.WriteFile(filepath.Join(dir, "drains.json"), []byte(stored), 0o600))
	restarted, drained := join(t, store, time.Now, dir)
	assert.Equal(t, []string{"a"}, *drained)

	require.NoError(t, restarted.Sync(t.Context()))
	other, drained := join(t, store, time.Now, t.TempDir())
	require.NoError(t, other.Sync(t.Context()))
	assert.Equal(t, []string{"a"}, *drained)
}

func TestTheLatestOrderWinsWhateverTheClocksSay(t *testing.T) {
	store := queue.NewMemory(time.Now, 0)
	ahead, drained := join(t, store, func() time.Time { return time.Now().Add(time.Hour) }, t.TempDir())
	behind, _ := join(t, store, time.Now, t.TempDir())
	require.NoError(t, ahead.SetDrained(t.Context(), "a", true))
	assert.Equal(t, []string{"a"}, *drained)
	require.NoError(t, behind.SetDrained(t.Context(), "a", false))
	require.NoError(t, ahead.Sync(t.Context()))
	assert.Empty(t, *drained)
}
