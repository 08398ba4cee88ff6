package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"

	"github.com/presto-gateway/gateway/internal/protocol"
	"github.com/presto-gateway/gateway/routing"
)

// route explains a statement by the file and a fresh probe of its clusters.
func route(ctx context.Context, args []string, stdout io.Writer) error {
	req := routing.Request{Header: http.Header{}}
	var client netip.Addr
	source, operands, err := parse(args, 1, func(flags *flag.FlagSet) {
		flags.StringVar(&req.User, "user", "", "")
		flags.StringVar(&req.Principal, "principal", "", "")
		flags.TextVar(&client, "client-ip", netip.MustParseAddr("127.0.0.1"), "")
		flags.Func("header", "", func(header string) error {
			name, value, ok := strings.Cut(header, ":")
			if !ok {
				return errors.New("write it as 'Name: value'")
			}
			req.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
			return nil
		})
	})
	if err != nil {
		return err
	}
	if req.User == "" {
		return usageError{errors.New("--user is missing")}
	}
	cfg, err := source.Load()
	if err != nil {
		return err
	}
	router, err := routing.New(cfg, slog.New(slog.DiscardHandler), nil)
	if err != nil {
		return err
	}
	router.Probe(ctx)
	req.SQL, req.ClientIP = operands[0], client.String()
	req.Dialect = cmp.Or(protocol.DialectOf(req.Header), router.DefaultDialect())
	_, err = fmt.Fprint(stdout, router.Explain(req))
	return err
}
