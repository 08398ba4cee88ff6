package pressure_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
	"github.com/presto-gateway/gateway/internal/testkit/scripted"
	"github.com/presto-gateway/gateway/test/harness"
)

const megabyte = 1 << 20

var binary string

func TestMain(m *testing.M) {
	// The parallel tests mostly wait, so many share a core. The command line still wins.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	dir, err := os.MkdirTemp("", "pressure")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary = filepath.Join(dir, "gateway")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "../../cmd/gateway").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, out))
	}
	m.Run()
}

// setup says how a rig differs from a gateway with default settings in front of one Trino.
type setup struct {
	scripted.Options
	settings string // YAML for the gateway
	shell    string // runs first, in the shell that becomes the gateway
	https    bool
}

// rig is a gateway process, its coordinator and a client. Its methods fail the test on an error.
type rig struct {
	*harness.Gateway
	t           *testing.T
	ctx         context.Context
	coordinator *scripted.Coordinator
	client      *client.Client
	tls         *tls.Config
	pid         string
}

func start(t *testing.T, s setup) *rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*harness.Patience)
	t.Cleanup(cancel)
	if s.Script == nil {
		s.Script = scripted.Always(scripted.Rows([]any{1}))
	}
	r := &rig{t: t, ctx: ctx, coordinator: scripted.Start(t, s.Options)}
	config := fmt.Sprintf("%s\nclusters: [{name: a, url: %q}]\n", s.settings, r.coordinator.URL)
	if s.https {
		ca := lab.NewCA(t)
		certificate := ca.Server()
		r.tls = &tls.Config{RootCAs: ca.Pool(), ServerName: "localhost"}
		config += fmt.Sprintf("tls: {cert_file: %q, key_file: %q}\n", certificate.CertFile, certificate.KeyFile)
	}

	launcher := filepath.Join(t.TempDir(), "launch")
	script := fmt.Sprintf("#!/bin/sh\nset -e\necho $$ > \"$0.pid\"\n%s\nexec '%s' \"$@\"\n", s.shell, binary)
	syscall.ForkLock.RLock() // a child of another test that inherited the open file would make it busy
	err := os.WriteFile(launcher, []byte(script), 0o700)
	syscall.ForkLock.RUnlock()
	require.NoError(t, err)
	r.Gateway = harness.StartProcess(t, launcher, config)
	r.pid = strings.TrimSpace(r.read(launcher + ".pid"))
	r.client = r.connect(client.Options{})
	return r
}

func (r *rig) connect(o client.Options) *client.Client {
	o.Engine, o.URLs, o.TLS = cmp.Or(o.Engine, r.coordinator.Engine), []string{r.URL}, r.tls
	c := client.New(o)
	r.t.Cleanup(c.Close)
	return c
}

// serves runs a small query on a new connection.
func (r *rig) serves() {
	r.t.Helper()
	c := r.connect(client.Options{})
	defer c.Close()
	q, err := c.Run(r.ctx, "SELECT 1")
	require.NoError(r.t, err)
	require.Equal(r.t, "1", q.Value())
}

func (r *rig) read(path string) string {
	r.t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(r.t, err)
	return string(text)
}

// peakMegabytes is the most memory that the gateway has had resident.
func (r *rig) peakMegabytes() int {
	r.t.Helper()
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindStringSubmatch(r.read("/proc/" + r.pid + "/status"))
	require.NotNil(r.t, match)
	kilobytes, err := strconv.Atoi(match[1])
	require.NoError(r.t, err)
	r.t.Logf("at most %d MB resident", kilobytes>>10)
	return kilobytes >> 10
}
