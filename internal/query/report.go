package query

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/coordinator"
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/queue"
)

// report is how a query ended, as its ender saw it. It is stored in the tombstone.
type report struct {
	audit.Ending
	At queue.Instant `json:"at"`
	// Ran is its elapsed time on its coordinator, where that tells an earlier end than At.
	Ran time.Duration `json:"ran,omitempty"`
	// Unlogged says that the query's submitted record has not been written.
	Unlogged bool `json:"unlogged,omitempty"`

	Unread, Unconfirmed bool `json:"-"` // as in queue.End
}

// reportOf is the end that a coordinator has reported of e.
func reportOf(r *coordinator.Report, e *queue.Entry) report {
	return report{Ran: r.Elapsed, Ending: audit.Ending{
		Outcome: OutcomeOf(r.ErrorName), ErrorName: r.ErrorName, ErrorMessage: clip(r.ErrorMessage, 8<<10),
		QueuedMillis: r.Queued.Milliseconds(), CPUMillis: r.CPU.Milliseconds(),
		ProcessedRows: r.Rows, ProcessedBytes: r.Bytes, PeakMemoryBytes: r.PeakMemory,
		UpdateType: r.UpdateType, UpdateCount: e.Progress.UpdateCount,
	}}
}

// lastReport is the end of a query that its coordinator has called finished, and has forgotten since.
func lastReport(e *queue.Entry) report {
	p := &e.Progress
	return reportOf(&coordinator.Report{Queued: p.Queued, CPU: p.CPU, Elapsed: p.Ended.Sub(cmp.Or(e.Started, e.Accepted))}, e)
}

func readReport(e *queue.Entry) *report {
	r := &report{Ending: audit.Ending{Outcome: audit.Unknown}}
	_ = json.Unmarshal([]byte(e.Report), r) // unreadable is unknown
	return r
}

// OutcomeOf is the outcome that a coordinator's error name stands for; no name is success.
func OutcomeOf(errorName string) audit.Outcome {
	switch protocol.ErrorName(errorName) {
	case "":
		return audit.Finished
	case protocol.UserCanceled:
		return audit.Canceled
	case protocol.AbandonedQuery:
		return audit.Abandoned
	case protocol.AdministrativelyKilled, "ADMINISTRATIVELY_PREEMPTED":
		return audit.Killed
	default:
		return audit.Failed
	}
}

func failed(outcome audit.Outcome, f *protocol.Failure) report {
	return report{Ending: audit.Ending{Outcome: outcome, ErrorName: string(f.Name), ErrorMessage: f.Message}}
}

const gaveUp = "The gateway gave the query up because its client did not poll it in time."

// failureOf words a cause for the client of a query that is known not to have run.
func failureOf(cause audit.Outcome) *protocol.Failure {
	switch cause {
	case audit.Killed:
		return protocol.Failf(protocol.AdministrativelyKilled, "An operator of the gateway killed the query.")
	case audit.Abandoned:
		return protocol.Failf(protocol.AbandonedQuery, "%s Submit it again.", gaveUp)
	case audit.Disconnected:
		return protocol.Failf(protocol.UserCanceled, "The gateway canceled the query because its client disconnected.")
	default:
		return protocol.Failf(protocol.UserCanceled, "The query was canceled.")
	}
}

// doubtfulFailureOf is failureOf for a query that may have run.
func doubtfulFailureOf(cause audit.Outcome) *protocol.Failure {
	if cause == audit.Abandoned {
		return protocol.Failf(protocol.AbandonedQuery, "%s %s", gaveUp, protocol.MayHaveCommitted)
	}
	f := failureOf(cause)
	return protocol.Failf(f.Name, "%s %s", f.Message, protocol.MayHaveCommitted)
}

// Ending returns how and when an ended query ended.
func Ending(e *queue.Entry) (*audit.Ending, queue.Instant) {
	r := readReport(e)
	if r.Ran > 0 && e.QueryID != "" {
		r.At = min(r.At, cmp.Or(e.Started, e.Accepted).Add(r.Ran))
	}
	// To its coordinator every cancel looks like the user's.
	if e.Cause != "" && r.Outcome == audit.Canceled {
		r.Outcome = audit.Outcome(e.Cause)
	}
	r.ElapsedMillis = r.At.Sub(e.Arrived).Milliseconds()
	r.QueuedMillis += Waited(e, r.At).Milliseconds()
	return &r.Ending, r.At
}

// Waited is how long a query has been held in the gateway, up to now.
func Waited(e *queue.Entry, now queue.Instant) time.Duration {
	if !e.Waited() {
		return 0
	}
	return cmp.Or(e.Accepted, now).Sub(e.Arrived)
}

// refusalOf returns what to tell a client who polls a query that must not go on, or nil if it may.
func refusalOf(e *queue.Entry) *protocol.Failure {
	if e.State == queue.Ended {
		if ending, _ := Ending(e); ending.ErrorName != "" {
			return &protocol.Failure{Name: protocol.ErrorName(ending.ErrorName), Message: ending.ErrorMessage}
		}
		return protocol.Failf(protocol.GenericUserError, "The query has already ended, and this URL does not lead to its results.")
	}
	switch {
	case e.Cause == "":
		return nil
	case e.QueryID == "":
		return failureOf(audit.Outcome(e.Cause))
	}
	return doubtfulFailureOf(audit.Outcome(e.Cause)) // its coordinator has yet to be asked
}
