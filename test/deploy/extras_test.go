package deploy

import (
	"slices"
	"testing"

	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

// extras are the flags that turn on what no set of values does.
func extras(more ...string) []string { return append([]string{"-f", "testdata/extras.yaml"}, more...) }

func envNames(c corev1.Container) (names []string) {
	for _, variable := range c.Env {
		names = append(names, variable.Name)
	}
	return names
}

func TestAVariableOfTheUsersReplacesTheCharts(t *testing.T) {
	t.Parallel()
	for _, set := range []string{"trial", "production"} {
		own := envNames(render(t, set, "--set", "env=null").pod(t).Spec.Containers[0])
		require.Contains(t, own, "GOMEMLIMIT")
		for _, variable := range own {
			c := render(t, set, "--set-json", `env=[{"name": "`+variable+`", "value": "first"}, {"name": "`+variable+`", "value": "last"}]`).pod(t).Spec.Containers[0]
			assert.ElementsMatch(t, own, envNames(c))
			assert.Contains(t, c.Env, corev1.EnvVar{Name: variable, Value: "last"})
		}
	}
}

func TestVariablesSeeThoseThatTheyReferTo(t *testing.T) {
	t.Parallel()
	for env, want := range map[string]string{
		`[]`: "1024000000",
		`[{"name": "MEMORY_LIMIT_MIB", "value": "512"}]`:                                      "512000000",
		`[{"name": "GOMEMLIMIT", "value": "$(MEMORY_LIMIT_MIB)MiB"}]`:                         "1024MiB",
		`[{"name": "SHARE", "value": "700"}, {"name": "GOMEMLIMIT", "value": "$(SHARE)MiB"}]`: "700MiB",
	} {
		r := render(t, "single", "--set-json", "env="+env)
		n := node{secret: find[*corev1.Secret](t, r, name)}
		assert.Equal(t, want, n.environment(t, r.pod(t).Spec.Containers[0], "pod")["GOMEMLIMIT"], env)
	}
}

func TestCommonLabelsAreOnEverythingAndInNoSelector(t *testing.T) {
	t.Parallel()
	for _, set := range []string{"trial", "production"} {
		plain, r := render(t, set), render(t, set, extras()...)
		for _, o := range r {
			assert.Subset(t, o.GetLabels(), map[string]string{"cost-center": "42", "app.kubernetes.io/instance": "sql", "app.kubernetes.io/managed-by": "Helm"}, "%T %s", o, o.GetName())
		}
		for _, d := range all[*appsv1.Deployment](r) {
			assert.Equal(t, "42", d.Spec.Template.Labels["cost-center"])
			assert.Equal(t, find[*appsv1.Deployment](t, plain, d.Name).Spec.Selector, d.Spec.Selector)
		}
		for _, s := range all[*corev1.Service](r) {
			assert.Equal(t, find[*corev1.Service](t, plain, s.Name).Spec.Selector, s.Spec.Selector)
		}
		assertSelectors(t, r)
	}
	r := render(t, "production", extras()...)
	assert.Subset(t, r.pod(t).Labels, map[string]string{"team": "data", "release": "common"})
	assert.Subset(t, find[*monitoringv1.ServiceMonitor](t, r, name).Labels, map[string]string{"team": "common", "release": "prometheus"})
}

func TestExtraContainersFollowTheGateway(t *testing.T) {
	t.Parallel()
	pod := render(t, "production", extras()...).pod(t).Spec
	require.Len(t, pod.Containers, 2)
	assert.Equal(t, render(t, "production").pod(t).Spec.Containers[0], pod.Containers[0])
	assert.Equal(t, []string{"--follow", "{{ as it is }}"}, pod.Containers[1].Args)
	assert.True(t, slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == pod.Containers[1].VolumeMounts[0].Name }))
}

func TestPodsRunUnderTheChosenAccount(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]struct {
		account        string
		created, token bool
	}{
		`{}`:                              {},
		`{"create": true}`:                {account: name, created: true},
		`{"create": true, "name": "123"}`: {account: "123", created: true},
		`{"name": "ours", "automountToken": true}`: {account: "ours", token: true},
	} {
		r := render(t, "single", "--set-json", "serviceAccount="+value)
		pod := r.pod(t).Spec
		assert.Equal(t, want.account, pod.ServiceAccountName, value)
		assert.Equal(t, want.token, *pod.AutomountServiceAccountToken, value)
		if want.created {
			find[*corev1.ServiceAccount](t, r, want.account)
		} else {
			assert.Empty(t, all[*corev1.ServiceAccount](r), value)
		}
	}
	assert.Equal(t, map[string]string{"example.com/role": "sql"}, find[*corev1.ServiceAccount](t, render(t, "single", extras()...), name).Annotations)
}

func TestTheAdminIngressLeadsToTheAdminPort(t *testing.T) {
	t.Parallel()
	r := render(t, "production", extras()...)
	ingress := find[*networkingv1.Ingress](t, r, name+"-admin")
	backend := ingress.Spec.Rules[0].HTTP.Paths[0].Backend.Service
	assert.Equal(t, "admin", backend.Port.Name)
	assert.Equal(t, "admin", find[*corev1.Service](t, r, backend.Name).Spec.Ports[0].Name)
	assert.Equal(t, "ops.example.com", ingress.Spec.Rules[0].Host)
	assert.Equal(t, "internal", *ingress.Spec.IngressClassName)
	assert.Equal(t, []networkingv1.IngressTLS{{Hosts: []string{"ops.example.com"}, SecretName: "ops-tls"}}, ingress.Spec.TLS)
	assert.Equal(t, map[string]string{"example.com/allow": "10.0.0.0/8"}, ingress.Annotations)
	assert.Equal(t, "https://sql.example.com", parseConfig(t, r.config(t)).ExternalURL)

	plain := render(t, "single", extras("--set", "adminIngress.tls=false")...)
	assert.Empty(t, find[*networkingv1.Ingress](t, plain, name+"-admin").Spec.TLS)
	assert.Len(t, all[*networkingv1.Ingress](plain), 1)

	notes, err := helm(t, append([]string{"install", "sql", chart, "--dry-run=client"}, values("production", extras()...)...)...)
	require.NoError(t, err)
	assert.Contains(t, notes, "Open the dashboard at https://ops.example.com")
	assert.Contains(t, notes, "must be among networkPolicy.adminFrom")
}
