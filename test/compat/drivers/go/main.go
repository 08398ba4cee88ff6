// Command driver drives trino-go-client. driver_test.go has the protocol.
package main

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/trinodb/trino-go-client/trino"
)

type job struct {
	url, user, password, caFile, session string
	statements                           []string
}

func main() {
	cancel := func() {}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		f := strings.Split(input.Text(), "\t")
		if f[0] == "cancel" {
			cancel()
			continue
		}
		ctx, stop := context.WithCancel(context.Background())
		cancel = stop
		go func() {
			rows, err := job{f[1], f[2], f[3], f[4], f[5], f[6:]}.run(ctx)
			failure := ""
			if err != nil {
				failure = strings.ReplaceAll(err.Error(), "\n", " ")
			}
			fmt.Printf("%send\t%s\n", rows, failure)
		}()
	}
}

// sessionHeader names a stored session on every request.
type sessionHeader string

func (name sessionHeader) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-Gateway-Session", string(name))
	return http.DefaultTransport.RoundTrip(r)
}

func (j job) open() (*sql.DB, error) {
	server, err := url.Parse(j.url)
	if err != nil {
		return nil, err
	}
	server.User = url.User(j.user)
	if j.password != "" {
		server.User = url.UserPassword(j.user, j.password)
	}
	config := &trino.Config{ServerURI: server.String(), SSLCertPath: j.caFile, HeartbeatInterval: new(time.Second)}
	if j.session != "" {
		config.HTTPClient = &http.Client{Transport: sessionHeader(j.session)}
	}
	connector, err := trino.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// run uses the pool, as most programs do.
func (j job) run(ctx context.Context) (string, error) {
	db, err := j.open()
	if err != nil {
		return "", err
	}
	defer func() { _ = db.Close() }()
	last := len(j.statements) - 1
	if j.statements[0] == "START TRANSACTION" {
		return "", transact(ctx, db, j.statements[1:last])
	}
	for _, statement := range j.statements[:last] {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return "", err
		}
	}
	rows, err := db.QueryContext(ctx, j.statements[last])
	if err != nil {
		return "", err
	}
	defer func() { _ = rows.Close() }()
	return read(rows)
}

func transact(ctx context.Context, db *sql.DB, statements []string) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return tx.Commit()
}

func read(rows *sql.Rows) (string, error) {
	columns, err := rows.Columns()
	if err != nil {
		return "", err
	}
	values, targets := make([]string, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var lines strings.Builder
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return "", err
		}
		lines.WriteString("row\t" + strings.Join(values, "\t") + "\n")
	}
	return lines.String(), rows.Err()
}
