package intake

import (
	"context"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
)

// room bounds the bytes of large requests. Half is for those that are arriving
// and half for those being served, so that uploads which stall cannot take the
// room of requests that are whole. A request larger than a half has it alone.
//
// An arriving request takes room bit by bit, but only while all that it may
// still need is free. The last one to take some can thus always finish, and
// partial requests never deadlock.
type room struct {
	half    int
	serving *semaphore.Weighted

	arrivingBytes, servingBytes, waiting prometheus.Gauge

	mu       sync.Mutex
	arriving int
	line     []*wish // oldest first
}

// share is what one request holds, guarded by the room's lock.
type share struct {
	arriving, serving int
	atMost            int // of arriving; it only shrinks while any is held
}

// wish is a share's wait to grow to size.
type wish struct {
	share   *share
	size    int
	granted chan struct{}
}

func newRoom(limit int, bytes *prometheus.GaugeVec, waiting prometheus.Gauge) *room {
	half := max(1, limit/2)
	return &room{
		half: half, serving: semaphore.NewWeighted(int64(half)),
		arrivingBytes: bytes.WithLabelValues("arriving"), servingBytes: bytes.WithLabelValues("serving"), waiting: waiting,
	}
}

// grow waits until s may hold size bytes of a request that will have atMost.
func (r *room) grow(ctx context.Context, s *share, size, atMost int) error {
	r.mu.Lock()
	if s.arriving == 0 {
		s.atMost = r.half
	}
	s.atMost = max(s.arriving, min(s.atMost, atMost))
	w := &wish{share: s, size: max(s.arriving, min(size, s.atMost)), granted: make(chan struct{})}
	r.line = append(r.line, w)
	r.waiting.Inc()
	r.grant()
	r.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.Index(r.line, w); i >= 0 {
		r.line = slices.Delete(r.line, i, i+1)
		r.waiting.Dec()
		r.grant()
	}
	return ctx.Err()
}

// grant serves the line in order. Only a request that already holds room may
// pass another, since the other may be waiting for just that room.
func (r *room) grant() {
	blocked := false
	r.line = slices.DeleteFunc(r.line, func(w *wish) bool {
		s := w.share
		if blocked && s.arriving == 0 || s.atMost-s.arriving > r.half-r.arriving {
			blocked = true
			return false
		}
		r.setArriving(s, w.size)
		r.waiting.Dec()
		close(w.granted)
		return true
	})
}

func (r *room) setArriving(s *share, size int) {
	r.arriving += size - s.arriving
	s.arriving = size
	r.arrivingBytes.Set(float64(r.arriving))
}

// serve waits until a whole request of size bytes may be served.
func (r *room) serve(ctx context.Context, s *share, size int) error {
	size = min(size, r.half)
	if !r.serving.TryAcquire(int64(size)) {
		r.waiting.Inc()
		err := r.serving.Acquire(ctx, int64(size))
		r.waiting.Dec()
		if err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s.serving = size
	r.servingBytes.Add(float64(size))
	r.setArriving(s, 0)
	r.grant()
	return nil
}

// release gives back all that s holds. It may be repeated.
func (r *room) release(s *share) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.serving > 0 {
		r.servingBytes.Sub(float64(s.serving))
		r.serving.Release(int64(s.serving))
		s.serving = 0
	}
	if s.arriving > 0 {
		r.setArriving(s, 0)
		r.grant()
	}
}
