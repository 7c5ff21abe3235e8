package values

import (
	"slices"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func TestASourceThatReleasesShareIsTakenApartOnce(t *testing.T) {
	cached := func(content string) from { // as the index keeps it, which is compressed
		cache := source.NewContentCache(source.CacheLimit)
		return from{last: source.KeyContent{Presence: source.Found, Content: cache.Put("apps", content)}}
	}
	common, empty, absent := cached(ordinary("a", 2000)), at("a", ""), at("a", "")
	absent.last = source.KeyContent{Presence: source.KeyMissing}
	for name, c := range map[string]struct {
		first, second from
		want          bool
	}{
		"the same key":              {common, common, true},
		"an edit":                   {common, cached(ordinary("b", 2000)), false},
		"a Secret of the same text": {common.public("s1"), common.in(source.Secret, "s1", "k"), false},
		"empty, and absent":         {empty.optional(), absent.optional(), false},
	} {
		var tracer Tracer
		layerOf := func(f from) *layer {
			rel, view := setUp(`{"b": 1}`, f)
			return tracer.Trace(rel, view, Current).layers()[0]
		}
		if shared := layerOf(c.first) == layerOf(c.second); shared != c.want {
			t.Errorf("%s: shared is %t", name, shared)
		}
	}
}

func TestASourceThatIsListedTwiceOverridesWhatStandsBetween(t *testing.T) {
	var tracer Tracer
	twice := file("a: 1").public("x")
	with := func(between string) *Tree {
		rel, view := setUp("", twice, file(between).public("y"), twice)
		return tracer.Trace(rel, view, Current)
	}
	want := []Override{{Path: "a", In: "ConfigMap/y key k", By: "ConfigMap/x key k"}}
	if got := Overrides(with("a: 2"), with("a: 3"), false); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
