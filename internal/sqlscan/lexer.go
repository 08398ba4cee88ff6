package sqlscan

import "strings"

type kind uint8

const (
	endOfText kind = iota
	word           // a keyword or a bare name
	quotedName
	stringLiteral // '...' or U&'...'
	otherLiteral  // a number, X'...' or $$...$$
	unterminated  // a literal or quoted name that runs to the end of the text
	comment
	symbol // any other single byte
)

// lexer is a position in SQL text, at a token that is never a comment. It is a
// small value: copy it to look ahead. The zero lexer is at the end of its text.
type lexer struct {
	src        string
	kind       kind
	start, end int
}

const byteOrderMark = "\uFEFF"

func newLexer(sql string) lexer {
	l := lexerBefore(sql)
	l.next()
	return l
}

// lexerBefore returns a lexer that has yet to read its first token.
func lexerBefore(sql string) lexer {
	if strings.HasPrefix(sql, byteOrderMark) {
		return lexer{src: sql, end: len(byteOrderMark)}
	}
	return lexer{src: sql}
}

func (l *lexer) text() string { return l.src[l.start:l.end] }

func (l *lexer) atEnd() bool { return l.kind == endOfText }

func (l *lexer) atName() bool { return l.kind == word || l.kind == quotedName }

// at reports whether the token is the given keyword, in upper case, or symbol.
func (l *lexer) at(token string) bool {
	if l.end-l.start != len(token) {
		return false
	}
	for i := range len(token) {
		if upper(l.src[l.start+i]) != token[i] {
			return false
		}
	}
	return true
}

// accept moves past the given tokens if all of them come next.
func (l *lexer) accept(tokens ...string) bool {
	ahead := *l
	for _, token := range tokens {
		if !ahead.at(token) {
			return false
		}
		ahead.next()
	}
	*l = ahead
	return true
}

// skipPast moves past the next occurrence of token, and reports whether there
// was one.
func (l *lexer) skipPast(token string) bool {
	for ; !l.atEnd(); l.next() {
		if l.accept(token) {
			return true
		}
	}
	return false
}

// peek returns a lexer at the following token.
func (l *lexer) peek() *lexer {
	ahead := *l
	ahead.next()
	return &ahead
}

func (l *lexer) next() {
	for l.step(); l.kind == comment; {
		l.step()
	}
}

// step moves to the next token or comment.
func (l *lexer) step() {
	i := l.end
	for i < len(l.src) && l.src[i] <= ' ' {
		i++
	}
	var size int
	l.kind, size = firstToken(l.src[i:])
	l.start, l.end = i, i+size
}

func firstToken(s string) (kind, int) {
	if s == "" {
		return endOfText, 0
	}
	switch c, c2 := upper(s[0]), byteAt(s, 1); {
	case c == 'X' && c2 == '\'':
		return quoted(s, 1, otherLiteral)
	case c == 'U' && c2 == '&' && byteAt(s, 2) == '\'':
		return quoted(s, 2, stringLiteral)
	case isDigit(c), c == '.' && isDigit(c2):
		return otherLiteral, numberEnd(s)
	case isWordByte(c):
		return word, wordEnd(s, 1)
	case c == '\'':
		return quoted(s, 0, stringLiteral)
	case c == '"':
		return quoted(s, 0, quotedName)
	case c == '-' && c2 == '-':
		if n := strings.IndexAny(s, "\r\n"); n >= 0 {
			return comment, n
		}
		return comment, len(s)
	case c == '/' && c2 == '*':
		if n := strings.Index(s[2:], "*/"); n >= 0 {
			return comment, n + len("/**/")
		}
		return comment, len(s)
	case c == '$' && c2 == '$':
		if n := strings.Index(s[2:], "$$"); n >= 0 {
			return otherLiteral, n + len("$$$$")
		}
		return unterminated, len(s)
	}
	return symbol, 1
}

// quoted measures a token whose opening quote is at s[open]. The only escape
// is a doubled quote.
func quoted(s string, open int, k kind) (kind, int) {
	quote := s[open]
	for i := open + 1; ; i++ {
		n := strings.IndexByte(s[i:], quote)
		if n < 0 {
			return unterminated, len(s)
		}
		i += n + 1
		if byteAt(s, i) != quote {
			return k, i
		}
	}
}

// numberEnd follows the engines: letters belong to a whole number, as in 0xFF,
// but end one with a point or a signed exponent, so that 1.5FROM is two tokens.
func numberEnd(s string) int {
	i := digitsEnd(s, 0)
	whole := byteAt(s, i) != '.'
	if !whole {
		i = digitsEnd(s, i+1)
	}
	if upper(byteAt(s, i)) == 'E' {
		switch c := byteAt(s, i+1); {
		case (c == '+' || c == '-') && isDigit(byteAt(s, i+2)):
			return digitsEnd(s, i+2)
		case isDigit(c):
			i = digitsEnd(s, i+1)
		}
	}
	if whole {
		return wordEnd(s, i)
	}
	return i
}

func digitsEnd(s string, i int) int {
	for i < len(s) && (isDigit(s[i]) || s[i] == '_') {
		i++
	}
	return i
}

func wordEnd(s string, i int) int {
	for i < len(s) && isWordByte(s[i]) {
		i++
	}
	return i
}

// byteAt returns s[i], or 0 past the end.
func byteAt(s string, i int) byte {
	if i < len(s) {
		return s[i]
	}
	return 0
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || isDigit(c) || c == '_' || c >= 0x80
}

func upper(c byte) byte {
	if 'a' <= c && c <= 'z' {
		return c - 'a' + 'A'
	}
	return c
}
