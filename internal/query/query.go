package query

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"github.com/presto-gateway/gateway/internal/audit"
	"github.com/presto-gateway/gateway/internal/config"
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/queue"
)

const (
	// ticketMargin is how long after its abandonment a query's client is still
	// told what became of it.
	ticketMargin = 15 * time.Minute
	// keepMargin is how long a tombstone outlasts the tickets.
	keepMargin = time.Minute
	// maxAbout bounds a description in the history and in listings.
	maxAbout = 16 << 10
	// maxKept bounds a description of which a replica keeps its own copy beside the store's.
	maxKept = 256 << 10
)

// Ref is what a replica must know to serve a query without the store. It
// travels in the query's tickets.
type Ref struct {
	Key     string // the gateway's id
	User    string
	Arrived queue.Instant
	Policy  config.CancelPolicy
	Waited  bool   // it was held, so its client saw Key first
	Site    string // its cluster's reference, once submitted
	QueryID string // its coordinator's id, once submitted
}

// TicketLifetime is how long the query's tickets are good without asking the store.
func (r *Ref) TicketLifetime() time.Duration { return r.Policy.AbandonAfter + ticketMargin }

// FirstID is the id that the query's client saw first.
func (r *Ref) FirstID() string {
	if r.Waited || r.QueryID == "" {
		return r.Key
	}
	return r.QueryID
}

// entry is the ledger entry that r implies.
func (r *Ref) entry() queue.Entry {
	return queue.Entry{
		Key:      r.Key,
		User:     QueueName(r.User),
		Arrived:  r.Arrived,
		Patience: r.patience(),
		Keep:     r.TicketLifetime() + keepMargin,
	}
}

// abandonAfter reads a query's own limit back from its entry.
func abandonAfter(e *queue.Entry) time.Duration { return e.Keep - ticketMargin - keepMargin }

// QueueName is the name under which a user's queries are counted.
func QueueName(user string) string { return strings.ToLower(user) }

// Owner identifies whose query it is. A user header is only a claim, so the
// principal counts too.
func Owner(principal, user string) string {
	digest := sha256.Sum256([]byte(principal + "\x00" + QueueName(user)))
	return base64.RawURLEncoding.EncodeToString(digest[:12])
}

// Description is what is known of a statement when it arrives.
type Description struct {
	audit.Statement
	Dialect    protocol.Engine `json:"dialect"`
	Why        string          `json:"why"`                  // what chose its group
	Credential []byte          `json:"credential,omitempty"` // a keyed digest of its caller's credentials
	Abridged   bool            `json:"abridged,omitempty"`
}

// Query is a statement during its POST.
type Query struct {
	Ref
	Retries  int // failed attempts so far, for the audit
	record   queue.Record
	about    *Description // what record has encoded
	restLost bool         // the store did not get record's Rest
}

// New gives a statement its key. Nothing is stored or audited yet.
func (m *Manager) New(d *Description, priority queue.Priority, policy config.CancelPolicy) *Query {
	now := m.Now()
	key := protocol.GatewayIDPrefix + now.Time().Format("20060102_150405_") + strings.ToLower(rand.Text()[:16])
	q := &Query{Ref: Ref{Key: key, User: d.User, Arrived: now, Policy: policy}, about: d}
	q.record.Entry = q.entry()
	q.record.Owner, q.record.Priority, q.record.Polled = Owner(d.Principal, d.User), priority, now
	q.record.About, q.record.Rest = d.encode()
	return q
}

// encode returns the description, or if that is large, an abridged one and the whole.
func (d *Description) encode() (about, rest []byte) {
	about, _ = json.Marshal(d) // plain data
	if len(about) <= maxAbout {
		return about, nil
	}
	short := *d
	short.Abridged = true
	short.SQL, short.PreparedSQL = clip(d.SQL, maxAbout/2), clip(d.PreparedSQL, maxAbout/4)
	short.Source, short.Catalog, short.Schema = clip(d.Source, 256), clip(d.Catalog, 256), clip(d.Schema, 256)
	short.Tables, short.Tags = clipEach(d.Tables), clipEach(d.Tags)
	rest = about
	about, _ = json.Marshal(&short)
	return about, rest
}

func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

func clipEach(names []string) (clipped []string) {
	for _, name := range names[:min(len(names), 16)] {
		clipped = append(clipped, clip(name, 128))
	}
	return clipped
}

// Describe returns the fullest description that rec has, with the ids and the
// cluster that the query has got since it arrived.
func Describe(rec *queue.Record) *Description {
	d := &Description{Statement: audit.Statement{User: rec.User}}
	if json.Unmarshal(rec.Rest, d) != nil {
		_ = json.Unmarshal(rec.About, d) // without either, the entry is all there is
	}
	return d.placed(&rec.Entry)
}

func (d *Description) placed(e *queue.Entry) *Description {
	placed := *d
	placed.ID, placed.QueryID, placed.Cluster = cmp.Or(e.ID, e.Key), e.QueryID, e.Cluster
	return &placed
}
