package deploy

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// applyModes are Helm 4's way to apply objects, and Helm 3's, which a release keeps once it has begun with it.
func applyModes() []string { return []string{"--server-side=true", "--server-side=false"} }

func TestOnAnAPIServer(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	for title, test := range map[string]func(*testing.T, *cluster){
		"every set of values installs":                      testInstall,
		"every release name installs":                       testReleaseNames,
		"the released chart upgrades":                       testUpgradeFromRelease,
		"release names that were valid keep their objects":  testNamesStay,
		"a variable that was there twice survives":          testUpgradeFromDuplicate,
		"generated secrets survive upgrades":                testSecretsStay,
		"autoscaling keeps the replicas that are running":   testAutoscaling,
		"a mistake in config stops an upgrade at the start": testMistakes,
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

func testInstall(t *testing.T, c *cluster) {
	for _, set := range valueSets() {
		n := c.namespace(t)
		n.apply("sql", chart, values(set, extras("--set-json", `env=[{"name": "GOMEMLIMIT", "value": "700MiB"}]`)...))
		assert.Contains(t, n.deployment().Spec.Template.Spec.Containers[0].Env, corev1.EnvVar{Name: "GOMEMLIMIT", Value: "700MiB"})
		_, err := n.helm("uninstall", "sql")
		require.NoError(t, err)
	}
}

// All share a namespace, where Helm refuses a release that would take another's object.
func testReleaseNames(t *testing.T, c *cluster) {
	n, long := c.namespace(t), strings.Repeat("a", 49)
	for _, release := range []string{
		"1x", "gateway-1x", "sql.prod", "sql-prod", "1.gateway", "123", "1e3", "true",
		long + "aaaa", long + ".a.b", long + ".a-b", "1" + long + "aaa", "1" + long + "aab",
	} {
		n.apply(release, chart, values("trial", extras()...))
		assert.Len(t, n.identities(release), 7, release)
	}
	for _, override := range []string{"null", "on", long + "aaaaaa--b"} {
		c.namespace(t).apply("sql", chart, values("production", extras("--set-string", "fullnameOverride="+override)...))
	}
}

func testUpgradeFromRelease(t *testing.T, c *cluster) {
	source := releasedSource(t)
	data := filepath.Join(source, "test/deploy/testdata")
	for _, mode := range applyModes() {
		for _, set := range valueSets() {
			n := c.namespace(t)
			flags := []string{mode, "-f", filepath.Join(data, "required.yaml"), "-f", filepath.Join(data, "values", set+".yaml")}
			n.apply("sql", filepath.Join(source, "deploy/helm"), flags)
			if set == "production" {
				n.autoscale(4)
			}
			objects, before := n.identities("sql"), get[appsv1.DeploymentList](n, "deployments").Items
			// With --reuse-values the templates see none of the values that the released chart lacked.
			for _, upgrade := range [][]string{{"--reuse-values"}, flags} {
				n.apply("sql", chart, upgrade)
				assert.Equal(t, objects, n.identities("sql"))
				for i, after := range get[appsv1.DeploymentList](n, "deployments").Items {
					assert.Equal(t, before[i].Spec.Replicas, after.Spec.Replicas)
					if set == "production" {
						assert.NotNil(t, after.Spec.Template.Spec.Containers[0].StartupProbe.Exec)
					} else {
						assert.Equal(t, before[i].Spec, after.Spec, "%s: the pods would be replaced", set)
					}
				}
			}
			n.apply("sql", chart, append(flags, extras()...))
			_, err := n.helm("rollback", "sql", "1")
			require.NoError(t, err)
			assert.Equal(t, before[0].Spec, n.deployment().Spec)
		}
	}
}

func testNamesStay(t *testing.T, c *cluster) {
	released := filepath.Join(releasedSource(t), "deploy/helm")
	for _, release := range []string{"my-gateway", "a--b", strings.Repeat("a", 53)} {
		requireNamesStay(c.namespace(t), released, release)
	}
	requireNamesStay(c.namespace(t), released, "1.x", "--set", "fullnameOverride=sql")
}

func requireNamesStay(n namespace, released, release string, flags ...string) {
	n.apply(release, released, values("trial", flags...))
	before := n.identities(release)
	n.apply(release, chart, values("trial", flags...))
	require.Equal(n.t, before, n.identities(release))
}

func TestANameWithALeadingDigitStaysWhereItWasValid(t *testing.T) {
	t.Parallel()
	released := filepath.Join(releasedSource(t), "deploy/helm")
	requireNamesStay(startCluster(t, "--feature-gates=RelaxedServiceNameValidation=true").namespace(t), released, "1x")
}

// Only a client-side apply let the released chart's duplicate through.
func testUpgradeFromDuplicate(t *testing.T, c *cluster) {
	n, flags := c.namespace(t), values("trial", "--server-side=false", "--set", "env[0].name=GOMEMLIMIT,env[0].value=700MiB")
	n.apply("sql", filepath.Join(releasedSource(t), "deploy/helm"), flags)
	for _, container := range []string{"gateway-renewed", "gateway"} {
		n.apply("sql", chart, flags)
		containers := n.deployment().Spec.Template.Spec.Containers
		require.Len(t, containers, 1)
		assert.Equal(t, container, containers[0].Name)
		limits := slices.DeleteFunc(containers[0].Env, func(v corev1.EnvVar) bool { return v.Name != "GOMEMLIMIT" })
		assert.Equal(t, []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: "700MiB"}}, limits)
	}
}

