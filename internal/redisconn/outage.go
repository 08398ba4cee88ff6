package redisconn

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// outageKey finds the *atomic.Bool in which a call to Do learns of an outage.
type outageKey struct{}

// outageHook sees each command's own error, so that Do can tell a failure of
// Redis from a failure of the function that uses it.
type outageHook struct{}

func (outageHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (outageHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		noteOutage(ctx, err)
		return err
	}
}

func (outageHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		err := next(ctx, cmds)
		noteOutage(ctx, err)
		for _, cmd := range cmds {
			noteOutage(ctx, cmd.Err())
		}
		return err
	}
}

func noteOutage(ctx context.Context, err error) {
	if err == nil || !isOutage(err) {
		return
	}
	if outage, ok := ctx.Value(outageKey{}).(*atomic.Bool); ok {
		outage.Store(true)
	}
}

// isOutage reports whether a command got no reply, or a reply that any other
// write would have got too.
func isOutage(err error) bool {
	if !IsReply(err) {
		return true
	}
	refusals := []string{
		"LOADING", "READONLY", "OOM", "CLUSTERDOWN", "MASTERDOWN", "TRYAGAIN", "MOVED", "ASK ",
		"NOREPLICAS", "MISCONF", "BUSY ", "NOAUTH", "WRONGPASS", "max number of clients",
	}
	return slices.ContainsFunc(refusals, func(code string) bool { return redis.HasErrorPrefix(err, code) })
}

// IsReply reports whether an error is Redis's own answer.
func IsReply(err error) bool {
	_, replied := errors.AsType[redis.Error](err)
	return replied
}

// IsDenial reports whether Redis answered, and turned the gateway's user away.
func IsDenial(err error) bool { return redis.IsAuthError(err) || redis.IsPermissionError(err) }
