package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/presto-gateway/gateway/internal/config"
)

const (
	// maxPendingBytes bounds the records kept while the log cannot be written.
	maxPendingBytes = 64 << 20

	// largeText is the length of SQL beyond which a statement is encoded in its turn.
	largeText = 64 << 10

	// hangsAfter is how long a write may take before the output counts as hanging.
	hangsAfter = 5 * time.Second

	retryInterval     = time.Second
	retentionInterval = time.Minute
)

// Log writes audit records, one JSON object a line. It is safe for concurrent
// use, and keeps no reference to its arguments.
type Log struct {
	cfg     config.Audit
	logger  *slog.Logger
	metrics *metrics

	lockedSince atomic.Pointer[time.Time] // nil while mu is free
	unwritten   unwritten
	large       sync.Mutex // see takeTurn; taken before mu

	mu           sync.Mutex
	out          output
	pending      []kept // oldest first
	pendingBytes int
	settled      []outcome // to be reported once mu is free
	failing      bool
	dropping     bool
	closed       bool
}

// kept is a line that could not be written yet.
type kept struct {
	line []byte
	done func(written bool) // on the last line of its call, if at all
}

// outcome is what a caller's done is yet to be told.
type outcome struct {
	done    func(written bool)
	written bool
}

// output is where lines go. Its methods are called under the Log's lock.
type output interface {
	// write hands a line to the operating system. After an error the output
	// holds no record of it, and the next line still starts on its own.
	write(line []byte) error
	// refresh catches up with what other programs did to the output.
	refresh()
	close() error
}

// Open opens the log for appending, and creates its file and folders if needed.
func Open(cfg config.Audit, logger *slog.Logger, reg prometheus.Registerer) (*Log, error) {
	l := &Log{cfg: cfg, logger: logger}
	if l.toFile() {
		f := &file{path: cfg.Path, rotateSize: int64(cfg.RotateSize), logger: logger}
		if err := f.open(); err != nil {
			return nil, fmt.Errorf("cannot open the audit log (audit.path): %w", err)
		}
		l.out = f
	} else {
		l.out = &stream{to: os.Stdout}
	}
	l.metrics = newMetrics(reg)
	l.measureDisk()
	return l, nil
}

// Submitted hands a submitted record to the operating system. If that fails
// under on_failure: refuse, it returns the error and the record is never
// written. Under continue, the record is kept as in Ended.
func (l *Log) Submitted(s *Statement) error {
	done := l.unwritten.add(nil, "submitted "+s.ID)
	defer l.takeTurn(s)()
	line := statementLine(s, nil)
	if l.cfg.OnFailure == "continue" {
		l.writeOrKeep(maxPendingBytes, done, line)
		return nil
	}
	l.lock()
	defer l.unlock()
	err := l.writeInOrder(line)
	l.settle(done, err == nil)
	if err != nil {
		return fmt.Errorf("cannot write the audit log: %w", err)
	}
	return nil
}

// Refused writes both records of a statement that will never run, or keeps
// them as in Ended. Refusals may fill only half of that memory, so that a flood
// of them leaves room for the endings of queries that did run. done is as in
// Ended, and is given true only if both records were written.
func (l *Log) Refused(s *Statement, e *Ending, done func(written bool)) {
	done = l.unwritten.add(done, "submitted "+s.ID, "ended "+s.ID)
	defer l.takeTurn(s)()
	l.writeOrKeep(maxPendingBytes/2, done, statementLine(s, nil), statementLine(s, e))
}

// Ended writes an ended record. If that fails, the record is kept in bounded
// memory until the log recovers.
//
// done, unless nil, is called exactly once: with true when the record has been
// handed to the operating system, and with false when it is dropped. It runs
// before Ended returns or, for a kept record, inside any later call to the Log.
// So it must not block, nor take a lock that a caller of the Log may hold.
func (l *Log) Ended(s *Statement, e *Ending, done func(written bool)) {
	done = l.unwritten.add(done, "ended "+s.ID)
	defer l.takeTurn(s)()
	l.writeOrKeep(maxPendingBytes, done, statementLine(s, e))
}

// Admin writes an admin record, or keeps it as in Ended.
func (l *Log) Admin(c Change) {
	l.writeOrKeep(maxPendingBytes, l.unwritten.add(nil, "admin "+c.Action), changeLine(c))
}

// Hangs reports whether the log is stuck, on a pipe that nobody reads or a
// volume that does not answer. Every write waits behind that.
func (l *Log) Hangs() bool { return l.BusyFor() > hangsAfter }

