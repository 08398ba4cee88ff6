package dashboard

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func get(target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	return w
}

func TestEveryFileIsServedWithItsTypeUnderThePolicy(t *testing.T) {
	types := map[string]string{"": "text/html", ".js": "javascript", ".css": "text/css", ".svg": "image/svg+xml"}
	assets, err := fs.Glob(files, "assets/*")
	require.NoError(t, err)
	require.Contains(t, assets, "assets/main.js")
	for _, name := range append(assets, "") {
		w := get("/" + name)
		assert.Equal(t, http.StatusOK, w.Code, name)
		assert.Contains(t, w.Header().Get("Content-Type"), types[path.Ext(name)], name)
		assert.Contains(t, w.Header().Get("Content-Security-Policy"), "default-src 'none'", name)
		assert.NotContains(t, w.Header().Get("Content-Security-Policy"), "unsafe", name)
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, target := range []string{"/assets/", "/assets/missing.js", "/package.json", "/dashboard.go"} {
		assert.Equal(t, http.StatusNotFound, get(target).Code, target)
	}
}
