package sessions

import (
	"bytes"
	"context"
	"sync"
	"time"
)

const (
	// maxMemory bounds what the in-process store holds.
	maxMemory = 256 << 20
	// recordOverhead is a generous share of the maps for one session or pin.
	recordOverhead = 512
)

// memoryStore is the store of a gateway without Redis.
type memoryStore struct {
	mu       sync.Mutex
	free     int // bytes
	sessions map[owner]map[digest]memorySession
	pins     map[digest]memoryPin
}

type owner struct{ user, principal digest }

func (k sessionKey) owner() owner { return owner{k.user, k.principal} }

type memorySession struct {
	data      []byte
	unclaimed bool
	expires   time.Time
}

type memoryPin struct {
	cluster string // "" once ended
	expires time.Time
}

func newMemoryStore(capacity int) *memoryStore {
	return &memoryStore{free: capacity, sessions: map[owner]map[digest]memorySession{}, pins: map[digest]memoryPin{}}
}

func (s *memoryStore) load(_ context.Context, key sessionKey) (stored []byte, claimed int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stored = s.live(key); stored != nil {
		return stored, 0, nil
	}
	s.expire(key.owner())
	for _, session := range s.sessions[key.owner()] {
		if !session.unclaimed {
			claimed++
		}
	}
	return nil, claimed, nil
}

func (s *memoryStore) swap(_ context.Context, key sessionKey, w write) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !bytes.Equal(s.live(key), w.old) {
		return errConflict
	}
	growth := len(w.new) - len(w.old)
	if w.old == nil {
		if !s.makeRoom(key.owner(), w.maxSessions) {
			return errTooManySessions
		}
		growth += recordOverhead
	}
	if growth > max(s.free, 0) {
		return errMemoryFull
	}
	s.free -= growth
	session := memorySession{data: w.new, unclaimed: w.unclaimed, expires: time.Now().Add(w.ttl)}
	s.sessions[key.owner()] = with(s.sessions[key.owner()], key.name, session)
	return nil
}

func (s *memoryStore) remove(_ context.Context, key sessionKey) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.live(key) != nil
	if found {
		s.drop(key.owner(), key.name)
	}
	return found, nil
}

func (s *memoryStore) principals(_ context.Context, user digest) ([]digest, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var principals []digest
	for o := range s.sessions {
		if o.user == user {
			principals = append(principals, o.principal)
		}
	}
	return principals, nil
}

func (s *memoryStore) pin(_ context.Context, transaction digest) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pin, _ := s.livePin(transaction)
	return pin.cluster, nil
}

func (s *memoryStore) keepPin(_ context.Context, transaction digest, cluster string, ttl time.Duration) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch pin, known := s.livePin(transaction); {
	case known && pin.cluster == "":
		return false, nil
	case known:
		cluster = pin.cluster
	case s.free < recordOverhead:
		return false, errMemoryFull
	}
	s.putPin(transaction, cluster, ttl)
	return true, nil
}

func (s *memoryStore) endPin(_ context.Context, transaction digest, ttl time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.pins[transaction]; known || s.free >= recordOverhead {
		s.putPin(transaction, "", ttl)
	}
	return nil
}

func (s *memoryStore) countPins(context.Context) (map[string]int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts, now := map[string]int{}, time.Now()
	for _, pin := range s.pins {
		if pin.cluster != "" && pin.expires.After(now) {
			counts[pin.cluster]++
		}
	}
	return counts, nil
}

func (s *memoryStore) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for o := range s.sessions {
		s.expire(o)
	}
	now := time.Now()
	for transaction, pin := range s.pins {
		if !pin.expires.After(now) {
			delete(s.pins, transaction)
			s.free += recordOverhead
		}
	}
}

// The methods below need the lock held.

func (s *memoryStore) live(key sessionKey) []byte {
	if session := s.sessions[key.owner()][key.name]; session.expires.After(time.Now()) {
		return session.data
	}
	return nil
}

func (s *memoryStore) expire(o owner) {
	now := time.Now()
	for name, session := range s.sessions[o] {
		if !session.expires.After(now) {
			s.drop(o, name)
		}
	}
}

// makeRoom reports whether the owner may have one more session.
func (s *memoryStore) makeRoom(o owner, limit int) bool {
	s.expire(o)
	for len(s.sessions[o]) >= limit {
		var oldest digest
		var expires time.Time
		for name, session := range s.sessions[o] {
			if session.unclaimed && (expires.IsZero() || session.expires.Before(expires)) {
				oldest, expires = name, session.expires
			}
		}
		if expires.IsZero() {
			return false
		}
		s.drop(o, oldest)
	}
	return true
}

func (s *memoryStore) drop(o owner, name digest) {
	s.free += len(s.sessions[o][name].data) + recordOverhead
	delete(s.sessions[o], name)
	if len(s.sessions[o]) == 0 {
		delete(s.sessions, o)
	}
}

func (s *memoryStore) livePin(transaction digest) (memoryPin, bool) {
	if pin := s.pins[transaction]; pin.expires.After(time.Now()) {
		return pin, true
	}
	return memoryPin{}, false
}

func (s *memoryStore) putPin(transaction digest, cluster string, ttl time.Duration) {
	if _, known := s.pins[transaction]; !known {
		s.free -= recordOverhead
	}
	s.pins[transaction] = memoryPin{cluster: cluster, expires: time.Now().Add(ttl)}
}
