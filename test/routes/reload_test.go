package routes_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/app"
	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
	"github.com/presto-gateway/gateway/test/harness"
)

const (
	toA        = "clusters: [{@a}, {@b, group: other}]\n"
	toB        = toA + "routing: {rules: [{name: moved, when: 'true', group: other}]}\n"
	reloaded   = "reloaded the configuration"
	reloadedOK = "gateway_config_last_reload_successful"
)

func TestReload_OnSIGHUP(t *testing.T) {
	lab.RequireReal(t)
	s := newSite(t, "a", "b")
	g := harness.StartProcess(t, harness.Build(t), s.config(toA))
	u := connect(t, client.Options{}, g)
	running := u.startSlow()
	g.Reload() // the file is the same, so only the signal can cause this one
	g.AwaitLog(reloaded)
	s.release()
	require.NoError(t, running.Finish(t.Context()))
}

func TestReload_WhenTheFileChanges(t *testing.T) {
	t.Parallel()
	s := newSite(t, "a", "b")
	g := s.gateway(toA)
	g.WriteConfig(s.config(toB))
	g.AwaitLog(reloaded)
	assert.Equal(t, "b", connect(t, client.Options{}, g).run("SELECT 1"))
}

// Kubernetes links the file to ..data/, and swaps that link for one to a new folder.
func TestReload_WhenALinkOnThePathIsSwapped(t *testing.T) {
	t.Parallel()
	s := newSite(t, "a", "b")
	g := s.gateway(toA)
	g.Stop()
	dir, file := filepath.Split(g.ConfigPath)
	for version, config := range map[string]string{"v1": toA, "v2": toB} {
		g.WriteConfig(s.config(config))
		require.NoError(t, os.Mkdir(dir+version, 0o700))
		require.NoError(t, os.Rename(g.ConfigPath, filepath.Join(dir, version, file)))
	}
	require.NoError(t, os.Symlink("v1", dir+"..data"))
	require.NoError(t, os.Symlink(filepath.Join("..data", file), g.ConfigPath))
	g.Restart()
	u := connect(t, client.Options{}, g)
	require.Equal(t, "a", u.run("SELECT 1"))

	require.NoError(t, os.Symlink("v2", dir+"..next"))
	require.NoError(t, os.Rename(dir+"..next", dir+"..data"))
	require.NoError(t, os.RemoveAll(dir+"v1"))
	g.AwaitLog(reloaded)
	assert.Equal(t, "b", u.run("SELECT 1"))
}

func TestReload_ABadFileChangesNothingAndIsReported(t *testing.T) {
	s := newSite(t, "a", "b")
	g := s.gateway(toB)
	u := connect(t, client.Options{}, g)
	for cause, spoil := range map[string]func(){
		"usr":          func() { g.WriteConfig(s.config(toA + `routing: {rules: [{name: r, when: 'usr == "x"', deny: No.}]}`)) },
		"nowhere":      func() { g.WriteConfig(s.config(toA + `routing: {default_group: nowhere}`)) },
		"line ":        func() { require.NoError(t, os.WriteFile(g.ConfigPath, []byte("clusters: [\n"), 0o600)) },
		"cluster":      func() { require.NoError(t, os.WriteFile(g.ConfigPath, nil, 0o600)) },
		"no such file": func() { require.NoError(t, os.Remove(g.ConfigPath)) },
	} {
		before := len(g.Log())
		spoil()
		g.Reload()
		_, complaint, _ := strings.Cut(g.Log()[before:], "keeping the old configuration")
		assert.Contains(t, complaint, cause)
		assert.Zero(t, g.Metric(reloadedOK), cause)
		assert.Equal(t, "b", u.run("SELECT 1"), cause)

		g.WriteConfig(s.config(toB))
		g.Reload()
		assert.EqualValues(t, 1, g.Metric(reloadedOK))
	}
}

