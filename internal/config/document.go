package config

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

const noBreakAdvice = "the line holds a no-break space; replace it with an ordinary one"

var (
	yamlError    = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAlias = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	tabIndent    = regexp.MustCompile(`^[ -]*\t\s*[^\s#]`)
	noBreakSpace = regexp.MustCompile(`^[\w .-]*:?\x{a0}`)
	// An unquoted ${NAME} inside [...] or {...}.
	bareVariable = regexp.MustCompile(`^[^#'"]*[:-] +[\[{](?:[^#'"]|"[^"]*"|'[^']*')*\$\{`)
)

// document is a file that is well-formed YAML.
type document struct {
	root  *yaml.Node // nil if the file is empty
	lines [][]rune
}

func parseDocument(data []byte) (*document, Problems) {
	if len(data) > maxFileSize {
		return nil, Problems{{Message: "the file is larger than 1MB; is it the right one?"}}
	}
	text := string(bytes.TrimPrefix(data, []byte("\uFEFF")))
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	lines := strings.Split(text, "\n")
	doc := &document{}
	for i, line := range lines {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return nil, Problems{{Line: i + 1, Message: "the file is in UTF-16 or another encoding that is not UTF-8; save it as UTF-8"}}
		}
		doc.lines = append(doc.lines, []rune(line))
	}

	for stream := yaml.NewDecoder(strings.NewReader(text)); ; {
		var node yaml.Node
		switch err := stream.Decode(&node); {
		case errors.Is(err, io.EOF):
			return doc, nil
		case err != nil:
			return nil, Problems{explainSyntax(err, lines)}
		case isNull(node.Content[0]):
		case doc.root != nil:
			return nil, Problems{{Line: node.Line, Message: "a second YAML document starts here; remove the --- so that the file is one document"}}
		default:
			doc.root = node.Content[0]
		}
	}
}

// tagged reports whether a value starts with an unquoted "!". YAML takes that
// for a tag and drops it, which would turn a rule's condition into its opposite.
// A lone "!" leaves no trace in the node, so this looks at the text.
func (d *document) tagged(n *yaml.Node) bool {
	if n.Style&yaml.TaggedStyle != 0 {
		return n.Tag != "!!str"
	}
	if n.Line < 1 || n.Line > len(d.lines) {
		return false
	}
	line := d.lines[n.Line-1]
	return n.Column >= 1 && n.Column <= len(line) && line[n.Column-1] == '!'
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// explainSyntax turns the parser's error into a cause and a fix.
func explainSyntax(err error, lines []string) Problem {
	parts := yamlError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	cause := parts[2]

	if alias := unknownAlias.FindStringSubmatch(cause); alias != nil {
		// The parser's message would repeat a password that starts with "*".
		at := slices.IndexFunc(lines, func(l string) bool { return strings.Contains(l, "*"+alias[1]) })
		return Problem{Line: at + 1, Message: "a value that starts with * refers to an anchor, and none has this name; put the value in quotes"}
	}
	for i, text := range lines {
		switch { // both come from pasting out of a web page
		case strings.HasPrefix(text, "```"):
			return Problem{Line: i + 1, Message: "the line is a Markdown code fence; remove it"}
		case noBreakSpace.MatchString(text):
			return Problem{Line: i + 1, Message: noBreakAdvice}
		}
	}
	// The parser names the line of the mistake, or one shortly before it.
	for i := max(0, line-1); i < min(line+2, len(lines)); i++ {
		switch {
		case tabIndent.MatchString(lines[i]):
			return Problem{Line: i + 1, Message: "the line is indented with a tab; YAML needs spaces"}
		case bareVariable.MatchString(lines[i]):
			return Problem{Line: i + 1, Message: `inside [...] or {...}, ${NAME} needs quotes: "${NAME}"`}
		}
	}
	return Problem{Line: max(line, 1), Message: "not valid YAML, here or just below (" + cause +
		"); check the indentation, and put single quotes around a value that holds quotes or punctuation"}
}
