package deploy

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

const composeDir = repository + "/deploy/compose"

type composeService struct {
	Build       struct{ Context, Dockerfile string }
	Command     []string
	Environment map[string]string
	Ports       []struct {
		HostIP string `json:"host_ip"`
		Target int
	}
	Volumes []struct{ Type, Source, Target string }
}

// composeConfig has Compose validate and resolve the example. Its engine's socket does not exist.
func composeConfig(t *testing.T, env ...string) (string, error) {
	home := t.TempDir()
	env = append(env, "HOME="+home, "DOCKER_HOST=unix://"+filepath.Join(home, "none"))
	return try(composeDir, env, lab.Compose(t), "--env-file", write(t, "", home, ".env"), "config", "--format", "json")
}

func TestComposeAsksForItsSecrets(t *testing.T) {
	t.Parallel()
	_, err := composeConfig(t, "GATEWAY_ADMIN_TOKEN=token")
	assert.ErrorContains(t, err, "GATEWAY_SECRET is missing a value: make one with openssl")
}

func TestComposeExampleServesAQuery(t *testing.T) {
	out, err := composeConfig(t, "GATEWAY_SECRET="+strings.Repeat("s", 32), "GATEWAY_ADMIN_TOKEN=token")
	require.NoError(t, err)
	var project struct{ Services map[string]composeService }
	require.NoError(t, json.Unmarshal([]byte(out), &project))
	require.Contains(t, project.Services, "trino")
	service := project.Services["gateway"]
	assert.FileExists(t, filepath.Join(service.Build.Context, service.Build.Dockerfile))

	redis := lab.StartRedis(t, project.Services["redis"].Command[1:]...)
	c := container{binary: dist(t), mounts: map[string]string{}, hosts: map[string]string{"redis:6379": redis.Addr, "trino:8080": startCoordinator(t).Addr}}
	require.NoError(t, json.Unmarshal([]byte(instruction(t, `CMD (.*)`)), &c.args))
	for name, value := range service.Environment {
		c.env = append(c.env, name+"="+value)
	}
	for _, volume := range service.Volumes {
		c.mounts[volume.Target] = t.TempDir()
		if file, ok := strings.CutPrefix(c.args[len(c.args)-1], volume.Target); ok {
			c.config = read(t, volume.Source, file)
		}
	}
	var published []int
	for _, port := range service.Ports {
		assert.Equal(t, "127.0.0.1", port.HostIP)
		published = append(published, port.Target)
	}
	assert.Equal(t, parseConfig(t, c.config).ports(t), published)

	g := c.start(t)
	requireQuery(t, g)
	assertUsed(t, redis)
	assert.Equal(t, http.StatusOK, g.status(http.MethodGet, "/api/v1/status", "token"))
}

func assertUsed(t *testing.T, redis *lab.Redis) {
	t.Helper()
	assert.NotEmpty(t, redis.Client().Keys(t.Context(), "*gateway*").Val(), "the gateway keeps nothing in Redis")
	assert.Equal(t, map[string]string{"maxmemory-policy": "noeviction"}, redis.Client().ConfigGet(t.Context(), "maxmemory-policy").Val())
}
