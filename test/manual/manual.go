// Package manual reads the tables in docs, for the tests that compare them with the code.
package manual

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/values-watcher/values-watcher/test/cluster"
)

// Table returns the cells of the first table under a heading of a page, without the table's own heading.
func Table(t *testing.T, page, heading string) (rows [][]string) {
	t.Helper()
	root, err := cluster.Root()
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(filepath.Join(root, "docs", page))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(text), "# "+heading+"\n")
	_, table, found := strings.Cut(section, "---|\n")
	if !found {
		t.Fatalf("docs/%s has no table under the heading %q", page, heading)
	}
	table, _, _ = strings.Cut(table, "\n\n")
	for line := range strings.Lines(table) {
		rows = append(rows, strings.Split(line, "|")[1:])
	}
	return rows
}

// Agrees fails the test if the code and the docs list different things.
func Agrees(t *testing.T, code, docs []string) {
	t.Helper()
	if diff := cmp.Diff(code, docs); diff != "" {
		t.Errorf("the docs differ from the code (-code +docs):\n%s", diff)
	}
}
