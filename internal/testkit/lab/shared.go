package lab

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

const maxShared = 2

// shared is global because it belongs to the test binary, not to any one test.
var shared struct {
	sync.Mutex
	launches map[sharedKey]func() (*Coordinator, error) // nil outside Main
}

type sharedKey struct {
	engine Engine
	index  int
}

// Main runs a package's tests, then stops the coordinators that they shared. Call it from TestMain.
func Main(m *testing.M) int {
	shared.launches = map[sharedKey]func() (*Coordinator, error){}
	status := m.Run()
	for _, launch := range shared.launches {
		if c, err := launch(); err == nil {
			c.Close()
		}
	}
	return status
}

// Coordinators returns one or two plain coordinators that all tests of the package share. They start
// on first use. Tests must not stop them, and should give the tables that they create unique names.
//
// To use coordinators that are running already, list their URLs, separated by commas, in
// GATEWAY_TEST_PRESTO or GATEWAY_TEST_TRINO.
func Coordinators(t testing.TB, engine Engine, n int) []*Coordinator {
	t.Helper()
	RequireReal(t)
	if n > 1 {
		Slow(t)
	}
	require.LessOrEqual(t, n, maxShared, "start any further coordinators with StartCoordinator")
	coordinators := make([]*Coordinator, n)

	variable := "GATEWAY_TEST_" + strings.ToUpper(string(engine))
	if list := os.Getenv(variable); list != "" {
		urls := strings.Split(list, ",")
		require.GreaterOrEqual(t, len(urls), n, "too few URLs in %s", variable)
		for i, url := range urls[:n] {
			coordinators[i] = &Coordinator{Engine: engine, URL: url, HTTPURL: url}
		}
		return coordinators
	}

	engineBundle(engine).require(t)
	errs := make([]error, n)
	var starting sync.WaitGroup
	for i := range n {
		launch := sharedLaunch(t, sharedKey{engine, i})
		starting.Go(func() { coordinators[i], errs[i] = launch() })
	}
	starting.Wait()
	require.NoError(t, errors.Join(errs...))
	return coordinators
}

func sharedLaunch(t testing.TB, key sharedKey) func() (*Coordinator, error) {
	shared.Lock()
	defer shared.Unlock()
	require.NotNil(t, shared.launches, "shared coordinators need: func TestMain(m *testing.M) { lab.Main(m) }")
	if shared.launches[key] == nil {
		shared.launches[key] = sync.OnceValues(func() (*Coordinator, error) {
			return LaunchCoordinator(context.Background(), key.engine, CoordinatorOptions{})
		})
	}
	return shared.launches[key]
}
