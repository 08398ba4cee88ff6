package sqlscan

import "strings"

// ReplaceKillTarget returns sql with each string literal whose whole value is
// oldID changed to newID: in a CALL, after USING, or inside the text of EXECUTE
// IMMEDIATE. It is meant for a statement whose Result.KillTarget is oldID.
//
// An id written into a prepared statement is not in sql, which then comes back
// unchanged.
func ReplaceKillTarget(sql, oldID, newID string) string {
	return replaceString(sql, oldID, newID, maxExecuteDepth)
}

func replaceString(sql, from, to string, depth int) string {
	var replaced strings.Builder
	copied := 0
	for l := newLexer(sql); !l.atEnd(); {
		immediate := l.accept("EXECUTE", "IMMEDIATE")
		start, end := l.start, l.literalEnd()
		value, ok := l.acceptString()
		if !ok {
			l.next()
			continue
		}
		changed := value
		if value == from {
			changed = to
		} else if immediate && depth > 0 {
			changed = replaceString(value, from, to, depth-1)
		}
		if changed != value {
			replaced.WriteString(sql[copied:start])
			replaced.WriteString(quoteString(changed))
			copied = end
		}
	}
	return replaced.String() + sql[copied:]
}

// literalEnd returns where the token ends, with the UESCAPE clause of a string.
func (l *lexer) literalEnd() int {
	if l.kind == stringLiteral {
		if ahead := l.peek(); ahead.accept("UESCAPE") {
			return ahead.end
		}
	}
	return l.end
}

// killTarget reads the arguments of kill_query(query_id, message).
func (s *scanner) killTarget() string {
	if !s.accept("(") {
		return ""
	}
	placeholders := 0
	for first := true; !s.atEnd(); first = false {
		isID := first
		if ahead := s.lexer; ahead.atName() {
			if argument := ahead.acceptIdentifier(); ahead.accept("=", ">") {
				isID, s.lexer = strings.EqualFold(argument, "query_id"), ahead
			}
		}
		if isID {
			return s.stringArgument(placeholders)
		}
		placeholders += s.skipArgument()
	}
	return ""
}

// stringArgument returns the value of an argument that is one string literal,
// or one "?" that USING binds to such a literal.
func (s *scanner) stringArgument(earlierPlaceholders int) string {
	argument := &s.lexer
	if s.accept("?") && s.atArgumentEnd() {
		argument = &s.parameters
		for range earlierPlaceholders {
			argument.skipArgument()
		}
	}
	if value, ok := argument.acceptString(); ok && argument.atArgumentEnd() {
		return value
	}
	return ""
}

func (l *lexer) atArgumentEnd() bool { return l.atEnd() || l.at(",") || l.at(")") }

// skipArgument moves past one item of a list and its comma, and returns how
// many "?" the item held.
func (l *lexer) skipArgument() (placeholders int) {
	for depth := 0; !l.atEnd(); l.next() {
		switch {
		case depth == 0 && l.accept(","):
			return placeholders
		case l.at("("), l.at("["):
			depth++
		case l.at(")"), l.at("]"):
			depth--
		case l.at("?"):
			placeholders++
		}
	}
	return placeholders
}
