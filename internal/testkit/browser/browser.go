// Package browser drives headless Chromium for tests. It reaches loopback only.
package browser

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

// patience bounds each step, on a machine that may be busy.
const patience = 2 * time.Minute

// Host is a name for loopback that the browser treats like any site on a network.
const Host = "site.test"

// Browser is one tab with a new profile. Its methods fail the test on an error.
type Browser struct {
	t   testing.TB
	tab context.Context

	mu       sync.Mutex
	problems []string
	console  []string
}

// Start runs Chromium until the test ends. It accepts any certificate, such as one from the lab's CA.
func Start(t testing.TB) *Browser {
	t.Helper()
	allocator, stop := chromedp.NewExecAllocator(context.Background(), slices.Concat(
		chromedp.DefaultExecAllocatorOptions[:],
		[]chromedp.ExecAllocatorOption{
			chromedp.ExecPath(lab.Chromium(t)), chromedp.StartTimeout(patience), chromedp.WindowSize(1400, 1000),
			chromedp.DisableGPU, chromedp.IgnoreCertErrors,
			chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it will not start as root with one
			chromedp.Flag("disable-quic", true),
			chromedp.Flag("disable-component-update", true),
			chromedp.Flag("no-proxy-server", true),
			chromedp.Flag("host-resolver-rules", "MAP "+Host+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		})...)
	t.Cleanup(stop)
	b := &Browser{t: t}
	tab, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(b.observe))
	t.Cleanup(closeTab)
	b.tab = tab
	require.NoError(t, chromedp.Do(tab)) // the process lives as long as the context of its first call
	return b
}

// NewTab opens another tab with the same cookies.
func (b *Browser) NewTab() *Browser {
	b.t.Helper()
	other := &Browser{t: b.t}
	tab, closeTab := chromedp.NewContext(b.tab, chromedp.WithListener(other.observe))
	b.t.Cleanup(closeTab)
	other.tab = tab
	require.NoError(b.t, chromedp.Do(tab))
	return other
}

// Run performs any chromedp action and returns its value.
func Run[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	value, err := try(b, action)
	require.NoError(b.t, err)
	return value
}

func try[T any](b *Browser, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.tab, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// Open loads a page.
func (b *Browser) Open(url string) {
	b.t.Helper()
	Run(b, chromedp.Navigate(url))
}

// Click clicks the first element that a CSS selector finds, once it is visible.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	Run(b, chromedp.Click(chromedp.CSS(selector)))
}

// Type sends keys to the first element that a CSS selector finds.
func (b *Browser) Type(selector, text string) {
	b.t.Helper()
	Run(b, chromedp.SendKeys(chromedp.CSS(selector), text))
}

// URL is the address of the page.
func (b *Browser) URL() string {
	b.t.Helper()
	return Run(b, chromedp.Location())
}

// Text is the page's visible text.
func (b *Browser) Text() string {
	b.t.Helper()
	return Run(b, chromedp.Evaluate[string]("document.body.innerText"))
}

// Await waits until a JavaScript expression is truthy, across navigations.
func (b *Browser) Await(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		holds, err := try(b, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if holds {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s (error: %v) at %s\nproblems: %q\n%.2000s", expression, err, b.URL(), b.Problems(), b.Text())
		}
	}
}

// AwaitText waits until the page shows text.
func (b *Browser) AwaitText(text string) {
	b.t.Helper()
	b.Await("document.body.innerText.includes(" + strconv.Quote(text) + ")")
}

// Screenshot writes the whole page to a PNG file.
func (b *Browser) Screenshot(path string) {
	b.t.Helper()
	require.NoError(b.t, os.WriteFile(path, Run(b, chromedp.FullScreenshot(100)), 0o600))
}

// Problems lists the uncaught exceptions and the answers of 400 and above so far, but for the icon
// that a browser asks for by itself.
func (b *Browser) Problems() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.problems)
}

// Console lists what the page has written to the console so far, and the browser's own errors about
// it, such as violations of its Content-Security-Policy. Failed requests are left to Problems.
func (b *Browser) Console() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.console)
}

func (b *Browser) observe(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.problems = append(b.problems, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *runtime.EventConsoleAPICalled:
		b.console = append(b.console, "console."+string(e.Type))
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" && e.Entry.Source != "network" {
			b.console = append(b.console, e.Entry.Text)
		}
	case *network.EventResponseReceived:
		if e.Response.Status >= 400 && !strings.HasSuffix(e.Response.URL, "/favicon.ico") {
			b.problems = append(b.problems, fmt.Sprint(e.Response.Status, " ", e.Response.URL))
		}
	}
}
