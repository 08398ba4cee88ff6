package admin

import (
	"cmp"
	"time"

	"github.com/presto-gateway/gateway/internal/queue"
)

// staleAfter is how long a coordinator may say nothing of a running query before
// that is shown. One that answers reports about every two seconds, polled or not.
const staleAfter = 5 * time.Second

// progressView is what a live query's coordinator last said of it.
type progressView struct {
	CoordinatorState string    `json:"coordinator_state,omitempty"`
	ReportedAt       time.Time `json:"reported_at,omitzero"`
	EndReportedAt    time.Time `json:"end_reported_at,omitzero"`
	// These two spare a reader the engines' names for states, and a clock of its own.
	CoordinatorQueued bool `json:"coordinator_queued,omitempty"`
	Stale             bool `json:"stale,omitempty"`
}

func viewProgress(e *queue.Entry, now queue.Instant) progressView {
	v := progressView{CoordinatorState: e.Progress.State, CoordinatorQueued: inCoordinatorQueue(e), Stale: isStale(e, now)}
	if e.Progress.Seen != 0 {
		v.ReportedAt = e.Progress.Seen.Time()
	}
	if e.Progress.Ended != 0 {
		v.EndReportedAt = e.Progress.Ended.Time()
	}
	return v
}

// inCoordinatorQueue goes by the states that the engines count as queued time.
func inCoordinatorQueue(e *queue.Entry) bool {
	state := e.Progress.State
	return e.State == queue.Running && (state == "QUEUED" || state == "WAITING_FOR_PREREQUISITES")
}

// isStale reports whether a report is overdue. None is due after an end, nor for a
// query that a replica of an older release has started.
func isStale(e *queue.Entry, now queue.Instant) bool {
	last := cmp.Or(e.Progress.Seen, e.Started)
	return e.State == queue.Running && e.Progress.Ended == 0 && last != 0 && now.Sub(last) > staleAfter
}
