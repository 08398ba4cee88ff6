package deploy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
)

const (
	repository = "../.."
	patience   = time.Minute
	hostBinary = "gateway-" + runtime.GOOS + "-" + runtime.GOARCH
)

// try runs a program in dir and returns its standard output. The error holds the rest.
func try(dir string, env []string, program string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, env, &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", filepath.Base(program), err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	out, err := try(dir, env, program, args...)
	require.NoError(t, err)
	return out
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

func write(t *testing.T, text string, path ...string) string {
	t.Helper()
	name := filepath.Join(path...)
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

// dist runs `make dist` for this machine's platform and returns the binary. Tests that compile
// are not parallel: on a cold cache each would repeat the others' work.
func dist(t *testing.T) string {
	t.Helper()
	lab.RequireReal(t)
	dir := t.TempDir()
	run(t, repository, nil, "make", "dist", "DIST="+dir, "VERSION=v1.2.3", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	return filepath.Join(dir, hostBinary)
}

// container is what a container engine would be asked to run, with local stand-ins for its surroundings.
type container struct {
	binary    string
	args, env []string
	// mounts gives a local folder for each mount point, and hosts a local host:port for each service.
	mounts, hosts map[string]string
	// config is the file that the last argument names.
	config string
	// listen is the client port's loopback address; by default a free one.
	listen string
}

// gateway is a running binary.
type gateway struct {
	url, adminURL string
	// stdout and stderr are files.
	stdout, stderr string
	cmd            *exec.Cmd
}

// local puts the stand-ins into a text.
func (c container) local(text string) string {
	var pairs []string
	for mountPoint, dir := range c.mounts {
		pairs = append(pairs, mountPoint, dir)
	}
	for service, addr := range c.hosts {
		pairs = append(pairs, "//"+service, "//"+addr)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (c container) localArgs(args []string) []string {
	return strings.Split(c.local(strings.Join(args, "\n")), "\n")
}

// exec runs the container's binary to its end with other arguments.
func (c container) exec(args []string) error {
	_, err := try("", c.env, c.binary, c.localArgs(args)...)
	return err
}

// start runs the container with its ports moved to loopback.
func (c container) start(t *testing.T) *gateway {
	t.Helper()
	listen, adminListen := cmp.Or(c.listen, freeAddr(t)), freeAddr(t)
	var config map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(c.local(c.config)), &config))
	config["listen"], config["admin"].(map[string]any)["listen"] = listen, adminListen
	var reach struct {
		Clusters []struct{ URL string }
		Redis    *struct{ URL string }
		DataDir  string `json:"data_dir"`
	}
	text, err := yaml.Marshal(config)
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &reach))
	for _, cluster := range reach.Clusters {
		require.Contains(t, cluster.URL, "//127.0.0.1:", "no such service")
	}
	if reach.Redis != nil {
		require.Contains(t, reach.Redis.URL, "//127.0.0.1:", "no such service")
	}
	require.DirExists(t, reach.DataDir, "data_dir is on no volume")

	args := c.localArgs(c.args)
	write(t, string(text), args[len(args)-1])
	cmd := exec.Command(c.binary, args...)
	cmd.Env = c.env
	return launch(t, cmd, listen, adminListen)
}

// launch starts a gateway in an empty folder and waits until it is ready.
func launch(t *testing.T, cmd *exec.Cmd, listen, adminListen string) *gateway {
	t.Helper()
	stdout, stderr := create(t), create(t)
	g := &gateway{url: "http://" + listen, adminURL: "http://" + adminListen, stdout: stdout.Name(), stderr: stderr.Name(), cmd: cmd}
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), stdout, stderr
	lab.DieWithParent(cmd)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Log(read(t, g.stderr))
		}
	})
	g.awaitStatus(t, "/readyz", http.StatusOK)
	return g
}

func create(t *testing.T) *os.File {
	file, err := os.CreateTemp(t.TempDir(), "")
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func freeAddr(t *testing.T) string {
	addr, err := lab.FreeAddr()
	require.NoError(t, err)
	return addr
}

// status is that of a request on the admin port, or 0 if it got no answer.
func (g *gateway) status(method, path, token string) int {
	req, _ := http.NewRequest(method, g.adminURL+path, nil) // the tests' own paths
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0
	}
	defer func() { _ = resp.Body.Close() }()
	_, _ = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode
}

func (g *gateway) awaitStatus(t *testing.T, path string, want int) {
	t.Helper()
	require.Eventually(t, func() bool { return g.status(http.MethodGet, path, "") == want }, patience, 20*time.Millisecond, "%s never gave %d", path, want)
}

func (g *gateway) terminate(t *testing.T) { require.NoError(t, g.cmd.Process.Signal(syscall.SIGTERM)) }

// connect returns a client that sends each request to the next gateway, whatever host a nextUri names.
func connect(t *testing.T, gateways ...*gateway) *client.Client {
	options := client.Options{Engine: client.Trino, NewConnections: true}
	for _, g := range gateways {
		options.URLs = append(options.URLs, g.url)
	}
	// With one URL the client would follow external_url.
	options.URLs = append(options.URLs, options.URLs...)
	c := client.New(options)
	t.Cleanup(c.Close)
	return c
}

func startCoordinator(t *testing.T) *scripted.Coordinator {
	return scripted.Start(t, scripted.Options{Script: scripted.Always(scripted.Rows([]any{"answer", 42}))})
}

// requireQuery expects the rows of startCoordinator.
func requireQuery(t *testing.T, gateways ...*gateway) {
	t.Helper()
	query, err := connect(t, gateways...).Run(t.Context(), "SELECT * FROM answers")
	require.NoError(t, err)
	require.Equal(t, [][]any{{"answer", json.Number("42")}}, query.Rows)
}
