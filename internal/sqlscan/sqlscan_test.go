package sqlscan

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// example is a statement and, separated by spaces, its tables or catalogs in
// the session c.s. A table without a dot stands for c.s.table.
type example struct{ sql, want string }

func inSession(tables string) (full []string) {
	for table := range strings.FieldsSeq(tables) {
		if !strings.Contains(table, ".") {
			table = "c.s." + table
		}
		full = append(full, table)
	}
	return full
}

func queryExamples() []example {
	return []example{
		// Names.
		{`SELECT 1`, ``},
		{`select * from B, x.A, y.x.a, b`, `b c.x.a y.x.a`},
		{`SELECT * FROM "select", "from" "join"`, `from select`},
		{"\uFEFFSELECT * FROM a", `a`},
		{`SELECT * FROM a.b.c.d`, ``},
		{`SELECT*FROM"a"JOIN"b"ON 1=1`, `a b`},
		{`SELECT 1.FROM a UNION SELECT 1.5e3FROM b UNION SELECT 1e-3FROM d`, `a b d`},

		// Text that only looks like SQL.
		{"-- FROM x\rSELECT /* FROM y /* */ 'it''s FROM z', \"FROM w\" FROM a -- , v", `a`},
		{`SELECT '\', '--', '/*' FROM a`, `a`},
		{`SELECT U&'FROM x', X'00' FROM a`, `a`},
		{`WITH FUNCTION f() RETURNS int LANGUAGE PYTHON AS $$ # it's a SELECT 1 FROM x $$ SELECT f() FROM a`, `a`},

		// A FROM that names no table.
		{`SELECT EXTRACT(YEAR FROM x), SUBSTRING(y FROM 1 FOR 2), TRIM(BOTH 'a' FROM z) FROM a`, `a`},
		{`SELECT SUBSTRING((SELECT x FROM a) FROM n) FROM b`, `a b`},
		{`SELECT x IS DISTINCT FROM y, x IS NOT DISTINCT FROM z FROM a JOIN b ON x IS DISTINCT FROM w, d`, `a b d`},

		// Joins and lists.
		{`SELECT * FROM a x, b AS y (p, q), d CROSS JOIN e NATURAL LEFT OUTER JOIN f`, `a b d e f`},
		{`SELECT * FROM a JOIN b USING (x, y), d JOIN e ON ARRAY[x, y] = f(x, y), g`, `a b d e g`},
		{`SELECT * FROM ((a JOIN b ON x) JOIN (d) ON y) j (p, q), ((SELECT x, y FROM e))`, `a b d e`},
		{`SELECT * FROM (VALUES (x, y), (z)) v, (VALUES x, y) w, (TABLE a)`, `a`},
		{`SELECT * FROM a, UNNEST(x, y) WITH ORDINALITY AS u (p, q), ordinality`, `a ordinality`},
		{`SELECT * FROM a, LATERAL (SELECT x, y FROM b), UNNEST((SELECT z FROM d))`, `a b d`},
		{`SELECT * FROM a TABLESAMPLE BERNOULLI (1), b FOR VERSION AS OF 7, d FOR TIMESTAMP AS OF now()`, `a b d`},
		{`SELECT * FROM a MATCH_RECOGNIZE (ORDER BY x, y MEASURES p AS q, r AS s PATTERN (^ p{1,2} {- r -} $) DEFINE p AS x, r AS y), b`, `a b`},
		{`SELECT * FROM TABLE(f(input => TABLE(a) PARTITION BY (x, y), other => TABLE(SELECT 1 FROM b), z)), d`, `a b d`},
		{`SELECT * FROM JSON_TABLE(x, '$' COLUMNS (p int, q int)), a`, `a`},

		// The end of the list.
		{`SELECT 1 FROM a GROUP BY x, y`, `a`},
		{`SELECT 1 FROM a ORDER BY x, y`, `a`},
		{`SELECT 1 FROM a WINDOW v AS (), w AS ()`, `a`},
		{`SELECT 1 FROM a UNION SELECT x, y FROM b EXCEPT VALUES x, y INTERSECT TABLE d`, `a b d`},
		{`SELECT (SELECT 1 FROM a), x FROM b WHERE EXISTS (SELECT 1 FROM d) AND y IN (TABLE e) AND z IN (p, q)`, `a b d e`},

		// Keywords that are not reserved.
		{`SELECT 1 FROM window, lateral, limit offset, a window, fetch, if, update JOIN ordinality ON window`, `a fetch if lateral limit ordinality update window`},

		// The scope of a CTE.
		{`WITH x AS (TABLE a), "Y" (p, q) AS (SELECT 1 FROM X, b) SELECT 1 FROM y, x, d`, `a b d`},
		{`WITH a AS (SELECT * FROM a) SELECT * FROM a`, `a`},
		{`WITH x AS (TABLE y), y AS (TABLE x) TABLE y`, `y`},
		{`WITH a AS (SELECT 1) SELECT * FROM a, t.a`, `c.t.a`},
		{`WITH RECURSIVE x (n) AS (TABLE a UNION TABLE x), y (n) AS (TABLE x UNION TABLE y) TABLE y`, `a`},
		{`SELECT * FROM (WITH a AS (SELECT 1) TABLE a), a`, `a`},
		{`WITH x AS (WITH a AS (SELECT 1) TABLE a), y AS (TABLE a) TABLE x`, `a`},
		{`WITH x AS (SELECT 1) SELECT * FROM (WITH x AS (TABLE x) TABLE x), x`, ``},
		{`WITH RECURSIVE x (n) AS (WITH a AS (TABLE a) TABLE x), y (n) AS (TABLE y) TABLE y`, `a`},
		{`WITH session AS (SELECT 1), function (x) AS (SELECT 1) SELECT * FROM session, function`, ``},
		{`WITH SESSION p = 1, q = 2 WITH x AS (TABLE a) TABLE x`, `a`},
		{`SELECT CAST(x AS timestamp WITH TIME ZONE) FROM time`, `time`},
	}
}

