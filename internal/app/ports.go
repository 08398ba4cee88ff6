package app

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/presto-gateway/gateway/internal/config"
)

func (a *App) listen(cfg *config.Config) (err error) {
	if a.clientPort, err = net.Listen("tcp", cfg.Listen); err != nil {
		return fmt.Errorf("cannot open the client port; choose another with the key listen: %w", err)
	}
	a.closers = append(a.closers, a.clientPort)
	if a.adminPort, err = net.Listen("tcp", cfg.Admin.Listen); err != nil {
		return fmt.Errorf("cannot open the admin port; choose another with the key admin.listen: %w", err)
	}
	a.closers = append(a.closers, a.adminPort)
	if cfg.TLS.CertFile != "" {
		return a.secureClientPort(cfg.TLS)
	}
	return nil
}

// secureClientPort serves the certificate, and a new one when its files change.
func (a *App) secureClientPort(files config.TLS) error {
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		certificate, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
		if err == nil {
			current.Store(&certificate)
		}
		return err
	}
	if err := load(); err != nil {
		return fmt.Errorf("tls: %w", err)
	}
	for _, path := range []string{files.CertFile, files.KeyFile} {
		a.background = append(a.background, func(ctx context.Context) {
			config.Watch(ctx, path, watchEvery, func() {
				if err := load(); err != nil {
					a.logger.Warn("keeping the old TLS certificate", "changed", path, "error", err)
					return
				}
				a.logger.Info("reloaded the TLS certificate", "changed", path)
			})
		})
	}
	a.clientPort = tls.NewListener(a.clientPort, &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil },
		NextProtos:     []string{"http/1.1"},
	})
	return nil
}

// ClientURL is where clients reach this gateway.
func (a *App) ClientURL() string {
	switch cfg := a.config.Load(); {
	case cfg.ExternalURL != "":
		return cfg.ExternalURL
	case cfg.TLS.CertFile != "":
		return "https://" + dialable(a.clientPort)
	}
	return "http://" + dialable(a.clientPort)
}

// AdminURL is where operators reach it.
func (a *App) AdminURL() string { return "http://" + dialable(a.adminPort) }

// dialable names a port that listens on all addresses by the loopback one.
func dialable(port net.Listener) string {
	addr := *port.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	return addr.String()
}
