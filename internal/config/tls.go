package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
)

// Load reads the files that t names. With none, the result trusts the system's
// authorities. Each call returns a new value.
func (t ClientTLS) Load() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName}
	if t.CAFile != "" {
		authorities, err := readPEM("ca_file", t.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("ca_file holds no PEM certificate; convert a JKS, PKCS #12 or DER file to PEM")
		}
	}
	if t.CertFile != "" || t.KeyFile != "" {
		pair, err := loadKeyPair(t.CertFile, t.KeyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func loadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	if certFile == "" || keyFile == "" {
		return tls.Certificate{}, errors.New("cert_file and key_file go together; set both")
	}
	cert, err := readPEM("cert_file", certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := readPEM("key_file", keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return pair, fmt.Errorf("cert_file and key_file must be a certificate and its unencrypted key, in PEM: %w", err)
	}
	return pair, nil
}

func readPEM(key, path string) ([]byte, error) {
	if strings.Contains(path, "-----BEGIN") || strings.Contains(path, "\n") { // the error below would print it
		return nil, fmt.Errorf("%s must be the path of a file, not its content", key)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", key, err)
	}
	return data, nil
}
