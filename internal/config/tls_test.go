package config

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestClientTLSVerifiesAServerAndPresentsItsCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()

	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	require.NoError(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))

	c := parse(t, fmt.Sprintf(`
tls: {cert_file: %[1]q, key_file: %[2]q}
clusters:
  - url: %[3]s
    tls: {ca_file: %[1]q, cert_file: %[1]q, key_file: %[2]q, server_name: example.com}
`, certFile, keyFile, server.URL))
	loaded, err := c.Clusters[0].TLS.Load()
	require.NoError(t, err)
	require.Equal(t, "example.com", loaded.ServerName)

	client := http.Client{Transport: &http.Transport{TLSClientConfig: loaded}}
	response, err := client.Get(server.URL)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())

	_, err = ClientTLS{CertFile: keyFile, KeyFile: certFile}.Load()
	require.ErrorContains(t, err, "must be a certificate and its unencrypted key")
}
