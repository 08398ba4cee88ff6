package rewrite

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// TestMain fixes the seed of the property tests; -rapid.seed overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// author draws the text of valid pages, spelled in every way JSON allows.
type author struct{ t *rapid.T }

func (a author) upTo(n int) int { return rapid.IntRange(0, n).Draw(a.t, "n") }

func (a author) oneOf(options ...string) string { return options[a.upTo(len(options)-1)] }

func (a author) space() string {
	if a.upTo(60) == 37 {
		return strings.Repeat(" ", 150)
	}
	return a.oneOf("", "", "", "", "", " ", "\r\n\t ")
}

func (a author) quote(text string) string {
	if a.upTo(5) != 3 {
		quoted, _ := json.Marshal(text)
		return string(quoted)
	}
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		fmt.Fprintf(&b, `\u%04x`, unit)
	}
	return `"` + b.String() + `"`
}

func (a author) text() string {
	var b strings.Builder
	for range a.upTo(4) {
		b.WriteString(a.oneOf(`"`, `\`, `{`, `}`, `[`, `]`, `:`, `,`, " ", "\n", "é", "😀", "nextUri", `],"nextUri":"`,
			coordinator, "12:30:00", "a plain run of text that is long enough for a jump to pay"))
	}
	return b.String()
}

func (a author) key() string {
	return a.oneOf("nextUri", "infoUri", "uri", "ackUri", "id", "state", "message", "segments", "error", a.text())
}

func (a author) list(brackets string, items []string) string {
	for i := range items {
		items[i] = a.space() + items[i] + a.space()
	}
	return brackets[:1] + strings.Join(items, ",") + a.space() + brackets[1:]
}

func (a author) member(key, value string) string {
	return a.quote(key) + a.space() + ":" + a.space() + value
}

func (a author) array(item func() string) string {
	items := make([]string, a.upTo(3))
	for i := range items {
		items[i] = item()
	}
	return a.list("[]", items)
}

func (a author) value(depth int) string {
	switch kind := a.upTo(4); {
	case kind < 2 && depth > 0:
		return a.array(func() string { return a.value(depth - 1) })
	case kind == 2 && depth > 0:
		members := make([]string, a.upTo(2))
		for i := range members {
			members[i] = a.member(a.key(), a.value(depth-1))
		}
		return a.list("{}", members)
	case kind == 3:
		return a.oneOf("null", "true", "0", "-1.5e300", "42")
	default:
		return a.quote(a.text())
	}
}

func (a author) url() string {
	return a.oneOf(a.quote(coordinator+"/v1/"+a.text()), a.quote("https://s3.example.com/?a&b"), "null")
}