func statementExamples() []example {
	return []example{
		{`INSERT INTO a (x, y) SELECT x, y FROM b`, `a b`},
		{`INSERT INTO a WITH a AS (SELECT 1) TABLE a`, `a`},
		{`INSERT INTO a VALUES (x, y), (z)`, `a`},
		{`UPDATE a SET x = 1, y = (SELECT 1 FROM b) WHERE z IS DISTINCT FROM w`, `a b`},
		{`DELETE FROM a WHERE x IN (SELECT x FROM b)`, `a b`},
		{`MERGE INTO a AS t USING b s ON x WHEN MATCHED THEN UPDATE SET x = 1, y = 2 WHEN NOT MATCHED THEN INSERT (x) VALUES (y)`, `a b`},
		{`MERGE INTO a USING (SELECT 1 FROM b) s JOIN d USING (x) ON y WHEN MATCHED THEN DELETE`, `a b d`},
		{`CREATE TABLE IF NOT EXISTS a (x, y) WITH (p = 1, q = 2) AS WITH w AS (TABLE b) TABLE w WITH NO DATA`, `a b`},
		{`CREATE OR REPLACE TABLE a (LIKE b INCLUDING PROPERTIES, x map(int, int), LIKE d)`, `a b d`},
		{`CREATE OR REPLACE VIEW a SECURITY INVOKER AS SELECT x LIKE y FROM b`, `a b`},
		{`CREATE MATERIALIZED VIEW a AS (SELECT 1 FROM b)`, `a b`},
		{`CREATE ROLE a`, ``},
		{`DROP TABLE IF EXISTS a`, `a`},
		{`DROP VIEW if`, `if`},
		{`DROP MATERIALIZED VIEW a`, `a`},
		{`DROP SCHEMA a`, ``},
		{`ALTER TABLE IF EXISTS a RENAME TO b`, `a b`},
		{`ALTER TABLE a RENAME COLUMN x TO y`, `a`},
		{`ALTER SCHEMA a RENAME TO b`, ``},
		{`TRUNCATE TABLE a`, `a`},
		{`ANALYZE a WITH (columns = ARRAY['x'])`, `a`},
		{`COMMENT ON TABLE a IS 'FROM b'`, `a`},
		{`COMMENT ON COLUMN a.x IS NULL`, `a`},
		{`COMMENT ON COLUMN x.y.a.z IS NULL`, `x.y.a`},
		{`GRANT SELECT, INSERT ON a TO alice WITH GRANT OPTION`, `a`},
		{`GRANT SELECT ON schema TO alice`, `schema`},
		{`GRANT SELECT ON SCHEMA a TO alice`, ``},
		{`DENY DELETE ON TABLE a TO alice`, `a`},
		{`REVOKE SELECT ON a FROM alice`, `a`},
		{`REVOKE admin FROM alice`, ``},
		{`DESC a`, `a`},
		{`DESCRIBE input`, `input`},
		{`DESCRIBE INPUT p`, ``},
		{`SHOW COLUMNS IN a LIKE 'x'`, `a`},
		{`SHOW CREATE MATERIALIZED VIEW a`, `a`},
		{`SHOW GRANTS ON TABLE a`, `a`},
		{`SHOW STATS FOR a`, `a`},
		{`SHOW STATS FOR (SELECT x, y FROM a)`, `a`},
		{`SHOW TABLES FROM a`, ``},
		{`REFRESH MATERIALIZED VIEW a`, `a`},
		{`EXPLAIN (TYPE IO, FORMAT JSON) INSERT INTO a TABLE b`, `a b`},
		{`EXPLAIN (SELECT 1 FROM a)`, `a`},
		{`EXPLAIN ANALYZE a`, `a`},
		{`PREPARE p FROM SELECT ? FROM a`, `a`},
	}
}

