package real_test

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const oauthClientID, oauthUser = "trino", "ada"

// identityProvider is an OpenID provider that logs everyone in as oauthUser. Like a real one,
// it sends a browser back only to the one registered callback.
type identityProvider struct {
	t        *testing.T
	url      string
	callback string
	key      *rsa.PrivateKey
}

func startIdentityProvider(t *testing.T, callback string) *identityProvider {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	p := &identityProvider{t: t, callback: callback, key: key}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /authorize", p.authorize)
	routes.HandleFunc("POST /token", p.token)
	routes.HandleFunc("GET /keys", p.keys)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

// trinoProperties make a coordinator use the provider.
func (p *identityProvider) trinoProperties() map[string]string {
	const prefix = "http-server.authentication.oauth2."
	return map[string]string{
		"http-server.authentication.type": "oauth2",
		"web-ui.authentication.type":      "oauth2",
		prefix + "issuer":                 p.url,
		prefix + "client-id":              oauthClientID,
		prefix + "client-secret":          "client-secret",
		prefix + "oidc.discovery":         "false",
		prefix + "auth-url":               p.url + "/authorize",
		prefix + "token-url":              p.url + "/token",
		prefix + "jwks-url":               p.url + "/keys",
	}
}

func (p *identityProvider) registered(w http.ResponseWriter, r *http.Request) bool {
	if !assert.Equal(p.t, p.callback, r.FormValue("redirect_uri"), "at %s", r.URL.Path) {
		http.Error(w, "unregistered redirect_uri", http.StatusBadRequest)
		return false
	}
	return true
}

// authorize uses the nonce as the code, so that there is nothing to remember.
func (p *identityProvider) authorize(w http.ResponseWriter, r *http.Request) {
	if p.registered(w, r) {
		http.Redirect(w, r, p.callback+"?"+url.Values{"code": {r.FormValue("nonce")}, "state": {r.FormValue("state")}}.Encode(), http.StatusFound)
	}
}

func (p *identityProvider) token(w http.ResponseWriter, r *http.Request) {
	if p.registered(w, r) {
		token := p.sign(r.FormValue("code"))
		p.reply(w, map[string]any{"token_type": "Bearer", "expires_in": 3600, "access_token": token, "id_token": token})
	}
}

func (p *identityProvider) keys(w http.ResponseWriter, _ *http.Request) {
	modulus := base64.RawURLEncoding.EncodeToString(p.key.N.Bytes())
	p.reply(w, map[string]any{"keys": []map[string]string{{"kty": "RSA", "kid": "only", "n": modulus, "e": "AQAB"}}})
}

func (p *identityProvider) reply(w http.ResponseWriter, document any) {
	w.Header().Set("Content-Type", "application/json")
	assert.NoError(p.t, json.NewEncoder(w).Encode(document))
}

func (p *identityProvider) sign(nonce string) string {
	now, encode := time.Now().Unix(), base64.RawURLEncoding.EncodeToString
	claims, err := json.Marshal(map[string]any{"iss": p.url, "aud": oauthClientID, "sub": oauthUser, "nonce": nonce, "iat": now, "exp": now + 3600})
	assert.NoError(p.t, err)
	signed := encode([]byte(`{"alg":"RS256","kid":"only"}`)) + "." + encode(claims)
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, p.key, crypto.SHA256, digest[:])
	assert.NoError(p.t, err)
	return signed + "." + encode(signature)
}
