package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/presto-gateway/gateway/internal/testkit"
	"github.com/presto-gateway/gateway/internal/testkit/client"
)

// role is a user with habits. Each of its connections runs one statement at a time, so a role
// with more connections than its max_running has to wait, and the load stays bounded.
type role struct {
	user, source, tags string
	engine             testkit.Engine
	connections        int
	pause              time.Duration // the longest, between two statements
	patience           time.Duration // after which it cancels; 0 for never
	statements         []string
}

// A scan of these tables takes a second for each row and next to no CPU.
const createSlowTable = `CREATE TABLE IF NOT EXISTS blackhole.default.%s (id bigint, amount double)
	WITH (split_count = 1, pages_per_split = %d, rows_per_page = 1, page_processing_delay = '1s')`

func slowTables() map[string]int {
	return map[string]int{"page_views": 4, "payments": 12, "clickstream": 30}
}

func roles() []role {
	return []role{
		{user: "etl", source: "airflow", engine: client.Presto, connections: 6, pause: 25 * time.Second, statements: []string{
			"INSERT INTO blackhole.default.page_views\nSELECT id, amount FROM blackhole.default.clickstream",
			"SELECT id, sum(amount) AS total\nFROM blackhole.default.payments\nGROUP BY id",
			"SELECT count(DISTINCT id) FROM blackhole.default.clickstream",
		}},
		{user: "finance", source: "jdbc", engine: client.Presto, connections: 2, pause: 20 * time.Second, statements: []string{
			"SELECT sum(amount) AS revenue FROM blackhole.default.payments",
			"SELECT year(orderdate), sum(totalprice) FROM tpch.tiny.orders GROUP BY 1",
		}},
		{user: "dashboards", source: "superset", tags: "dashboard", engine: client.Trino, connections: 3, pause: 8 * time.Second, statements: []string{
			"SELECT orderstatus, count(*) FROM tpch.tiny.orders GROUP BY 1",
			"SELECT mktsegment, avg(acctbal) FROM tpch.tiny.customer GROUP BY 1",
			"SELECT count(*) AS views FROM blackhole.default.page_views",
		}},
		{user: "analyst", source: "trino-cli", engine: client.Trino, connections: 2, pause: 12 * time.Second, patience: 15 * time.Second, statements: []string{
			"SELECT n.name, count(*) AS customers\nFROM tpch.tiny.customer c\nJOIN tpch.tiny.nation n ON n.nationkey = c.nationkey\nGROUP BY 1\nORDER BY 2 DESC\nLIMIT 5",
			"SELECT max(amount) FROM blackhole.default.clickstream", // outlasts the analyst's patience
			"SELECT revenue FROM tpch.tiny.orders",                  // no such column
			"DROP TABLE tpch.tiny.orders",                           // denied by a rule
		}},
		{user: "notebooks", source: "jupyter", engine: client.Trino, connections: 3, pause: 20 * time.Second, statements: []string{
			"SELECT approx_percentile(amount, 0.95) FROM blackhole.default.payments",
			"SELECT * FROM tpch.tiny.supplier LIMIT 20",
		}},
	}
}

// runTraffic plays every role against the gateway until ctx ends.
func runTraffic(ctx context.Context, gateway string) error {
	for _, engine := range []testkit.Engine{client.Presto, client.Trino} {
		if err := createSlowTables(ctx, role{user: "admin", source: "demo", engine: engine}.connect(gateway)); err != nil {
			return err
		}
	}
	var connections sync.WaitGroup
	for _, r := range roles() {
		for range r.connections {
			connections.Go(func() { r.play(ctx, r.connect(gateway)) })
		}
	}
	connections.Wait()
	return ctx.Err()
}

func createSlowTables(ctx context.Context, admin *client.Client) error {
	defer admin.Close()
	for name, seconds := range slowTables() {
		if _, err := admin.Run(ctx, fmt.Sprintf(createSlowTable, name, seconds)); err != nil {
			return fmt.Errorf("cannot create the table %s: %w", name, err)
		}
	}
	return nil
}

func (r role) connect(gateway string) *client.Client {
	header := http.Header{r.engine.Header("Source"): {r.source}}
	if r.tags != "" {
		header.Set(r.engine.Header("Client-Tags"), r.tags)
	}
	return client.New(client.Options{Engine: r.engine, URLs: []string{gateway}, User: r.user, Header: header})
}

func (r role) play(ctx context.Context, connection *client.Client) {
	defer connection.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rand.N(r.pause)):
			r.run(ctx, connection, r.statements[rand.IntN(len(r.statements))])
		}
	}
}

// run reports no error: failures are part of the show, and the dashboard lists them.
func (r role) run(ctx context.Context, connection *client.Client, sql string) {
	if r.patience > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, r.patience)
		defer stop()
	}
	query, _ := connection.Run(ctx, sql)
	if query != nil && !query.Done() {
		farewell, stop := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer stop()
		_, _ = query.Cancel(farewell)
	}
}
