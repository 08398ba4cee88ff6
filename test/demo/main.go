// Command demo runs the gateway in front of a real Presto and a real Trino, with traffic, until Ctrl-C.
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/presto-gateway/gateway/internal/app"
	"github.com/presto-gateway/gateway/internal/config"
	"github.com/presto-gateway/gateway/internal/testkit/client"
	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

//go:embed config.yaml
var configTemplate string

//go:embed welcome.txt
var welcome string

// coordinators are base URLs.
type coordinators struct{ presto, trino string }

// ports are the addresses that the gateway takes if they are free.
type ports struct{ client, admin string }

func main() {
	var given coordinators
	var preferred ports
	defaults := config.Default()
	flag.StringVar(&preferred.client, "listen", defaults.Listen, "serve clients at this `address`, or at a free one if it is taken")
	flag.StringVar(&preferred.admin, "admin-listen", defaults.Admin.Listen, "the same for the dashboard's `address`")
	flag.StringVar(&given.presto, "presto", "", "use the Presto at this `URL`, with the catalogs tpch and blackhole, instead of starting one")
	flag.StringVar(&given.trino, "trino", "", "the same for the Trino at this `URL`")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, given, preferred)
	interrupted := ctx.Err() != nil
	stop()
	if !interrupted {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	fmt.Println("\nEverything has stopped.")
}

// run returns when ctx ends or something fails, and leaves no process or file behind.
func run(ctx context.Context, urls coordinators, preferred ports) error {
	closeAll, err := urls.launchMissing(ctx)
	defer closeAll()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "gateway-demo-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	gateway, err := newGateway(dir, urls, preferred)
	if err != nil {
		return err
	}

	// The gateway outlasts the users, who cancel their queries through it as they leave.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return gateway.Run(serving) })
	tasks.Go(func() error {
		defer stopServing()
		<-gateway.Started()
		if err := greet(ctx, gateway, dir); err != nil {
			return err
		}
		return runTraffic(ctx, gateway.ClientURL())
	})
	return tasks.Wait()
}

// orFree returns the address if nothing listens on it, and another one otherwise.
func orFree(addr string) (string, error) {
	port, err := net.Listen("tcp", addr)
	if err == nil {
		return addr, port.Close()
	}
	fmt.Printf("Using another port than %s: %v.\n", addr, err)
	return lab.FreeAddr()
}

// launchMissing starts the coordinators that have no URL yet. Call closeAll after an error too.
func (c *coordinators) launchMissing(ctx context.Context) (closeAll func(), err error) {
	launched := make(chan *lab.Coordinator, 2)
	launches, ctx := errgroup.WithContext(ctx)
	for engine, url := range map[lab.Engine]*string{lab.Presto: &c.presto, lab.Trino: &c.trino} {
		if *url != "" {
			continue
		}
		fmt.Printf("Starting %s, which takes about a minute.\n", engine)
		launches.Go(func() error {
			coordinator, err := lab.LaunchCoordinator(ctx, engine, lab.CoordinatorOptions{})
			if err != nil {
				return fmt.Errorf("cannot start %s: %w", engine, err)
			}
			launched <- coordinator
			*url = coordinator.URL
			fmt.Printf("%s is up at %s.\n", engine, *url)
			return nil
		})
	}
	err = launches.Wait()
	close(launched)
	return func() {
		for coordinator := range launched {
			coordinator.Close()
		}
	}, err
}

func newGateway(dir string, urls coordinators, preferred ports) (*app.App, error) {
	values := map[string]string{"DEMO_DATA": dir, "DEMO_PRESTO": urls.presto, "DEMO_TRINO": urls.trino}
	for name, addr := range map[string]string{"DEMO_LISTEN": preferred.client, "DEMO_ADMIN_LISTEN": preferred.admin} {
		var err error
		if values[name], err = orFree(addr); err != nil {
			return nil, err
		}
	}
	path := filepath.Join(dir, "config.yaml")
	if err := os.WriteFile(path, []byte(expand(configTemplate, values)), 0o600); err != nil {
		return nil, err
	}
	return app.New(app.Options{Source: app.Source{Path: path}, Version: "demo", Log: os.Stderr})
}

// greet runs a first query and says what to try next.
func greet(ctx context.Context, gateway *app.App, dir string) error {
	const sql = "SELECT count(*) FROM tpch.tiny.orders"
	user := client.New(client.Options{Engine: client.Trino, URLs: []string{gateway.ClientURL()}, User: "demo"})
	defer user.Close()
	query, err := user.Run(ctx, sql)
	if err != nil {
		return fmt.Errorf("the first query failed: %w", err)
	}
	fmt.Print(expand(welcome, map[string]string{
		"SQL": sql, "RESULT": query.Value(), "CLUSTER": query.Last.Header.Get("X-Gateway-Cluster"),
		"GATEWAY": gateway.ClientURL(), "ADMIN": gateway.AdminURL(), "DIR": dir,
	}))
	return nil
}

func expand(template string, values map[string]string) string {
	return os.Expand(template, func(name string) string { return values[name] })
}
