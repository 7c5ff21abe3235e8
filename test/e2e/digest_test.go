package e2e

import (
	"maps"
	"slices"
	"testing"
)

// A release whose digest we got wrong would be taken for a missed change, and patched.
func TestOurDigestEqualsFluxsForValuesAsPeopleWriteThem(t *testing.T) {
	w := newWorld(t)
	documents := map[string]string{
		"empty":     "",
		"comments":  "# nothing here\n# yet\n",
		"crlf":      "a: 1\r\nb: |\r\n  two\r\n  lines\r\n",
		"bom":       "\ufeffa: 1\n",
		"anchors":   "base: &base {x: 1, list: [1, 2]}\nchild: {<<: *base, x: 2}\n",
		"documents": "---\na: 1\n---\nb: 2\n",
		"nulls":     "a: null\nb: ~\nc: {d: }\ne: []\n",
		"numbers":   "big: 12345678901234567890\nid: 9007199254740993\nfloat: 1e+21\nmillion: 1000000\noctal: 0755\nversion: 1.10\n",
		"scripts":   "名前: 値\nключ: значение\nemoji: \"🙂\"\nrtl: שלום\n",
		"booleans":  "a: yes\nb: 'no'\non: off\ndate: 2026-01-01\n",
		"json":      `{"a": {"b": [1, "2", null]}}`,
	}
	atPath := map[string]string{
		"plain": "s3cret", "number": "0123", "quoted": `"0123"`, "single": `'true'`, "list": "{a,b,c}", "newline": "line\n", "blank": "",
	}
	for name, document := range documents {
		w.Values(name, document)
		w.Release(name, from("ConfigMap/"+name))
	}
	for name, value := range atPath {
		w.Source("Secret/"+name, "key", value)
		w.Release(name, from("ConfigMap/anchors", "Secret/"+name+":key@child.list[1]"), "spec: {values: {base: {x: inline}, nothing: null}}")
	}
	w.Source("Secret/literal", "key", `{"a": [1]}`)
	w.Release("literal", "spec: {valuesFrom: [{kind: Secret, name: literal, valuesKey: key, targetPath: raw, literal: true}]}")
	names := slices.Concat(slices.Collect(maps.Keys(documents)), slices.Collect(maps.Keys(atPath)), []string{"literal"})
	for _, name := range names {
		w.AwaitReady(name)
	}

	x := w.Watch()

	x.AwaitMetric(float64(len(names)), "release_state", "state=current")
	noWrites(t, x)
}
