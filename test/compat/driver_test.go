package compat_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/test/harness"
)

// driver is a process from drivers/ that runs jobs with one client, one job at a time.
// It reads and writes lines of tab-separated fields:
//
//	→ run URL USER PASSWORD CA_FILE SESSION STATEMENT...
//	→ cancel          cancels the running statement in the client's usual way
//	← row VALUE...    for each row of the job's last statement
//	← end ERROR       once for each job; the error is empty after a success
//
// When its input ends, it exits at once, with no word to the server.
type driver struct {
	client client
	row    *testing.T // gets the process's standard error

	cmd     *exec.Cmd // nil until a job needs it
	input   io.WriteCloser
	results chan result
}

// jobPatience allows for a JVM that starts on a busy machine.
const jobPatience = 5 * harness.Patience

// job is a new connection, and statements that run on it until one fails.
type job struct {
	url, user, password, caFile string
	session                     string // the value of X-Gateway-Session, if any
	statements                  []string
}

// result is what the client gave its application. A row is its values, separated by tabs.
type result struct {
	rows []string
	err  string
}

func (d *driver) launch(t *testing.T) {
	folder := filepath.Join(installed(), d.client.folder)
	cmd := exec.Command(d.client.command[0], d.client.command[1:]...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = folder, d.row.Output(), time.Second
	// A CA bundle in the environment would override the job's.
	cmd.Env = append(os.Environ(), "NO_PROXY=*", "no_proxy=*", "REQUESTS_CA_BUNDLE=", "CURL_CA_BUNDLE=", "LC_ALL=C.UTF-8")
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	d.cmd, d.input, d.results = cmd, input, make(chan result, 1)
	go readResults(output, d.results)
}

func readResults(output io.Reader, results chan<- result) {
	defer close(results)
	var rows []string
	for lines := bufio.NewScanner(output); lines.Scan(); {
		kind, rest, _ := strings.Cut(lines.Text(), "\t")
		if kind == "end" {
			results <- result{rows, rest}
			rows = nil
		} else {
			rows = append(rows, rest)
		}
	}
}

func (d *driver) start(t *testing.T, j job) {
	if d.cmd == nil {
		d.launch(t)
	}
	d.send(t, append([]string{"run", j.url, j.user, j.password, j.caFile, j.session}, j.statements...)...)
}

func (d *driver) cancel(t *testing.T) { d.send(t, "cancel") }

func (d *driver) send(t *testing.T, fields ...string) {
	_, err := fmt.Fprintln(d.input, strings.Join(fields, "\t"))
	require.NoError(t, err)
}

func (d *driver) result(t *testing.T) result {
	t.Helper()
	select {
	case r, ok := <-d.results:
		require.True(t, ok, "the driver has exited")
		return r
	case <-time.After(jobPatience):
		require.FailNow(t, "the client hangs")
		return result{}
	}
}

// vanish ends the process as a crash would. The next job starts another.
func (d *driver) vanish() {
	if d.cmd == nil {
		return
	}
	_ = d.input.Close()
	stuck := time.AfterFunc(harness.Patience, func() { _ = d.cmd.Process.Kill() })
	_ = d.cmd.Wait()
	stuck.Stop()
	d.cmd = nil
}
