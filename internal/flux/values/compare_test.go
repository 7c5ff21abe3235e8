package values

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestAnItemThatAListGainsOrLosesIsOneChange(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"[{name: a}, {name: b}]", "[{name: c, v: 1}, {name: a}, {name: b}]", "l[0] - map[name:c v:1]"},
		{"[a, b, c]", "[a, c]", "l[1] b -"},
		{"[a, b, c]", "[a, d, c]", "l[1] b d"},
		{"[a, b, c]", "[c, a, b]", "l[0] - c; l[2] c -"},
		{"[]", "[{a: 1, b: 2}]", "l[0] - map[a:1 b:2]"},
		{"[{name: a, v: 1}]", "[{name: b, v: 1}, {name: a, v: 2}]", "l[0] - map[name:b v:1]; l[1].v 1 2"},
		{"[{name: a, v: 1}]", "[{name: b, v: 1}]", "l[0].name a b"},
		{"[{name: a, v: 1}]", "[{name: b, v: 2}]", "l[0] map[name:a v:1] -; l[0] - map[name:b v:2]"},
		{"[{host: a, v: 1}]", "[{host: b}, {host: a, v: 2}]", "l[0] - map[host:b]; l[1].v 1 2"},
		{"[{key: a, v: 1}, {key: a, v: 2}]", "[{key: a, v: 0}, {key: a, v: 1}, {key: a, v: 2}]", "l[0] - map[key:a v:0]"},
		{"[{name: v, mountPath: /a}]", "[{name: v, mountPath: /b}, {name: w, mountPath: /a}]", "l[0] - map[mountPath:/b name:v]; l[1].name v w"},
		{"[{name: a, m: [x, z]}]", "[{name: b}, {name: a, m: [z]}]", "l[0] - map[name:b]; l[1].m[0] x -"},
		{"[--a=1]", "[--b, --a=2]", "l[0] - --b; l[1] --a=1 --a=2"},
		{"[{a: 1}]", "[{a: 2}, {b: 1}]", "l[0].a 1 2; l[1] - map[b:1]"},
		{"[[a], [b]]", "[[a], [c, b]]", "l[1][0] - c"},
	} {
		var got []string
		for _, change := range Changes(trace("", file("l: "+c.before).public("x")), trace("", file("l: "+c.after).public("x")), false) {
			got = append(got, change.Path+" "+show(change.From)+" "+show(change.To))
		}
		if all := strings.Join(got, "; "); all != c.want {
			t.Errorf("%s to %s: got %s, want %s", c.before, c.after, all, c.want)
		}
	}
}

func TestAnItemIsMaskedIfAnyPartOfItIs(t *testing.T) {
	before := trace(`{"l": [{"name": "a"}]}`)
	after := trace(`{"l": [{"name": "b"}, {"name": "a"}]}`, at("l[0].pw", marker))
	changes := Changes(before, after, false)
	if len(changes) != 1 || *changes[0].To != (Value{Masked: true}) {
		t.Errorf("got %+v, want one masked item of no certain origin", changes)
	}
}

func TestTheDifferencesLeadFromOneListToTheOther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	list := func() (items []any) {
		for range random.IntN(1 << random.IntN(9)) {
			items = append(items, map[string]any{"name": fmt.Sprint(random.IntN(9)), "v": float64(random.IntN(2))})
		}
		return append(items, map[string]any{"name": "last", "v": 0.0})
	}
	for range 300 {
		before, after := list(), list()
		differences := Compare(map[string]any{"l": before}, map[string]any{"l": after})
		var got []any
		for i, item := range before {
			if !slices.ContainsFunc(differences, func(d Difference) bool { return d.To == nil && d.From.Steps[1] == i }) {
				got = append(got, map[string]any{"name": item.(map[string]any)["name"], "v": item.(map[string]any)["v"]})
			}
		}
		for _, d := range differences {
			if d.From == nil {
				got = slices.Insert(got, d.To.Steps[1].(int), d.To.Node)
			} else if d.To != nil {
				got[d.To.Steps[1].(int)].(map[string]any)[d.To.Steps[2].(string)] = d.To.Node
			}
		}
		if !same(got, after) {
			t.Fatalf("from %v, the differences lead to %v, want %v", before, got, after)
		}
	}
}
