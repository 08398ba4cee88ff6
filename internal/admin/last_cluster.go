package admin

import (
	"maps"
	"slices"

	"github.com/presto-gateway/gateway/internal/protocol"
)

// dependents are a group's clients of one dialect, for whom only one cluster is left.
type dependents struct {
	Group    string          `json:"group"`
	Dialect  protocol.Engine `json:"dialect"`
	Fallback string          `json:"fallback,omitempty"` // the group that would take them without it
}

// dependentsByCluster asks the router, so engines, translation and fallbacks count as they do for a query.
func (a *api) dependentsByCluster() map[string][]dependents {
	groups, found := a.Config().Routing.Groups, map[string][]dependents{}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		for _, dialect := range []protocol.Engine{protocol.Presto, protocol.Trino} {
			usable := a.Router.Peek(group, dialect, "").Clusters
			if len(usable) != 1 {
				continue
			}
			last, d := usable[0], dependents{Group: group, Dialect: dialect}
			if next := a.Router.Peek(groups[last.Config().Group].Fallback, dialect, "").Clusters; len(next) > 0 {
				d.Fallback = next[0].Config().Group
			}
			found[last.Name()] = append(found[last.Name()], d)
		}
	}
	return found
}
