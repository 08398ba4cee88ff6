package queue

import "time"

// Instant is a moment on the clock that all replicas share, in microseconds
// since 1970. Zero is never.
type Instant int64

// At converts a time on the shared clock.
func At(t time.Time) Instant { return Instant(t.UnixMicro()) }

// Add returns the instant d later.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d.Microseconds()) }

// Sub returns the time since earlier.
func (i Instant) Sub(earlier Instant) time.Duration {
	return time.Duration(i-earlier) * time.Microsecond
}

// Time converts the instant back.
func (i Instant) Time() time.Time { return time.UnixMicro(int64(i)).UTC() }

// State is how far a query has come.
type State string

// The states. A query that finds room goes from Admitted to Ended; one that is
// held moves among the first four until it is submitted.
const (
	Missing   State = ""          // the store does not know it
	Waiting   State = "waiting"   // in its user's line
	Parked    State = "parked"    // out of the line until its client polls again
	Granted   State = "granted"   // a slot is reserved for its next poll
	Admitted  State = "admitted"  // being posted to a coordinator
	Submitted State = "submitted" // accepted, and inert until its first GET
	Running   State = "running"
	Ended     State = "ended"
)

// Before reports whether s is a step of the lifecycle that never follows other.
func (s State) Before(other State) bool { return s.progress() < other.progress() }

func (s State) progress() int {
	switch s {
	case Missing:
		return 0
	case Submitted:
		return 2
	case Running:
		return 3
	case Ended:
		return 4
	default:
		return 1
	}
}

// Priority is a statement's claim to go before others.
type Priority string

// The priorities.
const (
	Normal Priority = ""
	Front  Priority = "front"  // first in its user's line
	Bypass Priority = "bypass" // needs no slot
)

// Entry is a query's scheduling state, and after its end its tombstone. Its
// JSON is a stored format that the Lua scripts edit: numbers too long for
// their encoder are strings, and no field is a list or null.
type Entry struct {
	Key      string   `json:"key"`   // the gateway's id for the query
	User     string   `json:"user"`  // whose limit and line it is under
	Owner    string   `json:"owner"` // a digest of principal and user
	State    State    `json:"state"`
	Priority Priority `json:"priority,omitempty"`

	Arrived  Instant       `json:"arrived,string"`
	Polled   Instant       `json:"polled,string"`   // when its latest request began
	Deadline Instant       `json:"deadline,string"` // when it counts as abandoned
	Patience time.Duration `json:"patience,string"` // how long it keeps its turn without a poll
	Keep     time.Duration `json:"keep,string"`     // how long its tombstone stays

	// Lane, Pool and Size are set for a query that was ever held.
	Lane string `json:"lane,omitempty"`
	// Joined orders it among those that wait. Without it, Arrived does.
	Joined Instant `json:"joined,omitempty,string"`
	Pool   string  `json:"pool,omitempty"` // whose waiting places it uses
	Size   int     `json:"size,omitempty"` // the bytes it holds; zero again once submitted

	Cluster string `json:"cluster,omitempty"`
	Slot    bool   `json:"slot,omitempty"` // counts as running, for User and on Cluster
	Submission
	Started  Instant  `json:"started,omitempty,string"` // when its first GET began
	Progress Progress `json:"progress,omitzero"`

	Partial bool   `json:"partial,omitempty"`  // rebuilt from a ticket, so About is incomplete
	Cause   string `json:"cause,omitempty"`    // why it is being cancelled
	Ran     bool   `json:"ran,omitempty"`      // it was running when it ended
	EndedBy string `json:"ended_by,omitempty"` // the token of the End that won
	Report  string `json:"report,omitempty"`   // how it ended; opaque here
	// Acknowledged says that somebody has been promised its cancel, whichever Cause came first.
	Acknowledged bool `json:"acknowledged,omitempty"`
	// Unconfirmed says that it ended without word from its coordinator, which is still owed its cancel.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

// Waited reports whether the query was ever held.
func (e *Entry) Waited() bool { return e.Lane != "" }

// supersedes reports whether e has come at least as far as other. Of two
// submissions, the one with the later id is the coordinator's retry of the other.
func (e *Entry) supersedes(other *Entry) bool {
	if e.QueryID != other.QueryID && e.State != Ended && other.State != Ended {
		return e.QueryID > other.QueryID
	}
	return !e.State.Before(other.State)
}

// Submission is a coordinator's acceptance of a statement.
type Submission struct {
	ID       string  `json:"id,omitempty"` // the first id that the client saw
	QueryID  string  `json:"query_id,omitempty"`
	Site     string  `json:"site,omitempty"` // the cluster's reference, which survives a reload
	Next     []byte  `json:"next,omitempty"` // its first URL, sealed
	Accepted Instant `json:"accepted,omitempty,string"`
}

// Record is an Entry with the payloads that the store keeps for it unread.
type Record struct {
	Entry
	About   []byte `json:"about,omitempty"`   // a description of bounded size, kept in the history
	Rest    []byte `json:"rest,omitempty"`    // what did not fit in About
	Request []byte `json:"request,omitempty"` // the sealed request, while it is held
}
