package protocol

import (
	"strconv"
	"strings"
)

// Release is an engine's version, and the one place that knows how versions
// differ. A custom version name is taken for an old release.
type Release struct {
	trino int // zero for Presto
}

// ReleaseOf reads a version such as "429-e.1".
func ReleaseOf(engine Engine, version string) Release {
	if engine != Trino {
		return Release{}
	}
	return Release{trino: leadingNumber(version)}
}

func leadingNumber(version string) int {
	number, _ := strconv.Atoi(strings.TrimSuffix(version, strings.TrimLeft(version, "0123456789")))
	return number
}

// EngineOf reads "0.284-7d16178" as Presto and "434" as Trino, and is zero for
// a custom name. Releases 300 to 350, named PrestoSQL, speak Presto's dialect.
func EngineOf(version string) Engine {
	switch number := leadingNumber(version); {
	case strings.HasPrefix(version, "0.") || number >= 300 && number <= 350:
		return Presto
	case number > 350 && number < 1000:
		return Trino
	}
	return ""
}

// TakesHeartbeats reports whether a HEAD on a nextUri is safe. Older engines take it for a GET and skip a page.
func (r Release) TakesHeartbeats() bool { return r.trino >= 475 }

// HasQueryStates reports whether /v1/queryState is known to be served.
func (r Release) HasQueryStates() bool { return r.trino <= 476 }

// HasNewUI reports whether /ui/ is one page that names a query in its fragment
// and logs in with JSON. The earlier pages are then under /ui/legacy/.
func (r Release) HasNewUI() bool { return r.trino >= 483 }

// NodesMetrics are the names that Trino's count of active nodes has had, oldest first.
func NodesMetrics() []string {
	return []string{"trino_metadata_name_DiscoveryNodeManager_ActiveNodeCount", "trino_node_name_CoordinatorNodeManager_ActiveNodeCount"}
}
