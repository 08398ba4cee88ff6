package redisconn

import "context"

// maxBulkCalls is few, because Redis serves nobody else while it copies a large value.
const maxBulkCalls = 2

// Bulk is a line of its own for calls that move large values.
type Bulk struct {
	conn  *Conn
	calls chan struct{}
}

// Bulk returns a new line. Its calls use the connections that Do leaves spare.
func (c *Conn) Bulk() *Bulk { return &Bulk{conn: c, calls: make(chan struct{}, maxBulkCalls)} }

// Do is Conn.Do, but no other call waits behind it, and its failure never
// marks Redis down: the size may be to blame.
func (b *Bulk) Do(ctx context.Context, use Use) error {
	select {
	case b.calls <- struct{}{}:
		defer func() { <-b.calls }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if !b.conn.Up() {
		return ErrUnavailable
	}
	call, cancel := within(ctx, timeoutsInLine*b.conn.timeout)
	defer cancel()
	return use(call, b.conn.client)
}
