package config

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReloadKeepsTheKeysThatNeedARestart(t *testing.T) {
	nextText := read(t, "testdata/full.yaml") + "history: {max_queries: 1}\nshutdown: {delay: 1s}\n"
	running, next := parse(t, oneCluster+"cancel: {max_per_second: 7}"), parse(t, nextText)
	running.TLS.CertFile = "tls.crt"

	assert.Equal(t, []string{
		"listen", "tls", "data_dir", "secrets", "replica", "log", "admin", "redis", "audit", "history", "limits", "cancel.max_per_second", "shutdown",
	}, running.NeedsRestart(next))

	kept := running.KeepFixed(next)
	assert.Empty(t, running.NeedsRestart(kept))
	assert.Equal(t, 7, kept.Cancel.MaxPerSecond)
	assert.Equal(t, 30*time.Minute, kept.Cancel.AbandonAfter)
	assert.Equal(t, next.Clusters, kept.Clusters)
	assert.Equal(t, parse(t, nextText), next, "next is not changed")
}

func TestWatchFiresOnceForEachSettledChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		path := filepath.Join(dir, "config.yaml")
		write := func(path, text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
		var calls atomic.Int32
		callsAfter := func(looks time.Duration) int32 {
			time.Sleep(looks * time.Second)
			synctest.Wait()
			return calls.Swap(0)
		}
		write(path, "one")
		go Watch(t.Context(), path, time.Second, func() { calls.Add(1) })
		assert.Zero(t, callsAfter(3), "unchanged")

		write(path, "one")
		assert.Zero(t, callsAfter(3), "saved with the same content")

		write(path, "t")
		assert.Zero(t, callsAfter(1), "half written")
		write(path, "two")
		assert.Zero(t, callsAfter(1), "seen once")
		assert.EqualValues(t, 1, callsAfter(5), "settled")

		require.NoError(t, os.Remove(path))
		assert.Zero(t, callsAfter(3), "missing")

		for _, version := range []string{"v1", "v2"} {
			write(filepath.Join(dir, version), version)
			require.NoError(t, os.Symlink(version, path+".new"))
			require.NoError(t, os.Rename(path+".new", path))
			assert.EqualValues(t, 1, callsAfter(5), "symlink swapped")
		}
	})
}
