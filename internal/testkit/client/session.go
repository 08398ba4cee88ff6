package client

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/presto-gateway/gateway/internal/testkit"
)

// session is the state of a client that honours every session response header.
type session struct {
	engine testkit.Engine

	mu     sync.Mutex
	header http.Header // replaces the configured header of the same name; no values removes it
}

// listHeader is a request header of name=value entries, and the response headers that change it.
type listHeader struct{ request, add, remove string }

func listHeaders() []listHeader {
	return []listHeader{
		{"Session", "Set-Session", "Clear-Session"},
		{"Role", "Set-Role", ""},
		{"Prepared-Statement", "Added-Prepare", "Deallocated-Prepare"},
		{"Session-Function", "Added-Session-Functions", "Removed-Session-Function"},
	}
}

func newSession(engine testkit.Engine, initial http.Header) *session {
	s := &session{engine: engine, header: http.Header{}}
	s.header.Set(engine.Header("Transaction-Id"), "NONE")
	for _, list := range listHeaders() {
		name := engine.Header(list.request)
		for _, line := range initial.Values(name) {
			s.header[name] = append(s.header[name], strings.Split(line, ",")...)
		}
	}
	return s
}

func (s *session) apply(request http.Header) {
	s.mu.Lock()
	defer s.mu.Unlock()
	user := s.engine.Header("User")
	if s.header.Get(user) != "" {
		request.Set(s.engine.Header("Original-User"), request.Get(user))
	}
	for name, values := range s.header {
		request.Del(name)
		if len(values) > 0 {
			request.Set(name, strings.Join(values, ","))
		}
	}
}

func (s *session) update(response http.Header) {
	s.mu.Lock()
	defer s.mu.Unlock()
	full := s.engine.Header
	for from, to := range map[string]string{
		"Set-Catalog":            "Catalog",
		"Set-Schema":             "Schema",
		"Set-Path":               "Path",
		"Set-Authorization-User": "User",
		"Set-Original-Roles":     "Original-Roles",
		"Started-Transaction-Id": "Transaction-Id",
	} {
		if values := response.Values(full(from)); len(values) > 0 {
			s.header[full(to)] = values
		}
	}
	if response.Get(full("Clear-Transaction-Id")) != "" {
		s.header.Set(full("Transaction-Id"), "NONE")
	}
	if response.Get(full("Reset-Authorization-User")) != "" {
		s.header.Del(full("User"))
		s.header.Del(full("Original-Roles"))
	}
	for _, list := range listHeaders() {
		name := full(list.request)
		for _, entry := range response.Values(full(list.add)) {
			s.header[name] = append(without(s.header[name], entry), entry)
		}
		for _, key := range response.Values(full(list.remove)) {
			s.header[name] = without(s.header[name], key)
		}
	}
}

// without drops the entries that have the same name as entry.
func without(entries []string, entry string) []string {
	key, _, _ := strings.Cut(entry, "=")
	return slices.DeleteFunc(entries, func(e string) bool { return strings.HasPrefix(strings.TrimSpace(e), key+"=") })
}
