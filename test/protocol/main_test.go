// Package protocol_test uses one gateway as its clients do, in front of
// scripted coordinators: the statement protocol, its faults, and bad input.
package protocol_test

import (
	"flag"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so many share a core. The command line still wins.
	if err := flag.Set("test.parallel", "24"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m,
		// fasthttp's clock lasts as long as the process, and its janitor sleeps ten seconds before it exits.
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"),
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*workerPool).Start.func2"),
	)
}
