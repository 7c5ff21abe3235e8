package values

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/chartutil"
)

// full is nearly all that one ConfigMap or Secret holds.
const full = 1<<20 - 32

// four makes four sources, each with a name of its own for its values.
func four(makeSource func(name string) from) []from {
	return []from{makeSource("a"), makeSource("b"), makeSource("c"), makeSource("d")}
}

func list(size int, item string) string { return "[" + fill(size, item+",") + "1]" }

func nest(depth int, open, inner, shut string) string {
	return strings.Repeat(open, depth) + inner + strings.Repeat(shut, depth)
}

func TestValuesPastALimitAreRefusedBeforeTheyTakeMemory(t *testing.T) {
	laughs := "a0: &a0 " + marker + "\n"
	for i := range 40 {
		laughs += fmt.Sprintf("a%d: &a%d [%s1]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	const (
		first   = "Secret/s1 key values.yaml is too large: with "
		entries = first + "its many small entries, the merge would need more than 96 MiB of memory"
		aliases = first + "its YAML aliases"
		paths   = first + "the paths and list indexes that it sets"
		depth   = "the values of Secret/s1 key values.yaml nest more than 200 levels deep"
	)
	for name, c := range map[string]struct {
		sources []from
		cause   string
	}{
		"a byte too many": {[]from{file("#"), file(strings.Repeat("#", Limit))},
			"4194305 bytes, over the limit of 4 MiB (the largest is Secret/s2 key values.yaml)"},
		"tiny items":            {four(func(k string) from { return file(k + ": " + list(full, "1")) }), entries},
		"tiny maps":             {[]from{file("a: " + list(full, "{a}"))}, entries},
		"tiny block maps":       {[]from{file("a:\n" + fill(full, "- a: 1\n"))}, entries},
		"tiny maps together":    {four(func(k string) from { return file(k + ": " + list(full/5, "{a}")) }), entries},
		"a long tag prefix":     {[]from{file("%TAG ! " + fill(100_000, "a") + "\n---\na: " + list(9000, "!a 1"))}, entries},
		"the same in UTF-16":    {[]from{file(utf16With(binary.BigEndian, "%TAG ! "+fill(100_000, "a")+"\n---\na: "+list(9000, "!a 1")))}, entries},
		"list indexes":          {[]from{at("a", marker+fill(50_000, ",k@[65000]=1"))}, paths},
		"disguised indexes":     {[]from{at("a", marker+fill(500, `,k@[+6\5000]=1`))}, paths},
		"nested indexes":        {[]from{at("a", "1,k"+fill(full, "[0]")+"=1")}, paths},
		"the largest index":     {[]from{at("a", "1,k[9223372036854775807]=1")}, paths},
		"a list at a path":      {[]from{at("a", "{"+fill(full, "1,")+"1}")}, paths},
		"maps at a path":        {[]from{at("a", "1"+fill(full, ",@.a.a.a.a.a.a.a.a=1"))}, paths},
		"indexes in the path":   {[]from{at("a"+fill(200, "[65000]"), marker).literal()}, first + "the list indexes of its targetPath"},
		"aliases of aliases":    {[]from{file(laughs)}, aliases},
		"aliases in UTF-16":     {[]from{file(utf16With(binary.LittleEndian, laughs))}, aliases},
		"aliases of a string":   {[]from{file("a: &a " + fill(100_000, marker) + "\nb: " + list(3000, "*a"))}, aliases},
		"aliases that deepen":   {[]from{file("a: &a " + nest(300, "[", "", "]") + "\nb: *a")}, aliases},
		"aliases amid comments": {[]from{file("a: &a 1\nb: *a\n" + fill(full, "#\n #\n"))}, aliases},
		"deep maps":             {[]from{file(nest(maxDepth+1, "{a: ", marker, "}"))}, depth},
		"deep lists":            {[]from{at("a", "1,k"+fill(3*maxDepth, "[0]")+"=1")}, depth},
	} {
		var before, after runtime.MemStats
		rel, view := setUp("", c.sources...)
		runtime.ReadMemStats(&before)
		got := Compute(rel, view, Limit)
		runtime.ReadMemStats(&after)
		if got.Fault != TooLarge || got.Desired != nil || !strings.Contains(got.Message, c.cause) || strings.Contains(got.Message, marker) {
			t.Errorf("%s: got %+v, want %q", name, got, c.cause)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4<<20 {
			t.Errorf("%s: refusing it took %d MiB", name, allocated>>20)
		}
	}
}

func TestLargeOrdinaryValuesAreWithinTheLimits(t *testing.T) {
	const dashboard = "  {\n    \"expr\": \"sum(rate(requests_total[5m])) by (code)\",\n    \"id\": @,\n    \"legend\": \"requests\"\n  },\n"
	for name, sources := range map[string][]from{
		"exactly the limit": {file(strings.Repeat("#", Limit))},
		"services":          four(func(k string) from { return file(ordinary(k, full)) }),
		"short settings":    four(func(k string) from { return file(fill(full, k+"@: v\n")) }),
		"addresses":         four(func(k string) from { return file(k + ":\n" + fill(full, "- 10.0.0.@/32\n")) }),
		"dashboards":        four(func(k string) from { return file(k + ": |\n" + fill(full/2, dashboard)) }),
		"literal files":     four(func(k string) from { return at(k, fill(full, "k[65000]=1,")).literal() }),
		"shared anchors":    {file("base: &base\n" + fill(1000, service) + fill(10_000, "app-@: *base\n"))},
		"a high index":      {at("a[65000]", "1")},
	} {
		if rel, view := setUp("", sources...); overLimit(rel, view, Limit) != "" {
			t.Errorf("%s: %s", name, overLimit(rel, view, Limit))
		}
	}
	if got := compute("", file(nest(maxDepth, "{a: ", "1", "}"))); got.Desired == nil {
		t.Errorf("the deepest values: %s", got.Message)
	}
}

func TestLargeValuesHaveFluxsDigest(t *testing.T) {
	document := ordinary("services", 400<<10)
	values, _ := parse(document)
	if have := chartutil.DigestValues("sha256", values); compute("", file(document)).Desired.Compare(have.String()) != Equal {
		t.Errorf("the digest is not %s", have)
	}
}

// A caller tries a small limit first, to keep costly merges off its workers.
func TestASmallLimitAlsoTurnsAwaySmallInputThatIsCostly(t *testing.T) {
	for name, c := range map[string]struct {
		inline string
		source from
		fault  Fault
	}{
		"ordinary":      {"", file(ordinary("a", 32<<10)), NoFault},
		"large":         {"", file(ordinary("a", 65<<10)), TooLarge},
		"a high index":  {"", at("a[65000]", "1"), TooLarge},
		"costly inline": {`{"a":` + list(60<<10, "{}") + "}", file(""), TooLarge},
	} {
		if rel, view := setUp(c.inline, c.source); Compute(rel, view, 64<<10).Fault != c.fault {
			t.Errorf("%s: got %+v", name, Compute(rel, view, 64<<10))
		}
	}
}

// parsedCost prices what a document really holds.
func parsedCost(value any) (cost int) {
	switch v := value.(type) {
	case map[string]any:
		cost = mapCost
		for _, child := range v {
			cost += entryCost + parsedCost(child)
		}
	case []any:
		for _, child := range v {
			cost += entryCost + parsedCost(child)
		}
	}
	return cost
}

func FuzzNoDocumentHoldsMoreThanItsEstimate(f *testing.F) {
	for _, seed := range []string{
		"a:\n b:\n  c: 1", "a: #\n b: !!map\n  c: &x\n   d: 1", "a:\n- b: 1\n- c: 1\n-\n- - - 1", "a: [b: 1,c: 1,{d},{e,f},[[]]]",
		"? a\n: b: 1\n? c\n: d: 1", "a:\u2028 b:\u0085  c:\t\n   d: 1", `{"a":["b":1,"c":{"d":1}]}`,
		utf16With(binary.LittleEndian, "a:\n b:\n - c: 1\n - 1"),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, document string) {
		if strings.Contains(document, "*") {
			return // aliases are measured apart
		}
		values, ok := parse(document)
		if estimate := documentCost(document) - len(document)*textCost; ok && estimate < parsedCost(values) {
			t.Errorf("estimated at %d, and holds %d", estimate, parsedCost(values))
		}
	})
}

// BenchmarkPeakHeap merges the most of each shape that the limits accept. It
// reports the peak of the heap and stacks, garbage and input included, and of
// the live heap. GOGC=10 measures the second more closely.
func BenchmarkPeakHeap(b *testing.B) {
	maps := nest(50, "{a: ", "", "}")
	for name, shape := range map[string]func(size int, key string) from{
		"ordinary":       func(n int, k string) from { return file(ordinary(k, n)) },
		"short-settings": func(n int, k string) from { return file(fill(n, k+"@: v\n")) },
		"tiny-items":     func(n int, k string) from { return file(k + ": " + list(n, "1")) },
		"tiny-maps":      func(n int, k string) from { return file(k + ": " + list(n, maps)) },
		"maps-and-text": func(n int, k string) from {
			return file(k + ": [" + list(n, maps) + "," + strings.Repeat("<", full-n) + "]")
		},
		"maps-at-a-path": func(n int, k string) from { return at(k, "1"+fill(n, ","+k+"@"+strings.Repeat(".a", 28)+"=1")) },
		"aliased-text": func(n int, k string) from {
			if k != "d" {
				return file(k + ": " + strings.Repeat("<", full))
			}
			return file("d: &d " + strings.Repeat("<", n) + "\ne: [*d,*d,*d,*d]")
		},
	} {
		b.Run(name, func(b *testing.B) {
			sources := func(kib int) []from { return four(func(k string) from { return shape(min(kib<<10, full), k) }) }
			rel, view := setUp("", sources(sort.Search(1<<10, func(kib int) bool {
				rel, view := setUp("", sources(kib+1)...)
				return overLimit(rel, view, Limit) != ""
			}))...)
			samples := []metrics.Sample{
				{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}, {Name: "/gc/heap/live:bytes"},
			}
			var peak, live uint64
			for b.Loop() {
				runtime.GC()
				done := make(chan Result, 1)
				go func() { done <- Compute(rel, view, Limit) }()
				for tick := time.Tick(time.Millisecond); len(done) == 0; <-tick {
					metrics.Read(samples)
					peak, live = max(peak, samples[0].Value.Uint64()+samples[1].Value.Uint64()), max(live, samples[2].Value.Uint64())
				}
				if got := <-done; got.Desired == nil {
					b.Fatal(got.Message)
				}
			}
			b.ReportMetric(float64(peak>>20), "peak-MiB")
			b.ReportMetric(float64(live>>20), "live-MiB")
		})
	}
}
