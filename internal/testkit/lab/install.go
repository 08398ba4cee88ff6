package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var errNoChromium = errors.New("chromium is not on PATH: install it, for example with `apt-get install chromium`")

// bundle is a set of conda-forge packages that share a folder in the cache.
type bundle struct {
	name     string
	packages []string // name=version
}

func redisBundle() bundle { return bundle{"redis", []string{"redis-server=8.8.0"}} }

func engineBundle(engine Engine) bundle {
	if engine == Presto {
		return bundle{"presto", []string{"presto-server=0.284", "presto-python-client=0.8.4", "pyhive=0.7.0"}}
	}
	return bundle{"trino", []string{"trino-server=434", "trino-python-client=0.333.0"}}
}

// Install fetches the programs that are not in the cache yet, reporting progress to out.
// It goes on after a failure, and returns an error for each program that tests must do without.
func Install(ctx context.Context, out io.Writer) []error {
	var missing []error
	for _, b := range []bundle{redisBundle(), engineBundle(Presto), engineBundle(Trino)} {
		if err := b.install(ctx, out); err != nil {
			missing = append(missing, fmt.Errorf("%s: %w", b.name, err))
		}
	}
	if _, err := findChromium(); err != nil {
		missing = append(missing, err)
	}
	return missing
}

func (b bundle) install(ctx context.Context, out io.Writer) error {
	if b.check() == nil {
		return nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return fmt.Errorf("install micromamba, which fetches %s", strings.Join(b.packages, ", "))
	}
	verb := "create"
	if _, err := os.Stat(filepath.Join(b.dir(), "conda-meta")); err == nil {
		verb = "install"
	}
	_, _ = fmt.Fprintf(out, "Installing %s in %s\n", strings.Join(b.packages, ", "), b.dir())
	args := slices.Concat([]string{verb, "-y", "-q", "-p", b.dir(), "-c", "conda-forge"}, b.packages)
	cmd := exec.CommandContext(ctx, "micromamba", args...)
	cmd.Stdout, cmd.Stderr = out, out
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("micromamba %s: %w", strings.Join(args, " "), err)
	}
	return b.check()
}

func (b bundle) dir() string {
	cache := os.Getenv("XDG_CACHE_HOME")
	if cache == "" {
		cache = filepath.Join(os.Getenv("HOME"), ".cache")
	}
	return filepath.Join(cache, "sql-engines", b.name)
}

// check looks for the record that conda writes once a package is in place.
func (b bundle) check() error {
	for _, spec := range b.packages {
		records, _ := filepath.Glob(filepath.Join(b.dir(), "conda-meta", strings.Replace(spec, "=", "-", 1)+"-*.json"))
		if len(records) == 0 {
			return fmt.Errorf("%s is not in %s: install micromamba and run `make test`", spec, b.dir())
		}
	}
	return nil
}

// require returns the bundle's folder, or ends the test if it may not or cannot be used.
func (b bundle) require(t testing.TB) string {
	t.Helper()
	RequireReal(t)
	if err := b.check(); err != nil {
		Missing(t, err)
	}
	return b.dir()
}
