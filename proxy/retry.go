package proxy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/presto-gateway/gateway/internal/overload"
	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/ticket"
	"github.com/presto-gateway/gateway/internal/upstream"
	"github.com/presto-gateway/gateway/routing"
)

// setback is a failure that another attempt may not meet.
type setback struct {
	reason     string // a metric label
	what       string // for the client, so it has no address
	retryAfter time.Duration
	cause      error // for the log
}

func (s *setback) Error() string { return s.what }

func brokenConnection(err error) *setback {
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) {
		return &setback{reason: "timeout", what: "it did not answer in time", cause: err}
	}
	return &setback{reason: "connection", what: "the connection to it failed", cause: err}
}

func transientStatus(header *fasthttp.ResponseHeader) *setback {
	status, retryAfter := header.StatusCode(), string(header.Peek("Retry-After"))
	s := &setback{reason: strconv.Itoa(status), what: fmt.Sprintf("it answered %d", status)}
	if seconds, err := strconv.ParseUint(retryAfter, 10, 31); err == nil {
		s.retryAfter = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(retryAfter); err == nil {
		s.retryAfter = time.Until(date)
	}
	return s
}

// answerBy is when the client must have an answer, if only an empty page.
func (c *call) answerBy() time.Time { return c.began.Add(c.cfg.Retry.MaxSilence) }

// lastAttempt is when the last attempt may begin, so that a long poll still fits.
func (c *call) lastAttempt() time.Time { return c.began.Add(c.cfg.Retry.MaxSilence * 3 / 5) }

// exchange makes one attempt. Its error is a *setback if it is worth another.
func (c *call) exchange(cluster *routing.Cluster, req *fasthttp.Request, deadline time.Time) (*upstream.Reply, error) {
	defer c.countWait(time.Now())
	reply, err := c.conn.upstream.Exchange(upstream.Endpoint{URL: cluster.URL(), TLS: cluster.TLS()}, req, deadline)
	switch {
	case errors.Is(err, upstream.ErrHeaderTooLarge):
		return nil, err
	case err != nil:
		return nil, brokenConnection(err)
	case protocol.IsTransient(reply.Header.StatusCode()):
		defer reply.Discard()
		return nil, transientStatus(reply.Header)
	}
	return reply, nil
}

func (c *call) countWait(since time.Time) { c.waited += time.Since(since) }

// suffer notes a failed attempt and plans the next. It reports whether there is
// to be none: err is final, or the trouble has outlasted retry.max_elapsed.
func (c *call) suffer(trouble *ticket.Trouble, cluster *routing.Cluster, err error) (giveUp bool) {
	s, transient := errors.AsType[*setback](err)
	if !transient {
		c.logger.Warn("unusable answer from a coordinator", "cluster", cluster.Name(), "error", err)
		return true
	}
	c.logger.Debug("attempt failed", "cluster", cluster.Name(), "reason", s.reason, "error", s.cause)
	c.metrics.retries.WithLabelValues(cluster.Name(), s.reason).Inc()
	// One request counts once, or a single one that a coordinator chokes on could take the cluster out.
	repeated := c.failures > 0 && trouble.Cluster == cluster.Name()
	if ours := s.reason == storeSetback || overload.OutOfResources(s.cause); !repeated && !ours && s.reason != "429" {
		cluster.Observe(false)
	}

	now, limit := c.queries.Now(), c.cfg.Retry.MaxElapsed
	// A client that stayed away for long is owed a fresh run of attempts.
	if trouble.Since == 0 || (c.failures == 0 && trouble.OutageSince == 0 && now.Sub(trouble.NotBefore) > limit+c.cfg.Retry.MaxSilence) {
		trouble.Since = now
	}
	trouble.NotBefore = min(now.Add(max(protocol.Backoff(c.failures), s.retryAfter)), trouble.Since.Add(limit))
	trouble.Cluster = cluster.Name()
	trouble.Retries++
	c.failures++
	if c.visiting {
		c.visit.CountRetries(trouble.Retries)
	}
	return now.Sub(trouble.Since) >= limit
}

// pause waits for the next attempt, and reports whether this request may still make it.
func (c *call) pause(trouble *ticket.Trouble) bool {
	if trouble.Since == 0 {
		return c.ctx.Err() == nil
	}
	delay, left := trouble.NotBefore.Sub(c.queries.Now()), time.Until(c.lastAttempt())
	c.sleep(min(delay, left), nil)
	return c.ctx.Err() == nil && (delay <= left || (delay <= 0 && c.failures == 0))
}

// sleep waits for d, or until woken or the call's end.
func (c *call) sleep(d time.Duration, woken <-chan struct{}) {
	if d <= 0 {
		return
	}
	defer c.countWait(time.Now())
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-woken:
	case <-c.ctx.Done():
	}
}
