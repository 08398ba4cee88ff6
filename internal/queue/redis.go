package queue

import (
	"context"
	_ "embed" // the scripts
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/presto-gateway/gateway/internal/redisconn"
)

var (
	//go:embed lua/ledger.lua
	ledgerLua string
	//go:embed lua/scheduler.lua
	schedulerLua string
	//go:embed lua/steps.lua
	stepsLua string
	//go:embed lua/upkeep.lua
	upkeepLua string
	//go:embed lua/repair.lua
	repairLua string
)

// scriptText is the one script, which runs the step that ARGV names.
func scriptText() string {
	constants := fmt.Sprintf("local BATCH, QUIET_AFTER, ASK_EVERY, ROUND_EVERY, REAPER_LEASE, OWED_LEASE = %d, %d, %d, %d, %d, %d\n",
		sweepBatch, QuietAfter.Microseconds(), askEvery.Microseconds(), roundEvery.Microseconds(), reaperLease.Microseconds(), owedLease.Microseconds())
	return constants + ledgerLua + schedulerLua + stepsLua + upkeepLua + repairLua + "local result = steps[ARGV[1]]()\nflush()\nreturn result\n"
}

// renewalBatch keeps one script run short, since Redis runs nothing beside it.
const renewalBatch = 50

// Redis is the Store that replicas share. Each step is one run of one script.
type Redis struct {
	conn       *redisconn.Conn
	bulk       *redisconn.Bulk
	clock      func() time.Time
	maxHistory int
	base       string
	script     *redis.Script
}

// NewRedis returns the store behind conn. clock is the replicas' shared one.
func NewRedis(conn *redisconn.Conn, clock func() time.Time, maxHistory int) *Redis {
	return &Redis{
		conn:       conn,
		bulk:       conn.Bulk(),
		clock:      clock,
		maxHistory: maxHistory,
		base:       conn.Key("queries", ""),
		script:     redis.NewScript(scriptText()),
	}
}

// args are a step's arguments, by the names that the script knows.
type args map[string]any

func (a args) demanding(d *Demand) args {
	lane, _ := json.Marshal(d.ofLane()) // plain data
	a["demand"], a["lane"] = d, string(lane)
	return a
}

func (i Instant) text() string { return strconv.FormatInt(int64(i), 10) }

func (r *Redis) after(d time.Duration) string { return At(r.clock()).Add(d).text() }

// run performs a step. rec, if any, travels as its entry and three
// payloads; the caller uploads large ones once the step has kept the query.
func (r *Redis) run(ctx context.Context, step string, a args, rec *Record) *redis.Cmd {
	a["now"] = r.after(0)
	argv := []any{step, nil}
	if rec != nil {
		a["entry"] = &rec.Entry
		if a["large"] = rec.isLarge(); rec.isLarge() {
			argv = append(argv, rec.About, "", "")
		} else {
			argv = append(argv, rec.About, rec.Rest, rec.Request)
		}
	}
	argv[1], _ = json.Marshal(a) // plain data
	cmd := redis.NewCmd(ctx)
	do := r.conn.Do
	if step == "renew" || step == "sweep" || step == "sync" || step == "logged" {
		do = r.conn.DoFirst
	}
	err := do(ctx, func(ctx context.Context, client redis.UniversalClient) error {
		cmd = r.script.Run(ctx, client, []string{r.base, r.base + "born"}, argv...)
		return cmd.Err()
	})
	if err != nil {
		cmd.SetErr(fmt.Errorf("queue step %s: %w", step, err))
	}
	return cmd
}

// recordOf reads a reply of an entry and up to three payloads. large names one that was left out.
func recordOf(cmd *redis.Cmd) (rec Record, large string, err error) {
	fields, err := cmd.Slice()
	if err != nil {
		return rec, "", err
	}
	var entry, name []byte
	for i, into := range []*[]byte{&entry, &rec.About, &rec.Rest, &rec.Request, &name}[:len(fields)] {
		if text, _ := fields[i].(string); text != "" {
			*into = []byte(text)
		}
	}
	err = json.Unmarshal(entry, &rec.Entry)
	return rec, string(name), err
}

func entryOf(cmd *redis.Cmd) (Entry, error) {
	rec, _, err := recordOf(cmd)
	return rec.Entry, err
}

// Admit implements Store.
func (r *Redis) Admit(ctx context.Context, rec *Record, d *Demand) (Entry, error) {
	e, err := entryOf(r.run(ctx, "admit", args{}.demanding(d), rec))
	if err == nil && e.State == Admitted && e.Cluster != "" {
		e.Partial = r.upload(ctx, rec, false) != nil
	}
	return e, err
}

