package routing

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/presto-gateway/gateway/internal/config"
)

const (
	leastLoaded  = "least_loaded"
	userAffinity = "user_affinity"
)

// group is a set of interchangeable clusters and the strategy that orders them.
type group struct {
	config.Group
	name    string
	members []*member
	chain   []*group // itself, its fallback, that one's fallback, …

	mu sync.Mutex // guards the members' credit
}

type member struct {
	*Cluster
	weight int
	credit int // of smooth weighted round robin
}

func newGroups(cfg *config.Config, clusters []*Cluster) map[string]*group {
	groups := make(map[string]*group, len(cfg.Routing.Groups))
	for name, conf := range cfg.Routing.Groups {
		g := &group{Group: conf, name: name}
		for _, c := range clusters {
			if c.Config().Group == name {
				g.members = append(g.members, &member{Cluster: c, weight: c.Config().Weight})
			}
		}
		groups[name] = g
	}
	for _, g := range groups {
		for next := g; next != nil && !slices.Contains(g.chain, next); next = groups[next.Fallback] {
			g.chain = append(g.chain, next)
		}
	}
	return groups
}

// order sorts candidates, best first. least_loaded takes turns like
// round_robin, so that equally loaded clusters share the work.
func (g *group) order(candidates []*member, user string, advance bool) {
	if len(candidates) < 2 {
		return
	}
	if g.Strategy == userAffinity {
		orderByAffinity(candidates, strings.ToLower(user))
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	slices.SortStableFunc(candidates, func(a, b *member) int { return cmp.Compare(b.credit+b.weight, a.credit+a.weight) })
	if advance {
		for _, m := range candidates {
			m.credit += m.weight
			candidates[0].credit -= m.weight
		}
	}
}

// orderByAffinity is weighted rendezvous hashing. A cluster's score depends on
// no other cluster, so losing one moves only its own users.
func orderByAffinity(candidates []*member, user string) {
	scores := make(map[*member]float64, len(candidates))
	for _, m := range candidates {
		digest := sha256.Sum256([]byte(m.name + "\x00" + user))
		uniform := (float64(binary.BigEndian.Uint64(digest[:])>>12) + 0.5) / (1 << 52) // in (0, 1)
		scores[m] = -float64(m.weight) / math.Log(uniform)
	}
	slices.SortStableFunc(candidates, func(a, b *member) int { return cmp.Compare(scores[b], scores[a]) })
}
