package sqlscan

import "cmp"

// statement reads the whole text.
func (s *scanner) statement() {
	verb, wrapper := s.unwrap()
	s.result.Statement = verb
	if wrapper != "" {
		s.result.Statement = wrapper
	}

	switch verb {
	case "SELECT":
		s.queries(false)
	case "INSERT", "UPDATE", "DELETE", "MERGE":
		s.write(verb)
	case "CREATE", "DROP", "ALTER", "TRUNCATE", "REFRESH", "COMMENT":
		s.define()
	case "ANALYZE", "DESCRIBE":
		s.addTable(s.name())
	case "GRANT", "DENY", "REVOKE":
		s.privileges()
	case "SHOW":
		s.show()
	case "USE":
		s.addSchema(s.name())
	case "CALL":
		procedure := s.resolve(s.name())
		s.addCatalog(procedure.catalog())
		if wrapper == "" && procedure == (name{"", "system", "runtime", "kill_query"}) {
			s.result.KillTarget = s.killTarget()
		}
	}
}

// unwrap moves to the innermost statement and returns its verb. The wrapper is
// the outermost verb that keeps that statement from running, if any does.
func (s *scanner) unwrap() (verb, wrapper string) {
	unknown := "" // what to call an unreadable statement
	for {
		switch verb = s.acceptVerb(); {
		case verb == "":
			return unknown, wrapper
		case verb == "EXECUTE":
			if !s.execute() {
				return verb, wrapper
			}
			unknown = verb
			continue
		case verb == "EXPLAIN":
			if s.explain() {
				continue
			}
		case verb == "PREPARE":
			s.acceptIdentifier()
			s.accept("FROM")
		case verb == "DESCRIBE" && (s.at("INPUT") || s.at("OUTPUT")) && s.peek().atName():
			s.next()
			if text, ok := s.preparedText(s.acceptIdentifier()); !ok || !s.enter(text) {
				s.lexer = lexer{}
			}
		default:
			return verb, wrapper
		}
		if wrapper == "" {
			wrapper = verb
		}
	}
}

// acceptVerb returns the kind of the statement that starts here. It moves past
// the first word, except that of a query.
func (l *lexer) acceptVerb() string {
	if l.at("SELECT") || l.at("WITH") || l.at("VALUES") || l.at("TABLE") || l.at("(") {
		return "SELECT"
	}
	if l.accept("DESC") {
		return "DESCRIBE"
	}
	for _, verb := range [...]string{
		"ALTER", "ANALYZE", "CALL", "COMMENT", "COMMIT", "CREATE", "DEALLOCATE", "DELETE", "DENY",
		"DESCRIBE", "DROP", "EXECUTE", "EXPLAIN", "GRANT", "INSERT", "MERGE", "PREPARE", "REFRESH",
		"RESET", "REVOKE", "ROLLBACK", "SET", "SHOW", "START", "TRUNCATE", "UPDATE", "USE",
	} {
		if l.accept(verb) {
			return verb
		}
	}
	return ""
}

// explain moves past the options of EXPLAIN and reports whether they make the
// statement run. EXPLAIN ANALYZE t does not: it explains ANALYZE t.
func (s *scanner) explain() (runs bool) {
	ahead := s.lexer
	runs = ahead.accept("ANALYZE")
	ahead.accept("VERBOSE")
	if ahead.accept("(", "TYPE") || ahead.accept("(", "FORMAT") {
		ahead.skipPast(")")
	}
	if statement := ahead; statement.acceptVerb() == "" {
		return false
	}
	s.lexer = ahead
	return runs
}

func (s *scanner) write(verb string) {
	_ = s.accept("INTO") || s.accept("FROM")
	s.addTable(s.name())
	s.queries(verb == "MERGE" && s.skipPast("USING"))
}

// define reads a statement that creates, changes or removes an object.
func (s *scanner) define() {
	_ = s.accept("OR", "REPLACE") || s.accept("ON")
	table := s.object()
	if table.last() != "" && s.accept("RENAME", "TO") {
		// As in Trino, a short new name stays beside the old one. Presto would
		// move the table to the session's schema.
		s.addTable(s.name().in(table.catalog(), table.schema()))
	}
	s.queries(false)
}

// object records a kind and a name, such as VIEW IF EXISTS v. It returns the
// name if it is that of a table or view.
func (s *scanner) object() (table name) {
	switch {
	case s.accept("TABLE"), s.accept("VIEW"), s.accept("MATERIALIZED", "VIEW"):
		table = s.resolve(s.objectName())
		s.addTable(table)
	case s.accept("COLUMN"):
		s.addTable(s.name().parent())
	case s.accept("SCHEMA"):
		s.addSchema(s.objectName())
	case s.accept("CATALOG"):
		s.addCatalog(s.objectName().last())
	}
	return table
}

func (s *scanner) objectName() name {
	_ = s.accept("IF", "EXISTS") || s.accept("IF", "NOT", "EXISTS")
	return s.name()
}

// privileges records the object after ON, where the word TABLE is optional.
func (s *scanner) privileges() {
	if !s.skipPast("ON") {
		return
	}
	if after := s.peek(); after.atName() && !after.at("TO") && !after.at("FROM") {
		s.object()
	} else {
		s.addTable(s.name())
	}
}

func (s *scanner) show() {
	switch {
	case s.accept("CREATE"):
		s.object()
	case s.accept("GRANTS"):
		s.privileges()
	case s.accept("STATS", "FOR"):
		s.queries(true)
	case s.accept("COLUMNS"):
		s.addTable(s.shownFrom())
	case s.accept("TABLES"):
		s.addSchema(s.shownFrom())
	case s.accept("SCHEMAS"):
		s.addCatalog(cmp.Or(s.shownFrom().last(), s.catalog))
	case s.accept("FUNCTIONS") && (s.at("FROM") || s.at("IN")):
		s.addSchema(s.shownFrom())
	case s.accept("ROLES"), s.accept("CURRENT", "ROLES"), s.accept("ROLE", "GRANTS"):
		s.addCatalog(s.shownFrom().last())
	}
}

// shownFrom reads the optional FROM or IN of a SHOW statement.
func (s *scanner) shownFrom() name {
	if s.accept("FROM") || s.accept("IN") {
		return s.name()
	}
	return name{}
}