// Hold implements Store.
func (r *Redis) Hold(ctx context.Context, rec *Record, d *Demand, b Bounds) (Bound, error) {
	bound, err := r.run(ctx, "hold", args{"bounds": b}.demanding(d), rec).Text()
	if err != nil || bound != "" {
		return Bound(bound), err
	}
	if err := r.upload(ctx, rec, true); err != nil {
		return "", errors.Join(ErrTextNotStored, err)
	}
	return "", nil
}

// Claim implements Store.
func (r *Redis) Claim(ctx context.Context, l Lease, d *Demand, handOverBy Instant) (Record, error) {
	return r.fetch(ctx, r.run(ctx, "claim", args{"lease": l, "hand_over_by": handOverBy.text()}.demanding(d), nil))
}

// Submit implements Store.
func (r *Redis) Submit(ctx context.Context, s Submit) (Entry, error) {
	return entryOf(r.run(ctx, "submit", args{"submit": s}, nil))
}

// Start implements Store.
func (r *Redis) Start(ctx context.Context, l Lease, queryID string) (Entry, error) {
	return entryOf(r.run(ctx, "start", args{"lease": l, "query_id": queryID}, nil))
}

// Doom implements Store.
func (r *Redis) Doom(ctx context.Context, d Doom) (Entry, error) {
	return entryOf(r.run(ctx, "doom", args{"doom": d}, nil))
}

// End implements Store.
func (r *Redis) End(ctx context.Context, e End) (Record, error) {
	cmd := r.run(ctx, "end", args{"end": e, "max_history": r.maxHistory}, e.Record)
	if e.Described {
		rec, _, err := recordOf(cmd)
		return rec, err
	}
	return r.fetch(ctx, cmd)
}

// Note implements Store.
func (r *Redis) Note(ctx context.Context, notes []Note) error {
	for batch := range slices.Chunk(notes, renewalBatch) {
		if err := r.run(ctx, "note", args{"notes": batch}, nil).Err(); err != nil {
			return err
		}
	}
	return nil
}

// Logged implements Store.
func (r *Redis) Logged(ctx context.Context, written, pending []string) error {
	for len(written)+len(pending) > 0 {
		w, p := min(len(written), sweepBatch), min(len(pending), sweepBatch)
		if err := r.run(ctx, "logged", args{"written": list(written[:w]), "pending": list(pending[:p])}, nil).Err(); err != nil {
			return err
		}
		written, pending = written[w:], pending[p:]
	}
	return nil
}

// list is never null, which the script could not iterate over.
func list(names []string) []string { return append([]string{}, names...) }

// Renew implements Store.
func (r *Redis) Renew(ctx context.Context, renewals []Renewal) ([]State, error) {
	states := make([]State, 0, len(renewals))
	for batch := range slices.Chunk(renewals, renewalBatch) {
		names, err := r.run(ctx, "renew", args{"renewals": batch}, nil).StringSlice()
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			states = append(states, State(name))
		}
	}
	return states, nil
}

// Restore implements Store.
func (r *Redis) Restore(ctx context.Context, rec *Record) error {
	e, err := entryOf(r.run(ctx, "restore", args{"max_history": r.maxHistory}, rec))
	if err != nil || e.State == Ended {
		return err
	}
	return r.upload(ctx, rec, e.Size > 0)
}

// Sweep implements Store.
func (r *Redis) Sweep(ctx context.Context, limit int) (swept Swept, err error) {
	text, err := r.run(ctx, "sweep", args{"limit": limit}, nil).Text()
	if err == nil {
		err = json.Unmarshal([]byte(text), &swept)
	}
	return swept, err
}

// Sync implements Store.
func (r *Redis) Sync(ctx context.Context, replica string, drains Drains) (Fleet, error) {
	changes := make(map[string]string, len(drains))
	for cluster, change := range drains {
		changes[cluster] = change.text()
	}
	fields, err := r.run(ctx, "sync", args{"replica": replica, "present_until": r.after(presence), "drains": changes}, nil).StringSlice()
	if err != nil {
		return Fleet{}, err
	}
	fleet := Fleet{Drains: Drains{}}
	if fleet.Replicas, err = strconv.Atoi(fields[0]); err != nil {
		return Fleet{}, err
	}
	for pair := range slices.Chunk(fields[1:], 2) {
		change, err := strconv.ParseInt(pair[1], 10, 64)
		if err != nil {
			return Fleet{}, err
		}
		fleet.Drains[pair[0]] = Instant(change)
	}
	return fleet, nil
}

// Watch implements Store.
func (r *Redis) Watch(ctx context.Context, wake func(key string)) {
	r.conn.Subscribe(ctx, r.base+"wake", wake)
}
