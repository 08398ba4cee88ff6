package real_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/sqlscan"
	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

// scanOracle is a session on real Trino in tpch.tiny, and the same session as
// the scanner sees it.
type scanOracle struct {
	client   *client.Client
	prepared map[string]string
}

func newScanOracle(t *testing.T) *scanOracle {
	t.Helper()
	c := client.New(client.Options{
		Engine:      client.Trino,
		URLs:        []string{lab.Coordinators(t, lab.Trino, 1)[0].URL},
		Header:      http.Header{"X-Trino-Catalog": {"tpch"}, "X-Trino-Schema": {"tiny"}},
		KeepSession: true,
	})
	t.Cleanup(c.Close)
	return &scanOracle{client: c, prepared: map[string]string{}}
}

func (o *scanOracle) scan(sql string) sqlscan.Result {
	return sqlscan.Scan(sql, sqlscan.Session{Catalog: "tpch", Schema: "tiny", Prepared: func(name string) (string, bool) {
		text, ok := o.prepared[name]
		return text, ok
	}})
}

func (o *scanOracle) run(t *testing.T, sql string) *client.Query {
	t.Helper()
	query, err := o.client.Run(t.Context(), sql)
	require.NoError(t, err, sql)
	return query
}

// prepare keeps the statement as Trino hands it to clients, and returns that form.
func (o *scanOracle) prepare(t *testing.T, name, sql string) string {
	t.Helper()
	added, err := url.ParseQuery(o.run(t, "PREPARE "+name+" FROM "+sql).Last.Header.Get("X-Trino-Added-Prepare"))
	require.NoError(t, err)
	o.prepared[name] = added.Get(name)
	return o.prepared[name]
}

// tables runs a statement and returns what Trino says that it named and wrote.
func (o *scanOracle) tables(t *testing.T, sql string) []string {
	t.Helper()
	response, err := o.client.Do(t.Context(), http.MethodGet, "/v1/query/"+o.run(t, sql).ID(), "")
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.Status)
	var info struct {
		ReferencedTables []struct {
			Catalog, Schema, Table string
			DirectlyReferenced     bool
		}
		Output *struct{ CatalogName, Schema, Table string }
	}
	require.NoError(t, json.Unmarshal(response.Body, &info))

	var tables []string
	for _, table := range info.ReferencedTables {
		if table.DirectlyReferenced {
			tables = append(tables, table.Catalog+"."+table.Schema+"."+table.Table)
		}
	}
	if output := info.Output; output != nil {
		tables = append(tables, output.CatalogName+"."+output.Schema+"."+output.Table)
	}
	slices.Sort(tables)
	return slices.Compact(tables)
}

func (o *scanOracle) agrees(t *testing.T, sql string) {
	t.Helper()
	want := o.tables(t, sql)
	require.NotEmpty(t, want, sql)
	assert.Equal(t, want, o.scan(sql).Tables, sql)
}

func (o *scanOracle) runAtEnd(t *testing.T, sql string) {
	t.Helper()
	t.Cleanup(func() {
		_, err := o.client.Run(context.WithoutCancel(t.Context()), sql)
		assert.NoError(t, err, sql)
	})
}

