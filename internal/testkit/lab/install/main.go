// Command install fetches the real servers and clients that its arguments name, or all of them.
// A program that it cannot get is a warning, or with -required or CI=true an error.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

func main() {
	required := flag.Bool("required", lab.InCI(), "fail if a program cannot be installed")
	flag.Parse()
	names, known := flag.Args(), lab.Programs()
	if len(names) == 0 {
		names = known
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			fmt.Fprintf(os.Stderr, "There is no program %q. Choose from: %s\n", name, strings.Join(known, " "))
			os.Exit(2)
		}
	}

	missing := lab.Install(context.Background(), os.Stderr, names)
	if len(missing) == 0 {
		return
	}
	heading, status := "Tests that need these programs will be skipped:", 0
	if *required {
		heading, status = "These programs are needed, and missing:", 1
	}
	fmt.Fprintln(os.Stderr, heading)
	for _, err := range missing {
		fmt.Fprintln(os.Stderr, " -", err)
	}
	os.Exit(status)
}
