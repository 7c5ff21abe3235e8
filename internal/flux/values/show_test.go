package values

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func (f from) public(name string) from { return f.in(source.ConfigMap, name, "k") }

func trace(inline string, sources ...from) *Tree {
	rel, view := setUp(inline, sources...)
	return new(Tracer).Trace(rel, view, Current)
}

func show(v *Value) string {
	switch {
	case v == nil:
		return "-"
	case v.Masked:
		return "*"
	}
	return fmt.Sprint(v.Data)
}

var shortOrigins = strings.NewReplacer("ConfigMap/", "", "Secret/", "", " key k", "", " key values.yaml", "")

func TestEachValueHasItsOriginAndWhatItOverrides(t *testing.T) {
	for name, c := range map[string]struct {
		tree *Tree
		want string
	}{
		"later wins, inline last": {trace(`{"a": 3}`, file("a: 1\nb: 1").public("x"), file("a: 2\nb: 2").public("y")), "a=3 spec.values[y x]; b=2 y[x]"},
		"an equal value":          {trace("", file("a: 1").public("x"), file("a: 1").public("y")), "a=1 y[x]"},
		"a list is replaced":      {trace("", file("l: [1, 2]").public("x"), file("l: [3]").public("y")), "l[0]=3 y[x]"},
		"a map over a number":     {trace("", file("a: 1").public("x"), file("a: {b: 2}").public("y")), "a.b=2 y[x]"},
		"null over a map":         {trace("", file("a: {b: 2}").public("x"), file("a: null").public("y")), "a=<nil> y[x]"},
		"a Secret":                {trace("", file("a: 1").public("x"), file("a: "+marker)), "a=* s2[x]"},
		"a path beats inline":     {trace(`{"l": [1, 2]}`, at("l[1]", "9").public("x")), "l[0]=1 spec.values[]; l[1]=9 x[spec.values]"},
		"inline beats a path":     {trace(`{"a": 1}`, at("a", marker)), "a=1 spec.values[s1]"},
		"a key with a dot":        {trace("", file("n: {a.b/c: {}}").public("x")), `false.a\.b/c=map[] x[]`},
		"a value that is cut":     {trace("", at("pw", "a,"+marker+"=b")), "(a path made of the value of s1)=* s1[]; pw=* s1[]"},
		"an unread source":        {trace("", file("a: 1").public("x"), lacking(source.Unread)), "a=1 x[]"},
	} {
		var got []string
		for _, leaf := range c.tree.Leaves(false) {
			got = append(got, shortOrigins.Replace(fmt.Sprintf("%s=%s %s%v", leaf.Path, show(&leaf.Value), leaf.Origin, leaf.Overrides)))
		}
		if all := strings.Join(got, "; "); all != c.want {
			t.Errorf("%s: got %s, want %s", name, all, c.want)
		}
	}
}

func TestChangesAreThePathsThatDiffer(t *testing.T) {
	of := func(content string) *Tree { return trace("", file(content).public("x")) }
	for want, trees := range map[string][2]*Tree{
		"":                       {of("a: 1 # one\nb: [x]"), of("b:\n- x\na: 1.0")},
		"a:1>2 b:3>- c.d:->4":    {of("a: 1\nb: 3"), of("a: 2\nc: {d: 4}")},
		"a:1>1":                  {of("a: 1"), of("a: '1'")},
		"l[1]:b>-":               {of("l: [a, b]"), of("l: [a]")},
		"a:1>- a.b:->2":          {of("a: 1"), of("a: {b: 2}")},
		"a:1>*":                  {of("a: 1"), trace("", file("a: 2"))},
		"a:*>2":                  {Stored(map[string]any{"a": 1, "b": 5.0}), trace("", file("a: 2").public("x"), at("b", "5"))},
		"a:map[]>[] b.c:->map[]": {of("a: {}\nb: {}"), of("a: []\nb: {c: {}}")},
	} {
		var got []string
		for _, c := range Changes(trees[0], trees[1], false) {
			got = append(got, fmt.Sprintf("%s:%s>%s", c.Path, show(c.From), show(c.To)))
		}
		if all := strings.Join(got, " "); all != want {
			t.Errorf("got %s, want %s", all, want)
		}
	}
}

