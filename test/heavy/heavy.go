// Package heavy fills a namespace with the costliest objects that the API server
// accepts. The benchmark measures what they do to a neighbour, and the tests check their limits.
package heavy

import (
	"fmt"
	"strings"

	"github.com/values-watcher/values-watcher/test/harness"
)

// Release is the name of one of each tenant's releases. It uses Source.
var Release = name(0)

// Source is the ConfigMap that Edit changes.
const Source = "values"

// Tenant is one way to be costly.
type Tenant struct {
	Name, Holds string
	// create makes the releases, and the sources besides Source. Size scales a number of objects.
	create func(w *harness.World, size func(int) int)
	// data returns the keys and contents of Source, less a line that each edit changes in the first content.
	data func() []string
}

// Tenants lists them.
var Tenants = []Tenant{
	{Name: "near-matches", Holds: "100 optional references to absent keys, beside 1,000 keys of 250 characters", create: nearMatches, data: func() []string {
		data := []string{"values.yaml", ""}
		for i := range 1000 {
			data = append(data, longKey("a", i), "")
		}
		return data
	}},
	{Name: "references", Holds: "One release with 20,000 references", create: func(w *harness.World, _ func(int) int) {
		releases(w, 1, func(int) string { return from(20_000, absent) })
	}},
	{Name: "sources", Holds: "One release with 250 sources of 1 MB", create: func(w *harness.World, size func(int) int) {
		n := max(size(250), 5)
		w.Each(n, func(i int) { w.Source("Secret/"+name(i), "values.yaml", fmt.Sprintf("a%d: %s", i, megabyte)) })
		releases(w, 1, func(int) string { return from(n, func(i int) string { return ref("Secret", name(i), "") }) })
	}},
	{Name: "repeats", Holds: "14 releases that each repeat one reference 48,000 times", create: func(w *harness.World, size func(int) int) {
		releases(w, size(14), func(int) string { return from(48_000, func(int) string { return ref("Secret", "a", "") }) })
	}},
	{Name: "merges", Holds: "25 releases with different inline values on one ConfigMap of 70,000 keys", create: func(w *harness.World, size func(int) int) {
		releases(w, size(25), func(int) string { return from(0, nil) }, func(i int) string { return fmt.Sprintf("spec: {values: {own: %d}}", i) })
	}, data: func() []string {
		return []string{"values.yaml", join(70_000, "", func(i int) string { return fmt.Sprintf("key%d: 1\n", i) })}
	}},
	{Name: "annotations", Holds: "One release with 10,000 stray annotations under our prefix", create: func(w *harness.World, _ func(int) int) {
		strays := join(10_000, ",", func(i int) string { return fmt.Sprintf(`"valueswatcher.dev/a%d":""`, i) })
		releases(w, 1, func(int) string { return from(0, nil) }, func(int) string { return "metadata: {annotations: {" + strays + "}}" })
	}},
	{Name: "inline", Holds: "250 releases with 1 MB of inline values each", create: func(w *harness.World, size func(int) int) {
		releases(w, size(250), func(int) string { return from(0, nil) }, func(i int) string { return fmt.Sprintf("spec: {values: {a%d: %s}}", i, megabyte) })
	}},
	{Name: "absent", Holds: "200 releases with 1,000 absent sources each", create: func(w *harness.World, size func(int) int) {
		releases(w, size(200), func(i int) string { return from(999, func(j int) string { return absent(1000*i + j) }) })
	}},
	{Name: "state", Holds: "800 releases with 250 KB in the state annotation and requestedAt", create: func(w *harness.World, size func(int) int) {
		releases(w, size(800), func(int) string { return from(0, nil) }, func(int) string {
			return fmt.Sprintf("metadata: {annotations: {valueswatcher.dev/state: %[1]s, reconcile.fluxcd.io/requestedAt: %[1]s}}", megabyte[:125_000])
		})
	}},
	{Name: "dependencies", Holds: "A group of 300 releases that each depend on all before them", create: func(w *harness.World, size func(int) int) {
		n := size(300)
		releases(w, n, func(int) string { return from(0, nil) }, func(i int) string {
			return "spec: {dependsOn: [" + join(n-1-i, ",", func(j int) string { return "{name: " + name(i+1+j) + "}" }) + "]}"
		}, func(int) string { return harness.Setting("rollout", "all") })
	}},
	{Name: "everything", Holds: "Every budget full at once, and the largest merges", create: everything},
}

var megabyte = strings.Repeat("x", 1_000_000)

// Create fills the world's namespace. No helm-controller touches the releases.
func (t Tenant) Create(w *harness.World, size func(int) int) {
	t.Edit(w, 0)
	t.create(w, size)
}

// Edit gives Source its nth values.
func (t Tenant) Edit(w *harness.World, n int) {
	data := []string{"values.yaml", ""}
	if t.data != nil {
		data = t.data()
	}
	data[1] += fmt.Sprint("edit: ", n)
	w.Source("ConfigMap/"+Source, data...)
}

func everything(w *harness.World, _ func(int) int) {
	const perSource = 17_000 // four such sources are just within the limits of a merge
	w.Each(12, func(i int) {
		w.Source("Secret/"+name(i), "values.yaml", join(perSource, "", func(j int) string { return fmt.Sprintf("key%d-%d: %s\n", i, j, megabyte[:45]) }))
	})
	releases(w, 115, func(i int) string {
		switch {
		case i < 3:
			return from(4, func(j int) string { return ref("Secret", name(4*i+j), "") })
		case i < 30:
			return from(999, func(j int) string { return absent(1000*i + j) })
		}
		return from(0, nil)
	}, func(i int) string {
		switch {
		case i < 30:
			return "{}"
		case i < 45:
			return "spec: {values: {a: " + megabyte + "}}"
		case i < 65:
			return harness.Setting("state", megabyte[:250_000])
		}
		return harness.Setting("also-watch", join(256, ",", func(j int) string { return fmt.Sprintf("Secret/w%d-%d", i, j) }))
	})
}

func nearMatches(w *harness.World, _ func(int) int) {
	releases(w, 1, func(int) string {
		return from(100, func(i int) string {
			return ref("ConfigMap", Source, fmt.Sprintf(`,"optional":true,"valuesKey":%q`, longKey("b", i)))
		})
	})
}

// longKey differs from the others at both ends, which a comparison cannot skip.
func longKey(letter string, i int) string {
	return fmt.Sprintf("%04[1]d%[2]s%04[1]d", i, strings.Repeat(letter, 242))
}

func name(i int) string { return fmt.Sprint("heavy", i) }

func absent(i int) string { return ref("Secret", fmt.Sprint("a", i), `,"optional":true`) }

func ref(kind, name, more string) string {
	return fmt.Sprintf(`{"kind":%q,"name":%q%s}`, kind, name, more)
}

// from is a patch that sets valuesFrom to Source and n more.
func from(n int, entry func(int) string) string {
	return "spec: {valuesFrom: [" + ref("ConfigMap", Source, "") + join(n, "", func(i int) string { return "," + entry(i) }) + "]}"
}

func releases(w *harness.World, n int, patches ...func(int) string) {
	w.Each(n, func(i int) {
		all := []string{harness.NoController}
		for _, patch := range patches {
			all = append(all, patch(i))
		}
		w.Release(name(i), all...)
	})
}

func join(n int, separator string, item func(int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, separator)
}