func TestScan_FindsTables(t *testing.T) {
	for _, e := range slices.Concat(queryExamples(), statementExamples(), relationRules()) {
		assert.Equal(t, inSession(e.want), Scan(e.sql, Session{Catalog: "C", Schema: "S"}).Tables, e.sql)
	}
}

func TestScan_UnquotesNames(t *testing.T) {
	got := Scan(`SELECT * FROM "Hive.2" . /* */ "my ""Db"""."É$Files"`, Session{})
	assert.Equal(t, []string{`hive.2.my "db".é$files`}, got.Tables)
	assert.Equal(t, []string{"hive.2"}, got.Catalogs)
}

func TestScan_LeavesOutWhatTheSessionLacks(t *testing.T) {
	const sql = `SELECT * FROM a, s.b, x.y.d`
	assert.Equal(t, Result{Statement: "SELECT", Tables: []string{"a", "s.b", "x.y.d"}, Catalogs: []string{"x"}},
		Scan(sql, Session{}))
	assert.Equal(t, Result{Statement: "SELECT", Tables: []string{"c.a", "c.s.b", "x.y.d"}, Catalogs: []string{"c", "x"}},
		Scan(sql, Session{Catalog: "c"}))
}

func TestScan_FindsCatalogs(t *testing.T) {
	for _, e := range []example{
		{`SELECT 1`, ``},
		{`SELECT * FROM z.s.a, b, Z.t.d, a.s.e`, `a c z`},
		{`SELECT * FROM TABLE(pg.system.query(query => 'SELECT 1 FROM x.y.z'))`, `pg`},
		{`SELECT * FROM TABLE(sequence(1, 2)), UNNEST(x)`, ``},
		{`USE x.y`, `x`},
		{`USE y`, `c`},
		{`SHOW TABLES`, `c`},
		{`SHOW TABLES FROM y`, `c`},
		{`SHOW TABLES IN x.y LIKE 'a'`, `x`},
		{`SHOW SCHEMAS LIKE 'a'`, `c`},
		{`SHOW SCHEMAS FROM x`, `x`},
		{`SHOW FUNCTIONS`, ``},
		{`SHOW FUNCTIONS FROM x.y`, `x`},
		{`SHOW ROLE GRANTS FROM x`, `x`},
		{`SHOW CATALOGS`, ``},
		{`SHOW CREATE SCHEMA x.y`, `x`},
		{`CREATE SCHEMA IF NOT EXISTS x.y WITH (location = 'a')`, `x`},
		{`DROP SCHEMA y CASCADE`, `c`},
		{`DROP CATALOG IF EXISTS x`, `x`},
		{`GRANT SELECT ON SCHEMA x.y TO alice`, `x`},
		{`CALL x.system.flush()`, `x`},
		{`CREATE CATALOG x USING hive`, `x`},
		{`ALTER SCHEMA x.y SET AUTHORIZATION alice`, `x`},
		{`CREATE OR REPLACE FUNCTION x.y.f() RETURNS int RETURN 1`, `x`},
		{`CREATE FUNCTION f() RETURNS int RETURN 1`, ``},
		{`ALTER FUNCTION x.y.f CALLED ON NULL INPUT`, `x`},
		{`DROP FUNCTION IF EXISTS x.y.f(int)`, `x`},
		{`SHOW CREATE FUNCTION x.y.f`, `x`},
		{`CREATE TYPE x.y.t AS (p int)`, `x`},
		{`CREATE ROLE r WITH ADMIN alice IN x`, `x`},
		{`DROP ROLE IF EXISTS r IN x`, `x`},
		{`GRANT r TO alice IN x`, `x`},
		{`REVOKE r FROM alice IN x`, `x`},
		{`SET ROLE ALL IN x`, `x`},
		{`SET ROLE r`, ``},
		{`CALL system.flush()`, `c`},
	} {
		assert.Equal(t, e.want, strings.Join(Scan(e.sql, Session{Catalog: "c", Schema: "s"}).Catalogs, " "), e.sql)
	}
}

