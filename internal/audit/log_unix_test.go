//go:build linux || darwin

package audit

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/config"
)

// fullDisk is a log whose file the kernel lets grow by only 50 bytes.
type fullDisk struct {
	fixture
	free func()
}

// The limit applies to the whole process, so it is set beyond the size of any
// other file that a test run writes.
const padding = 4 << 20

func openOnFullDisk(t *testing.T, onFailure string) fullDisk {
	path := filepath.Join(t.TempDir(), "audit.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(strings.Repeat("\n", padding)), 0o600))
	var before syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: padding + 50, Max: before.Max}))
	free := func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) }
	t.Cleanup(free)
	return fullDisk{open(t, config.Audit{Path: path, OnFailure: onFailure}), free}
}

func (d fullDisk) events(t *testing.T) []string { return events(t, read(t, d.path)[padding:]) }

func TestRefuseNeverWritesTheFailedLineAndKeepsTheOthers(t *testing.T) {
	log := openOnFullDisk(t, "refuse")
	require.ErrorIs(t, log.Submitted(&Statement{ID: "turned-away"}), syscall.EFBIG)
	log.Ended(&Statement{ID: "running"}, &Ending{}, nil)
	log.Refused(&Statement{ID: "denied"}, &Ending{}, nil)
	log.Admin(Change{Action: "drain"})
	require.Error(t, log.Submitted(&Statement{ID: "turned-away"}))
	assert.Empty(t, log.events(t), "partial writes are taken back")
	assert.Equal(t, 4.0, testutil.ToFloat64(log.metrics.pending))
	assert.Equal(t, []string{"ended running", "submitted denied", "ended denied", "admin drain"}, log.Unwritten())
	assert.Equal(t, 5.0, testutil.ToFloat64(log.metrics.failures))

	log.free()
	require.NoError(t, log.Submitted(&Statement{ID: "next"}))
	log.Ended(&Statement{ID: "next"}, &Ending{}, nil)
	assert.Equal(t, []string{"ended running", "submitted denied", "ended denied", "admin drain", "submitted next", "ended next"}, log.events(t))
	assert.Zero(t, testutil.ToFloat64(log.metrics.pending))
	assert.Equal(t, 1, strings.Count(log.messages.String(), "cannot write"))
	assert.Equal(t, 1, strings.Count(log.messages.String(), "written again"))
}

func TestContinueWritesKeptRecordsWithTheirOwnTimeOnceThereIsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := openOnFullDisk(t, "continue")
		require.NoError(t, log.Submitted(&Statement{ID: "a"}))
		log.Ended(&Statement{ID: "a"}, &Ending{}, nil)
		log.runFor(5 * time.Second)
		require.Empty(t, log.events(t))

		log.free()
		log.runFor(time.Second)
		assert.Equal(t, []string{"submitted a", "ended a"}, log.events(t))
		assert.Equal(t, 2, strings.Count(read(t, log.path), `"time":"2000-01-01T00:00:00.000Z"`))
	})
}

func TestKeptRecordsAreBoundedAndRefusalsLeaveRoomForEndings(t *testing.T) {
	log := openOnFullDisk(t, "refuse")
	large := &Statement{SQL: strings.Repeat("x", maxPendingBytes/5)}
	log.Refused(large, &Ending{}, nil)
	log.Refused(large, &Ending{}, nil)
	assert.Equal(t, 2.0, testutil.ToFloat64(log.metrics.dropped))
	for range 3 {
		log.Ended(large, &Ending{}, nil)
	}
	assert.Equal(t, 4.0, testutil.ToFloat64(log.metrics.pending))
	assert.Equal(t, 3.0, testutil.ToFloat64(log.metrics.dropped))
	assert.Equal(t, 1, strings.Count(log.messages.String(), "dropping"))

	require.ErrorContains(t, log.Close(), "4 audit records were lost")
	assert.Equal(t, 7.0, testutil.ToFloat64(log.metrics.dropped))
}

