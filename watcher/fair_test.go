package watcher

import (
	"strings"
	"testing"
)

func TestNamespacesTakeTurns(t *testing.T) {
	// A word is pushed, with its first letter as its namespace, and a dot pops.
	for script, want := range map[string]string{
		"a1 a2 a3 . . .":                "a1 a2 a3",
		"a1 a2 a3 b1 c1 b2 . . . . . .": "a1 b1 c1 a2 b2 a3",
		"a1 a2 a3 . b1 . . .":           "a1 a2 b1 a3",
		"a1 . b1 a2 . .":                "a1 b1 a2",
	} {
		queue := newFairOrder(100, func(item string) string { return item[:1] })
		var popped []string
		for word := range strings.FieldsSeq(script) {
			if word == "." {
				popped = append(popped, queue.Pop())
			} else {
				queue.Push(word)
			}
		}
		if got := strings.Join(popped, " "); got != want || queue.Len() != 0 {
			t.Errorf("%s: got %s and %d left, want %s", script, got, queue.Len(), want)
		}
	}
}

func TestLastWorkerIsKeptForAnotherNamespace(t *testing.T) {
	queue := newFairOrder(3, func(item string) string { return item[:1] })
	drain := func(want string, items ...string) {
		t.Helper()
		for _, item := range items {
			queue.Push(item)
		}
		var popped []string
		for queue.Len() > 0 {
			popped = append(popped, queue.Pop())
		}
		if got := strings.Join(popped, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	drain("a1 a2 a3", "a1", "a2", "a3") // there is nobody to keep it for
	queue.Done("a1")
	drain("b1", "a4", "a5", "b1")
	queue.Done("a2")
	drain("a4")
}
