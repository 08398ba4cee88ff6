package sqlscan

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// rule is an instance of one alternative of a grammar's statement rule, with
// its kind and its tables in the session c.s.
type rule struct{ sql, statement, tables string }

// statementRules covers the grammars of Trino 483 and of Presto as of 2026. The
// prepared statement p is TABLE a.
func statementRules() []rule {
	return []rule{
		// Queries and writes.
		{`WITH SESSION p = 1 WITH FUNCTION f(x int) RETURNS int RETURN x WITH w AS (TABLE a) TABLE w`, "SELECT", `a`},
		{`INSERT INTO a (x) TABLE b`, "INSERT", `a b`},
		{`INSERT INTO a@dev (x) TABLE b`, "INSERT", `a b`},
		{`DELETE FROM a @ dev WHERE x IN (TABLE b)`, "DELETE", `a b`},
		{`UPDATE a@dev SET x = 1, y = (TABLE b)`, "UPDATE", `a b`},
		{`MERGE INTO a@dev t USING b ON x WHEN MATCHED AND EXISTS (TABLE d) THEN DELETE`, "MERGE", `a b d`},
		{`TRUNCATE TABLE a`, "TRUNCATE", `a`},

		// Tables.
		{`CREATE OR REPLACE TABLE a (x) COMMENT 'c' WITH (p = 1) AS (TABLE b) WITH DATA`, "CREATE", `a b`},
		{`CREATE TABLE IF NOT EXISTS a (x int DEFAULT 1 NOT NULL WITH (p = 1), LIKE b, PRIMARY KEY (x, y))`, "CREATE", `a b`},
		{`DROP TABLE IF EXISTS a`, "DROP", `a`},
		{`ALTER TABLE IF EXISTS a RENAME TO b`, "ALTER", `a b`},
		{`ALTER TABLE a ADD COLUMN IF NOT EXISTS x.y int AFTER z`, "ALTER", `a`},
		{`ALTER TABLE a RENAME COLUMN IF EXISTS x.y TO z`, "ALTER", `a`},
		{`ALTER TABLE a DROP COLUMN x.y`, "ALTER", `a`},
		{`ALTER TABLE a ALTER COLUMN x SET DEFAULT 1`, "ALTER", `a`},
		{`ALTER TABLE a ALTER COLUMN x DROP DEFAULT`, "ALTER", `a`},
		{`ALTER TABLE a ALTER COLUMN x SET DATA TYPE timestamp(3) WITH TIME ZONE`, "ALTER", `a`},
		{`ALTER TABLE a ALTER x SET NOT NULL`, "ALTER", `a`},
		{`ALTER TABLE a ALTER COLUMN x DROP NOT NULL`, "ALTER", `a`},
		{`ALTER TABLE a ALTER COLUMN x AFTER y`, "ALTER", `a`},
		{`ALTER TABLE a ADD CONSTRAINT k UNIQUE (x, y) NOT ENFORCED`, "ALTER", `a`},
		{`ALTER TABLE a DROP CONSTRAINT IF EXISTS k`, "ALTER", `a`},
		{`ALTER TABLE a SET PROPERTIES p = 1, q = DEFAULT`, "ALTER", `a`},
		{`ALTER TABLE a EXECUTE optimize(size => '1MB') WHERE x IN (TABLE b)`, "ALTER", `a b`},
		{`ALTER TABLE a SET AUTHORIZATION ROLE r`, "ALTER", `a`},
		{`ANALYZE a WITH (p = (TABLE b))`, "ANALYZE", `a b`},
		{`COMMENT ON TABLE a IS NULL`, "COMMENT", `a`},
		{`COMMENT ON COLUMN a.x IS NULL`, "COMMENT", `a`},
		{`CREATE VECTOR INDEX a ON x.y.b (k, v) WITH (p = 1) UPDATING FOR k IN (TABLE d)`, "CREATE", `a d x.y.b`},

		// Branches and tags.
		{`CREATE OR REPLACE BRANCH dev WITH (p = 1) IN TABLE a FROM main`, "CREATE", `a`},
		{`DROP BRANCH IF EXISTS dev IN TABLE a`, "DROP", `a`},
		{`ALTER BRANCH main IN TABLE a FAST FORWARD TO dev`, "ALTER", `a`},
		{`SHOW BRANCHES FROM TABLE x.y.a`, "SHOW", `x.y.a`},
		{`SHOW BRANCHES IN TABLE a`, "SHOW", `a`},
		{`ALTER TABLE a CREATE BRANCH 'dev' FOR SYSTEM_VERSION AS OF 1 WITH SNAPSHOT RETENTION 2 SNAPSHOTS`, "ALTER", `a`},
		{`ALTER TABLE a CREATE OR REPLACE TAG 'v1' RETAIN 7 DAYS`, "ALTER", `a`},
		{`ALTER TABLE a DROP BRANCH 'dev'`, "ALTER", `a`},
		{`ALTER TABLE a DROP TAG IF EXISTS 'v1'`, "ALTER", `a`},

		// Views.
		{`CREATE VIEW a COMMENT 'c' SECURITY DEFINER WITH (p = 1) AS TABLE b`, "CREATE", `a b`},
		{`DROP VIEW IF EXISTS a`, "DROP", `a`},
		{`ALTER VIEW IF EXISTS a RENAME TO b`, "ALTER", `a b`},
		{`ALTER VIEW a REFRESH`, "ALTER", `a`},
		{`ALTER VIEW a SET AUTHORIZATION alice`, "ALTER", `a`},
		{`COMMENT ON VIEW a IS 'c'`, "COMMENT", `a`},
		{`CREATE MATERIALIZED VIEW IF NOT EXISTS a GRACE PERIOD INTERVAL '1' DAY WHEN STALE FAIL AS TABLE b`, "CREATE", `a b`},
		{`REFRESH MATERIALIZED VIEW a WHERE x IN (TABLE b)`, "REFRESH", `a b`},
		{`DROP MATERIALIZED VIEW IF EXISTS a`, "DROP", `a`},
		{`ALTER MATERIALIZED VIEW IF EXISTS a RENAME TO b`, "ALTER", `a b`},
		{`ALTER MATERIALIZED VIEW a SET PROPERTIES (p = 1)`, "ALTER", `a`},
		{`ALTER MATERIALIZED VIEW a SET AUTHORIZATION alice`, "ALTER", `a`},

		// Other objects.
		{`CREATE CATALOG a USING hive WITH (p = 'q')`, "CREATE", ``},
		{`DROP CATALOG a`, "DROP", ``},
		{`CREATE SCHEMA a AUTHORIZATION alice`, "CREATE", ``},
		{`DROP SCHEMA a CASCADE`, "DROP", ``},
		{`ALTER SCHEMA a RENAME TO b`, "ALTER", ``},
		{`ALTER SCHEMA a SET AUTHORIZATION alice`, "ALTER", ``},
		{`CREATE FUNCTION x.y.f(p int) RETURNS int BEGIN DECLARE q, r int; RETURN (TABLE a); END`, "CREATE", `a`},
		{`CREATE TEMPORARY FUNCTION f() RETURNS int RETURN (TABLE a)`, "CREATE", `a`},
		{`ALTER FUNCTION x.y.f RETURNS NULL ON NULL INPUT`, "ALTER", ``},
		{`DROP FUNCTION x.y.f(int, int)`, "DROP", ``},
		{`CREATE TYPE x.y.t AS (p int, q int)`, "CREATE", ``},
		{`CALL x.y.p(q => (TABLE a))`, "CALL", `a`},

		// Privileges and roles.
		{`GRANT ALL PRIVILEGES ON TABLE a TO ROLE r`, "GRANT", `a`},
		{`GRANT SELECT ON TABLE to TO alice`, "GRANT", `to`},
		{`GRANT CREATE BRANCH ON a TO alice`, "GRANT", `a`},
		{`GRANT INSERT ON BRANCH dev IN a TO alice`, "GRANT", `a`},
		{`GRANT INSERT ON branch TO alice`, "GRANT", `branch`},
		{`GRANT EXECUTE ON FUNCTION x.y.f TO alice`, "GRANT", ``},
		{`DENY INSERT ON BRANCH dev IN TABLE x.y.a TO alice`, "DENY", `x.y.a`},
		{`REVOKE GRANT OPTION FOR SELECT ON BRANCH "dev" IN TABLE a FROM alice`, "REVOKE", `a`},
		{`SHOW GRANTS ON BRANCH dev IN a`, "SHOW", `a`},
		{`SHOW GRANTS`, "SHOW", ``},
		{`CREATE ROLE r WITH ADMIN alice IN x`, "CREATE", ``},
		{`DROP ROLE r`, "DROP", ``},
		{`GRANT r, q TO alice WITH ADMIN OPTION`, "GRANT", ``},
		{`REVOKE r FROM alice, bob`, "REVOKE", ``},
		{`SET ROLE r IN x`, "SET", ``},

		// Descriptions.
		{`SHOW CREATE TABLE a`, "SHOW", `a`},
		{`SHOW CREATE VIEW a`, "SHOW", `a`},
		{`SHOW CREATE MATERIALIZED VIEW a`, "SHOW", `a`},
		{`SHOW CREATE SCHEMA a`, "SHOW", ``},
		{`SHOW CREATE FUNCTION x.y.f`, "SHOW", ``},
		{`SHOW COLUMNS FROM a`, "SHOW", `a`},
		{`SHOW STATS FOR a`, "SHOW", `a`},
		{`SHOW STATS FOR (WITH w AS (TABLE a) TABLE w)`, "SHOW", `a`},
		{`SHOW TABLES FROM x.y`, "SHOW", ``},
		{`SHOW SCHEMAS FROM x`, "SHOW", ``},
		{`SHOW CATALOGS LIKE 'a'`, "SHOW", ``},
		{`SHOW FUNCTIONS FROM x.y`, "SHOW", ``},
		{`SHOW CURRENT ROLES FROM x`, "SHOW", ``},
		{`SHOW ROLE GRANTS FROM x`, "SHOW", ``},
		{`SHOW SESSION`, "SHOW", ``},
		{`DESCRIBE a`, "DESCRIBE", `a`},
		{`DESC output.a`, "DESCRIBE", `c.output.a`},
		{`DESCRIBE INPUT p`, "DESCRIBE", `a`},
		{`DESCRIBE OUTPUT p`, "DESCRIBE", `a`},
		{`DESCRIBE OUTPUT (SELECT x FROM a, b)`, "DESCRIBE", `a b`},
		{`EXPLAIN (TYPE VALIDATE) DROP TABLE a`, "EXPLAIN", `a`},
		{`EXPLAIN VERBOSE TABLE a`, "EXPLAIN", `a`},
		{`EXPLAIN ANALYZE VERBOSE INSERT INTO a TABLE b`, "INSERT", `a b`},
		{`EXPLAIN ANALYZE comment`, "EXPLAIN", `comment`},
		{`EXPLAIN ANALYZE call.a`, "EXPLAIN", `c.call.a`},
		{`EXPLAIN ANALYZE update WITH (p = 1)`, "EXPLAIN", `update`},

		// The session.
		{`USE x.y`, "USE", ``},
		{`SET SESSION x.p = (TABLE a)`, "SET", `a`},
		{`SET SESSION AUTHORIZATION alice`, "SET", ``},
		{`SET PATH x.y, z`, "SET", ``},
		{`SET TIME ZONE (SELECT zone FROM a)`, "SET", `a`},
		{`RESET SESSION x.p`, "RESET", ``},
		{`RESET SESSION AUTHORIZATION`, "RESET", ``},
		{`START TRANSACTION READ ONLY, ISOLATION LEVEL SERIALIZABLE`, "START", ``},
		{`COMMIT WORK`, "COMMIT", ``},
		{`ROLLBACK`, "ROLLBACK", ``},
		{`PREPARE q FROM SHOW BRANCHES IN TABLE a`, "PREPARE", `a`},
		{`DEALLOCATE PREPARE p`, "DEALLOCATE", ``},
		{`EXECUTE p USING 1, (SELECT count(*) FROM b)`, "SELECT", `a b`},
		{`EXECUTE unknown`, "EXECUTE", ``},
		{`EXECUTE IMMEDIATE 'DELETE FROM a WHERE x = ?' USING (TABLE b)`, "DELETE", `a b`},
	}
}

