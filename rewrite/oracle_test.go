package rewrite

import (
	"encoding/json"
	"strconv"
	"strings"
)

// oracle works out with encoding/json what a page must become.
type oracle struct {
	page    string
	out     strings.Builder
	copied  int
	invalid bool
	// repeated is set when a key occurs twice, which leaves the summary open.
	repeated bool
}

// value is a JSON value and its place in the page.
type value struct {
	key   string
	raw   string
	start int
}

func consult(page string) (*oracle, result) {
	o := &oracle{page: page}
	if !json.Valid([]byte(page)) || !strings.HasPrefix(strings.TrimSpace(page), "{") {
		o.invalid = true
		return o, result{}
	}
	top := o.children(value{raw: page})
	for _, v := range top {
		switch {
		case v.key == "nextUri":
			o.replace(v, Next)
		case v.key == "infoUri":
			o.replace(v, Info)
		case v.key == "partialCancelUri":
			o.replace(v, PartialCancel)
		case v.key == "data" && v.raw[0] == '{':
			o.replaceSegments(v)
		}
	}
	o.out.WriteString(page[o.copied:])
	o.invalid = o.invalid || !strings.HasPrefix(find(top, "id").raw, `"`)
	summary := o.summarize(top)
	return o, result{o.out.String(), summary}
}

func (o *oracle) replaceSegments(data value) {
	for _, segments := range o.children(data) {
		if segments.key != "segments" || segments.raw[0] != '[' {
			continue
		}
		for _, segment := range o.children(segments) {
			o.invalid = o.invalid || segment.raw[0] != '{'
			for _, v := range o.children(segment) {
				if link, ok := map[string]Link{"uri": Segment, "ackUri": Ack}[v.key]; ok {
					o.replace(v, link)
				}
			}
		}
	}
}

func (o *oracle) replace(v value, link Link) {
	var url string
	if json.Unmarshal([]byte(v.raw), &url) != nil {
		o.invalid = true
	}
	replacement, _ := gatewayLinker{}.AppendLink(nil, link, []byte(url))
	if string(replacement) == url {
		return
	}
	quoted := `"` + string(replacement) + `"`
	if strings.ContainsFunc(url, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		encoded, _ := json.Marshal(string(replacement))
		quoted = string(encoded)
	}
	o.out.WriteString(o.page[o.copied:v.start] + quoted)
	o.copied = v.start + len(v.raw)
}

func (o *oracle) summarize(top []value) Summary {
	if find(top, "nextUri").present() {
		return Summary{ID: find(top, "id").text()}
	}
	stats, failure := o.children(find(top, "stats")), o.children(find(top, "error"))
	number := func(key string) int64 {
		if n := find(stats, key).integer(); n != nil {
			return *n
		}
		return 0
	}
	return Summary{
		ID: find(top, "id").text(), Last: true, State: find(stats, "state").text(),
		ElapsedMillis: number("elapsedTimeMillis"), QueuedMillis: number("queuedTimeMillis"),
		CPUMillis: number("cpuTimeMillis"), ProcessedRows: number("processedRows"),
		ProcessedBytes: number("processedBytes"), PeakMemoryBytes: number("peakMemoryBytes"),
		ErrorName: find(failure, "errorName").text(), ErrorMessage: find(failure, "message").text(),
		Failed:     find(top, "error").present(),
		UpdateType: find(top, "updateType").text(), UpdateCount: find(top, "updateCount").integer(),
	}
}

// children lists the members or elements of a valid value.
func (o *oracle) children(parent value) (list []value) {
	dec := json.NewDecoder(strings.NewReader(parent.raw))
	open, _ := dec.Token()
	if _, ok := open.(json.Delim); !ok {
		return nil
	}
	for dec.More() {
		var v value
		if open == json.Delim('{') {
			key, _ := dec.Token()
			v.key, _ = key.(string)
			o.repeated = o.repeated || find(list, v.key).raw != ""
		}
		var raw json.RawMessage
		if err := dec.Decode(&raw); err != nil {
			panic(err)
		}
		v.raw, v.start = string(raw), parent.start+int(dec.InputOffset())-len(raw)
		list = append(list, v)
	}
	return list
}

func find(list []value, key string) (last value) {
	for _, v := range list {
		if v.key == key {
			last = v
		}
	}
	return last
}

func (v value) present() bool { return v.raw != "" && v.raw != "null" }

func (v value) text() (s string) {
	_ = json.Unmarshal([]byte(v.raw), &s) // Other types count as empty.
	if len(s) > 8<<10 {
		s = strings.ToValidUTF8(s[:8<<10], "")
	}
	return s
}

func (v value) integer() *int64 {
	n, err := strconv.ParseInt(v.raw, 10, 64)
	if err != nil {
		return nil
	}
	return &n
}
