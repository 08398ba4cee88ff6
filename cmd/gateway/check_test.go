package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

// inFolderWithRedis writes a file whose Redis is the one in the variable REDIS_URL.
func inFolderWithRedis(t *testing.T) {
	inFolder(t, "clusters: [{url: 'http://127.0.0.1:1'}]\nredis: {url: '${REDIS_URL}', timeout: 30s}\nsecrets: "+strings.Repeat("s", 32))
}

func deadRedisURL(t *testing.T) string {
	addr, err := lab.FreeAddr()
	require.NoError(t, err)
	return "redis://" + addr
}

func assertCheck(t *testing.T, wantCode int, want string, flags ...string) {
	t.Helper()
	exitCode, stdout, stderr := command(t, append([]string{"check"}, flags...)...)
	assert.Equal(t, wantCode, exitCode, stderr)
	assert.Contains(t, stdout+stderr, want)
	assert.NotContains(t, stdout+stderr, "hunter2")
}

func TestCheckTriesRedisOnlyWhenAsked(t *testing.T) {
	login := lab.RedisOptions{User: "ann", Password: "hunter2", Args: []string{"--maxmemory-policy", "allkeys-lru"}}
	good := lab.StartRedisWith(t, login)
	login.Rules = []string{"~*", "&*", "+@all", "-zadd"}
	limited := lab.StartRedisWith(t, login)
	dead := deadRedisURL(t)
	replica := lab.StartRedis(t, "--replicaof", "127.0.0.1", dead[strings.LastIndex(dead, ":")+1:])
	inFolderWithRedis(t)

	for url, cause := range map[string]string{
		strings.Replace(dead, "//", "//ann:hunter2@", 1): "cannot use the Redis at " + dead,
		strings.Replace(good.URL(), "ann", "bob", 1):     "WRONGPASS",
		limited.URL(): "+zadd",
		replica.URL(): "READONLY",
	} {
		t.Setenv("REDIS_URL", url)
		assertCheck(t, 0, "valid")
		assertCheck(t, 1, cause, "--redis")
	}
	t.Setenv("REDIS_URL", good.URL())
	assertCheck(t, 0, "Redis takes writes.\nRedis has maxmemory-policy allkeys-lru", "--redis")
	assert.NoDirExists(t, "data")
	t.Setenv("REDIS_URL", "")
	assertCheck(t, 0, "It names no Redis", "--redis")
}

func TestCheckOnceRemembersEachRedisThatItReached(t *testing.T) {
	redis := lab.StartRedis(t)
	inFolderWithRedis(t)
	t.Setenv("REDIS_URL", redis.URL())
	t.Setenv(checkRedisVariable, "once")

	redis.Kill()
	assertCheck(t, 1, "cannot use the Redis")
	assertCheck(t, 1, "cannot use the Redis")
	redis.Restart()
	require.NoError(t, os.WriteFile("data", nil, 0o600))
	assertCheck(t, 0, "data_dir takes no note")
	require.NoError(t, os.Remove("data"))
	assertCheck(t, 0, "Redis takes writes")

	redis.Kill()
	assertCheck(t, 0, "reached before")
	assertCheck(t, 1, "cannot use the Redis", "--redis")
	t.Setenv("REDIS_URL", deadRedisURL(t))
	assertCheck(t, 1, "cannot use the Redis")
	t.Setenv(checkRedisVariable, "twice")
	assertCheck(t, 1, "must be once")
}