// relationRules has the forms of relation and expression that queryExamples lacks.
func relationRules() []example {
	return []example{
		{`SELECT * FROM a CROSS JOIN NEAREST (FROM b WHERE b.k = a.k MATCH b.t <= a.t) n, d`, `a b d`},
		{`SELECT * FROM a, NEAREST (FROM (TABLE b) x JOIN d ON y MATCH t < u), nearest`, `a b d nearest`},
		{`SELECT TRIM(FROM x), OVERLAY(x PLACING y FROM z) FROM a`, `a`},
		{`SELECT * FROM a PIVOT (sum(x), max(y) FOR z IN (p, q) GROUP BY r, t) v (k, l), b`, `a b`},
		{`SELECT * FROM a FOR SYSTEM_TIME BEFORE x, b`, `a b`},
		{`SELECT * FROM TABLE(f(TABLE(a) x, TABLE(b) y COPARTITION (x, y), (y, x)))`, `a b`},
		{`SELECT * FROM JSON_TABLE(x, '$' AS p COLUMNS (NESTED '$' AS q COLUMNS (r int)) PLAN (p OUTER q)), a`, `a`},
		{`SELECT * FROM a UNION CORRESPONDING BY (x, y) TABLE b`, `a b`},
		{`SELECT 1 FROM a WHERE (x, y) MATCH UNIQUE FULL (TABLE b) AND UNIQUE (TABLE d) AND x < ANY (TABLE e)`, `a b d e`},
		{`SELECT CASE x WHEN IS DISTINCT FROM y THEN 1 WHEN IN (TABLE a) THEN 2 END FROM b`, `a b`},
		{`SELECT * FROM a JOIN b ON x = [y, z], d`, `a b d`},
		{`SELECT x.join(y), x.from(z), varchar::from(w), x[1].table(v) FROM a`, `a`},
		{`SELECT * FROM a JOIN b ON m.values() = x.where(y), d`, `a b d`},
		{`SELECT a.* FROM a WHERE JSON_OBJECT('k': (TABLE b)) = x`, `a b`},
	}
}

