package compat_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDocsShowTheMatrix(t *testing.T) {
	page := read(t, "../../docs/clients.md")
	want := matrix(t)
	require.True(t, strings.Contains(page, "\n\n"+want+"\n"), "docs/clients.md should hold:\n\n%s", want)
	for _, r := range releases() {
		require.True(t, strings.Contains(page, r.name()), "docs/clients.md should name %s", r.name())
	}
}

// matrix returns the table, with a row for each client, and its notes.
func matrix(t *testing.T) string {
	var table strings.Builder
	var notes []string
	writeRow := func(cells []string) { table.WriteString("| " + strings.Join(cells, " | ") + " |\n") }

	heading := []string{"Client", "Version"}
	for _, check := range checks() {
		heading = append(heading, check.name)
	}
	writeRow(heading)
	table.WriteString(strings.Repeat("|---", len(heading)) + "|\n")
	for _, c := range clients() {
		cells := []string{c.name, pinnedVersion(t, c.pin)}
		for _, check := range checks() {
			if reason := c.cannot[check.name]; reason != "" && !slices.Contains(notes, reason) {
				notes = append(notes, reason)
			}
			cells = append(cells, cell(c, check, notes))
		}
		writeRow(cells)
	}
	table.WriteString("\n")
	for i, note := range notes {
		fmt.Fprintf(&table, "%d. %s\n", i+1, note)
	}
	return table.String()
}

func cell(c client, check check, notes []string) string {
	canSpool := slices.ContainsFunc(releases(), func(r release) bool { return r.engine == c.engine && r.spools })
	switch {
	case check.spooled && !canSpool:
		return "n/a"
	case c.cannot[check.name] != "":
		return fmt.Sprintf("no (%d)", slices.Index(notes, c.cannot[check.name])+1)
	case slices.Contains(c.forgets, check.name):
		return "session"
	}
	return "yes"
}

func pinnedVersion(t *testing.T, name string) string {
	pin := regexp.MustCompile(`(?m)(?:^|[>"/])` + regexp.QuoteMeta(name) + `(?:==?|": "| v|</artifactId>\s*<version>)([\d.]+)`)
	for _, file := range []string{"java/pom.xml", "python/requirements.txt", "node/package.json", "go/go.mod", "runtimes/packages.txt"} {
		if match := pin.FindStringSubmatch(read(t, "drivers/"+file)); match != nil {
			return match[1]
		}
	}
	require.FailNow(t, name+" is not pinned")
	return ""
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}