func TestStart_ABrokenRuleIsRefusedWithItsLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(path, []byte(newSite(t, "a").config(`clusters: [{@a}]
routing:
  rules:
    - {name: typo, when: 'usr == "x"', group: default}`)), 0o600))
	_, err := app.New(app.Options{Source: app.Source{Path: path}, Log: t.Output()})
	require.ErrorContains(t, err, "line 4")
	assert.ErrorContains(t, err, "usr")
}

func TestReload_AClusterAddedMidQueryIsUsedAtOnce(t *testing.T) {
	s := newSite(t, "a", "b")
	g := s.gateway("clusters: [{@a, max_running: 1}]\nhealth: {interval: 1h}")
	u := connect(t, client.Options{}, g)
	running, waiting := u.startSlow(), u.submit("SELECT 1")

	g.WriteConfig(s.config("clusters: [{@a, max_running: 1}, {@b}]\nhealth: {interval: 1h}"))
	g.Reload()
	require.NoError(t, waiting.Finish(t.Context()))
	assert.Equal(t, "b", clusterOf(waiting))
	s.release()
	require.NoError(t, running.Finish(t.Context()))
}

func TestReload_NamesKeysThatNeedARestartAndAppliesTheRest(t *testing.T) {
	s := newSite(t, "a", "b")
	g := s.gateway(toA)
	g.WriteConfig(s.config(toB + "limits: {max_sql_size: 1KB}"))
	g.Reload()
	assert.Regexp(t, "need a restart.*limits", g.Log())
	assert.EqualValues(t, 1, g.Metric("gateway_config_restart_required"))
	assert.Equal(t, "b", connect(t, client.Options{}, g).run("SELECT 1"+strings.Repeat(" ", 2000)))

	g.WriteConfig(s.config(toB))
	g.Reload()
	assert.Zero(t, g.Metric("gateway_config_restart_required"))
}

func TestReload_WorkOnAReplacedClusterFinishes(t *testing.T) {
	for name, replace := range map[string]func(*site) string{
		"by another name": func(s *site) string { return s.config(`clusters: [{@b}]`) },
		"by another URL":  func(s *site) string { return `clusters: [{name: a, url: "` + s.at("b").URL + `"}]` },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "a", "b")
			g := s.gateway(`clusters: [{@a}]`)
			u, inTransaction := connect(t, client.Options{}, g), connect(t, client.Options{KeepSession: true}, g)
			running, unstarted, canceled := u.startSlow(), u.submit("SELECT 'unstarted'"), u.startSlow()
			inTransaction.run("START TRANSACTION")

			g.WriteConfig(replace(s))
			g.Reload()
			u.run("SELECT 'new'")
			assert.Equal(t, 1, s.at("b").Runs("SELECT 'new'"))

			_, err := canceled.Cancel(t.Context())
			require.NoError(t, err)
			s.at("a").AwaitCanceled(t, canceled.ID())
			s.release()
			assert.NoError(t, running.Finish(t.Context()))
			assert.NoError(t, unstarted.Finish(t.Context()))
			inTransaction.run("COMMIT")
			assert.Zero(t, s.at("a").OpenTransactions())
		})
	}
}

// Replicas never read a changed file at the same moment.
func TestReload_AQueryOnANewClusterSurvivesAReplicaThatIsBehind(t *testing.T) {
	s := newSite(t, "a", "b")
	g1, g2, redis := s.replicas(`clusters: [{@a}]`)
	next := s.config(toB + withRedis(redis))
	g1.WriteConfig(next)
	g1.Reload()
	awaitHealthy(g1, "b")

	query := connect(t, client.Options{}, g1, g2).submit("SELECT 1")
	_, err := query.Next(t.Context())
	require.NoError(t, err)
	g2.WriteConfig(next)
	g2.Reload()
	require.NoError(t, query.Finish(t.Context()))
	assert.Equal(t, "1", query.Value())
}