func TestAnEventSaysWhatChangedAndWhatIsOverridden(t *testing.T) {
	edit := func(inline, before, after string, later ...from) Edit {
		of := func(content string) *Tree {
			return trace(inline, append([]from{file(content).public("x")}, later...)...)
		}
		return describeEdit(of(before), of(after))
	}
	for name, c := range map[string]struct{ got, want Edit }{
		"a change":             {edit("", "a: 1", "a: 2"), Edit{Changed: "a"}},
		"a comment":            {edit(`{"a": 1}`, "a: 2", "a: 2 # x"), Edit{}},
		"both":                 {edit(`{"a": 1}`, "a: 2", "a: 3\nb: 1"), Edit{"b", "a is overridden by spec.values"}},
		"a removal":            {edit(`{"a": 1}`, "a: 2", ""), Edit{Overridden: "a is overridden by spec.values"}},
		"under a shorter list": {edit(`{"l": [1]}`, "l: [1, 2]", "l: [1, 3]"), Edit{Overridden: "l[1] is overridden by spec.values"}},
		"by a Secret":          {edit("", "a: 1", "a: 2", file("a: 3")), Edit{Overridden: "a is overridden by Secret/s2 key values.yaml"}},
		"markup in a key":      {edit("", "", "<@all>: 1"), Edit{Changed: `"\x3c@all\x3e"`}},
		"of a Secret": {
			describeEdit(trace(`{"a": 1}`, file("a: 2\nb: 1")), trace(`{"a": 1}`, file("a: 3\nb: 2"))),
			Edit{Overridden: "a value of Secret/s1 key values.yaml is overridden by spec.values"},
		},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, c.got, c.want)
		}
	}
}

func TestNothingOfASecretIsShownWhateverItIsMergedWith(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	document := func(word string) string {
		return strings.ReplaceAll(pick(`{"a": "@"}`, `{"a": {"b": "@"}}`, `{"a": ["@", {"b": "@"}]}`, `{"a": {"b": ["@"]}, "c": "@"}`, `{"a": null}`, `{}`), "@", word+pick("1", "2"))
	}
	generate := func() *Tree {
		var sources []from
		for i := range 3 {
			word, path := pick("public", marker), pick("a", "a.b", "a[1]", "a[1].b", "c")
			f := file(document(word))
			if random.IntN(2) == 0 {
				f = at(path, strings.ReplaceAll(pick("@", "{@,@}", "x,@=y", "x,a.@[1]=@", "'@'", `@\,z`), "@", word))
			}
			if word != marker {
				f = f.public(fmt.Sprint("c", i))
			}
			sources = append(sources, f)
		}
		return trace(pick("", document("inline")), sources...)
	}
	shown := 0
	for range 1500 {
		before, after := generate(), generate()
		if before.Fault != NoFault || after.Fault != NoFault {
			continue
		}
		all := fmt.Sprint(after.Leaves(false), Overrides(before, after, false), describeEdit(before, after), after)
		for _, c := range Changes(before, after, false) {
			all += c.Path + show(c.From) + show(c.To)
		}
		if strings.Contains(all, marker) {
			t.Fatalf("a Secret is in %s", all)
		}
		shown += strings.Count(fmt.Sprint(after.Leaves(true)), marker)
	}
	if shown == 0 {
		t.Error("no Secret is shown even when that is asked for")
	}
}

func TestAnEventDoesWithoutPathsRatherThanBuildAHugeList(t *testing.T) {
	describe := func(path string) Edit {
		rel, before := setUp("", at(path, "1").public("x"))
		_, after := setUp("", at(path, "2").public("x"))
		return new(Edits).Describe(rel, before, after, Current)
	}
	if small, huge := describe("l[1]"), describe("l[60000][60000]"); small.Changed != "l[1]" || huge != (Edit{}) {
		t.Errorf("got %+v and %+v", small, huge)
	}
}
