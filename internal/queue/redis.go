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
)

// renewalBatch keeps one script run short, since Redis runs nothing beside it.
const renewalBatch = 50

// Redis is the Store that replicas share. Each step is one run of one script.
type Redis struct {
	conn       *redisconn.Conn
	clock      func() time.Time
	maxHistory int
	base       string
	script     *redis.Script
}

// NewRedis returns the store behind conn. clock is the replicas' shared one.
func NewRedis(conn *redisconn.Conn, clock func() time.Time, maxHistory int) *Redis {
	return &Redis{
		conn:       conn,
		clock:      clock,
		maxHistory: maxHistory,
		base:       conn.Key("queries", ""),
		script:     redis.NewScript(ledgerLua + schedulerLua + stepsLua),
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

// run performs a step. rec, if any, travels as its entry and three payloads.
func (r *Redis) run(ctx context.Context, step string, a args, rec *Record) *redis.Cmd {
	a["now"] = r.after(0)
	argv := []any{step, nil}
	if rec != nil {
		a["entry"] = &rec.Entry
		argv = append(argv, rec.About, rec.Rest, rec.Request)
	}
	argv[1], _ = json.Marshal(a) // plain data
	cmd := redis.NewCmd(ctx)
	do := r.conn.Do
	if step == "renew" || step == "sweep" || step == "sync" {
		do = r.conn.DoFirst
	}
	err := do(ctx, func(ctx context.Context, client redis.UniversalClient) error {
		cmd = r.script.Run(ctx, client, []string{r.base}, argv...)
		return cmd.Err()
	})
	if err != nil {
		cmd.SetErr(fmt.Errorf("queue step %s: %w", step, err))
	}
	return cmd
}

// recordOf reads a reply of an entry and up to three payloads.
func recordOf(cmd *redis.Cmd) (Record, error) {
	var rec Record
	fields, err := cmd.Slice()
	if err != nil {
		return rec, err
	}
	var entry []byte
	for i, into := range []*[]byte{&entry, &rec.About, &rec.Rest, &rec.Request}[:len(fields)] {
		if text, _ := fields[i].(string); text != "" {
			*into = []byte(text)
		}
	}
	return rec, json.Unmarshal(entry, &rec.Entry)
}

func entryOf(cmd *redis.Cmd) (Entry, error) {
	rec, err := recordOf(cmd)
	return rec.Entry, err
}

// Admit implements Store.
func (r *Redis) Admit(ctx context.Context, rec *Record, d *Demand) (Entry, error) {
	return entryOf(r.run(ctx, "admit", args{}.demanding(d), rec))
}

// Hold implements Store.
func (r *Redis) Hold(ctx context.Context, rec *Record, d *Demand, b Bounds) (Bound, error) {
	bound, err := r.run(ctx, "hold", args{"bounds": b}.demanding(d), rec).Text()
	return Bound(bound), err
}

// Claim implements Store.
func (r *Redis) Claim(ctx context.Context, l Lease, d *Demand, handOverBy Instant) (Record, error) {
	return recordOf(r.run(ctx, "claim", args{"lease": l, "hand_over_by": handOverBy.text()}.demanding(d), nil))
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
	return entryOf(r.run(ctx, "doom", args{"doom": d, "reap_by": r.after(reaperLease)}, nil))
}

// End implements Store.
func (r *Redis) End(ctx context.Context, e End) (Record, error) {
	return recordOf(r.run(ctx, "end", args{"end": e, "max_history": r.maxHistory}, e.Record))
}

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
	return r.run(ctx, "restore", args{"max_history": r.maxHistory}, rec).Err()
}

// Sweep implements Store.
func (r *Redis) Sweep(ctx context.Context, limit int) (Swept, error) {
	texts, err := r.run(ctx, "sweep", args{"limit": limit, "reap_by": r.after(reaperLease)}, nil).StringSlice()
	if err != nil {
		return Swept{}, err
	}
	swept := Swept{Lapsed: make([]Entry, len(texts)-1)}
	err = json.Unmarshal([]byte(texts[0]), &swept.Born)
	for i, text := range texts[1:] {
		err = errors.Join(err, json.Unmarshal([]byte(text), &swept.Lapsed[i]))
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
