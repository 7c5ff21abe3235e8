package objects

import (
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/values"
)

func TestAPathIsNewOnlyIfNoItemHadItsKeys(t *testing.T) {
	thing := func(spec string) *Object {
		all, err := new(Parser).read("{apiVersion: example.com/v1, kind: Thing, metadata: {name: a}, spec: " + spec + "}")
		if err != nil {
			t.Fatal(err)
		}
		return all[0]
	}
	for name, row := range map[string]struct {
		old, next *Object
		want      string
	}{
		"a new object":           {nil, thing("{a: 1, b: null}"), "spec.a"},
		"another value":          {thing("{a: 1}"), thing("{a: 2}"), ""},
		"a null is set":          {thing("{a: null}"), thing("{a: 1}"), "spec.a"},
		"a key of another item":  {thing("{l: [{a: 1}, {b: 1}]}"), thing("{l: [{a: 1, b: 1}]}"), ""},
		"a key of two items":     {thing("{l: [{a: 1}]}"), thing("{l: [{a: 1}, {b: 1}, {b: 2}]}"), "spec.l[1].b"},
		"a map becomes empty":    {thing("{m: {a: 1}}"), thing("{m: {}, b: 1}"), "spec.b"},
		"a number becomes a map": {thing("{m: 1}"), thing("{m: {a: 1}}"), "spec.m.a"},
	} {
		var got []string
		for _, steps := range NewPaths(row.old, row.next) {
			got = append(got, values.SpellPath(steps))
		}
		if strings.Join(got, " ") != row.want {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}
