package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/presto-gateway/gateway/internal/app"
)

// gcPercent is below Go's 100 because a crowd of open polls is a large heap that makes little garbage.
const gcPercent = 40

func serve(ctx context.Context, args []string, log io.Writer) error {
	source, _, err := parse(args, 0, nil)
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	signal.Ignore(syscall.SIGPIPE) // a closed standard output is an audit failure, not the end
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)

	gateway, err := app.New(app.Options{Source: source, Version: version, Log: log})
	if err != nil {
		return err
	}
	stopped := make(chan struct{})
	defer close(stopped)
	go func() { // on its own, so that a reload that is stuck in a write cannot keep the process alive
		for {
			select {
			case <-hangUps:
				gateway.Reload()
			case <-stopped:
				return
			}
		}
	}()
	return gateway.Run(ctx)
}

// sayLast says why serving ended, but gives up on a log that nobody reads.
func sayLast(log io.Writer, err error) {
	said := make(chan struct{})
	go func() {
		defer close(said)
		_, _ = fmt.Fprintln(log, "gateway:", err)
	}()
	select {
	case <-said:
	case <-time.After(time.Second):
	}
}