func TestCloseWritesKeptRecords(t *testing.T) {
	log := openOnFullDisk(t, "refuse")
	log.Ended(&Statement{ID: "a"}, &Ending{}, nil)
	log.free()
	require.NoError(t, log.Close())
	assert.Equal(t, []string{"ended a"}, log.events(t))
}

func TestTheLogFollowsItsPath(t *testing.T) {
	for name, disturb := range map[string]func(path string) error{
		"moved":          func(path string) error { return os.Rename(path, path+".1") },
		"deleted":        os.Remove,
		"folder deleted": func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
		"truncated":      func(path string) error { return os.Truncate(path, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				log := open(t, config.Audit{})
				require.NoError(t, log.Submitted(&Statement{ID: "before"}))
				require.NoError(t, disturb(log.path))
				log.runFor(time.Second)
				require.NoError(t, log.Submitted(&Statement{ID: "after"}))
				assert.Equal(t, []string{"submitted after"}, events(t, read(t, log.path)))
			})
		})
	}
}

func TestALinkIsNeverRotated(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Symlink("target", filepath.Join(dir, "link")))
	open(t, config.Audit{Path: filepath.Join(dir, "link"), RotateSize: 1}).Refused(&Statement{ID: "a"}, &Ending{}, nil)
	assert.Equal(t, []string{"link", "target"}, names(t, dir))
	assert.Equal(t, []string{"submitted a", "ended a"}, events(t, read(t, filepath.Join(dir, "target"))))
}

func TestAFailingRotationLosesNothingAndIsLoggedOnce(t *testing.T) {
	// The name is legal, but too long once a time is added to it.
	log := open(t, config.Audit{Path: filepath.Join(t.TempDir(), strings.Repeat("a", 250)), RotateSize: 1})
	log.Refused(&Statement{ID: "a"}, &Ending{}, nil)
	log.Refused(&Statement{ID: "b"}, &Ending{}, nil)
	assert.Equal(t, []string{"submitted a", "ended a", "submitted b", "ended b"}, events(t, read(t, log.path)))
	assert.Equal(t, 1, strings.Count(log.messages.String(), "cannot rotate"))
}

func TestTheFileIsPrivateAndItsDiskIsMeasured(t *testing.T) {
	log := open(t, config.Audit{})
	info, err := os.Stat(log.path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	free, size := testutil.ToFloat64(log.metrics.diskFree), testutil.ToFloat64(log.metrics.diskSize)
	assert.Positive(t, free)
	assert.GreaterOrEqual(t, size, free)
}

func TestDoneIsToldOnceWhatBecameOfItsRecords(t *testing.T) {
	log := openOnFullDisk(t, "refuse")
	told := map[string][]bool{}
	done := func(id string) func(bool) { return func(written bool) { told[id] = append(told[id], written) } }

	log.Ended(&Statement{ID: "kept"}, &Ending{}, done("kept"))
	log.Refused(&Statement{ID: "both-kept"}, &Ending{}, done("both kept"))
	log.Refused(&Statement{SQL: strings.Repeat("x", maxPendingBytes/4)}, &Ending{}, done("too large"))
	assert.Equal(t, map[string][]bool{"too large": {false}}, told)

	log.free()
	log.Refused(&Statement{ID: "at-once"}, &Ending{}, done("at once"))
	require.NoError(t, log.Close())
	log.Ended(&Statement{}, &Ending{}, done("late"))
	assert.Equal(t, map[string][]bool{"too large": {false}, "kept": {true}, "both kept": {true}, "at once": {true}, "late": {false}}, told)
}

func TestDoneIsToldOfARecordThatCloseGivesUp(t *testing.T) {
	log := openOnFullDisk(t, "refuse")
	var told []bool
	log.Refused(&Statement{}, &Ending{}, func(written bool) { told = append(told, written) })
	require.Error(t, log.Close())
	assert.Equal(t, []bool{false}, told)
}
