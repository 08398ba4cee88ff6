package sessions

import (
	"encoding/binary"
	"errors"
)

// A token is its format and its flags, a byte each, and then:
//
//	with flagTransaction  the transaction's digest
//	with flagSession      the digests of user, principal and name; the version,
//	                      8 bytes; the principal and the catalog, each after a
//	                      length byte; to the end, sent values of 8 bytes each
const (
	tokenFormat   = 1
	maxTokenText  = 80
	maxSentValues = 56
)

const (
	flagTransaction = 1 << iota
	flagPinned
	flagSession
	flagUnclaimed
	flagPartial
)

var errToken = errors.New("sessions: the token is damaged, or was made by a newer release")

// token is what a statement's pages need to know of its request, since polls
// carry no session headers.
type token struct {
	transaction digest // zero outside a transaction
	pinned      bool

	session   sessionKey // zero with no session
	unclaimed bool       // named by a cookie issued with this statement
	version   int64
	principal string // for display, so it may be cut short
	catalog   string // in which the statement runs; dropped if too long
	sent      []sentValue
	partial   bool // sent lacks some of what the client sent
}

// sentValue says what the client sent for a slot.
type sentValue struct{ slot, value fingerprint }

func (t *token) hasSession() bool     { return t.session != sessionKey{} }
func (t *token) hasTransaction() bool { return t.transaction != digest{} }

// before returns what the client sent for a slot, or fallback if that did not fit.
func (t *token) before(s slot, fallback fingerprint) fingerprint {
	id := s.id()
	for _, sent := range t.sent {
		if sent.slot == id {
			return sent.value
		}
	}
	if t.partial {
		return fallback
	}
	return 0
}

func (t *token) encode() []byte {
	if !t.hasSession() && !t.hasTransaction() {
		return nil
	}
	flags := flagIf(t.hasTransaction(), flagTransaction) | flagIf(t.pinned, flagPinned) |
		flagIf(t.hasSession(), flagSession) | flagIf(t.unclaimed, flagUnclaimed) |
		flagIf(t.partial || len(t.sent) > maxSentValues, flagPartial)
	data := []byte{tokenFormat, flags}
	if t.hasTransaction() {
		data = append(data, t.transaction[:]...)
	}
	if !t.hasSession() {
		return data
	}
	for _, d := range []digest{t.session.user, t.session.principal, t.session.name} {
		data = append(data, d[:]...)
	}
	data = binary.BigEndian.AppendUint64(data, uint64(t.version))
	catalog := t.catalog
	if len(catalog) > maxTokenText {
		catalog = ""
	}
	for _, text := range []string{t.principal[:min(len(t.principal), maxTokenText)], catalog} {
		data = append(append(data, byte(len(text))), text...)
	}
	for _, sent := range t.sent[:min(len(t.sent), maxSentValues)] {
		data = binary.BigEndian.AppendUint32(data, uint32(sent.slot))
		data = binary.BigEndian.AppendUint32(data, uint32(sent.value))
	}
	return data
}

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

func decodeToken(data []byte) (token, error) {
	if len(data) == 0 {
		return token{}, nil
	}
	r := tokenReader{rest: data}
	format, flags := r.take(1)[0], r.take(1)[0]
	t := token{pinned: flags&flagPinned != 0, unclaimed: flags&flagUnclaimed != 0, partial: flags&flagPartial != 0}
	if flags&flagTransaction != 0 {
		t.transaction = r.digest()
	}
	if flags&flagSession != 0 {
		t.session = sessionKey{user: r.digest(), principal: r.digest(), name: r.digest()}
		t.version = int64(binary.BigEndian.Uint64(r.take(8)))
		t.principal, t.catalog = r.text(), r.text()
		for len(r.rest) > 0 {
			t.sent = append(t.sent, sentValue{r.fingerprint(), r.fingerprint()})
		}
	}
	if format != tokenFormat || r.short || len(r.rest) > 0 {
		return token{}, errToken
	}
	return t, nil
}

// tokenReader reads zeros past the end, and remembers having done so.
type tokenReader struct {
	rest  []byte
	short bool
}

func (r *tokenReader) take(n int) []byte {
	if n > len(r.rest) {
		r.rest, r.short = nil, true
		return make([]byte, n)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *tokenReader) digest() digest { return digest(r.take(len(digest{}))) }
func (r *tokenReader) text() string   { return string(r.take(int(r.take(1)[0]))) }
func (r *tokenReader) fingerprint() fingerprint {
	return fingerprint(binary.BigEndian.Uint32(r.take(4)))
}
