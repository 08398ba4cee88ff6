package routing

import (
	"strings"

	"github.com/expr-lang/expr/ast"
)

// bindings says what the operands of a condition stand for. It maps each # to
// the list that it ranges over, and each use of a let name to its value, so it
// must walk the whole condition before it is asked.
type bindings map[ast.Node]ast.Node

// literal is a string that is written in a condition.
type literal struct {
	*ast.StringNode
	shared bool // it was reached through # or a let name
}

// Visit meets inner scopes first, so the first binding of a node is the right one.
func (b bindings) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.BuiltinNode:
		for _, argument := range n.Arguments {
			if _, ok := argument.(*ast.PredicateNode); ok {
				b.bind(argument, n.Arguments[0], func(use ast.Node) bool {
					pointer, ok := use.(*ast.PointerNode)
					return ok && pointer.Name == ""
				})
			}
		}
	case *ast.VariableDeclaratorNode:
		b.bind(n.Expr, n.Value, func(use ast.Node) bool { return isIdentifier(use, n.Name) })
	}
}

func (b bindings) bind(scope, source ast.Node, isUse func(ast.Node) bool) {
	ast.Find(scope, func(node ast.Node) bool {
		if isUse(node) && b[node] == nil {
			b[node] = source
		}
		return false
	})
}

// variable returns the name of the variable that node reads, or "".
func variable(node ast.Node) string {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return n.Value
	case *ast.MemberNode:
		if key, ok := n.Property.(*ast.StringNode); ok && isIdentifier(n.Node, "$env") {
			return key.Value
		}
	}
	return ""
}

// text returns the domain of a node that is a string.
func (b bindings) text(node ast.Node) domain {
	switch n := node.(type) {
	case *ast.PointerNode:
		return b.items(b[n])
	case *ast.IdentifierNode:
		if b[n] != nil {
			return b.text(b[n])
		}
	case *ast.PredicateNode:
		return b.text(n.Node)
	case *ast.SliceNode:
		return b.text(n.Node).part()
	case *ast.MemberNode:
		if _, isKey := n.Property.(*ast.StringNode); !isKey && !b.isMap(n.Node) {
			return b.items(n.Node)
		}
	case *ast.BuiltinNode:
		switch first := argument(n, 0); n.Name {
		case "lower":
			return b.text(first).folded(n.Name, strings.ToLower)
		case "upper":
			return b.text(first).folded(n.Name, strings.ToUpper)
		case "trim", "trimPrefix", "trimSuffix":
			return b.text(first).part()
		case "first", "last", "find", "findLast":
			return b.items(first)
		}
	}
	return textDomains[variable(node)]
}

// items returns the domain of the items of a list, or of the keys of a map.
func (b bindings) items(node ast.Node) domain {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if b[n] != nil {
			return b.items(b[n])
		}
	case *ast.SliceNode:
		return b.items(n.Node)
	case *ast.BuiltinNode:
		switch first := argument(n, 0); n.Name {
		case "keys", "filter", "sort", "uniq", "reverse", "take":
			return b.items(first)
		case "map":
			return b.text(argument(n, 1))
		case "split":
			return b.text(first).part()
		}
	}
	return itemDomains[variable(node)]
}

func (b bindings) isMap(node ast.Node) bool {
	if _, named := node.(*ast.IdentifierNode); named && b[node] != nil {
		return b.isMap(b[node])
	}
	return variable(node) == "headers" || variable(node) == "session"
}

// literals returns the literals that a node that is a string stands for.
func (b bindings) literals(node ast.Node) []literal {
	switch n := node.(type) {
	case *ast.StringNode:
		return []literal{{StringNode: n}}
	case *ast.PointerNode:
		return shared(b.listed(b[n]))
	case *ast.IdentifierNode:
		return shared(b.literals(b[n]))
	}
	return nil
}

// listed returns the literals among the items of a list.
func (b bindings) listed(node ast.Node) (literals []literal) {
	switch n := node.(type) {
	case *ast.ArrayNode:
		for _, item := range n.Nodes {
			literals = append(literals, b.literals(item)...)
		}
	case *ast.IdentifierNode:
		return shared(b.listed(b[n]))
	}
	return literals
}

func shared(literals []literal) []literal {
	for i := range literals {
		literals[i].shared = true
	}
	return literals
}

// argument returns nil for one that is missing, which the type check reports.
func argument(call *ast.BuiltinNode, i int) ast.Node {
	if i < len(call.Arguments) {
		return call.Arguments[i]
	}
	return nil
}