// BusyFor is how long the call that is using the output has taken, or 0 if there is none.
func (l *Log) BusyFor() time.Duration {
	if since := l.lockedSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

// Run retries kept records, follows a file that was moved or deleted, applies
// retention and measures the disk, until ctx ends.
func (l *Log) Run(ctx context.Context) {
	retry := time.NewTicker(retryInterval)
	defer retry.Stop()
	retention := time.NewTicker(retentionInterval)
	defer retention.Stop()

	expiryFailing := l.expire(false)
	for {
		select {
		case <-ctx.Done():
			return
		case <-retry.C:
			l.catchUp()
			l.measureDisk()
		case <-retention.C:
			expiryFailing = l.expire(expiryFailing)
		}
	}
}

// Close tries the kept records once more and flushes the file to disk. Its
// error says how many records were lost. Later records count as dropped.
func (l *Log) Close() error {
	l.lock()
	defer l.unlock()
	if l.closed {
		return nil
	}
	err := l.writePending()
	if err != nil {
		err = fmt.Errorf("%d audit records were lost: %w", len(l.pending), err)
		l.drop(len(l.pending))
		for _, k := range l.pending {
			l.settle(k.done, false)
		}
		l.pending, l.pendingBytes = nil, 0
		l.metrics.pending.Set(0)
	}
	l.closed = true
	return errors.Join(err, l.out.close())
}

// takeTurn lets only one large statement at a time be encoded and written. A
// crowd of them would otherwise each hold its lines while it waits for the output.
func (l *Log) takeTurn(s *Statement) (end func()) {
	if len(s.SQL)+len(s.PreparedSQL) <= largeText {
		return func() {}
	}
	l.large.Lock()
	return l.large.Unlock
}

func (l *Log) lock() {
	l.mu.Lock()
	l.lockedSince.Store(new(time.Now()))
}

func (l *Log) unlock() {
	settled := l.settled
	l.settled = nil
	l.lockedSince.Store(nil)
	l.mu.Unlock()
	for _, o := range settled {
		o.done(o.written)
	}
}

func (l *Log) settle(done func(written bool), written bool) {
	if done != nil {
		l.settled = append(l.settled, outcome{done, written})
	}
}

func (l *Log) toFile() bool { return l.cfg.Path != "-" }

func (l *Log) writeOrKeep(limit int, done func(written bool), lines ...[]byte) {
	l.lock()
	defer l.unlock()
	for i, line := range lines {
		if l.writeInOrder(line) != nil {
			l.keep(limit, done, lines[i:])
			return
		}
	}
	l.settle(done, true)
}

// writeInOrder writes line after the kept ones, so that a statement's ended
// record never precedes its submitted one.
func (l *Log) writeInOrder(line []byte) error {
	if l.closed {
		return os.ErrClosed
	}
	if err := l.writePending(); err != nil {
		return err
	}
	if err := l.write(line); err != nil {
		return err
	}
	l.recovered()
	return nil
}

func (l *Log) writePending() error {
	for len(l.pending) > 0 {
		oldest := l.pending[0]
		if err := l.write(oldest.line); err != nil {
			return err
		}
		l.settle(oldest.done, true)
		l.pendingBytes -= len(oldest.line)
		l.pending[0] = kept{}
		l.pending = l.pending[1:]
		l.metrics.pending.Dec()
	}
	return nil
}

func (l *Log) write(line []byte) error {
	err := l.out.write(line)
	if err == nil {
		return nil
	}
	l.metrics.failures.Inc()
	if !l.failing {
		l.failing = true
		l.logger.Error("cannot write the audit log", "path", l.cfg.Path, "on_failure", l.cfg.OnFailure, "error", err)
	}
	return err
}

func (l *Log) recovered() {
	if l.failing {
		l.failing, l.dropping = false, false
		l.logger.Info("the audit log is being written again", "path", l.cfg.Path)
	}
}

// keep holds all of lines or none.
func (l *Log) keep(limit int, done func(written bool), lines [][]byte) {
	total := l.pendingBytes
	for _, line := range lines {
		total += len(line)
	}
	if l.closed || total > limit {
		l.drop(len(lines))
		l.settle(done, false)
		return
	}
	for _, line := range lines {
		l.pending = append(l.pending, kept{line: line})
	}
	l.pending[len(l.pending)-1].done, l.pendingBytes = done, total
	l.metrics.pending.Add(float64(len(lines)))
}

func (l *Log) drop(records int) {
	l.metrics.dropped.Add(float64(records))
	if !l.dropping {
		l.dropping = true
		l.logger.Error("dropping audit records that can be neither written nor kept", "path", l.cfg.Path)
	}
}

func (l *Log) catchUp() {
	l.lock()
	defer l.unlock()
	if l.closed {
		return
	}
	l.out.refresh()
	if len(l.pending) > 0 && l.writePending() == nil {
		l.recovered()
	}
}

// expire applies retention and reports whether that failed.
func (l *Log) expire(wasFailing bool) bool {
	if !l.toFile() || l.cfg.Retention == 0 {
		return false
	}
	deleted, err := deleteRotatedBefore(l.cfg.Path, time.Now().Add(-l.cfg.Retention))
	if len(deleted) > 0 {
		l.logger.Info("deleted audit files past their retention", "files", deleted)
	}
	if err != nil && !wasFailing {
		l.logger.Warn("cannot delete old audit files", "error", err)
	}
	return err != nil
}

func (l *Log) measureDisk() {
	if !l.toFile() {
		return
	}
	if free, size, err := diskSpace(l.cfg.Path); err == nil {
		l.metrics.diskFree.WithLabelValues().Set(free)
		l.metrics.diskSize.WithLabelValues().Set(size)
	}
}
