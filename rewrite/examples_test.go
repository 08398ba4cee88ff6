package rewrite

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// example is a page in which <N/path> stands for a coordinator URL that must be
// replaced as Link N. All else must pass unchanged.
type example struct {
	name     string
	template string
	summary  Summary
}

var linkMark = regexp.MustCompile(`<(\d)([^>]*)>`)

func (e example) page() string { return linkMark.ReplaceAllString(e.template, coordinator+"${2}") }
func (e example) want() string { return linkMark.ReplaceAllString(e.template, gateway+"${2}#${1}") }

func examples() []example {
	const (
		head    = `{"id":"q","infoUri":"<1/ui/query.html?q>"`
		decoy   = `"` + coordinator + `/decoy"`
		running = head + `,"partialCancelUri":"<2/v1/stage/q.0>","nextUri":"<0/v1/statement/executing/q/1?slug=x&a=b>",` +
			columnsMember + `,"data":[[1,"a"],[2,null]]` + tail
	)
	more, last := Summary{ID: "q"}, Summary{ID: "q", Last: true}
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte(running), "", "  "); err != nil {
		panic(err)
	}
	return []example{
		{"queued", head + `,"nextUri":"<0/v1/statement/queued/q/y1/1>","stats":{"state":"QUEUED","queued":true},"warnings":[]}` + "\n", more},
		{"running", running, more},
		{"indented", strings.ReplaceAll(indented.String(), `": `, `" : `), more},
		{"finished insert", head + `,"data":[[25]],` + statsMember + `,"warnings":[],"updateType":"INSERT","updateCount":25}`, Summary{
			ID: "q", Last: true, State: "FINISHED", ElapsedMillis: 512, QueuedMillis: 3, CPUMillis: 182, ProcessedRows: 60175,
			ProcessedBytes: 9007199254740993, PeakMemoryBytes: 4096, UpdateType: "INSERT", UpdateCount: new(int64(25)),
		}},
		{"no rows updated", `{"id":"q","updateCount":0}`, Summary{ID: "q", Last: true, UpdateCount: new(int64(0))}},
		{"failed", head + `,"stats":{"state":"FAILED"},"error":{"message":"line 1:8: \"é\"\n","errorCode":8,"errorName":"DIVISION_BY_ZERO",` +
			`"failureInfo":{"message":"inner","nextUri":` + decoy + `,"stack":["a.B.c(B.java:1)"]}},"warnings":[]}`,
			Summary{ID: "q", Last: true, State: "FAILED", Failed: true, ErrorName: "DIVISION_BY_ZERO", ErrorMessage: "line 1:8: \"é\"\n"}},
		{"nulls", `{"id":"q","nextUri":null,"infoUri":null,"data":null,"stats":null,"error":null,"updateCount":null}`, last},
		{"links after rows", `{"stats":{"state":"RUNNING"},"data":[[1]],"nextUri":"<0/n>","warnings":[],"partialCancelUri":"<2/p>","id":"q"}`, more},
		{"rows last", `{"id":"q","data":[["}"],[{}]]}`, last},
		{"links within rows", head + `,"data":[[{"nextUri":` + decoy + `},` + decoy + `,"]],\"nextUri\":\"x\"}","\\"],["nextUri"]]}`, last},
		{"nearly known keys", `{"id":"q","a":[],"x\"nextUri":` + decoy + `,"b":[],"next Uri":` + decoy + `,"uri":` + decoy + `}`, last},
		{"escaped keys", `{"\u0069d":"\u0071","data":[],"next\u0055ri":"<0/n>","\u0069nfoUri":"<1/i>"}`, more},
		{"escaped URL", `{"id":"q","nextUri":"<0/a\"b\\>"}`, more},
		{"binary rows", head + `,"nextUri":"<0/n>","binaryData":["AQAAAAA=","AgAAAAA="]` + tail, more},
		{"spooled rows", head + `,"data":{"encoding":"json+zstd","segments":[` +
			`{"type":"inline","data":"W1sxXV0=","metadata":{"uri":` + decoy + `}},` +
			`{"type":"spooled","uri":"<3/v1/spooled/download/a>","ackUri":"<4/v1/spooled/ack/a>","headers":{"ackUri":[` + decoy + `]}},` +
			`{"tags":[],"ackUri":"<4/v1/spooled/ack/b>","uri":"https:\/\/s3.example.com\/b?x=1\u0026y=2","more":[]}` +
			`],"uri":` + decoy + `},"nextUri":"<0/n>"}`, more},
	}
}

