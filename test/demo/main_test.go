package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
	"github.com/presto-gateway/gateway/test/harness"
)

// TestMain lets a test run this binary as the demo.
func TestMain(m *testing.M) {
	if os.Getenv("GATEWAY_TEST_AS_DEMO") == "1" {
		main()
		return
	}
	m.Run()
}

func TestDemoAvoidsBusyPortsAndStopsCleanlyOnCtrlC(t *testing.T) {
	ctx, giveUp := context.WithTimeout(t.Context(), harness.Patience)
	defer giveUp()
	temp := t.TempDir()
	demo := exec.CommandContext(ctx, os.Args[0], "-listen", busyAddr(t), "-admin-listen", busyAddr(t),
		"-presto", scripted.Start(t, scripted.Options{Engine: scripted.Presto}).URL,
		"-trino", scripted.Start(t, scripted.Options{Engine: scripted.Trino}).URL)
	demo.Env = append(os.Environ(), "GATEWAY_TEST_AS_DEMO=1", "TMPDIR="+temp)
	demo.Stderr = t.Output()
	lab.DieWithParent(demo)
	pipe, err := demo.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, demo.Start())

	output, greeting := bufio.NewReader(pipe), ""
	for !strings.Contains(greeting, "Ctrl-C") {
		line, err := output.ReadString('\n')
		require.NoError(t, err, greeting)
		greeting += line
	}
	assert.Equal(t, 2, strings.Count(greeting, "Using another port"), greeting)
	queues, err := http.Get(regexp.MustCompile(`http://\S+/api/v1/queues`).FindString(greeting))
	require.NoError(t, err)
	require.NoError(t, queues.Body.Close())
	assert.Equal(t, http.StatusOK, queues.StatusCode)

	require.NoError(t, demo.Process.Signal(os.Interrupt))
	farewell, err := io.ReadAll(output)
	require.NoError(t, err)
	require.NoError(t, demo.Wait())
	assert.Contains(t, string(farewell), "Everything has stopped.")
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func busyAddr(t *testing.T) string {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = port.Close() })
	return port.Addr().String()
}
