package deploy

import (
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

func TestRenderedPodsServe(t *testing.T) {
	binary := dist(t)

	t.Run("two replicas share the trial Redis, and one stops without failing a query", func(t *testing.T) {
		r := render(t, "trial", "--set", "shutdown.delaySeconds=3600")
		secret := find[*corev1.Secret](t, r, name)
		n := newNode(t, binary, secret)
		redis := n.startRedis(t, r)
		a, b := n.startPod(t, r, "pod-a"), n.startPod(t, r, "pod-b")
		requireQuery(t, a, b)
		assertUsed(t, redis)
		awaitText(t, a.stdout, `"replica":"pod-a"`)

		assert.Equal(t, http.StatusUnauthorized, a.status(http.MethodGet, "/api/v1/status", ""))
		assert.Equal(t, http.StatusOK, a.status(http.MethodGet, "/api/v1/status", string(secret.Data["read-token"])))
		assert.Equal(t, http.StatusOK, a.status(http.MethodGet, "/debug/pprof/cmdline", string(secret.Data["admin-token"])))

		probes := r.pod(t).Spec.Containers[0]
		a.awaitStatus(t, probes.StartupProbe.HTTPGet.Path, http.StatusOK)
		a.awaitStatus(t, probes.ReadinessProbe.HTTPGet.Path, http.StatusOK)
		a.terminate(t)
		a.awaitStatus(t, probes.ReadinessProbe.HTTPGet.Path, http.StatusServiceUnavailable)
		a.awaitStatus(t, probes.LivenessProbe.HTTPGet.Path, http.StatusOK)
		requireQuery(t, a, b)
	})

	t.Run("replicas amid a rotation use the user's Secret and Redis, and audit to a file each", func(t *testing.T) {
		secret := &corev1.Secret{Data: map[string][]byte{}}
		secret.Name = "ours"
		for _, key := range []string{"new", "old", "admin-token", "read-token", "redis", "trino"} {
			secret.Data[key] = []byte(key + `: "#${NOT} YAML` + strings.Repeat("x", 32))
		}
		n := newNode(t, binary, secret)
		password := string(secret.Data["redis"])
		redis := lab.StartRedisWith(t, lab.RedisOptions{Password: password, Args: []string{"--requirepass", password}})
		n.hosts["redis:6379"] = redis.Addr
		a := n.startPod(t, render(t, "production", "--set", "secret.signingKeys={old,new}"), "pod-a")
		b := n.startPod(t, render(t, "production"), "pod-b")
		requireQuery(t, a, b)
		requireQuery(t, b, a)
		assertUsed(t, redis)
		for _, pod := range []string{"pod-a", "pod-b"} {
			awaitText(t, filepath.Join(n.claims["audit"], "audit-"+pod+".jsonl"), `"replica":"`+pod+`"`)
		}
		assert.Empty(t, read(t, a.stdout))

		query, err := connect(t, a).Submit(t.Context(), "SELECT 1")
		require.NoError(t, err)
		assert.Regexp(t, `^https://sql\.example\.com/`, query.NextURI())
		_, err = connect(t, a).Run(t.Context(), "DROP TABLE answers")
		assert.ErrorContains(t, err, "No: ask {{ the data team }}.")
	})

	t.Run("a replica without Redis hands its queries to the next through its claim", func(t *testing.T) {
		r := render(t, "single", "--set", "shutdown.delaySeconds=0")
		n := newNode(t, binary, find[*corev1.Secret](t, r, name))
		old := n.startPod(t, r, "pod-a")
		query, err := connect(t, old).Submit(t.Context(), "SELECT 1")
		require.NoError(t, err)
		old.terminate(t)
		require.NoError(t, old.cmd.Wait())

		next := n.container(t, r, "pod-b")
		next.listen = strings.TrimPrefix(old.url, "http://")
		next.start(t)
		require.NoError(t, query.Finish(t.Context()))
		assert.Len(t, query.Rows, 1)
	})
}

func awaitText(t *testing.T, file, text string) {
	t.Helper()
	for deadline := time.Now().Add(patience); !strings.Contains(read(t, file), text); time.Sleep(20 * time.Millisecond) {
		require.False(t, time.Now().After(deadline), "%s never held %s", file, text)
	}
}

// node does a kubelet's work with plain processes and folders.
type node struct {
	binary        string
	secret        *corev1.Secret
	claims, hosts map[string]string
}

func newNode(t *testing.T, binary string, secret *corev1.Secret) *node {
	return &node{binary: binary, secret: secret, claims: map[string]string{}, hosts: map[string]string{"trino:8080": startCoordinator(t).Addr}}
}

func (n *node) startPod(t *testing.T, r release, podName string) *gateway {
	return n.container(t, r, podName).start(t)
}

func (n *node) container(t *testing.T, r release, podName string) container {
	return n.containerOf(t, r, r.pod(t).Spec, podName)
}

func (n *node) containerOf(t *testing.T, r release, pod corev1.PodSpec, podName string) container {
	spec := pod.Containers[0]
	c := container{binary: n.binary, args: spec.Args, hosts: n.hosts, mounts: map[string]string{}}
	for name, value := range n.environment(t, spec, podName) {
		c.env = append(c.env, name+"="+value)
	}
	for _, mount := range spec.VolumeMounts {
		i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		require.NotEqual(t, -1, i, "no volume is named %s", mount.Name)
		c.mounts[mount.MountPath] = t.TempDir()
		switch volume := pod.Volumes[i]; {
		case volume.ConfigMap != nil:
			require.Empty(t, mount.SubPath, "the file would never be updated")
			c.config = find[*corev1.ConfigMap](t, r, volume.ConfigMap.Name).Data[path.Base(spec.Args[len(spec.Args)-1])]
		case volume.PersistentVolumeClaim != nil:
			claim := volume.PersistentVolumeClaim.ClaimName
			if n.claims[claim] == "" {
				n.claims[claim] = t.TempDir()
			}
			c.mounts[mount.MountPath] = n.claims[claim]
		}
	}
	for key, value := range n.secret.Data {
		require.NotContains(t, c.config, string(value), "the ConfigMap holds %s", key)
	}
	return c
}

func (n *node) environment(t *testing.T, spec corev1.Container, podName string) map[string]string {
	env := map[string]string{}
	for _, variable := range spec.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			env[variable.Name] = expand(variable.Value, env)
		case from.FieldRef != nil:
			require.Equal(t, "metadata.name", from.FieldRef.FieldPath)
			env[variable.Name] = podName
		case from.ResourceFieldRef != nil:
			require.Equal(t, "limits.memory", from.ResourceFieldRef.Resource)
			env[variable.Name] = strconv.FormatInt(spec.Resources.Limits.Memory().Value()/from.ResourceFieldRef.Divisor.Value(), 10)
		default:
			require.Equal(t, n.secret.Name, from.SecretKeyRef.Name)
			require.Contains(t, n.secret.Data, from.SecretKeyRef.Key)
			env[variable.Name] = string(n.secret.Data[from.SecretKeyRef.Key])
		}
	}
	return env
}

// expand replaces $(NAME), as Kubernetes does in arguments and variables.
func expand(text string, env map[string]string) string {
	for name, value := range env {
		text = strings.ReplaceAll(text, "$("+name+")", value)
	}
	return text
}

// startRedis runs the trial Redis with its rendered arguments, under its Service's name.
func (n *node) startRedis(t *testing.T, r release) *lab.Redis {
	spec := find[*appsv1.Deployment](t, r, name+"-redis").Spec.Template.Spec.Containers[0]
	args, env := slices.Clone(spec.Args), n.environment(t, spec, "redis")
	for i := range args {
		args[i] = expand(args[i], env)
	}
	redis := lab.StartRedisWith(t, lab.RedisOptions{Password: string(n.secret.Data["redis-password"]), Args: args})
	service := find[*corev1.Service](t, r, name+"-redis")
	n.hosts[service.Name+":"+strconv.Itoa(int(service.Spec.Ports[0].Port))] = redis.Addr
	return redis
}
