package pressure_test

import (
	"errors"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/test/harness"
)

// unreadPipe returns a named pipe that is open but never read, and a function that fills it.
func unreadPipe(t *testing.T) (path string, fill func()) {
	path = filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	pipe, err := syscall.Open(path, syscall.O_RDWR|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = syscall.Close(pipe) })
	return path, func() {
		for {
			if _, err := syscall.Write(pipe, []byte{'\n'}); errors.Is(err, syscall.EAGAIN) {
				return
			}
		}
	}
}

// awaitExit waits until the gateway has exited by itself.
func (r *rig) awaitExit() {
	harness.Await(r.t, "the gateway has exited", func() bool { return strings.Contains(r.read("/proc/"+r.pid+"/stat"), ") Z ") })
}

func TestSIGTERMEndsAGatewayWhoseAuditIsNotRead(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		path, shell string
		silent      bool
	}{
		"standard output": {path: "-", shell: "exec >PIPE"},
		"a named pipe":    {path: "PIPE"},
		"the log as well": {path: "-", shell: "exec >PIPE 2>&1", silent: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pipe, fill := unreadPipe(t)
			r := start(t, setup{
				shell:    strings.ReplaceAll(row.shell, "PIPE", pipe),
				settings: "shutdown: {timeout: 1s}\naudit: {path: '" + strings.ReplaceAll(row.path, "PIPE", pipe) + "'}",
			})
			t.Cleanup(r.Kill)
			q, err := r.client.Submit(r.ctx, "SELECT 1")
			require.NoError(t, err)
			id := q.ID()

			fill()
			go func() { _ = q.Finish(r.ctx) }()
			go func(c *client.Client) { _, _ = c.Submit(r.ctx, "SELECT 2") }(r.connect(client.Options{}))
			harness.Await(t, "the audit log counts as hanging", func() bool {
				status, _ := r.Admin("GET", "/readyz", "")
				return status != 200
			})

			r.Terminate()
			r.awaitExit()
			if !row.silent {
				r.AwaitLog("2 audit records were lost")
				assert.Contains(t, r.Log(), "ended "+id)
				assert.Regexp(t, `lost: .*submitted \d{8}_`, r.Log())
			}
		})
	}
}
