package query

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/queue"
)

// report is how a query ended, as its ender saw it. It is stored in the tombstone.
type report struct {
	audit.Ending
	At queue.Instant `json:"at"`
	// Unlogged says that the query's submitted record has not been written.
	Unlogged bool `json:"-"`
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

// failureOf words a cause for the client of a query that never ran.
func failureOf(cause audit.Outcome) *protocol.Failure {
	switch cause {
	case audit.Killed:
		return protocol.Failf(protocol.AdministrativelyKilled, "An operator of the gateway killed the query.")
	case audit.Abandoned:
		return protocol.Failf(protocol.AbandonedQuery, "The gateway gave the query up because its client did not poll it in time. Submit it again.")
	case audit.Disconnected:
		return protocol.Failf(protocol.UserCanceled, "The gateway canceled the query because its client disconnected.")
	default:
		return protocol.Failf(protocol.UserCanceled, "The query was canceled.")
	}
}

// Ending returns how and when an ended query ended.
func Ending(e *queue.Entry) (*audit.Ending, queue.Instant) {
	r := report{Ending: audit.Ending{Outcome: audit.Unknown}}
	_ = json.Unmarshal([]byte(e.Report), &r) // unreadable is unknown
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
	if e.Cause != "" {
		return failureOf(audit.Outcome(e.Cause))
	}
	return nil
}