// object shuffles its required members with some of the optional ones, and
// with one whose key is nearly a known one.
func (a author) object(required []string, optional ...string) string {
	members := append(required, a.member(a.oneOf(`x"nextUri`, "next Uri", "nextUri ", "NextUri", `uri\`, "", strings.Repeat("k", 120)), a.value(2)))
	for _, m := range optional {
		if a.upTo(3) < 3 {
			members = append(members, m)
		}
	}
	return a.list("{}", rapid.Permutation(members).Draw(a.t, "order"))
}

func (a author) data() string {
	if a.upTo(2) < 2 {
		return a.array(func() string { return a.value(3) })
	}
	segments := a.array(func() string {
		return a.object(nil, a.member("uri", a.url()), a.member("ackUri", a.url()), a.member("metadata", a.value(2)))
	})
	return a.object(nil, a.member("segments", segments), a.member("uri", a.url()))
}

func (a author) page() string {
	stats := a.object(nil, a.member("state", a.quote(a.text())), a.member("rootStage", a.value(2)),
		a.member("elapsedTimeMillis", "512"), a.member("processedRows", a.value(1)))
	failure := a.object(nil, a.member("message", a.quote(a.text())), a.member("errorName", a.value(1)))
	return a.space() + a.object([]string{a.member("id", a.quote(a.text()))},
		a.member("nextUri", a.url()), a.member("infoUri", a.url()), a.member("partialCancelUri", a.url()),
		a.member(a.oneOf("data", "data", "binaryData"), a.data()), a.member("stats", stats),
		a.member("error", a.oneOf(failure, "null")), a.member("updateType", a.value(0)), a.member("updateCount", a.value(0)),
	) + a.space()
}

func TestPagesAgreeWithEncodingJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		page := author{t}.page()
		o, want := consult(page)
		require.False(t, o.invalid)
		for _, size := range []int{1, rapid.IntRange(2, 400).Draw(t, "buffer"), bufferSize} {
			p := newPage(size)
			for _, src := range []io.Reader{
				strings.NewReader(page),
				iotest.DataErrReader(strings.NewReader(page)),
				inChunks(page, rapid.IntRange(1, 200).Draw(t, "chunk")),
			} {
				got, err := run(p, src)
				require.NoError(t, err)
				require.Equal(t, want, got)
			}
		}
	})
}

// requireSameAtEverySplit rewrites page once for each place where a read can
// end, and once for each place where the buffer can.
func requireSameAtEverySplit(t require.TestingT, page string, want result) {
	roomy, tight := newPage(bufferSize), newPage(bufferSize)
	for at := 1; at < len(page); at++ {
		if got, err := run(roomy, splitAt(page, at)); err != nil || !reflect.DeepEqual(want, got) {
			require.NoError(t, err, "read ends at %d", at)
			require.Equal(t, want, got, "read ends at %d", at)
		}
		tight.scan.buf.size = at
		if got, err := run(tight, strings.NewReader(page)); err != nil || !reflect.DeepEqual(want, got) {
			require.NoError(t, err, "buffer ends at %d", at)
			require.Equal(t, want, got, "buffer ends at %d", at)
		}
	}
}

func TestChunkBoundariesChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := author{t}
		page := a.object([]string{idMember, a.member("data", a.data()), a.member("nextUri", a.url())})
		_, want := consult(page)
		requireSameAtEverySplit(t, page, want)
	})
}

func TestPageCutAtAnyByteFailsAndNeverLooksWhole(t *testing.T) {
	broken := errors.New("connection reset")
	for _, example := range examples() {
		page := example.page()
		closed := len(strings.TrimRight(page, whitespace))
		for _, p := range []*Page{newPage(7), newPage(bufferSize)} {
			for at := range len(page) + 1 {
				got, err := run(p, io.MultiReader(strings.NewReader(page[:at]), iotest.ErrReader(broken)))
				require.True(t, errors.Is(err, ErrRead) && errors.Is(err, broken), "%s cut at %d: %v", example.name, at, err)
				require.False(t, json.Valid([]byte(got.out)), "%s cut at %d", example.name, at)
				if at < closed {
					got, err = run(p, strings.NewReader(page[:at]))
					require.ErrorIs(t, err, ErrTruncated, "%s cut at %d", example.name, at)
					require.False(t, json.Valid([]byte(got.out)), "%s cut at %d", example.name, at)
				}
			}
		}
	}
}

func FuzzPage(f *testing.F) {
	for _, example := range examples() {
		f.Add(example.page(), uint8(5), uint8(40))
	}
	f.Fuzz(func(t *testing.T, page string, chunk, size uint8) {
		if len(page) > maxTrailing {
			t.Skip("the oracle knows no limits")
		}
		o, want := consult(page)
		for _, p := range []*Page{newPage(int(size) + 1), newPage(2 * maxTrailing)} {
			for _, src := range []io.Reader{strings.NewReader(page), inChunks(page, int(chunk)+1)} {
				got, err := run(p, src)
				switch {
				case err != nil:
					require.True(t, o.invalid, "refused a valid page: %v", err)
					require.True(t, errors.Is(err, ErrMalformed) || errors.Is(err, ErrTruncated), "%v", err)
					require.False(t, strings.HasPrefix(strings.TrimSpace(got.out), "{") && json.Valid([]byte(got.out)))
				case json.Valid([]byte(page)):
					require.False(t, o.invalid, "accepted JSON that is not a page")
					require.Equal(t, want.out, got.out)
					if !o.repeated {
						require.Equal(t, want.summary, got.summary)
					}
				}
			}
		}
	})
}
