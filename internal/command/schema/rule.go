package schema

import (
	"go/ast"
	"go/parser"
	"go/token"
	"strconv"
	"strings"
)

// A rule is a CRD's condition over several fields, in CEL. Flux's rules use only has(), self.field, texts, ==, !=, !, && and ||.
// That much of CEL is also Go, but for the quotes, so Go's parser reads it.
type rule struct {
	Expression, Message string
	// evaluate is nil if the expression uses more of CEL.
	evaluate term
}

// A term is part of an expression. It gives a decoded value, or nil if the value cannot be told.
type term func(self lookup) any

// A lookup returns the value at some fields below the rule's object. It is absent{} if there is none, and nil if that cannot be told.
type lookup func(fields []string) any

type absent struct{}

func newRule(expression, message string) rule {
	r := rule{Expression: expression, Message: message}
	if parsed, err := parser.ParseExpr(strings.ReplaceAll(expression, "'", `"`)); err == nil {
		r.evaluate = compile(parsed)
	}
	return r
}

// compile returns nil for what it does not understand.
func compile(expression ast.Expr) term {
	switch e := expression.(type) {
	case *ast.ParenExpr:
		return compile(e.X)
	case *ast.BasicLit:
		if literal, err := strconv.Unquote(e.Value); err == nil {
			return func(lookup) any { return literal }
		}
	case *ast.Ident, *ast.SelectorExpr:
		if fields, ok := fieldsOf(e); ok {
			return func(self lookup) any { return self(fields) }
		}
	case *ast.CallExpr:
		return compileHas(e)
	case *ast.UnaryExpr:
		if operand := compile(e.X); operand != nil && e.Op == token.NOT {
			return func(self lookup) any { return not(operand(self)) }
		}
	case *ast.BinaryExpr:
		left, right, operator := compile(e.X), compile(e.Y), operatorOf(e.Op)
		if left != nil && right != nil && operator != nil {
			return func(self lookup) any { return operator(left(self), right(self)) }
		}
	}
	return nil
}

func compileHas(call *ast.CallExpr) term {
	function, _ := call.Fun.(*ast.Ident)
	if function == nil || function.Name != "has" || len(call.Args) != 1 {
		return nil
	}
	fields, ok := fieldsOf(call.Args[0])
	if !ok {
		return nil
	}
	return func(self lookup) any {
		value := self(fields)
		if value == nil {
			return nil
		}
		return value != absent{}
	}
}

// fieldsOf returns a and b for self.a.b.
func fieldsOf(expression ast.Expr) ([]string, bool) {
	switch e := expression.(type) {
	case *ast.Ident:
		return nil, e.Name == "self"
	case *ast.SelectorExpr:
		fields, ok := fieldsOf(e.X)
		escaped := strings.Contains(e.Sel.Name, "__") // CEL's spelling of a field such as namespace
		return append(fields, e.Sel.Name), ok && !escaped
	}
	return nil, false
}

// operatorOf returns an operator that gives true, false, or nil if that cannot be told.
func operatorOf(op token.Token) func(a, b any) any {
	switch op {
	case token.LOR:
		return or
	case token.LAND:
		return func(a, b any) any { return not(or(not(a), not(b))) }
	case token.EQL:
		return equal
	case token.NEQ:
		return func(a, b any) any { return not(equal(a, b)) }
	default:
		return nil
	}
}

func not(a any) any {
	if truth, known := a.(bool); known {
		return !truth
	}
	return nil
}

func or(a, b any) any {
	switch {
	case a == true || b == true:
		return true
	case a == false && b == false:
		return false
	}
	return nil
}

func equal(a, b any) any {
	if !isScalar(a) || !isScalar(b) {
		return nil
	}
	return a == b
}

func isScalar(value any) bool {
	switch value.(type) {
	case string, bool, float64:
		return true
	}
	return false
}