func TestScan_NamesTheStatement(t *testing.T) {
	for sql, want := range map[string]string{
		"":                                     "",
		"-- SELECT":                            "",
		"SELEC 1":                              "",
		`"SELECT" 1`:                           "",
		"ſelect 1":                             "",
		"\uFEFF /* x */ select 1":              "SELECT",
		"WITH x AS (SELECT 1) TABLE x":         "SELECT",
		"VALUES 1":                             "SELECT",
		"TABLE a":                              "SELECT",
		"((SELECT 1))":                         "SELECT",
		"insert into a select 1":               "INSERT",
		"CREATE TABLE a AS SELECT 1":           "CREATE",
		"START TRANSACTION":                    "START",
		"commit;":                              "COMMIT",
		"ROLLBACK WORK":                        "ROLLBACK",
		"SET SESSION a = 1":                    "SET",
		"DESC a":                               "DESCRIBE",
		"DESCRIBE OUTPUT p":                    "DESCRIBE",
		"DEALLOCATE PREPARE p":                 "DEALLOCATE",
		"PREPARE p FROM DROP TABLE a":          "PREPARE",
		"PREPARE p FROM EXPLAIN SELECT 1":      "PREPARE",
		"EXPLAIN":                              "EXPLAIN",
		"EXPLAIN DROP TABLE a":                 "EXPLAIN",
		"EXPLAIN ANALYZE a":                    "EXPLAIN",
		"EXPLAIN ANALYZE commit":               "EXPLAIN",
		"EXPLAIN EXPLAIN ANALYZE SELECT 1":     "EXPLAIN",
		"EXPLAIN ANALYZE (SELECT 1)":           "SELECT",
		"EXPLAIN ANALYZE VERBOSE DELETE":       "DELETE",
		"EXPLAIN ANALYZE (FORMAT JSON) INSERT": "INSERT",
		"EXECUTE p":                            "EXECUTE",
		"EXECUTE IMMEDIATE 'nonsense'":         "EXECUTE",
		"EXECUTE IMMEDIATE 'DROP TABLE a":      "EXECUTE",
	} {
		assert.Equal(t, want, Scan(sql, Session{}).Statement, sql)
	}
}
