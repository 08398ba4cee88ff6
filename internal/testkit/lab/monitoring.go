package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var errNoPromtool = errors.New("promtool is not on PATH: take it from a Prometheus release, or on Debian run `make test`")

func jqBundle() bundle { return bundle{name: "jq", conda: []string{"jq=1.8.2"}} }

// JQ returns the path of jq.
func JQ(t testing.TB) string {
	t.Helper()
	return filepath.Join(jqBundle().require(t), "bin", "jq")
}

// Promtool returns the path of Prometheus's checker.
func Promtool(t testing.TB) string {
	t.Helper()
	RequireReal(t)
	path, err := findPromtool()
	if err != nil {
		Missing(t, err)
	}
	return path
}

func promtoolDir() string { return bundle{name: "promtool"}.dir() }

func findPromtool() (string, error) {
	for _, name := range []string{"promtool", filepath.Join(promtoolDir(), "usr", "bin", "promtool")} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errNoPromtool
}

// installPromtool unpacks Debian's package into the cache, because conda-forge's has no promtool
// and installing Debian's would start a server. Before Debian 13 it is part of prometheus.
func installPromtool(ctx context.Context, out io.Writer) error {
	if _, err := findPromtool(); err == nil {
		return nil
	}
	const script = `set -e; mkdir -p "$1/apt/partial"; cd "$1/apt"
apt() { apt-get -qq -o Dir::State::Lists="$PWD" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)" "$@"; }
apt update; apt download promtool 2>/dev/null || apt download prometheus
dpkg-deb -x prom*.deb "$1"`
	defer func() { _ = os.RemoveAll(filepath.Join(promtoolDir(), "apt")) }()
	if err := run(ctx, out, "sh", []string{"-c", script, "sh", promtoolDir()}); err != nil {
		return fmt.Errorf("%w: %w", errNoPromtool, err)
	}
	_, err := findPromtool()
	return err
}
