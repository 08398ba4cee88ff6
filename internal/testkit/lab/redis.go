package lab

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

const redisPatience = time.Minute

// Redis is a redis-server that keeps nothing on disk and is killed when the test ends.
// Call its methods from the test's goroutine.
type Redis struct {
	// Addr is host:port.
	Addr string

	t       testing.TB
	options RedisOptions
	dir     string
	command []string
	process *process
}

// RedisOptions configure StartRedisWith.
type RedisOptions struct {
	// CA, if set, makes the server speak only TLS, with a certificate from it.
	CA *CA
	// User and Password, if set, create an ACL user and switch the default user off.
	User, Password string
	// Rules are the user's ACL rules; by default all keys, channels and commands.
	Rules []string
	// Args are further arguments for redis-server.
	Args []string
}

// StartRedis starts a plain server with further arguments, such as "--maxmemory", "1mb".
func StartRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	return StartRedisWith(t, RedisOptions{Args: args})
}

// StartRedisWith starts a server with TLS or an ACL user.
func StartRedisWith(t testing.TB, options RedisOptions) *Redis {
	t.Helper()
	return startRedis(t, options, "")
}

func startRedis(t testing.TB, options RedisOptions, config string) *Redis {
	t.Helper()
	program := filepath.Join(redisBundle().require(t), "bin", "redis-server")
	r := &Redis{Addr: freeAddr(t), t: t, options: options, dir: t.TempDir()}
	require.NoError(t, os.WriteFile(filepath.Join(r.dir, "redis.conf"), []byte("save \"\"\nbind 127.0.0.1\n"+config), 0o600))
	r.command = slices.Concat([]string{program, "redis.conf"}, options.listenArgs(portOf(r.Addr)), options.userArgs(), options.Args)
	r.start()
	t.Cleanup(r.Kill)
	return r
}

// URL returns a redis:// or rediss:// URL, with the ACL user's credentials if there is one.
func (r *Redis) URL() string {
	u := url.URL{Scheme: "redis", Host: r.Addr, Path: "/0"}
	if r.options.CA != nil {
		u.Scheme = "rediss"
	}
	if r.options.User != "" {
		u.User = url.UserPassword(r.options.User, r.options.Password)
	}
	return u.String()
}

// Client returns a client of this server, which is closed when the test ends.
func (r *Redis) Client() *redis.Client {
	client := redis.NewClient(r.clientOptions())
	r.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Kill ends the server with SIGKILL.
func (r *Redis) Kill() { r.process.kill() }

// Restart kills the server if it runs, and starts it empty on the same port.
func (r *Redis) Restart() {
	r.t.Helper()
	r.Kill()
	// Replication writes a snapshot even with saving off.
	require.NoError(r.t, os.RemoveAll(filepath.Join(r.dir, "dump.rdb")))
	r.start()
}

// Pause freezes the server: its connections stay open, and nothing is answered until Resume.
func (r *Redis) Pause() { require.NoError(r.t, r.process.pause()) }

// Resume undoes Pause.
func (r *Redis) Resume() { require.NoError(r.t, r.process.resume()) }

func (r *Redis) start() {
	r.t.Helper()
	process, err := startProcess(r.dir, r.command[0], r.command[1:]...)
	require.NoError(r.t, err)
	r.process = process
	r.await(func(ctx context.Context, client *redis.Client) error { return client.Ping(ctx).Err() })
}

// await repeats check, with a new client of this server each time, until it passes.
func (r *Redis) await(check func(context.Context, *redis.Client) error) {
	r.t.Helper()
	require.NoError(r.t, r.process.await(context.Background(), redisPatience, func(ctx context.Context) error {
		if err := dial(ctx, r.Addr); err != nil { // go-redis would log each refusal
			return err
		}
		client := redis.NewClient(r.clientOptions())
		defer func() { _ = client.Close() }()
		return check(ctx, client)
	}))
}

func (r *Redis) clientOptions() *redis.Options {
	options := &redis.Options{Addr: r.Addr, Username: r.options.User, Password: r.options.Password}
	if r.options.CA != nil {
		options.TLSConfig = r.options.CA.ClientConfig()
	}
	return options
}

func (o RedisOptions) listenArgs(port string) []string {
	if o.CA == nil {
		return []string{"--port", port}
	}
	cert := o.CA.Server()
	return []string{
		"--port", "0", "--tls-port", port, "--tls-auth-clients", "optional",
		"--tls-cert-file", cert.CertFile, "--tls-key-file", cert.KeyFile, "--tls-ca-cert-file", o.CA.File,
	}
}

func (o RedisOptions) userArgs() []string {
	if o.User == "" {
		return nil
	}
	rules := o.Rules
	if rules == nil {
		rules = []string{"~*", "&*", "+@all"}
	}
	return append([]string{"--user", "default", "off", "--user", o.User, "on", ">" + o.Password}, rules...)
}

func freeAddr(t testing.TB) string {
	addr, err := FreeAddr()
	require.NoError(t, err)
	return addr
}