func TestScan_ReadsEveryStatementRule(t *testing.T) {
	session := sessionWith(map[string]string{"p": "TABLE a"})
	session.Catalog, session.Schema = "c", "s"
	seen := map[string]bool{}
	for _, rule := range statementRules() {
		got := Scan(rule.sql, session)
		assert.Equal(t, rule.statement, got.Statement, rule.sql)
		assert.Equal(t, inSession(rule.tables), got.Tables, rule.sql)
		seen[rule.statement] = true
	}
	assert.Equal(t, slices.Sorted(maps.Keys(seen)), Statements())
}

func TestScan_CompletesANewNameAsTheServersDo(t *testing.T) {
	const kept, moved, both = "c.old.b", "c.s.b", "c.old.b c.s.b"
	presto := Server{Presto: true, Version: "0.287"}
	for _, e := range []struct {
		servers     []Server
		table, view string
	}{
		{[]Server{presto}, moved, moved},
		{[]Server{{Version: "374"}}, moved, moved},
		{[]Server{{Version: "375"}, {Version: "481-e.1"}}, kept, moved},
		{[]Server{{Version: "482"}}, kept, kept},
		{[]Server{{Version: "434"}, {Version: "483"}}, kept, both},
		{[]Server{presto, {Version: "434"}}, both, moved},
		{[]Server{{Version: "2026.1"}}, both, both},
		{nil, both, both},
	} {
		session := Session{Catalog: "c", Schema: "s", Servers: func() []Server { return e.servers }}
		for kind, want := range map[string]string{"TABLE": e.table, "VIEW": e.view, "MATERIALIZED VIEW": e.view} {
			got := Scan("ALTER "+kind+" old.a RENAME TO b", session).Tables
			assert.Equal(t, "c.old.a "+want, strings.Join(got, " "), "%s on %v", kind, e.servers)
		}
	}
	assert.Equal(t, []string{"c.z.b", "x.y.a", "x.z.b"}, Scan("ALTER TABLE x.y.a RENAME TO z.b", Session{Catalog: "c"}).Tables)
	assert.Equal(t, []string{"x.y.a", "x.z.b"}, Scan("ALTER TABLE x.y.a RENAME TO x.z.b", Session{Catalog: "c"}).Tables)
}
