// Package queue owns the ledger of queries that replicas share: who holds a
// slot, who waits for one and in what order, and which queries have ended.
// Memory and Redis follow the same rules, and one contract suite holds them
// to it.
package queue

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
)

// Store is the ledger. Each method is one atomic step and may be repeated
// after a lost reply. Those that name a query return its entry as the step left
// it, so that the caller sees whether the step applied; an error only means
// that the store could not be reached.
type Store interface {
	// Admit gives a new query a slot, unless it would have to wait. Called
	// again, it moves the query to the cluster that d now prefers. There was
	// room if the entry is Admitted and has a Cluster. It comes back Partial
	// if the store did not get its Rest.
	Admit(ctx context.Context, rec *Record, d *Demand) (Entry, error)
	// Hold puts a query in line, or names the bound that leaves no place for it.
	Hold(ctx context.Context, rec *Record, d *Demand, b Bounds) (Bound, error)
	// Claim is a held query's poll. If its turn has come it is Admitted, on a
	// cluster chosen now, until handOverBy, and comes with its Request.
	Claim(ctx context.Context, l Lease, d *Demand, handOverBy Instant) (Record, error)
	// Submit records a coordinator's acceptance. Of several, the first wins.
	Submit(ctx context.Context, s Submit) (Entry, error)
	// Start marks a Submitted query Running, if queryID is its submission.
	Start(ctx context.Context, l Lease, queryID string) (Entry, error)
	// Doom gives a query its Cause, after which it can no longer start. The
	// caller repeats it while it cancels the query, or Sweep hands that to another.
	Doom(ctx context.Context, d Doom) (Entry, error)
	// End frees all that a query holds and leaves its tombstone. The caller
	// whose token is in EndedBy has won, and gets About and Rest.
	End(ctx context.Context, e End) (Record, error)

	// Renew extends leases. For each query it returns Ended, Missing if the
	// store knows less than the caller, or else the query's state.
	Renew(ctx context.Context, renewals []Renewal) ([]State, error)
	// Restore adds what the store is missing of rec. It never takes a query
	// back to an earlier step, and checks no limit.
	Restore(ctx context.Context, rec *Record) error
	// Note records what coordinators have said of quiet queries.
	Note(ctx context.Context, notes []Note) error
	// Logged settles the ended records that have been written, and keeps the
	// pending ones from being handed to another replica.
	Logged(ctx context.Context, written, pending []string) error
	// Sweep takes back slots that were granted in vain, and hands the caller the
	// work that is due. limit bounds the lapsed queries that a coordinator has;
	// with NoLapses it gets neither lapsed queries nor owed records.
	Sweep(ctx context.Context, limit int) (Swept, error)
	// Repair makes the store's indexes and counts agree with its entries, unless
	// a replica has just done so. It takes many short steps.
	Repair(ctx context.Context, clusters []string) error
	// Sync announces a replica and merges its drain flags with the others'.
	Sync(ctx context.Context, replica string, drains Drains) (Fleet, error)
	// Watch calls wake with the key of each held query that is worth polling
	// again, or that another replica has ended unread, until ctx ends. Calls may be lost.
	Watch(ctx context.Context, wake func(key string))

	// Find returns a query by its key or its coordinator's id, with About and
	// Rest unless it has ended.
	Find(ctx context.Context, id string) (Record, error)
	// Place tells where a held query stands.
	Place(ctx context.Context, key string) (Place, error)
	// Load counts the slots in use on each of clusters, and the held queries.
	Load(ctx context.Context, clusters []string) (Load, error)
	// Live returns the queries that have not ended, with About.
	Live(ctx context.Context) ([]Record, error)
	// History returns the latest that have, newest first, with About.
	History(ctx context.Context) ([]Record, error)
}

// ErrTextNotStored is Hold's error when a store that is up did not get a large request. The caller ends the query.
var ErrTextNotStored = errors.New("the store did not take the statement's text")

// NoLapses is the limit of a Sweep by a caller that cannot trust the leases.
const NoLapses = -1

const (
	// sweepBatch bounds each kind of work in one step, since Redis runs nothing beside a script.
	sweepBatch = 500
	// reaperLease is how long a replica has to end a query that it doomed or
	// was handed by Sweep, before another may.
	reaperLease = 5 * time.Second
	// presence is how long a replica counts as alive after its last Sync.
	presence = 5 * time.Second
)

// Demand is what a query may use, as the calling replica sees it now. It also
// updates what the store believes about the lane and the user, which is how
// reloads and changes of health reach queries that already wait.
type Demand struct {
	Lane       string      `json:"lane"` // shared by the queries with the same candidates; has no space
	MaxRunning int         `json:"max_running"`
	Weight     int         `json:"weight"`
	Clusters   []Candidate `json:"clusters,omitempty"`
	ByLoad     bool        `json:"by_load"` // otherwise the first with room
	Pinned     bool        `json:"pinned"`  // may use a drained cluster
}

// ofLane returns the part of d that holds for every query of its lane, in a
// form that changes only when the lane does. A grant goes by it; the query's
// own preferences count when it claims the grant.
func (d *Demand) ofLane() Demand {
	clusters := slices.Clone(d.Clusters)
	for i := range clusters {
		clusters[i].Avoid = false
	}
	slices.SortFunc(clusters, func(a, b Candidate) int { return strings.Compare(a.Name, b.Name) })
	return Demand{Clusters: clusters, ByLoad: true, Pinned: d.Pinned}
}

