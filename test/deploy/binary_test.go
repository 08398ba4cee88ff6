package deploy

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

func TestDistBinaryServesFromAnEmptyFolder(t *testing.T) {
	binary := dist(t)
	sum := sha256.Sum256([]byte(read(t, binary)))
	assert.Equal(t, fmt.Sprintf("%x  %s\n", sum, hostBinary), read(t, filepath.Dir(binary), "SHA256SUMS"))
	assert.Equal(t, "gateway v1.2.3\n", run(t, "", nil, binary, "version"))
	assertStatic(t, binary)
	requireServesAlone(t, binary)
}

func TestBinaryInstalledFromAFreshCloneServesFromAnEmptyFolder(t *testing.T) {
	lab.RequireReal(t)
	if _, err := os.Stat(filepath.Join(repository, ".git")); err != nil {
		lab.Missing(t, fmt.Errorf("run the tests in a git clone: %w", err))
	}
	clone, bin := t.TempDir(), t.TempDir()
	run(t, "", nil, "git", "clone", "--quiet", repository, clone)
	run(t, clone, append(os.Environ(), "GOBIN="+bin), "go", "install", "./cmd/gateway")
	require.NoError(t, os.RemoveAll(clone))
	requireServesAlone(t, filepath.Join(bin, "gateway"))
}

func TestDockerfileBuildsFromWhatDockerignoreAdmits(t *testing.T) {
	lab.RequireReal(t)
	context := t.TempDir()
	for line := range strings.Lines(read(t, repository, ".dockerignore")) {
		if admitted, ok := strings.CutPrefix(strings.TrimSpace(line), "!"); ok {
			run(t, repository, nil, "cp", "-R", admitted, context)
		}
	}
	build := instruction(t, `RUN (.*go build.*)`)
	run(t, context, append(os.Environ(), "TARGETOS="+runtime.GOOS, "TARGETARCH="+runtime.GOARCH, "VERSION=v1.2.3"), "sh", "-c", build)

	binary := filepath.Join(context, instruction(t, `COPY --from=build /src/(\S+) /gateway`))
	assert.Equal(t, "gateway v1.2.3\n", run(t, "", nil, binary, "version"))
	assertStatic(t, binary)
	requireServesAlone(t, binary)
	assert.Regexp(t, `^[1-9]\d*:[1-9]\d*$`, instruction(t, `USER (.*)`), "Kubernetes can only tell that a number is not root")
	assert.Contains(t, read(t, repository, "go.mod"), "\ngo "+instruction(t, `FROM .*golang:(\S+) AS build`)+".")
}

// instruction returns the first group of the Dockerfile's line that matches pattern.
func instruction(t *testing.T, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(`(?m)^` + pattern + `$`).FindStringSubmatch(read(t, repository, "Dockerfile"))
	require.NotNil(t, match, "the Dockerfile has no line like %s", pattern)
	return match[1]
}

func assertStatic(t *testing.T, binary string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		return // macOS has no static programs
	}
	file, err := elf.Open(binary)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	for _, segment := range file.Progs {
		assert.NotContains(t, []elf.ProgType{elf.PT_INTERP, elf.PT_DYNAMIC}, segment.Type)
	}
}

// requireServesAlone gives the binary no environment, and a file that only picks free ports.
func requireServesAlone(t *testing.T, binary string) {
	t.Helper()
	listen, adminListen := freeAddr(t), freeAddr(t)
	ports := write(t, fmt.Sprintf("listen: %s\nadmin: {listen: %q}\n", listen, adminListen), t.TempDir(), "ports.yaml")
	cmd := exec.Command(binary, "--config", ports, "--cluster", startCoordinator(t).URL)
	cmd.Env = []string{}
	g := launch(t, cmd, listen, adminListen)
	requireQuery(t, g)
	assert.Equal(t, 200, g.status("GET", "/", ""), "the dashboard")

	g.terminate(t)
	require.NoError(t, cmd.Wait())
	assert.Contains(t, read(t, cmd.Dir, "data", "audit.jsonl"), "SELECT * FROM answers")
}
