package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
)

// serveUntilTestEnds starts a gateway, and returns its log up to the line about its last cluster.
func serveUntilTestEnds(t *testing.T, clusters int, args ...string) (firstLines string) {
	ctx, stop := context.WithCancel(t.Context())
	log, logWriter := io.Pipe()
	var exitCode int
	var tasks sync.WaitGroup
	tasks.Go(func() {
		exitCode = run(ctx, args, io.Discard, logWriter)
		_ = logWriter.Close()
	})
	for lines := bufio.NewScanner(log); strings.Count(firstLines, "cluster is") < clusters && lines.Scan(); {
		firstLines += lines.Text() + "\n"
	}
	tasks.Go(func() { _, _ = io.Copy(io.Discard, log) })
	if strings.Contains(firstLines, "address already in use") {
		stop()
		t.Skip("another program has the default ports: " + firstLines)
	}
	t.Cleanup(func() {
		stop()
		tasks.Wait()
		assert.Zero(t, exitCode)
	})
	require.Contains(t, firstLines, "point your clients here")
	return firstLines
}

func selectOne(t *testing.T, url string) {
	c := client.New(client.Options{Engine: client.Trino, URLs: []string{url}})
	defer c.Close()
	q, err := c.Run(t.Context(), "SELECT 1")
	require.NoError(t, err)
	assert.Equal(t, "1", q.Value())
}

func TestAClusterURLAloneIsEnough(t *testing.T) {
	for name, config := range map[string]string{"in an empty folder": "", "beside the repository's configuration": repositoryConfig(t)} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, config)
			log := serveUntilTestEnds(t, 1, "--cluster", scripted.Start(t, scripted.Options{}).URL)
			require.Contains(t, log, "url=http://127.0.0.1:8088 admin=http://127.0.0.1:8089")
			selectOne(t, "http://127.0.0.1:8088")

			assert.FileExists(t, "data/audit.jsonl")
			secret, err := os.Stat("data/secret")
			require.NoError(t, err)
			assert.Equal(t, os.FileMode(0o600), secret.Mode())
		})
	}
}

func TestTheFirstLinesSayWhereToPointAClientAndHowEachClusterIs(t *testing.T) {
	up, starting := scripted.Start(t, scripted.Options{}), scripted.Start(t, scripted.Options{})
	starting.SetStatus(func(s *scripted.Status) { s.Starting = true })
	inFolder(t, "listen: 127.0.0.1:0\nadmin: {listen: 127.0.0.1:0}")
	log := serveUntilTestEnds(t, 2, "--cluster", up.URL, "--cluster", starting.URL)

	assert.Regexp(t, `cluster is healthy" cluster=cluster-1 .*engine=trino version=434`, log)
	assert.Regexp(t, `cluster is unhealthy" cluster=cluster-2 .*reason=starting`, log)
	urls := regexp.MustCompile(`^.*point your clients here" url=(\S+) admin=(\S+)`).FindStringSubmatch(log)
	require.NotNil(t, urls, log)
	selectOne(t, urls[1])

	operator := client.New(client.Options{URLs: urls[2:]})
	defer operator.Close()
	for path, want := range map[string]string{"/livez": "ok", "/readyz": "ok", "/metrics": "gateway_queries_total"} {
		response, err := operator.Do(t.Context(), http.MethodGet, path, "")
		require.NoError(t, err)
		assert.Equal(t, http.StatusOK, response.Status, path)
		assert.Contains(t, string(response.Body), want, path)
	}
}

func TestATakenPortIsNamedWithItsKey(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = taken.Close() }()
	for key, config := range map[string]string{
		"key listen":       "listen: TAKEN\nadmin: {listen: 127.0.0.1:0}",
		"key admin.listen": "listen: 127.0.0.1:0\nadmin: {listen: TAKEN}",
	} {
		inFolder(t, strings.Replace(config, "TAKEN", taken.Addr().String(), 1))
		exitCode, _, stderr := command(t, "--cluster", scripted.Start(t, scripted.Options{}).URL)
		assert.Equal(t, 1, exitCode)
		assert.Contains(t, stderr, key)
	}
}
