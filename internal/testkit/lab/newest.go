package lab

import (
	"context"
	"embed"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Maven Central has Trino 483 as libraries only, so the lab assembles the server.
//
//go:embed trino483
var trino483Sources embed.FS

var errNoTrino483 = errors.New("there is no Trino 483 in the lab: install Maven and run `make test-all`")

func java25Bundle() bundle { return bundle{name: "java25", conda: []string{"openjdk=25.0.2"}} }

// Trino483 returns that release for StartCoordinator. It has the catalogs tpch and memory,
// but neither blackhole nor passwords.
func Trino483(t testing.TB) *Release {
	t.Helper()
	Slow(t)
	java := filepath.Join(java25Bundle().require(t), "bin", "java")
	if !hasTrino483() {
		Missing(t, errNoTrino483)
	}
	return &Release{
		Home: trino483Home(), Java: java,
		JavaArgs: []string{"--add-modules=jdk.incubator.vector"}, Catalogs: []string{"tpch", "memory"},
	}
}

func trino483Home() string { return CacheDir("trino483") }

// hasTrino483 looks for the file that the installation writes last.
func hasTrino483() bool {
	_, err := os.Stat(filepath.Join(trino483Home(), "lib", "launcher.jar"))
	return err == nil
}

func installTrino483(ctx context.Context, out io.Writer) error {
	if _, err := exec.LookPath("mvn"); err != nil && !hasTrino483() {
		return errNoTrino483
	}
	if err := java25Bundle().install(ctx, out); err != nil || hasTrino483() {
		return err
	}
	sources, err := fs.Sub(trino483Sources, "trino483")
	if err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(trino483Home()), os.CopyFS(trino483Home(), sources)); err != nil {
		return err
	}
	jdk := filepath.Join(java25Bundle().dir(), "bin")
	return run(ctx, out, "sh", []string{filepath.Join(trino483Home(), "install.sh"), jdk})
}