func TestOnlyLinksChange(t *testing.T) {
	for _, e := range examples() {
		t.Run(e.name, func(t *testing.T) {
			p, err := Open(strings.NewReader(e.page()), gatewayLinker{})
			require.NoError(t, err)
			defer p.Close()
			body, whole := p.Whole()
			require.True(t, whole)
			assert.Equal(t, e.want(), string(body))
			assert.Equal(t, e.summary, p.Summary())
			requireSameAtEverySplit(t, e.page(), result{e.want(), e.summary})
		})
	}
}

func TestMalformedPagesAreRefusedWithTheCause(t *testing.T) {
	long := strings.Repeat("1", maxToken+1)
	for _, c := range []struct{ page, cause string }{
		{`<html>Bad Gateway</html>`, "not a JSON object"},
		{`[{"id":"q"}]`, "not a JSON object"},
		{`{}`, "no string id"},
		{`{"id":7}`, "no string id"},
		{`{"stats":{"id":"q"},"data":[{"id":"q"}]}`, "no string id"},
		{`{"id":"q"} x`, "unexpected 'x'"},
		{`{"id":"q"}{"id":"q"}`, "unexpected '{'"},
		{`{"id":"q",}`, "unexpected '}'"},
		{`{"id" "q"}`, `unexpected '"'`},
		{`{"id":"q","data":[1}`, "unexpected '}'"},
		{`{"id":"q","data":[ :1}`, "unexpected ':'"},
		{`{"id":"q","a":tru}`, "invalid value"},
		{`{"id":"q","a":}`, "invalid value"},
		{`{"id":"q","nextUri":nil}`, "invalid value"},
		{`{"id":"q","\x":1}`, "key is not a valid string"},
		{`{"id":"q","nextUri":["x"]}`, "URL is not a string"},
		{`{"id":"q","nextUri":"\x"}`, "URL is not a valid string"},
		{`{"id":"q","data":{"segments":[[]]}}`, "segment is not an object"},
		{`{"id":"q","nextUri":"` + long + `"}`, "URL is longer than 64 KB"},
		{`{"id":"q","a":` + long + `}`, "number is longer than 64 KB"},
		{`{"id":"q"}` + strings.Repeat("\n", maxTrailing+1), "4 KB of whitespace"},
	} {
		for _, size := range []int{1, bufferSize} {
			got, err := run(newPage(size), strings.NewReader(c.page))
			require.ErrorIs(t, err, ErrMalformed, "%.60s", c.page)
			assert.ErrorContains(t, err, c.cause, "%.60s", c.page)
			assert.False(t, json.Valid([]byte(got.out)), "%.60s", c.page)
		}
	}
}

func TestErrorMessageIsCutBetweenRunes(t *testing.T) {
	for spelling, text := range map[string]string{`x`: "x", `€`: "€", `\u0001`: "\x01", `\\`: `\`, `\ud83d\ude00`: "😀"} {
		for shift := range 12 {
			prefix := strings.Repeat("-", shift)
			page := `{"id":"q","error":{"message":"` + prefix + strings.Repeat(spelling, 70000/len(spelling)) + `","errorName":"E"}}`
			got, err := run(newPage(4096), strings.NewReader(page))
			require.NoError(t, err)
			require.Equal(t, prefix+strings.Repeat(text, (8192-shift)/len(text)), got.summary.ErrorMessage)
			require.Equal(t, "E", got.summary.ErrorName)
		}
	}
}
