package proxy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/valyala/fasthttp"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/internal/query"
	"github.com/presto-gateway/gateway/internal/queue"
	"github.com/presto-gateway/gateway/internal/secret"
	"github.com/presto-gateway/gateway/routing"
)

const (
	// maxNameSize bounds a user's or principal's name, which travels in URLs and keys.
	maxNameSize = 512
	// A coordinator's acceptance of a caller is remembered for knownFor.
	knownFor        = time.Minute
	maxKnownCallers = 20_000
	// credentialProbe is a query that no coordinator has: it answers 410 to a
	// caller whom it accepts, and 401 to others.
	credentialProbe = protocol.QueryPath + "20000101_000000_00000_aaaaa"
)

// caller is who a request says it is from. Only a coordinator can verify it.
type caller struct {
	user, originalUser, principal string // as text
}

// login is the user before any SET SESSION AUTHORIZATION.
func (who caller) login() string { return cmp.Or(who.originalUser, who.user) }

// readCaller sets the call's dialect, and reads the identity in h. It refuses
// conflicting claims, of which a coordinator might believe another than we do.
func (c *call) readCaller(h http.Header) (caller, error) {
	c.dialect = c.dialectOf(h)
	only := func(what string, values ...[]string) (string, error) {
		all := slices.Compact(slices.Concat(values...))
		if len(all) > 1 {
			return "", fmt.Errorf("it has conflicting %s headers; send one", what)
		}
		return cmp.Or(all...), nil
	}
	user, userErr := only("user", h[protocol.Presto.Header("User")], h[protocol.Trino.Header("User")])
	original, originalErr := only("original user", h[c.dialect.Header("Original-User")])
	authorization, authorizationErr := only("Authorization", h["Authorization"])
	who := caller{originalUser: protocol.HeaderText(original), principal: protocol.Principal(authorization, c.cfg.Identity.TokenClaim)}
	who.user = cmp.Or(protocol.HeaderText(user), who.principal)
	if max(len(who.user), len(who.originalUser), len(who.principal)) > maxNameSize {
		return who, fmt.Errorf("its user's name is over %d bytes", maxNameSize)
	}
	return who, errors.Join(userErr, originalErr, authorizationErr)
}

func (c *call) dialectOf(h http.Header) protocol.Engine {
	if dialect := protocol.DialectOf(h); dialect != "" {
		return dialect
	}
	return c.router.DefaultDialect()
}

type credentialDigest = [secret.SignatureSize]byte

// digestOf identifies a caller's credentials for one group, whose clusters are
// taken to authenticate alike.
func (c *call) digestOf(h http.Header, who caller, group string) credentialDigest {
	return c.keys.Sign(fmt.Appendf(nil, "credentials %q %q %q %q", group, who.login(), h.Get("Authorization"), h.Get("Cookie")))
}

// knownCallers remembers whose credentials a coordinator has lately accepted.
type knownCallers struct {
	seen *lru.Cache[credentialDigest, time.Time]
}

func newKnownCallers() *knownCallers {
	seen, _ := lru.New[credentialDigest, time.Time](maxKnownCallers) // fails only for a size below one
	return &knownCallers{seen: seen}
}

func (k *knownCallers) accept(digest credentialDigest) { k.seen.Add(digest, time.Now()) }

func (k *knownCallers) knows(digest credentialDigest) bool {
	at, ok := k.seen.Get(digest)
	return ok && time.Since(at) < knownFor
}

// verdict is what coordinators make of a caller's credentials.
type verdict int

const (
	unchecked verdict = iota // none could be asked
	accepted
	refused  // and the client has been sent the refusal
	stranger // the query in question is another's
)

const cannotCheck = "No coordinator can be reached to check your credentials. Try again later."

// checkOwner tells whether the caller submitted a query, and has valid credentials.
func (c *call) checkOwner(rec *queue.Record, who caller, h http.Header) verdict {
	owner := query.Describe(rec)
	if who.principal != owner.Principal || (!strings.EqualFold(who.user, owner.User) && (who.user == "" || !strings.EqualFold(who.user, owner.OriginalUser))) {
		return stranger
	}
	digest := c.digestOf(h, who, owner.Group)
	if bytes.Equal(digest[:], owner.Credential) {
		return accepted
	}
	if who.principal == "" && h.Get("Authorization") != "" {
		return stranger // a coordinator would tell that they are valid, but not whose they are
	}
	return c.checkCaller(h, digest, c.router.Peek(owner.Group, owner.Dialect, owner.User).Clusters)
}

// checkCaller asks the first of clusters that answers whether it accepts the credentials in h.
func (c *call) checkCaller(h http.Header, digest credentialDigest, clusters []*routing.Cluster) verdict {
	if c.callers.knows(digest) {
		return accepted
	}
	for _, cluster := range clusters {
		if time.Now().After(c.lastAttempt()) {
			break
		}
		c.speakTo(cluster)
		req := c.newRequest(cluster, http.MethodGet, credentialProbe, headersOf(h))
		reply, err := c.exchange(cluster, req, c.answerBy())
		fasthttp.ReleaseRequest(req)
		if err != nil {
			continue
		}
		switch reply.Header.StatusCode() {
		case http.StatusUnauthorized, http.StatusForbidden:
			c.pass(reply, cluster)
			return refused
		case http.StatusGone, http.StatusNotFound:
			reply.Discard()
			c.callers.accept(digest)
			return accepted
		}
		reply.Discard()
	}
	return unchecked
}