func testSecretsStay(t *testing.T, c *cluster) {
	n := c.namespace(t)
	secret := func() map[string][]byte { return get[corev1.Secret](n, "secrets/"+name).Data }
	n.apply("sql", chart, values("trial"))
	installed, pod := secret(), n.deployment().Spec.Template
	require.Len(t, installed, 4)
	for key, value := range find[*corev1.Secret](t, render(t, "trial"), name).Data {
		assert.NotEqual(t, installed[key], value, "two installations share %s", key)
	}

	n.apply("sql", chart, values("trial"))
	assert.Equal(t, installed, secret())
	assert.Equal(t, pod, n.deployment().Spec.Template)

	n.apply("sql", chart, values("trial", "--set", "secret.signingKeys={signing-1,signing-2}"))
	rotating := secret()
	assert.Subset(t, rotating, installed)
	assert.GreaterOrEqual(t, len(rotating["signing-2"]), 32)
	assert.NotEqual(t, pod, n.deployment().Spec.Template)

	_, err := n.helm("uninstall", "sql")
	require.NoError(t, err)
	assert.Equal(t, []string{"secrets/" + name}, slices.Collect(maps.Keys(n.identities("sql"))))
	assert.Equal(t, rotating, secret())
}

func testAutoscaling(t *testing.T, c *cluster) {
	released := filepath.Join(releasedSource(t), "deploy/helm")
	for _, mode := range applyModes() {
		var n namespace
		expect := func(replicas int, step string) {
			t.Helper()
			require.EqualValues(t, replicas, *n.deployment().Spec.Replicas, "%s, %s", step, mode)
		}
		fixed := func(replicas int) []string {
			return values("trial", mode, "--set", fmt.Sprint("replicaCount=", replicas))
		}
		on := values("trial", mode, "--set", "autoscaling.enabled=true")

		n = c.namespace(t)
		n.apply("sql", released, fixed(4))
		n.apply("sql", chart, on)
		expect(4, "turned on")
		n.apply("sql", chart, on)
		expect(4, "upgraded before the autoscaler acted")
		n.autoscale(5)
		n.apply("sql", chart, on)
		n.apply("sql", chart, on)
		expect(5, "upgraded after it acted")
		n.autoscale(3)
		_, err := n.helm("rollback", "sql")
		require.NoError(t, err)
		off := fixed(2)
		if mode == "--server-side=true" {
			expect(3, "rolled back")
			off = append(off, "--force-conflicts")
		} else {
			expect(5, "rolled back")
		}
		n.apply("sql", chart, off)
		expect(2, "turned off")

		n = c.namespace(t)
		n.apply("sql", chart, fixed(0))
		n.apply("sql", chart, on)
		expect(2, "turned on with no replica")
	}
}

func testMistakes(t *testing.T, c *cluster) {
	n := c.namespace(t)
	file := func() string { return get[corev1.ConfigMap](n, "configmaps/"+name).Data["config.yaml"] }
	// checked plays the Job's controller. TestTheCheckJobFindsWhatHelmCannot runs its container.
	checked := func(status string, flags ...string) error {
		done, job := make(chan error, 1), n.path("jobs/"+name+"-check")
		go func() {
			done <- n.tryApply("sql", chart, values("trial", extras(append(flags, "--set", "checkJob.enabled=true", "--timeout=1m")...)...))
		}()
		n.await(t, job)
		pod := get[batchv1.Job](n, "jobs/"+name+"-check").Spec.Template.Spec
		get[corev1.ConfigMap](n, "configmaps/"+pod.Volumes[0].ConfigMap.Name)
		if pod.ServiceAccountName != "" {
			get[corev1.ServiceAccount](n, "serviceaccounts/"+pod.ServiceAccountName)
		}
		n.send(http.MethodPatch, job+"/status", `{"status": {"startTime": "2026-01-01T00:00:00Z", `+status+`}}`)
		return <-done
	}
	require.NoError(t, checked(`"succeeded": 1, "completionTime": "2026-01-01T00:00:01Z",
		"conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]`))
	assert.Empty(t, get[batchv1.JobList](n, "jobs").Items)
	before := file()

	assert.ErrorContains(t, n.tryApply("sql", chart, values("trial", "--set", "config.health.intervl=5s")), "intervl")
	assert.ErrorContains(t, checked(`"failed": 1, "conditions": [{"type": "FailureTarget", "status": "True"}, {"type": "Failed", "status": "True"}]`,
		"--set", "config.routing.rules[0].when=usr"), "pre-upgrade hooks failed")
	assert.Equal(t, before, file())
}