func TestSQLScan_AgreesWithTrinoOnQueries(t *testing.T) {
	oracle := newScanOracle(t)
	for name, sql := range map[string]string{
		"short names":  `SELECT count(*) FROM nation, sf1.region, system.runtime.nodes`,
		"case, quotes": `sElEcT count(*) FrOm "TPCH" . Tiny."Nation" "from", "region"`,
		"comments":     "-- FROM part\nSELECT /* FROM orders /* */ 1 FROM /* it's */ nation -- , supplier",
		"strings":      `SELECT 'it''s FROM part', '\', '--', U&'FROM \0041', X'00' AS "FROM orders" FROM region`,
		"no spaces":    `SELECT 1.FROM"nation"UNION SELECT 1.5e3FROM region`,
		"other FROMs": `SELECT EXTRACT(YEAR FROM part), SUBSTRING(customer FROM orders FOR 1), TRIM(BOTH 'a' FROM customer),
			1 IS DISTINCT FROM orders, 1 IS NOT DISTINCT FROM orders
			FROM (SELECT current_date part, name customer, 1 orders FROM region)`,
		"joins and commas": `SELECT count(*) FROM nation n JOIN region r USING (regionkey),
			supplier s LEFT JOIN customer c ON ARRAY[s.suppkey, 1] = ARRAY[c.custkey, 1] CROSS JOIN sf1.region`,
		"joins in parentheses": `SELECT count(*) FROM ((nation n JOIN (region r) ON true) JOIN ((SELECT 1, 2 FROM supplier)) ON true)`,
		"subqueries": `SELECT (SELECT max(size) FROM part), name FROM nation WHERE EXISTS (TABLE region)
			AND nationkey IN (SELECT nationkey FROM supplier) AND 1 < ALL (SELECT custkey FROM customer)`,
		"set operations": `SELECT regionkey, name, comment FROM nation UNION VALUES (1, 'a', 'b'), (2, 'c', 'd') EXCEPT TABLE region ORDER BY 1, 2`,
		"clauses with commas": `SELECT rank() OVER part FROM (SELECT name orders, 1 customer FROM nation GROUP BY name, comment)
			WINDOW supplier AS (), part AS (ORDER BY orders, customer)`,
		"UNNEST, LATERAL": `SELECT count(*) FROM nation, UNNEST(ARRAY[1, 2], ARRAY[name]) WITH ORDINALITY AS orders (a, b, c),
			LATERAL (SELECT 1 FROM region WHERE regionkey = a), supplier`,
		"table functions": `SELECT count(*) FROM TABLE(sequence(1, 2)),
			TABLE(exclude_columns(input => TABLE(nation), columns => DESCRIPTOR(name, comment))), region`,
		"TABLESAMPLE": `SELECT count(*) FROM nation TABLESAMPLE BERNOULLI (50), region`,
		"MATCH_RECOGNIZE": `SELECT count(*) FROM nation MATCH_RECOGNIZE (PARTITION BY regionkey ORDER BY name, comment
			MEASURES count(*) AS orders, 1 AS part PATTERN (^ a{1,2} b* $) DEFINE a AS true, b AS true), region`,
		"keywords as names": `WITH window AS (TABLE region), lateral AS (SELECT 1), ordinality (x) AS (SELECT 1)
			SELECT count(*) FROM window, lateral, ordinality, nation offset, supplier window`,
		"CTEs":             `WITH Orders AS (TABLE nation), "part" (n) AS (SELECT count(*) FROM ORDERS, region) TABLE part`,
		"CTE of own name":  `WITH nation AS (SELECT * FROM nation) TABLE nation`,
		"CTE defined late": `WITH a AS (TABLE region), region AS (TABLE a) TABLE region`,
		"CTE and schema":   `WITH nation AS (SELECT 1) SELECT count(*) FROM nation, sf1.nation`,
		"nested CTEs": `WITH a AS (WITH region AS (SELECT 1), part AS (SELECT 1) SELECT 1 FROM region, part)
			SELECT count(*) FROM a, (WITH nation AS (TABLE a) TABLE nation), nation, region`,
		"recursive CTE":     `WITH RECURSIVE orders (n) AS (SELECT count(*) FROM region UNION ALL SELECT n + 1 FROM orders WHERE n < 6) TABLE orders`,
		"EXPLAIN ANALYZE":   `EXPLAIN ANALYZE VERBOSE SELECT count(*) FROM nation, region`,
		"EXECUTE IMMEDIATE": `EXECUTE IMMEDIATE 'SELECT ''FROM part'' FROM nation WHERE nationkey = ?' USING 1`,
	} {
		t.Run(name, func(t *testing.T) { oracle.agrees(t, sql) })
	}
}

