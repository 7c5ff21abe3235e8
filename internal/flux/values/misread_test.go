package values

import (
	"strings"
	"testing"
)

func TestAnEditThatFluxReadsOtherwiseGetsAWarning(t *testing.T) {
	draft := func(f from) Draft {
		rel, view := setUp("", f)
		return Draft{Release: rel, Sources: view, Tree: new(Tracer).Trace(rel, view, Current)}
	}
	of := func(content string) from { return file(content).public("x") }
	for _, c := range []struct {
		before, after from
		want          string
	}{
		{of("a: 1\n---\nb: 1"), of("a: 1\n---\nb: 2"), "an edit in a second YAML document"},
		{of("a: 1\n---\nb: 1"), of("a: 2\n---\nb: 1 \n# note"), ""},
		{of("a: 1"), of("# top\n---\na: 2\ntext: |\n  ---\n  b\n---\n"), ""},
		{of("tag: 1.1"), of("tag: 1.10"), "tag in ConfigMap/x key k: 1.10 is read as 1.1; quote it"},
		{of(""), of("l: [{id: 48151623}]"), "l[0].id in ConfigMap/x key k: 48151623 is read as 4.8151623e+07"},
		{of(""), of("zip: 01234"), "01234 is read as 668"},
		{of(""), of("country: NO"), "NO is read as false"},
		{of("tag: 1.10"), of("tag: 1.10\na: '1.10'\nb: 1.2.10\nc: 1.5\nd: 8080\ne: true\nf: 100m"), ""},
		{file(""), file("pin: 0123"), "pin in Secret/s1 key values.yaml: it is not read as it is spelt"},
		{at("p", "x"), at("p", `{"a": 1}`), "is JSON, which becomes a list at the targetPath p"},
		{at("p", "x").literal(), at("p", `{"a": 1}`).literal(), ""},
		{at("p", "x"), at("p", "{a,b}"), ""},
	} {
		got := strings.Join(Misreadings(draft(c.before), draft(c.after), false), "\n")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%q: got %q, want %q", c.after.last.Content.Reveal(), got, c.want)
		}
	}
}
