package app

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	// closingTime is what the parts get after shutdown.timeout, to hand over their queries and close their files.
	closingTime = 5 * time.Second
	// stuckAfter is how long an audit write may take once shutdown.timeout has passed.
	stuckAfter = 500 * time.Millisecond
	// maxNamed bounds the lost records that the last message names.
	maxNamed = 100
)

// Run serves until ctx ends, and then shuts down without cancelling a query:
// it fails readiness, waits shutdown.delay, and finishes the requests in flight.
//
// A write to a pipe or a volume that hangs cannot be interrupted. Run then
// returns at shutdown.timeout with what is lost, and the process must exit.
func (a *App) Run(ctx context.Context) error {
	stopped := make(chan error, 1)
	go func() { stopped <- a.serve(ctx) }()
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
	}

	// Nothing here logs, because the log may go to the same pipe as the audit.
	pace := a.config.Load().Shutdown
	due := time.Now().Add(pace.Delay + pace.Timeout)
	look := time.NewTimer(time.Until(due))
	defer look.Stop()
	for {
		select {
		case err := <-stopped:
			return err
		case <-look.C:
		}
		lost := a.audit.Unwritten()
		if time.Since(due) > closingTime || len(lost) > 0 && a.audit.BusyFor() > stuckAfter {
			return unfinished(lost)
		}
		look.Reset(stuckAfter / 10)
	}
}

func unfinished(lost []string) error {
	if len(lost) == 0 {
		return errors.New("gateway stopped: shutdown.timeout has passed with work unfinished; every audit record so far was written")
	}
	names := strings.Join(lost[:min(len(lost), maxNamed)], ", ")
	if len(lost) > maxNamed {
		names += fmt.Sprintf(" and %d more", len(lost)-maxNamed)
	}
	return fmt.Errorf("gateway stopped: shutdown.timeout has passed and the audit log takes no writes; %d audit records were lost: %s", len(lost), names)
}
