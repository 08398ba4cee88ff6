package redisconn

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/presto-gateway/gateway/internal/overload"
)

// movePause is the wait between attempts on a Cluster slot that is moving.
const movePause = 20 * time.Millisecond

// call is one use of Redis under a timeout.
type call struct {
	caller  context.Context // without the timeout
	began   time.Time
	timeout time.Duration
}

type callKey struct{}

// within bounds a call. Its commands are repeated as repeatHook describes.
func within(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithValue(ctx, callKey{}, &call{caller: ctx, began: time.Now(), timeout: timeout}), timeout)
}

// repeatHook sends a command again if its failure says nothing about Redis:
// this process was stalled while the timeout ran out, or the command's slot is
// moving between nodes and the timeout has not run out.
type repeatHook struct{ meter *overload.Meter }

func (repeatHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h repeatHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		return h.send(ctx, func(ctx context.Context) error { return next(ctx, cmd) })
	}
}

func (h repeatHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		first := true
		return h.send(ctx, func(ctx context.Context) error {
			for i := 0; !first && i < len(cmds); i++ {
				cmds[i].SetErr(nil)
			}
			first = false
			return next(ctx, cmds)
		})
	}
}

func (h repeatHook) send(ctx context.Context, attempt func(context.Context) error) error {
	c, _ := ctx.Value(callKey{}).(*call)
	if c == nil {
		return attempt(ctx)
	}
	// The commands that open a connection pass here too, and are never repeated by themselves.
	ctx = context.WithValue(ctx, callKey{}, (*call)(nil))
	outage, _ := ctx.Value(outageKey{}).(*atomic.Bool)
	var moving error
	for {
		err := attempt(ctx)
		switch {
		case err == nil:
			return nil
		case IsMoving(err):
			moving = err
			time.Sleep(movePause)
		case IsReply(err) || !expired(ctx):
			return err
		}
		if expired(ctx) {
			if expired(c.caller) || !h.cutShort(c) {
				return cmp.Or(moving, err)
			}
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(c.caller, c.timeout)
			defer cancel()
		}
		if outage != nil {
			outage.Store(false) // opening a connection may have set it
		}
	}
}

// cutShort reports whether stalls have left Redis too little of a call's timeout.
func (h repeatHook) cutShort(c *call) bool {
	return h.meter.Stalled(c.began) > c.timeout/4 && h.meter.Ran(c.began) < c.timeout*3/4
}

// expired does not rely on Err, because a socket can reach a deadline before the context's timer does.
func expired(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && !time.Now().Before(deadline)
}

// IsMoving reports whether a command was turned away because its Cluster slot
// is moving to another node.
func IsMoving(err error) bool {
	return slices.ContainsFunc([]string{"TRYAGAIN", "ASK ", "MOVED"}, func(code string) bool { return redis.HasErrorPrefix(err, code) })
}
