package browser_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/browser"
)

func TestBrowserReportsBrokenAssetsAndExceptions(t *testing.T) {
	pages := http.NewServeMux()
	pages.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<html><script src="/lost.js"></script><script>throw new Error("broken")</script>
			<input><button onclick="document.body.append(document.querySelector('input').value)">Echo</button>`)
	})
	server := httptest.NewServer(pages)
	t.Cleanup(server.Close)

	b := browser.Start(t)
	b.Open(server.URL)
	b.Type("input", "typed")
	b.Click("button")
	b.AwaitText("typed")

	problems := b.Problems()
	require.Len(t, problems, 2)
	require.Equal(t, "404 "+server.URL+"/lost.js", problems[0])
	require.Contains(t, problems[1], "broken")
}
