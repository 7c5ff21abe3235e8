package values

import (
	"runtime"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/chartutil"
	"sigs.k8s.io/yaml"
)

func parse(document string) (values map[string]any, ok bool) {
	err := yaml.Unmarshal([]byte(document), &values)
	return values, err == nil && len(values) > 0
}

func FuzzValuesEncodedInPiecesAreFluxsEncoding(f *testing.F) {
	words := strings.Repeat("word ", 40)
	for _, seed := range []string{
		ordinary("services", 1000),
		"a: {}\nb: []\nc: [[], {}, [[1, 2], [3]], {d: [{e: 1, f: null}, 2]}]\ng: 1.5",
		`{a: "x\n", b: ["x\n\n", "\n", " x\ny", "x\u2028", "x\n\u2028", "x\n\u0085"], c: {d: "x\n\n", e: ""}, f: "x\n\n"}`,
		"a: [" + words + ", '" + words + "', \"\\t" + words + "\"]\nb: 1",
		"? " + words + "\n: {a: 1, b: [1, 2]}\n\"two\\nlines\": [1, {a: 1, b: 2}]\n'': 1",
	} {
		if _, ok := parse(seed); !ok {
			f.Fatalf("not values: %s", seed)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, document string) {
		if len(document) > 1000 || aliasCost(document, 1<<16) == 1<<16 {
			return
		}
		values, ok := parse(document)
		if !ok {
			return
		}
		var want strings.Builder
		if err := chartutil.Encode(&want, values, chartutil.SortMapSlice); err != nil {
			t.Fatal(err)
		}
		for _, size := range []int{1, 5, pieceNodes} {
			var got strings.Builder
			if err := encode(&got, values, size); err != nil || got.String() != want.String() {
				t.Fatalf("in pieces of %d: error %v\n%q, want\n%q", size, err, &got, &want)
			}
		}
	})
}

// heapWatcher notes the largest live heap, once in a thousand writes.
type heapWatcher struct {
	writes int
	peak   uint64
}

func (h *heapWatcher) Write(p []byte) (int, error) {
	if h.writes++; h.writes%1000 == 1 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		h.peak = max(h.peak, stats.HeapAlloc)
	}
	return len(p), nil
}

func TestLargeValuesAreEncodedInLittleMemory(t *testing.T) {
	list := make([]any, 200_000) // in one piece, over 30 MiB
	var heap heapWatcher
	if err := encode(&heap, map[string]any{"list": list}, pieceNodes); err != nil || heap.writes < 5000 || heap.peak > 20<<20 {
		t.Errorf("%d MiB live in %d writes, error %v", heap.peak>>20, heap.writes, err)
	}
}
