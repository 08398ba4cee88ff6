package compat_test

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

const user, password, probePassword = "ana", "ana-password", "probe-password"

// release is a version of an engine.
type release struct {
	engine  lab.Engine
	version string
	spools  bool // it comes from drivers/java/pom.xml, not from the lab, and takes heartbeats too
	newest  bool // it is lab.Newest, which knows no passwords, and only the main clients run on it
}

func releases() []release {
	return []release{
		{engine: lab.Presto, version: "0.284"},
		{engine: lab.Presto, version: lab.NewestVersion(lab.Presto), newest: true},
		{engine: lab.Trino, version: "434"},
		{engine: lab.Trino, version: "476", spools: true},
		{engine: lab.Trino, version: lab.NewestVersion(lab.Trino), newest: true},
	}
}

func (r release) name() string { return r.engine.Title() + " " + r.version }

// server is a coordinator that asks for passwords on its HTTPS port, and for none on its HTTP port.
type server struct {
	release
	*lab.Coordinator
	ca      *lab.CA
	endless string // a statement that runs until it is cancelled
}

func startServer(t *testing.T, r release) *server {
	s := &server{release: r, ca: lab.NewCA(t)}
	options := lab.CoordinatorOptions{
		CA:         s.ca,
		Passwords:  map[string]string{user: password, "gateway": probePassword},
		Properties: map[string]string{},
	}
	if r.engine == lab.Trino {
		options.Properties["http-server.authentication.allow-insecure-over-http"] = "true"
	}
	if r.spools {
		addSpooling(t, &options)
	}
	if r.newest {
		options = lab.CoordinatorOptions{Release: lab.Newest(t, r.engine)}
	}
	s.Coordinator = lab.StartCoordinator(t, r.engine, options)

	nodes, err := s.Client(t).Run(t.Context(), "SELECT node_version FROM system.runtime.nodes")
	require.NoError(t, err)
	require.Contains(t, nodes.Rows[0][0], r.version)

	if r.spools || r.newest { // it has no blackhole catalog
		s.endless = "SELECT max(a + b + c) FROM " + numbers("a", 10_000) + ", " + numbers("b", 10_000) + ", " + numbers("c", 10_000)
	} else {
		s.endless = "SELECT count(*) FROM " + s.SlowTable(t, 3600)
	}
	return s
}

func addSpooling(t *testing.T, options *lab.CoordinatorOptions) {
	options.Release = &lab.Release{
		Home: filepath.Join(installed(), "java", "trino-server"),
		Java: filepath.Join(installed(), "runtimes", "env", "bin", "java"),
	}
	options.Plugins = []string{"spooling-filesystem"}
	options.Properties["protocol.spooling.enabled"] = "true"
	options.Properties["protocol.spooling.shared-secret-key"] = base64.StdEncoding.EncodeToString(make([]byte, 32))
	options.Properties["protocol.spooling.retrieval-mode"] = "coordinator_proxy" // so segments pass through the gateway
	options.Properties["protocol.spooling.inlining.max-size"] = "128kB"
	options.Properties["protocol.spooling.initial-segment-size"] = "128kB"
	options.Properties["protocol.spooling.max-segment-size"] = "256kB"
	options.Files = map[string]string{
		"etc/catalog/.keep": "",
		"etc/spooling-manager.properties": `spooling-manager.name=filesystem
fs.s3.enabled=true
fs.location=s3://spool/
fs.segment.encryption=false
fs.segment.pruning.enabled=false
s3.endpoint=` + startBucket(t) + `
s3.region=local
s3.path-style-access=true
s3.aws-access-key=test
s3.aws-secret-key=test
`,
	}
}

// startBucket serves as much of S3 as spooling uses.
func startBucket(t *testing.T) (url string) {
	var objects sync.Map
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Method {
		case http.MethodPut:
			body := io.Reader(r.Body)
			if strings.HasPrefix(r.Header.Get("X-Amz-Content-Sha256"), "STREAMING-") {
				body = httputil.NewChunkedReader(body)
			}
			object, err := io.ReadAll(body)
			assert.NoError(t, err)
			objects.Store(r.URL.Path, object)
		case http.MethodDelete:
			objects.Delete(r.URL.Path)
			w.WriteHeader(http.StatusNoContent)
		default:
			if object, ok := objects.Load(r.URL.Path); ok {
				http.ServeContent(w, r, "", time.Now(), bytes.NewReader(object.([]byte)))
			} else {
				http.NotFound(w, r)
			}
		}
	}))
	t.Cleanup(bucket.Close)
	return bucket.URL
}
