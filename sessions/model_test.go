package sessions

import (
	"maps"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// modelState maps "Catalog", or "Session p", to a decoded value. It shares no
// code with the merge.
type modelState map[string]string

var modelLists = map[string][2]string{ // request header → setting and clearing headers
	"Session":            {"Set-Session", "Clear-Session"},
	"Role":               {"Set-Role", ""},
	"Prepared-Statement": {"Added-Prepare", "Deallocated-Prepare"},
	"Session-Function":   {"Added-Session-Functions", "Removed-Session-Function"},
}

// modelChange is one statement's effect. An empty value clears.
type modelChange map[string]string

var modelValue = rapid.SampledFrom([]string{"a", "b", "c d", "e+,=%"})

func drawChange(t *rapid.T) modelChange {
	field := rapid.SampledFrom([]string{"Catalog", "Schema", "Path", "Session", "Role", "Prepared-Statement", "Session-Function"}).Draw(t, "field")
	value := modelValue.Draw(t, "value")
	list, isList := modelLists[field]
	switch {
	case field == "Catalog":
		return modelChange{"Catalog": value, "Schema": modelValue.Draw(t, "schema")}
	case !isList:
		return modelChange{field: value}
	case list[1] != "" && rapid.Bool().Draw(t, "clear"):
		value = ""
	}
	return modelChange{field + " " + rapid.SampledFrom([]string{"p", "q"}).Draw(t, "name"): value}
}

func (c modelChange) response() (lines []string) {
	for key, value := range c {
		switch field, name, isList := strings.Cut(key, " "); {
		case !isList:
			lines = append(lines, "Set-"+field+": "+value)
		case value == "":
			lines = append(lines, modelLists[field][1]+": "+name)
		default:
			lines = append(lines, modelLists[field][0]+": "+name+"="+url.QueryEscape(value))
		}
	}
	return lines
}

func (s modelState) apply(c modelChange) {
	maps.Copy(s, c)
	maps.DeleteFunc(s, func(_, value string) bool { return value == "" })
}

// request encodes spaces as Python does, unlike the coordinator.
func (s modelState) request() (lines []string) {
	for key, value := range s {
		field, name, isList := strings.Cut(key, " ")
		if isList {
			value = name + "=" + strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
		}
		lines = append(lines, field+": "+value)
	}
	return lines
}

// received is the state in which the coordinator runs the statement.
func received(t *rapid.T, s statement) modelState {
	state := modelState{}
	state.apply(modelChange{"Catalog": s.get("Catalog"), "Schema": s.get("Schema"), "Path": s.get("Path")})
	for field := range modelLists {
		items, err := url.ParseQuery(strings.ReplaceAll(s.get(field), ",", "&"))
		require.NoError(t, err)
		for name, values := range items {
			require.Len(t, values, 1)
			state[field+" "+name] = values[0]
		}
	}
	return state
}

// checkAgainstModel requires every statement to run in the state of a client
// that honours every header, while the real client's state changes by react.
func checkAgainstModel(t *rapid.T, react func(client modelState, change modelChange), setsItsOwn bool) {
	c, ideal := ana(t, inProcess()), modelState{}
	for range rapid.IntRange(0, 5).Draw(t, "settings") {
		ideal.apply(drawChange(t))
	}
	if ideal["Catalog"] == "" {
		delete(ideal, "Schema")
	}
	client := maps.Clone(ideal)
	var replays []func()
	run := func(t *rapid.T) statement {
		s := c.send(client.request()...)
		require.Equal(t, ideal, received(t, s))
		return s
	}
	usable := func(t *rapid.T) modelChange {
		change := drawChange(t)
		if change["Schema"] != "" && change["Catalog"] == "" && ideal["Catalog"] == "" {
			t.Skip("no catalog")
		}
		return change
	}
	t.Repeat(map[string]func(*rapid.T){
		"query": func(t *rapid.T) { run(t) },
		"change": func(t *rapid.T) {
			change := usable(t)
			s := run(t).answer(change.response()...)
			ideal.apply(change)
			react(client, change)
			replays = append(replays, func() { s.answer(change.response()...) })
		},
		"replay": func(t *rapid.T) {
			if len(replays) == 0 {
				t.Skip("nothing to replay")
			}
			replays[rapid.IntRange(0, len(replays)-1).Draw(t, "page")]()
		},
		"impostor": func(t *rapid.T) { c.begin(modelState(usable(t)).request()...) },
		"own setting": func(t *rapid.T) {
			change := usable(t)
			for _, value := range change {
				if !setsItsOwn || value == "" {
					t.Skip("an omitted value is left to the session")
				}
			}
			run(t) // shows the session that the client has followed its changes
			ideal.apply(change)
			client.apply(change)
		},
	})
	run(t)
}

func TestMergeMatchesAClientThatHonoursEveryHeader(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkAgainstModel(t, modelState.apply, true) })
}

func TestMergeMakesUpForHeadersThatAClientIgnores(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		honoured := map[string]bool{}
		for _, field := range []string{"Catalog", "Path", "Session", "Role", "Prepared-Statement", "Session-Function"} {
			honoured[field] = rapid.Bool().Draw(t, "honours "+field)
		}
		honoured["Schema"] = honoured["Catalog"]
		checkAgainstModel(t, func(client modelState, change modelChange) {
			for key, value := range change {
				if field, _, _ := strings.Cut(key, " "); honoured[field] {
					client.apply(modelChange{key: value})
				}
			}
		}, false)
	})
}

func TestMergeMakesUpForAClientThatKeepsOnlyTheLatestChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		changed := map[string]bool{}
		checkAgainstModel(t, func(client modelState, change modelChange) {
			maps.DeleteFunc(client, func(key, _ string) bool { return changed[key] && strings.Contains(key, " ") })
			client.apply(change)
			for key := range change {
				changed[key] = true
			}
		}, false)
	})
}