// Matches reports whether the store would learn the same from both.
func (d *Demand) Matches(other *Demand) bool {
	return d.Lane == other.Lane && d.MaxRunning == other.MaxRunning && d.Weight == other.Weight && d.Pinned == other.Pinned &&
		slices.Equal(d.ofLane().Clusters, other.ofLane().Clusters)
}

// Candidate is a cluster that could take a query.
type Candidate struct {
	Name       string `json:"name"`
	MaxRunning int    `json:"max_running"`
	Weight     int    `json:"weight"`
	Avoid      bool   `json:"avoid,omitempty"` // has just failed this query: a last resort
}

// Bounds limit what may be held.
type Bounds struct {
	Pool    int `json:"pool"` // queries in the record's Pool
	Queries int `json:"queries"`
	Bytes   int `json:"bytes"`
}

// Bound names one of the Bounds; the zero Bound is none.
type Bound string

// The bounds.
const (
	PoolBound    Bound = "pool"
	QueriesBound Bound = "queries"
	BytesBound   Bound = "bytes"
	EndedBound   Bound = "ended" // no limit: the query is being cancelled, or has been
)

// Lease is a sign of life from a query's client.
type Lease struct {
	Key      string  `json:"key"`
	Polled   Instant `json:"polled,string"`
	Deadline Instant `json:"deadline,string"`
}

// Renewal is a Lease with what the renewing replica knows of the query.
type Renewal struct {
	Lease
	Reached  State `json:"reached"`
	Complete bool  `json:"complete"` // the replica has its whole record
	// Progress is from the latest page of the attempt QueryID.
	Progress Progress `json:"progress,omitzero"`
	QueryID  string   `json:"query_id,omitempty"`
}

// Submit is the argument of Store.Submit.
type Submit struct {
	Key        string     `json:"key"`
	Cluster    string     `json:"cluster"`
	Submission Submission `json:"submission"`
	Replaces   string     `json:"replaces,omitempty"` // the id of a failed attempt that the coordinator retries
	Deadline   Instant    `json:"deadline,string"`
}

// Doom is the argument of Store.Doom.
type Doom struct {
	Key         string  `json:"key"`
	Cause       string  `json:"cause"`
	Before      State   `json:"before,omitempty"`              // only if it has not come this far
	SilentSince Instant `json:"silent_since,omitempty,string"` // only if no request began after this

	Acknowledged bool `json:"acknowledged,omitempty"` // as in Entry
}

// End is the argument of Store.End.
type End struct {
	Key    string `json:"key"`
	Token  string `json:"token"`
	Report string `json:"report"`
	Whole  bool   `json:"whole"` // only if the entry is not Partial
	// Patient leaves a query open if the store has lost its description, which another replica may bring back.
	Patient bool `json:"patient,omitempty"`
	// Owe makes the query's ended record owed, until Logged.
	Owe bool `json:"owe,omitempty"`
	// Unread says that its client may still need pages. A later End or Doom says that it does not.
	Unread      bool `json:"unread,omitempty"`
	Unconfirmed bool `json:"unconfirmed,omitempty"` // as in Entry
	// Forget leaves no tombstone, and applies only to a POST that no coordinator is known to have taken.
	Forget bool `json:"forget,omitempty"`
	// Described spares fetching a large Rest, which the caller has.
	Described bool `json:"-"`
	// Record stands in for a query that the store is missing. Without it, such
	// an End does nothing.
	Record *Record `json:"-"`
}

// Swept is the result of Store.Sweep.
type Swept struct {
	Lapsed []Entry // to be ended
	Quiet  []Entry // to be asked about: running ones, and ended ones that are Unconfirmed
	Owed   []Entry // whose ended records are to be written; End with EndedBy returns the description
	// Born is when the store was first swept. It changes if the store loses data.
	Born Instant
	// Older counts the replicas of a release that follows no query on its
	// coordinator. While there is one, no replica does.
	Older int
}

// Drains holds each cluster's latest drain, as its Instant, or resume, as the
// negative of its Instant. The later change wins a merge.
type Drains map[string]Instant

// Merge takes over the changes in other that are later, and reports whether there were any.
func (d Drains) Merge(other Drains) (changed bool) {
	for name, change := range other {
		if known := d[name]; max(change, -change) > max(known, -known) {
			d[name], changed = change, true
		}
	}
	return changed
}

// Fleet is what the replicas have told the store.
type Fleet struct {
	Replicas int
	Drains   Drains
}

// Place is a held query's position.
type Place struct {
	Ahead       int // of its user's queries in the same lane
	UserRunning int
}

// Load is how much of the ledger is in use.
type Load struct {
	Running   map[string]int // by cluster
	Unread    map[string]int // ended queries whose clients may still need pages; has no zeros
	Held      int
	HeldBytes int
}

func (l *Load) setUnread(cluster string, n int) {
	if n == 0 {
		return
	}
	if l.Unread == nil {
		l.Unread = map[string]int{}
	}
	l.Unread[cluster] = n
}
