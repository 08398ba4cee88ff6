package lab

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const kubernetesPatience = 3 * time.Minute

// Kubernetes is an API server with its etcd, both killed when the test ends. It validates and stores
// objects. It has no controllers and no nodes, so it runs no pods.
type Kubernetes struct {
	// Kubeconfig is the path of a file that signs in as an administrator.
	Kubeconfig string

	url, token string
	client     *http.Client
}

// StartKubernetes starts an API server with further arguments, such as "--feature-gates=…".
func StartKubernetes(t testing.TB, args ...string) *Kubernetes {
	t.Helper()
	Slow(t)
	bin := filepath.Join(deployBundle().require(t), "bin")
	start := func(ready func(context.Context) error, program string, args ...string) {
		p, err := startProcess(t.TempDir(), filepath.Join(bin, program), args...)
		require.NoError(t, err)
		t.Cleanup(p.kill)
		require.NoError(t, p.await(t.Context(), kubernetesPatience, ready))
	}
	write := func(text string) string {
		path := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}

	etcd, peer := freeAddr(t), "http://"+freeAddr(t)
	start(func(ctx context.Context) error { return dial(ctx, etcd) }, "etcd", "--unsafe-no-fsync",
		"--listen-client-urls=http://"+etcd, "--advertise-client-urls=http://"+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)

	ca, addr := NewCA(t), freeAddr(t)
	cert := ca.Server()
	k := &Kubernetes{url: "https://" + addr, token: rand.Text(), client: &http.Client{Transport: &http.Transport{TLSClientConfig: ca.ClientConfig()}}}
	t.Cleanup(k.client.CloseIdleConnections)
	ready := func(ctx context.Context) error {
		_, err := k.Do(ctx, http.MethodGet, "/readyz", "")
		return err
	}
	start(ready, "kube-apiserver", append([]string{
		"--etcd-servers=http://" + etcd, "--bind-address=127.0.0.1", "--secure-port=" + portOf(addr),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/16",
		"--tls-cert-file=" + cert.CertFile, "--tls-private-key-file=" + cert.KeyFile,
		"--token-auth-file=" + write(k.token+",admin,admin,system:masters\n"), "--authorization-mode=RBAC",
		"--service-account-issuer=" + k.url, "--service-account-key-file=" + cert.CertFile, "--service-account-signing-key-file=" + cert.KeyFile,
	}, args...)...)

	k.Kubeconfig = write(fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: admin}}]
clusters: [{name: lab, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: admin, user: {token: %q}}]
`, k.url, ca.File, k.token))
	return k
}

// Do sends JSON, which for PATCH is a merge patch, and returns the answer. A refusal is an error.
func (k *Kubernetes) Do(ctx context.Context, method, path, body string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, k.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+k.token)
	req.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	resp, err := k.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, answer)
	}
	return answer, err
}
