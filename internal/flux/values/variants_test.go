package values

import (
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

func computeAll(inline string, sources ...from) Results {
	rel, view := setUp(inline, sources...)
	return ComputeAll(rel, view, Limit)
}

func TestADigestIsKnownByTheVersionsThatRecordIt(t *testing.T) {
	var (
		intoList   = computeAll(`{"l":["inline"]}`, at("l[0]", "path"))
		overScalar = computeAll(`{"a":"inline"}`, at("a", "path"))
		beforeFile = computeAll("", at("a", "path"), file("a: file"))
		nested     = computeAll("", file("l: [[{a: 1, b: 2}]]"))
	)
	for name, c := range map[string]struct {
		results Results
		encoded string
		want    Variants
	}{
		"no targetPath":                    {computeAll(`{"a":1}`, file("b: 2")), "a: 1\nb: 2\n", AnyVariant},
		"a targetPath wins in a list":      {intoList, "l:\n- path\n", Current | Unsorted | PathsLast},
		"the inline list wins":             {intoList, "l:\n- inline\n", InlineLast},
		"an inline scalar wins":            {overScalar, "a: inline\n", Current | Unsorted | InlineLast},
		"a targetPath wins over a scalar":  {overScalar, "a: path\n", PathsLast},
		"a later file wins":                {beforeFile, "a: file\n", Current | Unsorted | InlineLast},
		"a targetPath wins over that file": {beforeFile, "a: path\n", PathsLast},
		"a list in a list, sorted":         {nested, "l:\n- - a: 1\n    b: 2\n", AnyVariant},
		"a list in a list, not sorted":     {nested, "l:\n- - b: 2\n    a: 1\n", Unsorted | InlineLast},
		"other values":                     {nested, "l:\n- - b: 3\n    a: 1\n", 0},
	} {
		if got := c.results.Matching(AnyVariant, digest(c.encoded)); got != c.want {
			t.Errorf("%s: variants %04b, want %04b", name, got, c.want)
		}
		want := map[bool]Comparison{true: Equal, false: Different}[c.want != 0]
		if got := c.results.Best(AnyVariant, digest(c.encoded)).Desired.Compare(digest(c.encoded)); got != want {
			t.Errorf("%s: comparison %d, want %d", name, got, want)
		}
	}
}

func TestValuesWithTooManyOrderingsCannotBeComparedOnAnOldController(t *testing.T) {
	results := computeAll("", file("l: [[{a: 1, b: 2, c: 3, d: 4, e: 5}]]"))
	for among, want := range map[Variants]Comparison{AnyVariant: Incomparable, Current | PathsLast: Different} {
		if got := results.Best(among, digest("x")).Desired.Compare(digest("x")); got != want {
			t.Errorf("among %04b: %d, want %d", among, got, want)
		}
	}
}

func TestValuesThatOnlyAnOldControllerMergesAreValidOnceItHas(t *testing.T) {
	results := computeAll(`{"a":"inline"}`, at("a.b", "path"))
	if got := results.Best(AnyVariant, digest("a: inline\n")); got.Fault != NoFault {
		t.Errorf("as attempted: %+v", got)
	}
	if got := results.Best(AnyVariant, ""); got.Fault != Invalid {
		t.Errorf("never attempted: %+v", got)
	}
}

func TestAReleaseShowsWhichVariantsArePossible(t *testing.T) {
	for want, rel := range map[Variants]*release.Release{
		AnyVariant:          {Version: release.V2},
		Current | PathsLast: {Version: release.V2, Status: release.Status{TimesActions: true}},
		InlineLast:          {Version: release.V2beta2},
	} {
		if got := PossibleVariants(rel); got != want {
			t.Errorf("%+v: %04b, want %04b", rel, got, want)
		}
	}
}
