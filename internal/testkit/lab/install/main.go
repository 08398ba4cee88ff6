// Command install fetches the real servers and clients that tests use.
// A program that it cannot get is a warning, or with CI=true an error.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

func main() {
	missing := lab.Install(context.Background(), os.Stderr)
	if len(missing) == 0 {
		return
	}
	heading, status := "Tests that need these programs will be skipped:", 0
	if lab.InCI() {
		heading, status = "With CI=true no test may be skipped, and these programs are missing:", 1
	}
	fmt.Fprintln(os.Stderr, heading)
	for _, err := range missing {
		fmt.Fprintln(os.Stderr, " -", err)
	}
	os.Exit(status)
}
