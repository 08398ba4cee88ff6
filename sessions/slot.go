package sessions

import (
	"crypto/sha256"
	"encoding/binary"
	"net/url"
	"strings"
)

// kind is a sort of session state. Its text is part of the stored format.
type kind string

const (
	catalogKind       kind = "catalog"
	schemaKind        kind = "schema"
	pathKind          kind = "path"
	userKind          kind = "authorization_user"
	originalRolesKind kind = "original_roles"
	transactionKind   kind = "transaction"
	roleKind          kind = "role"
	propertyKind      kind = "property"
	preparedKind      kind = "prepared"
	functionKind      kind = "function"
)

// kinds lists every kind, in the order in which a token makes room for them.
func kinds() []kind {
	return []kind{
		catalogKind, schemaKind, pathKind, userKind, originalRolesKind, transactionKind,
		roleKind, propertyKind, preparedKind, functionKind,
	}
}

// requestField names the request header that carries the kind, less its prefix.
func (k kind) requestField() string {
	switch k {
	case catalogKind:
		return "Catalog"
	case schemaKind:
		return "Schema"
	case pathKind:
		return "Path"
	case userKind:
		return "User"
	case originalRolesKind:
		return "Original-Roles"
	case transactionKind:
		return "Transaction-Id"
	case roleKind:
		return "Role"
	case propertyKind:
		return "Session"
	case preparedKind:
		return "Prepared-Statement"
	default:
		return "Session-Function"
	}
}

// isList reports whether the kind's headers hold form-encoded name=value items.
func (k kind) isList() bool {
	return k == roleKind || k == propertyKind || k == preparedKind || k == functionKind
}

// encodesNames reports whether the names of the items are form-encoded too.
func (k kind) encodesNames() bool { return k == preparedKind || k == functionKind }

// slot is one thing that a session can hold: its catalog, say, or one property.
type slot struct {
	kind kind
	name string // of a list's item, decoded
}

// parseItem splits a list's name=value. The value stays encoded.
func parseItem(k kind, item string) (s slot, value string, ok bool) {
	name, value, ok := strings.Cut(item, "=")
	if name = strings.TrimSpace(name); k.encodesNames() {
		name = formDecode(name)
	}
	return slot{k, name}, strings.TrimSpace(value), ok
}

// item is the reverse of parseItem.
func (s slot) item(value string) string {
	if s.kind.encodesNames() {
		return url.QueryEscape(s.name) + "=" + value
	}
	return s.name + "=" + value
}

// plain undoes a value's encoding, in which clients differ: + or %20 for a space.
func (s slot) plain(value string) string {
	if s.kind.isList() {
		return formDecode(value)
	}
	return value
}

func formDecode(text string) string {
	if decoded, err := url.QueryUnescape(text); err == nil {
		return decoded
	}
	return text
}

// fingerprint is a short digest, for telling apart the values that one client
// gives one slot. Zero stands for no value.
type fingerprint uint32

func fingerprintOf(text string) fingerprint {
	sum := sha256.Sum256([]byte(text))
	return fingerprint(max(1, binary.BigEndian.Uint32(sum[:])))
}

func (s slot) id() fingerprint { return fingerprintOf(string(s.kind) + ":" + s.name) }

func (s slot) fingerprint(value string) fingerprint { return fingerprintOf(s.plain(value)) }