// Trino reports no tables for a plain EXPLAIN, so the explained query stands in.
func TestSQLScan_AgreesWithTrinoOnExplain(t *testing.T) {
	oracle := newScanOracle(t)
	const query = `(SELECT count(*) FROM nation, sf1.region)`
	want := oracle.tables(t, query)
	require.Len(t, want, 2)
	for _, explain := range []string{"EXPLAIN ", "EXPLAIN (TYPE IO, FORMAT JSON) "} {
		oracle.run(t, explain+query)
		assert.Equal(t, want, oracle.scan(explain+query).Tables)
	}
}

func TestSQLScan_AgreesWithTrinoOnPreparedStatements(t *testing.T) {
	oracle := newScanOracle(t)
	oracle.prepare(t, "short", `SELECT name FROM nation WHERE nationkey = ?`)
	oracle.agrees(t, `EXECUTE short USING 1`)

	stored := oracle.prepare(t, "long", `SELECT '`+strings.Repeat("FROM part ", 500)+`' FROM region, sf1.nation`)
	require.True(t, strings.HasPrefix(stored, "$zstd:"), "Trino compresses a long statement")
	oracle.agrees(t, `EXECUTE long`)
}

func TestSQLScan_AgreesWithTrinoOnWrites(t *testing.T) {
	oracle := newScanOracle(t)
	unique := "scan_" + rand.Text()
	names := strings.NewReplacer("$memory", "memory.default."+unique, "$blackhole", "blackhole.default."+unique)
	for _, object := range []string{"TABLE IF EXISTS $memory_t", "VIEW IF EXISTS $memory_v", "TABLE IF EXISTS $blackhole_t"} {
		oracle.runAtEnd(t, names.Replace("DROP "+object))
	}
	for _, sql := range []string{
		`CREATE TABLE IF NOT EXISTS $memory_t (k, n) AS WITH t AS (SELECT regionkey, name FROM region) TABLE t WITH DATA`,
		`INSERT INTO $memory_t (k, n) SELECT nationkey, name FROM nation`,
		`CREATE OR REPLACE VIEW $memory_v AS SELECT name FROM supplier`,
		`SELECT count(*) FROM $memory_v, $memory_t`,
		`CREATE TABLE $blackhole_t AS SELECT regionkey k, name FROM region`,
		`UPDATE $blackhole_t SET k = (SELECT max(size) FROM part), name = 'a'`,
		`DELETE FROM $blackhole_t WHERE k IN (SELECT regionkey FROM nation)`,
		`MERGE INTO $blackhole_t t USING region r ON k = regionkey WHEN MATCHED THEN UPDATE SET k = 1, name = r.name`,
	} {
		oracle.agrees(t, names.Replace(sql))
	}
}

// A new name is right if the object can be read under it.
func TestSQLScan_AgreesWithTrinoOnRenames(t *testing.T) {
	oracle := newScanOracle(t)
	response, err := oracle.client.Do(t.Context(), http.MethodGet, "/v1/info", "")
	require.NoError(t, err)
	var info struct{ NodeVersion struct{ Version string } }
	require.NoError(t, json.Unmarshal(response.Body, &info))
	session := sqlscan.Session{Catalog: "memory", Schema: "default", Servers: func() []sqlscan.Server {
		return []sqlscan.Server{{Version: info.NodeVersion.Version}}
	}}

	schema := "scan_" + strings.ToLower(rand.Text())
	oracle.run(t, "USE memory.default")
	oracle.run(t, "CREATE SCHEMA "+schema)
	oracle.runAtEnd(t, "DROP SCHEMA "+schema)
	for _, kind := range []string{"TABLE", "VIEW"} {
		old := "memory." + schema + ".old"
		oracle.run(t, "CREATE "+kind+" "+old+" AS SELECT 1 x")
		rename := "ALTER " + kind + " " + old + " RENAME TO " + schema + "_new"
		oracle.run(t, rename)
		renamed := slices.DeleteFunc(sqlscan.Scan(rename, session).Tables, func(table string) bool { return table == old })
		require.Len(t, renamed, 1, rename)
		oracle.run(t, "TABLE "+renamed[0])
		oracle.run(t, "DROP "+kind+" "+renamed[0])
	}
}
