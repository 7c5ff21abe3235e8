package objects

import (
	"reflect"
	"sort"
	"strings"
	"testing"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
)

const head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"

// FuzzTheParserReadsWhatKustomizeDoes compares the shortcuts with Helm's own splitting and kustomize's own reading.
func FuzzTheParserReadsWhatKustomizeDoes(f *testing.F) {
	for _, file := range []string{
		head + "data: {a: yes, b: 1.0, c: 0.5, d: 0x1f, e: 2024-01-01, f: ~, g: 18446744073709551615, h: [1, {i: 2}]}",
		"# A comment.\n" + head + "list:\n- a\n# b\n- c\ntext: |+\n  a\n\nlast: |\n  b\n\n",
		head + "a: &x {b: c}\nd: *x\ne: {<<: *x}", head + "a: \"b\nc: d\"", head + "a: {b: c,\nd: e}", head + "a: b\nc",
		head + "kind: Secret", head + "data: {a: b, a: c}", head + "data: {80: a}", head + "data: {a: .nan}", head + "80: a", head + "data: {a: }",
		strings.ReplaceAll(head, "\n", "\r\n") + "---\r\n" + head, "\n---" + head + "--- # a\n\n---\n---\n  " + head,
		"kind: List\nmetadata: {name: a}\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: b}}", "kind: Secret", "metadata: {name: a}", "# Nothing.", "a",
		"{apiVersion: v1, kind: Secret, metadata: {name: a}}\nb: c", head + "...\nb: c", "---\n---\n  kind: Secret\n  metadata: {name: a}",
	} {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		want, wantErr := byTheLibraries(file)
		var p Parser
		for range 2 { // the second time from memory
			got, err := p.Parse(map[string]string{"a.yaml": file}, Combined)
			if (err == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
				t.Fatalf("%q: got %v and %v, want %v and %v", file, got, err, want, wantErr)
			}
		}
	})
}

func byTheLibraries(file string) (all []*Object, err error) {
	documents := releaseutil.SplitManifests(file)
	var order []string
	for key := range documents {
		order = append(order, key)
	}
	sort.Sort(releaseutil.BySplitManifestsOrder(order))
	for _, key := range order {
		resources, err := factory.SliceFromBytes([]byte(strings.TrimSpace(documents[key]) + "\n")) // as Helm writes a manifest
		if err != nil {
			return nil, err
		}
		found, err := objectsOf(resources)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}
