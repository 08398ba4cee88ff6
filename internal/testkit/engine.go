// Package testkit holds what the test helpers below it share: lab starts real servers,
// scripted imitates a coordinator, and client speaks to either.
//
// None of them uses the gateway's own protocol code, so they can judge it.
package testkit

// Engine is a SQL engine and its dialect of the client protocol.
type Engine string

// The engines, named as in the gateway's configuration.
const (
	Presto Engine = "presto"
	Trino  Engine = "trino"
)

// Engines returns both engines, for tests that run on each.
func Engines() []Engine { return []Engine{Presto, Trino} }

// Title returns "Presto" or "Trino".
func (e Engine) Title() string {
	if e == Presto {
		return "Presto"
	}
	return "Trino"
}

// Header returns the full name of a protocol header: "User" becomes "X-Trino-User".
func (e Engine) Header(name string) string { return "X-" + e.Title() + "-" + name }
