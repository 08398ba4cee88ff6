package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

// firstRelease is the commit of the oldest chart and gateway that an upgrade may start from.
const firstRelease = "e2e9087841523450a06a00a3b7af9ca48fbe4ee2"

// releasedSource returns a folder with the files of firstRelease.
func releasedSource(t *testing.T) string {
	lab.RequireReal(t)
	if err := exec.Command("git", "cat-file", "-e", firstRelease).Run(); err != nil {
		t.Skip("this copy of the repository lacks commit " + firstRelease)
	}
	dir := t.TempDir()
	archive := filepath.Join(dir, "source.tar")
	run(t, repository, nil, "git", "archive", "-o", archive, firstRelease)
	run(t, dir, nil, "tar", "-xf", archive)
	return dir
}

// cluster is a real API server that knows ServiceMonitors.
type cluster struct {
	*lab.Kubernetes
	namespaces atomic.Int32
}

func startCluster(t *testing.T, args ...string) *cluster {
	c := &cluster{Kubernetes: lab.StartKubernetes(t, args...)}
	_, err := c.Do(t.Context(), http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `{
		"metadata": {"name": "servicemonitors.monitoring.coreos.com"},
		"spec": {
			"group": "monitoring.coreos.com", "scope": "Namespaced", "names": {"plural": "servicemonitors", "kind": "ServiceMonitor"},
			"versions": [{"name": "v1", "served": true, "storage": true,
				"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`)
	require.NoError(t, err)
	c.await(t, "/openapi/v3/apis/monitoring.coreos.com/v1")
	return c
}

// await waits until there is something at path.
func (c *cluster) await(t *testing.T, path string) {
	t.Helper()
	require.Eventually(t, func() bool {
		_, err := c.Do(t.Context(), http.MethodGet, path, "")
		return err == nil
	}, patience, 50*time.Millisecond, "%s never appeared", path)
}

// namespace is one test's part of a cluster.
type namespace struct {
	*cluster
	t    *testing.T
	name string
}

func (c *cluster) namespace(t *testing.T) namespace {
	n := namespace{c, t, fmt.Sprint(c.namespaces.Add(1))}
	n.send(http.MethodPost, "/api/v1/namespaces", fmt.Sprintf(`{"metadata": {"name": %q}}`, n.name))
	return n
}

func (n namespace) send(method, path, body string) []byte {
	n.t.Helper()
	answer, err := n.Do(n.t.Context(), method, path, body)
	require.NoError(n.t, err)
	return answer
}

// path is that of objects such as "services" or "deployments/NAME".
func (n namespace) path(objects string) string {
	kind, _, _ := strings.Cut(objects, "/")
	group, named := map[string]string{"deployments": "/apis/apps/v1", "jobs": "/apis/batch/v1"}[kind]
	if !named {
		group = "/api/v1"
	}
	return group + "/namespaces/" + n.name + "/" + objects
}

func get[T any](n namespace, objects string) (found T) {
	n.t.Helper()
	require.NoError(n.t, json.Unmarshal(n.send(http.MethodGet, n.path(objects), ""), &found))
	return found
}

func (n namespace) deployment() appsv1.Deployment {
	return get[appsv1.Deployment](n, "deployments/"+name)
}

func (n namespace) helm(args ...string) (string, error) {
	return helm(n.t, append(args, "--kubeconfig", n.Kubeconfig, "--namespace", n.name)...)
}

// tryApply installs or upgrades a release.
func (n namespace) tryApply(release, chart string, flags []string) error {
	_, err := n.helm(append([]string{"upgrade", "--install", release, chart}, flags...)...)
	return err
}

func (n namespace) apply(release, chart string, flags []string) {
	n.t.Helper()
	require.NoError(n.t, n.tryApply(release, chart, flags))
}

// identities returns the UID of each object that a release has on the server, by kind and name.
func (n namespace) identities(release string) map[string]string {
	n.t.Helper()
	found := map[string]string{}
	for _, objects := range []string{"deployments", "services", "configmaps", "secrets"} {
		for _, item := range get[metav1.PartialObjectMetadataList](n, objects+"/?labelSelector=app.kubernetes.io/instance%3D"+release).Items {
			found[objects+"/"+item.Name] = string(item.UID)
		}
	}
	require.NotEmpty(n.t, found)
	return found
}

// autoscale changes the count of replicas as an autoscaler does.
func (n namespace) autoscale(replicas int) {
	n.send(http.MethodPatch, n.path("deployments/"+name+"/scale?fieldManager=kube-controller-manager"), fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas))
}
