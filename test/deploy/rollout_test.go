package deploy

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

// ownRedis renders two replicas that share the Redis at host.
func ownRedis(t *testing.T, host string, more ...string) release {
	return render(t, "trial", append([]string{"--set", "trialRedis.enabled=false,config.redis.url=redis://" + host}, more...)...)
}

// startupProbe runs the probe that a pod must pass once before it can be ready.
func startupProbe(t *testing.T, r release, c container, g *gateway) error {
	probe := r.pod(t).Spec.Containers[0].StartupProbe
	if probe.Exec == nil {
		g.awaitStatus(t, probe.HTTPGet.Path, http.StatusOK)
		return nil
	}
	require.Equal(t, instruction(t, `ENTRYPOINT \["(.*)"\]`), probe.Exec.Command[0])
	return c.exec(probe.Exec.Command[1:])
}

func TestAWrongRedisStopsARolloutAndAnOutageStopsNoPod(t *testing.T) {
	r := ownRedis(t, "redis:6379")
	n, redis := newNode(t, dist(t), find[*corev1.Secret](t, r, name)), lab.StartRedis(t)
	n.hosts["redis:6379"], n.hosts["rediss:6379"] = redis.Addr, freeAddr(t)
	startNew := func(r release) error {
		c := n.container(t, r, "pod-new")
		return startupProbe(t, r, c, c.start(t))
	}

	pod := n.container(t, r, "pod-a")
	g := pod.start(t)
	require.NoError(t, startupProbe(t, r, pod, g))

	wrong := ownRedis(t, "rediss:6379")
	assert.NotEqual(t, r.pod(t), wrong.pod(t), "no pod would try the new address")
	assert.ErrorContains(t, startNew(wrong), "cannot use the Redis at redis://"+n.hosts["rediss:6379"])
	assert.NoError(t, startNew(ownRedis(t, "rediss:6379", "--set", "waitForRedis=false")))

	redis.Kill()
	requireQuery(t, g)
	probes := r.pod(t).Spec.Containers[0]
	assert.Equal(t, http.StatusOK, g.status(http.MethodGet, probes.ReadinessProbe.HTTPGet.Path, ""))
	assert.Equal(t, http.StatusOK, g.status(http.MethodGet, probes.LivenessProbe.HTTPGet.Path, ""))

	// A container that restarts has its pod's volumes, and a new pod has not.
	require.NoError(t, g.cmd.Process.Kill())
	g = pod.start(t)
	require.NoError(t, startupProbe(t, r, pod, g))
	requireQuery(t, g)

	late := n.container(t, r, "pod-b")
	g = late.start(t)
	assert.ErrorContains(t, startupProbe(t, r, late, g), "cannot use the Redis")
	redis.Restart()
	assert.NoError(t, startupProbe(t, r, late, g))
}

// An upgrade of the chart with the same values keeps the image.
func TestTheReleasedGatewayStartsUnderThisChart(t *testing.T) {
	source := releasedSource(t)
	run(t, source, append(os.Environ(), "CGO_ENABLED=0"), "go", "build", "-trimpath", "-buildvcs=false", "-o", "gateway", "./cmd/gateway")
	r := ownRedis(t, "redis:6379")
	n := newNode(t, filepath.Join(source, "gateway"), find[*corev1.Secret](t, r, name))
	n.hosts["redis:6379"] = lab.StartRedis(t).Addr
	pod := n.container(t, r, "pod-a")
	g := pod.start(t)
	require.NoError(t, startupProbe(t, r, pod, g))
	requireQuery(t, g)
}

func TestTheCheckJobFindsWhatHelmCannot(t *testing.T) {
	// The node has no key of any Secret, as before a first install.
	n := newNode(t, dist(t), &corev1.Secret{})
	check := func(condition string) error {
		r := render(t, "trial", "--set", "checkJob.enabled=true,audit.existingClaim=audit,data.existingClaim=data",
			"--set-literal", "config.routing.rules[0].when="+condition)
		pod := find[*batchv1.Job](t, r, name+"-check").Spec.Template
		assertRestricted(t, pod.Spec)
		assert.NotSubset(t, pod.Labels, find[*corev1.Service](t, r, name).Spec.Selector)
		c := n.containerOf(t, r, pod.Spec, "check")
		assert.Empty(t, n.claims, "a claim may be bound to the node of a running pod")
		assert.Equal(t, r.config(t), c.config)
		write(t, c.config, c.local(c.args[len(c.args)-1]))
		return c.exec(c.args)
	}
	assert.NoError(t, check(`user == "ann"`))
	assert.ErrorContains(t, check(`usr == "ann"`), "routing.rules[0].when")
}
