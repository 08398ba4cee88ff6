// Package webui puts each coordinator's web pages at an address of their own on
// the gateway, so that every browser tab says which cluster it shows.
package webui

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/presto-gateway/gateway/internal/protocol"
)

// root begins a cluster's address. It is under /ui, so that whatever guards
// the pages in front of the gateway guards these too.
const root = "/ui/@"

// Root is the address of a cluster's pages, without the final slash.
func Root(cluster string) string { return root + cluster }

// Address returns where the gateway serves a coordinator's path, which may have parameters.
func Address(cluster, target string) string {
	if rest, ok := strings.CutPrefix(target, "/ui"); ok && (rest == "" || strings.ContainsAny(rest[:1], "/?#")) {
		return Root(cluster) + "/" + strings.TrimPrefix(rest, "/")
	}
	return Root(cluster) + target
}

// Split undoes Address. The cluster is empty for a path that names none.
func Split(path string) (cluster, rest string) {
	named, ok := strings.CutPrefix(path, root)
	if !ok {
		return "", path
	}
	cluster, _, _ = strings.Cut(named, "/")
	if rest = named[len(cluster):]; strings.HasPrefix(rest, "/v1/") {
		return cluster, rest
	}
	return cluster, "/ui" + rest
}

// QueryPage is the address of a query's page. Without a cluster it leads there while the gateway knows the query.
func QueryPage(cluster, id string) string {
	if cluster == "" {
		return protocol.InfoPath + "?" + id
	}
	return Root(cluster) + "/query.html?" + id
}

// MovedPage returns where a release with the new UI has a query's page of the old one, or "".
func MovedPage(path, id string) string {
	switch path {
	case protocol.InfoPath:
		return "/ui/#/queries/" + id
	case "/ui/plan.html", "/ui/stage.html", "/ui/timeline.html":
		return "/ui/legacy" + strings.TrimPrefix(path, "/ui") + "?" + id
	}
	return ""
}

var (
	logins = regexp.MustCompile(`^/ui/(preview/)?(auth/|legacy/)?login$`)
	kills  = regexp.MustCompile(`^/ui/api/query/\w+/(killed|preempted)$`)
)

// Serves reports whether a request under /ui/ may reach a coordinator. Those
// that change something are listed, so that no route of a later release can submit SQL.
func Serves(method, path string) bool {
	switch method {
	case http.MethodGet, http.MethodHead:
		return !strings.HasPrefix(path, "/ui/api/statement")
	case http.MethodPost:
		return logins.MatchString(path)
	case http.MethodPut:
		return kills.MatchString(path)
	}
	return false
}
