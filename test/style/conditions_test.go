// Package style_test holds the product's code to the conventions that no linter checks.
package style_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// hiddenStatement returns what an if or a switch does before its condition, unless that only declares variables.
func hiddenStatement(node ast.Node) ast.Stmt {
	var first ast.Stmt
	switch n := node.(type) {
	case *ast.IfStmt:
		first = n.Init
	case *ast.SwitchStmt:
		first = n.Init
	case *ast.TypeSwitchStmt:
		first = n.Init
	}
	if assignment, ok := first.(*ast.AssignStmt); ok && assignment.Tok == token.DEFINE {
		return nil
	}
	return first
}

func TestNoConditionHidesAnAssignmentOrACall(t *testing.T) {
	positions := token.NewFileSet()
	check := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if hidden := hiddenStatement(node); hidden != nil {
				t.Errorf("%s: put this statement on a line of its own", positions.Position(hidden.Pos()))
			}
		}
		return nil
	}
	for _, dir := range []string{"cmd", "index", "internal", "metrics", "watcher"} {
		if err := filepath.WalkDir(filepath.Join("..", "..", dir), check); err != nil {
			t.Fatal(err)
		}
	}
}
