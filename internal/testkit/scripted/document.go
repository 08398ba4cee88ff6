package scripted

import (
	"bufio"
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
)

// document is a result page. It never changes once built, so a replay gives the same bytes.
type document struct {
	header   http.Header
	fields   map[string]any
	keyOrder []string
	indent   bool
	final    bool // no token follows
}

func (d *document) send(w http.ResponseWriter, r *http.Request) {
	maps.Copy(w.Header(), d.header.Clone())
	w.Header().Set("Content-Type", "application/json")
	separator, colon, lineStart, end := "{", ":", "", "}\n"
	if d.indent || r.URL.Query().Has("pretty") {
		colon, lineStart, end = " : ", "\n  ", "\n}\n"
	}
	usual := []string{"id", "infoUri", "partialCancelUri", "nextUri", "columns", "data", "stats", "error", "warnings", "updateType", "updateCount"}
	keys := slices.Concat(d.keyOrder, usual)

	out := bufio.NewWriter(w) // keeps the first error, and there is nobody to tell of it
	for i, key := range keys {
		value, present := d.fields[key]
		if !present || slices.Contains(keys[:i], key) {
			continue
		}
		_, _ = out.WriteString(separator + lineStart + strconv.Quote(key) + colon)
		separator = ","
		switch value := value.(type) {
		case generated:
			value.write(out)
		case json.RawMessage:
			_, _ = out.Write(value)
		default:
			_, _ = out.Write(encode(value, lineStart != ""))
		}
	}
	_, _ = out.WriteString(end)
	_ = out.Flush()
}

// GeneratedRowBytes is roughly the size of a generated row in a page.
const GeneratedRowBytes = 100

const filler = "abcdefghijklmnopqrstuvwxyz0123456789abcdefghijklmnopqrstuvwxyz0123456789abcdefghijklmnopq"

// GeneratedRow returns what Page.Generate gives as a query's row i, counting from 0, in the form
// that the test client decodes.
func GeneratedRow(i int) []any { return []any{json.Number(strconv.Itoa(i)), filler} }

// generated is a run of rows that is written without being held.
type generated struct{ first, count int }

func (g generated) write(out *bufio.Writer) {
	const batch = 64 << 10
	buffer := append(make([]byte, 0, batch+2*GeneratedRowBytes), '[')
	for i := range g.count {
		if len(buffer) >= batch {
			if _, err := out.Write(buffer); err != nil {
				return
			}
			buffer = buffer[:0]
		}
		buffer = strconv.AppendInt(append(buffer, '['), int64(g.first+i), 10)
		buffer = append(buffer, `,"`+filler+`"],`...)
	}
	buffer[len(buffer)-1] = ']'
	_, _ = out.Write(buffer)
}

// object is a JSON object that keeps its keys in order.
type object []member

type member struct {
	key   string
	value any
}

func (o object) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(o))
	for i, m := range o {
		members[i] = append([]byte(`"`+m.key+`":`), encode(m.value, false)...)
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}

// encode leaves <, > and & unescaped, as the engines do. A value that is not JSON is a mistake in a plan.
func encode(value any, indent bool) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if indent {
		encoder.SetIndent("  ", "  ")
	}
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

func sendJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(append(encode(value, false), '\n'))
}
