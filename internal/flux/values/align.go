package values

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// absent is the index of an item in the list that lacks it.
const absent = -1

// nameKeys are the keys by which the items of Kubernetes' lists, and of the usual charts', are known. The first that an item has counts.
var nameKeys = strings.Fields("mountPath name id key host path alert record job_name containerPort port ip topologyKey")

// pair has the indexes of one item in two lists.
type pair struct{ from, to int }

// span is a stretch of each of two lists.
type span struct{ from, fromEnd, to, toEnd int }

// align says which items of two lists are the same one, and leaves out those that are unchanged.
// It matches equal items first, then between those the items of one name, and the rest in their order. An item that moves is removed and added.
func align(a, b []any) (pairs []pair) {
	for _, edited := range unmatched(a, b, span{0, len(a), 0, len(b)}, encoded) {
		from, to := edited.from, edited.to
		end := span{edited.fromEnd, edited.fromEnd, edited.toEnd, edited.toEnd}
		for _, rest := range append(unmatched(a, b, edited, nameOrContent), end) {
			for ; from < rest.from; from, to = from+1, to+1 {
				pairs = append(pairs, pair{from, to})
			}
			pairs = append(pairs, inOrder(a, b, rest)...)
			from, to = rest.fromEnd, rest.toEnd
		}
	}
	return pairs
}

// unmatched returns the parts of a span that are left when as many items as possible are matched by a key.
func unmatched(a, b []any, within span, key func(item any) string) (rest []span) {
	keysOf := func(items []any) []string {
		keys := make([]string, len(items))
		for i, item := range items {
			keys[i] = key(item)
		}
		return keys
	}
	for _, d := range lcs.DiffLines(keysOf(a[within.from:within.fromEnd]), keysOf(b[within.to:within.toEnd])) {
		rest = append(rest, span{within.from + d.Start, within.from + d.End, within.to + d.ReplStart, within.to + d.ReplEnd})
	}
	return rest
}

// inOrder pairs the items of a span by their places in it.
func inOrder(a, b []any, within span) (pairs []pair) {
	for from, to := within.from, within.to; from < within.fromEnd || to < within.toEnd; from, to = from+1, to+1 {
		switch {
		case from >= within.fromEnd:
			pairs = append(pairs, pair{absent, to})
		case to >= within.toEnd:
			pairs = append(pairs, pair{from, absent})
		case isReplaced(a[from], b[to]):
			pairs = append(pairs, pair{from, absent}, pair{absent, to})
		default:
			pairs = append(pairs, pair{from, to})
		}
	}
	return pairs
}

// isReplaced reports whether two items have different names, and differ in more than those.
func isReplaced(a, b any) bool {
	keyA, keyB := nameKeyOf(a), nameKeyOf(b)
	if keyA == "" || keyB == "" || nameOrContent(a) == nameOrContent(b) {
		return false
	}
	renamed := maps.Clone(a.(map[string]any))
	renamed[keyA] = b.(map[string]any)[keyA]
	return !same(renamed, b)
}

// nameKeyOf returns the key that holds an item's name, or "". A name that an unknown variable is part of may be any.
func nameKeyOf(item any) string {
	table, _ := item.(map[string]any)
	for _, key := range nameKeys {
		if name := spelling(table[key]); name != "" && !HasPlaceholder(name) {
			return key
		}
	}
	return ""
}

// nameOrContent returns what an item is known by. For a text such as --level=debug, that is the part before the value.
func nameOrContent(item any) string {
	if key := nameKeyOf(item); key != "" {
		return key + ": " + spelling(item.(map[string]any)[key])
	}
	if text, isText := item.(string); isText {
		name, _, _ := strings.Cut(text, "=")
		return encoded(name)
	}
	return encoded(item)
}

func encoded(node any) string {
	text, _ := json.Marshal(node) // it has come from JSON, or from the --set parser
	return string(text)
}
