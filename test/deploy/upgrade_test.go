package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestPodsRollOnlyForKeysThatNeedARestart(t *testing.T) {
	t.Parallel()
	before := render(t, "single")
	rows := regexp.MustCompile("(?m)^\\| `([^`]+)` \\|.*\\| (yes|no) \\|").FindAllStringSubmatch(read(t, repository, "docs/configuration.md"), -1)
	require.Greater(t, len(rows), 50)

	var reloaded []string
	for _, row := range rows {
		set := []string{"--set-literal", "config." + strings.ReplaceAll(row[1], "[]", "[0]") + "=${CHANGED}"}
		if row[2] == "yes" {
			reloaded = append(reloaded, set...)
			continue
		}
		manifests, err := template(t, values("single", set...))
		if err != nil {
			assert.ErrorContains(t, err, "the chart sets config.", row[1])
			continue
		}
		after, err := decode(manifests)
		require.NoError(t, err)
		assert.NotEqual(t, before.pod(t), after.pod(t), row[1])
	}
	after := render(t, "single", reloaded...)
	assert.NotEqual(t, before.config(t), after.config(t))
	assert.Equal(t, before.pod(t), after.pod(t))
}

func TestGeneratedSecretsSurviveAnUpgrade(t *testing.T) {
	t.Parallel()
	first := render(t, "trial")
	installed := find[*corev1.Secret](t, first, name)
	assert.Equal(t, "keep", installed.Annotations["helm.sh/resource-policy"])
	require.Len(t, installed.Data, 4)
	for key, value := range find[*corev1.Secret](t, render(t, "trial"), name).Data {
		assert.NotEqual(t, installed.Data[key], value, "two installations share %s", key)
	}

	upgrade := []string{"--is-upgrade", "--dry-run=server", "--disable-openapi-validation", "--kubeconfig", serveSecret(t, installed)}
	same := render(t, "trial", upgrade...)
	assert.Equal(t, installed.Data, find[*corev1.Secret](t, same, name).Data)
	assert.Equal(t, first.pod(t), same.pod(t))

	rotating := render(t, "trial", append(upgrade, "--set", "secret.signingKeys={signing-1,signing-2}")...)
	data := find[*corev1.Secret](t, rotating, name).Data
	assert.Subset(t, data, installed.Data)
	assert.GreaterOrEqual(t, len(data["signing-2"]), 32)
	assert.NotEqual(t, first.pod(t), rotating.pod(t))
}

// serveSecret stands in for an API server that holds one Secret, and returns its kubeconfig.
func serveSecret(t *testing.T, secret *corev1.Secret) string {
	type object = map[string]any
	answers := object{
		"/version": object{"major": "1", "minor": "34", "gitVersion": "v1.34.0"},
		"/api":     object{"kind": "APIVersions", "versions": []string{"v1"}},
		"/api/v1/namespaces/" + secret.Namespace + "/secrets/" + secret.Name: secret,
	}
	var groups []object
	for groupVersion, resources := range map[string]map[string]string{
		"v1":                   {"secrets": "Secret", "configmaps": "ConfigMap", "services": "Service"},
		"apps/v1":              {"deployments": "Deployment"},
		"policy/v1":            {"poddisruptionbudgets": "PodDisruptionBudget"},
		"networking.k8s.io/v1": {"networkpolicies": "NetworkPolicy"},
	} {
		var list []object
		for plural, kind := range resources {
			list = append(list, object{"name": plural, "kind": kind, "namespaced": true})
		}
		path := "/api/v1"
		if group, version, ok := strings.Cut(groupVersion, "/"); ok {
			path = "/apis/" + groupVersion
			groups = append(groups, object{"name": group, "versions": []object{{"groupVersion": groupVersion, "version": version}}})
		}
		answers[path] = object{"kind": "APIResourceList", "groupVersion": groupVersion, "resources": list}
	}
	answers["/apis"] = object{"kind": "APIGroupList", "groups": groups}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, ok := answers[r.URL.Path]
		if !ok {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(server.Close)
	return write(t, fmt.Sprintf(`
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test}}]
clusters: [{name: test, cluster: {server: %q}}]`, server.URL), t.TempDir(), "kubeconfig")
}
