package routing

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const oneRule = threeGroups + "    - {name: r, when: '%s', group: vip}"

func TestRules_IgnoreLetterCaseOnlyWhereAVariableHasOne(t *testing.T) {
	req := request("Ann", "INSERT INTO hive.raw.hits VALUES 1", "X-Trino-Source", "Cli", "X-Trino-Client-Tags", "Etl",
		"X-Trino-Catalog", "Hive", "X-Team", "Ads", "X-Trino-Session", "p=Big")
	req.ClientIP = "fd00::a"
	for want, conditions := range map[bool][]string{
		true: {
			`statement == "Insert"`,
			`"insert" == $env.statement`,
			`statement in ["merge", "insert"]`,
			`statement startsWith "ins" && statement endsWith "ert" && statement contains "ser" && hasPrefix(statement, "i")`,
			`"insert merge" contains statement`,
			`statement matches "^(MERGE|insert)$"`,
			`statement matches "(?i)^Ins\\w+"`,
			`let s = statement; s == "insert"`,
			`dialect == "Trino"`,
			`lower(user) == "ANN" && upper(source) in ["cli"] && lower(statement) == "Insert"`,
			`"Hive" in catalogs && catalogs == ["HIVE"]`,
			`"Hive.Raw.Hits" in tables && tables[0] == "HIVE.raw.hits" && last(tables) endsWith "Hits"`,
			`any(tables, # startsWith "Hive.Raw.")`,
			`tables | filter(# matches "^Hive\\.\\S+") | any(split(#, ".")[1] == "Raw")`,
			`any(tables, any(tags, # == "Etl") && # contains "RAW")`,
			`all(tables, # matches "^[^A-Z]+$")`,
			`"ETL" in map(tags, lower(#))`,
			`"X-Team" in headers && get(headers, "X-TEAM") == "Ads" && any(keys(headers), # startsWith "X-Te")`,
			`client_ip == "FD00:0::000A" && client_ip startsWith "FD"`,
			`in_cidr("10.1.2.3", "::ffff:10.0.0.0/104")`,
			`user == "Ann" && catalog == "Hive" && session.p == "Big" && sql contains "INTO hive"`,
			`let h = headers; h[lower("X-Team")] == "Ads"`,
			`statement != "" && not (sql contains "SELECT *")`,
		},
		false: {
			`statement != "Insert"`,
			`statement not in ["insert"]`,
			`user == "ann" || source == "cli" || "etl" in tags || catalog == "hive" || headers["x-team"] == "ads"`,
			`any(tables, # matches "[A-Z]")`,
		},
	} {
		for _, condition := range conditions {
			f := newFixture(t, oneRule, condition)
			assert.Equal(t, want, f.Route(req).Rule == "r", condition)
			assert.Zero(t, f.logged("rule failed"), condition)
			assert.Empty(t, Warnings(parse(t, oneRule, condition)), condition)
		}
	}
}

func TestWarnings_NameWhatNeverMatches(t *testing.T) {
	for condition, want := range map[string]string{
		`statement == "CREATE TABLE"`:          `statement is never "CREATE TABLE": its values are ALTER, ANALYZE,`,
		`statement not in ["select", "with"]`:  `statement is never "with"`,
		`statement startsWith "DROP "`:         `statement never startsWith "DROP "`,
		`statement matches "^(upsert|copy)"`:   `statement never matches`,
		`upper(dialect) != "prestodb"`:         `its values are PRESTO, TRINO`,
		`user == "fin_*"`:                      "not wildcards",
		`lower(principal) in ["ann", "fin_%"]`: "not wildcards",
		`source contains "%flow%"`:             "not wildcards",
		`"hive.raw.*" in tables`:               "not wildcards",
		`"raw.hits" in tables`:                 `# endsWith ".raw.hits"`,
		`"hive.raw.\"hits\"" in tables`:        "no quotes",
		`"hive.raw" in catalogs`:               `# startsWith "hive.raw."`,
		`client_ip in ["10.0.0.0/8"]`:          "in_cidr",
		`"a,b" in tags`:                        "split at commas",
		`schema == "web "`:                     "spaces",
		`session["Query_Priority"] == "1"`:     `write "query_priority"`,
		`"Authorization" in headers`:           "credentials",
		`headers["x-team:"] == "ads"`:          "colon",
		`any(["Hive", "x"], # in catalogs)`:    `write "hive"`,
		`let w = ["Insert"]; statement in w`:   `write "INSERT"`,
	} {
		cfg := parse(t, oneRule, condition)
		require.NoError(t, Check(cfg), condition)
		if warnings := Warnings(cfg); assert.Len(t, warnings, 1, condition) {
			assert.Contains(t, warnings[0].String(), "line 9: routing.rules[0].when: ")
			assert.Contains(t, warnings[0].Message, want)
		}
	}
}

func TestRules_KeepTheSpellingOfASharedLiteral(t *testing.T) {
	f := newFixture(t, oneRule, `let name = "Ann"; name in catalogs || user == name`)
	assert.Equal(t, "r", f.Route(request("Ann", "SELECT 1")).Rule)
}

func TestWarnings_NameARuleThatIsNeverReached(t *testing.T) {
	warnings := Warnings(parse(t, threeGroups+`    - {name: limits, when: user == "a", session_properties: {p: 1}}
    - {name: same, when: user == "a", group: vip}
    - {name: rest, when: "true", group: Batch}
    - {name: late, when: user == "b", group: vip}
    - {name: guard, when: user == "a", deny: Refused.}`))
	require.Len(t, warnings, 2)
	assert.Regexp(t, `^line 10: .*never reached.*"limits"`, warnings[0].String())
	assert.Regexp(t, `^line 12: .*never reached.*"rest"`, warnings[1].String())
}
