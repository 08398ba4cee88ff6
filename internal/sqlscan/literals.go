package sqlscan

import (
	"strconv"
	"strings"
)

// Mask returns sql with every string, binary and numeric literal replaced by
// "?", and without its comments, which can hold secrets too. Whatever follows a
// quote that is never closed becomes one "?".
func Mask(sql string) string {
	var masked strings.Builder
	masked.Grow(len(sql))
	copied := 0
	l := lexerBefore(sql)
	for l.step(); !l.atEnd(); l.step() {
		var replacement string
		switch l.kind {
		case stringLiteral, otherLiteral, unterminated:
			replacement = "?"
		case comment:
			replacement = " " // keeps its neighbours apart
		default:
			continue
		}
		masked.WriteString(sql[copied:l.start])
		masked.WriteString(replacement)
		copied = l.end
	}
	masked.WriteString(sql[copied:])
	return masked.String()
}

// acceptString moves past a string literal and returns its value.
func (l *lexer) acceptString() (value string, ok bool) {
	if l.kind != stringLiteral {
		return "", false
	}
	text := l.text()
	l.next()
	if text[0] == '\'' {
		return unquote(text), true
	}
	escape := `\`
	if l.accept("UESCAPE") && l.kind == stringLiteral && len(l.text()) == len("'#'") {
		escape = l.text()[1:2]
		l.next()
	}
	return unescapeUnicode(unquote(text[len("U&"):]), escape), true
}

// unescapeUnicode resolves the escapes of a U&'...' literal: \\, \0041 and
// \+000041. It drops the escape character of a malformed one.
func unescapeUnicode(s, escape string) string {
	var value strings.Builder
	for {
		plain, rest, found := strings.Cut(s, escape)
		value.WriteString(plain)
		if !found {
			return value.String()
		}
		if s, found = strings.CutPrefix(rest, escape); found {
			value.WriteString(escape)
			continue
		}
		digits := 4
		if s, found = strings.CutPrefix(rest, "+"); found {
			digits = 6
		}
		digits = min(digits, len(s))
		if code, err := strconv.ParseUint(s[:digits], 16, 24); err == nil {
			value.WriteRune(rune(code))
			s = s[digits:]
		}
	}
}

// unquote returns the content of a closed '...' or "..." token.
func unquote(text string) string {
	content := text[1 : len(text)-1]
	if text[0] == '"' {
		return strings.ReplaceAll(content, `""`, `"`)
	}
	return strings.ReplaceAll(content, "''", "'")
}

func quoteString(value string) string {
	return "'" + strings.ReplaceAll(value, "'", "''") + "'"
}
