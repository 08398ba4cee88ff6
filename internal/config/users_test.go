package config

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAUserGetsTheLimitsOfTheMostSpecificKey(t *testing.T) {
	c := parse(t, oneCluster+`
queues:
  default: {max_running: 1, max_queued: 9}
  users:
    Fin_*: {max_running: 2}
    "*_bot": {max_running: 3}
    fin_eu_*: {max_running: 4}
    fin_eu_: {max_running: 5}
    ab*b*ba: {max_running: 6}`)
	for user, want := range map[string]int{
		"fin_ann": 2, "fin_": 2, "fin": 1, "xfin_ann": 1,
		"etl_bot": 3, "etl_bots": 1, "fin_bot": 2,
		"fin_eu_bot": 4, "fin_eu_": 5,
		"abbba": 6, "ab-b-ba": 6, "abba": 1, "aba": 1,
	} {
		assert.Equal(t, UserQueue{MaxRunning: want, MaxQueued: 9, Weight: 1}, c.Queues.For(user), user)
	}
	assert.Empty(t, c.Warnings)
}

func TestAUserKeyInAnotherNotationGetsAWarning(t *testing.T) {
	warnings := func(key string) Problems {
		return parse(t, oneCluster+"queues: {users: {'"+key+"': {weight: 2}}}").Warnings
	}
	for key, want := range map[string]string{
		"fin_.*": "not a regular expression", "fin_.+": "only wildcard", "^fin": "only wildcard", "ann|bob": "only wildcard",
		"fin_%": "only wildcard", "fin_?": "only wildcard", "fin_[0-9]": "only wildcard", "fin*$": "only wildcard",
		"ann, bob": "one name", "${etl_user}": "values only",
	} {
		if got := warnings(key); assert.Len(t, got, 1, key) {
			assert.Contains(t, got[0].String(), "line 2: queues.users."+key+": ")
			assert.Contains(t, got[0].Message, want)
		}
	}
	for _, key := range []string{`corp\ann`, "host$", "ann+etl@example.com", "cn=ann,ou=data", "ann lee (data)", "*@example.com"} {
		assert.Empty(t, warnings(key), key)
	}
}

func TestAMappedRangeOfProxiesHoldsIPv4Addresses(t *testing.T) {
	c := parse(t, oneCluster+`trusted_proxies: ["::ffff:10.1.0.0/112"]`)
	assert.Equal(t, []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}, c.TrustedProxies)
}
