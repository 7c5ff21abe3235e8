package values

import (
	"bytes"
	"crypto/sha512"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func expectValues(t *testing.T, name string, got Result, encoded string) {
	t.Helper()
	if got.Fault != NoFault || got.Desired.Compare(digest(encoded)) != Equal {
		t.Errorf("%s: fault %d %q, want the digest of %q", name, got.Fault, got.Message, encoded)
	}
}

func TestValuesMergeAsFluxMergesThem(t *testing.T) {
	noObject, noKey := lacking(source.ObjectMissing).optional(), lacking(source.KeyMissing).optional()
	for name, c := range map[string]struct {
		inline  string
		sources []from
		want    string
	}{
		"nothing":                {"", nil, ""},
		"empty":                  {"{}", []from{file(""), file("# later\n"), file("---\n"), file("null"), file("{}")}, ""},
		"optional and absent":    {`{"a":1}`, []from{noObject, noKey}, "a: 1\n"},
		"empty at a path":        {"", []from{at("a", "").optional()}, "a: \"\"\n"},
		"absent at a path":       {"", []from{{at("a", "").optional().ref, noKey.last}}, ""},
		"later files win":        {"", []from{file("m: {a: 1, b: 1}\nl: [1, 2]"), file("m: {b: 2}\nl: [3]")}, "l:\n- 3\nm:\n  a: 1\n  b: 2\n"},
		"inline beats a file":    {`{"a":1}`, []from{file("a: 2")}, "a: 1\n"},
		"a path beats inline":    {`{"m":{"a":1}}`, []from{at("m.a", "2")}, "m:\n  a: 2\n"},
		"but not at the top":     {`{"a":1}`, []from{at("a", "2")}, "a: 1\n"},
		"nulls stay":             {"", []from{file("a: 1"), file("a:\nb: ~")}, "a: null\nb: null\n"},
		"only the first of many": {"", []from{file("a: 1\n---\nb: 2\n")}, "a: 1\n"},
		"anchors":                {"", []from{file("a: &x {k: 1}\nb: {<<: *x, l: 2}")}, "a:\n  k: 1\nb:\n  k: 1\n  l: 2\n"},
		"large numbers":          {`{"a":9007199254740993}`, []from{file("b: 1000000\nc: 1e30")}, "a: 9007199254740992\nb: 1000000\nc: 1e+30\n"},
		"other scripts":          {"", []from{file("名前: größe")}, "名前: größe\n"},
		"quoted at a path":       {"", []from{at("a", "1"), at("b", `"1"`), at("c", "'true'")}, "a: 1\nb: \"1\"\nc: \"true\"\n"},
		"lists at a path":        {"", []from{at("a", "{p,q}"), at("b[1]", "r")}, "a:\n- p\n- q\nb:\n- null\n- r\n"},
		"echo's line end":        {"", []from{at("a", "p\n")}, "a: |\n  p\n"},
		"literal":                {"", []from{at(`a\.b`, `p,k[65000]={q}\`).literal()}, `a.b: p,k[65000]={q}\` + "\n"},
		"one name, several keys": {"", []from{
			file("a: 1").in("Secret", "db", "a"), noKey.in("Secret", "db", "gone"),
			file("b: 1").in("Secret", "db", "b"), file("c: 1").in("ConfigMap", "db", "a"),
		}, "a: 1\nb: 1\nc: 1\n"},
	} {
		expectValues(t, name, compute(c.inline, c.sources...), c.want)
	}
}

func utf16With(order binary.AppendByteOrder, s string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestHowAFileWasSavedDoesNotChangeItsDigest(t *testing.T) {
	const plain = "city: Zürich\nscript: |\n  one\n  two\nweb:\n  replicas: 2\n"
	for name, saved := range map[string]string{
		"CRLF":              strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(plain, "\n", "\r"),
		"byte-order mark":   "\ufeff" + plain,
		"UTF-16 LE":         utf16With(binary.LittleEndian, plain),
		"UTF-16 BE":         utf16With(binary.BigEndian, plain),
		"no last line end":  strings.TrimSuffix(plain, "\n"),
		"document markers":  "%YAML 1.1\n---\n" + plain + "...\n",
		"comments":          "# R&D: *prod*\n\n" + plain + "\n# end",
		"wider indentation": strings.ReplaceAll(plain, "  ", "    "),
		"JSON, reordered":   `{"web": {"replicas": 2.0}, "script": "one\ntwo\n", "city": "Z\u00fcrich"}`,
	} {
		expectValues(t, name, compute("", file(saved)), plain)
	}
}

// Flux's merge writes a targetPath's value into the inline values it is given.
func TestASecretNeverSticksToTheInlineValues(t *testing.T) {
	const inline = `{"db":{"user":"web"}}`
	rel, view := setUp(inline, at("db.password", marker).optional())
	expectValues(t, "with the Secret", Compute(rel, view, Limit), "db:\n  password: "+marker+"\n  user: web\n")
	view[0].Last = source.KeyContent{Presence: source.ObjectMissing}
	expectValues(t, "without it", Compute(rel, view, Limit), "db:\n  user: web\n")
	if !bytes.Equal(rel.Inline, []byte(inline)) {
		t.Errorf("spec.values became %s", rel.Inline)
	}
}

func TestAMissingLookupDoesNotBlockTheValues(t *testing.T) {
	rel, view := setUp("", file("a: 1"))
	view = append(view, source.Reading{Use: source.Use{Role: source.Lookup}, Last: source.KeyContent{Presence: source.ObjectMissing}})
	expectValues(t, "values", Compute(rel, view, Limit), "a: 1\n")
}

func TestTheDigestIsComparedInTheAlgorithmThatFluxUsed(t *testing.T) {
	want, encoded := compute("", file("a: 1")).Desired, []byte("a: 1\n")
	for have, comparison := range map[string]Comparison{
		digest("a: 1\n"): Equal,
		fmt.Sprintf("sha384:%x", sha512.Sum384(encoded)): Equal,
		fmt.Sprintf("sha512:%x", sha512.Sum512(encoded)): Equal,
		digest("a: 2\n"): Different,
		fmt.Sprintf("sha512:%x", sha512.Sum512(nil)): Different,
		"blake3:" + strings.Repeat("0", 64):          Incomparable,
		"":                                           Incomparable,
	} {
		if got := want.Compare(have); got != comparison {
			t.Errorf("Compare(%q) = %d, want %d", have, got, comparison)
		}
	}
	var none *Digest
	if none.Compare(digest("")) != Incomparable || none.Same(none) || want.Same(none) {
		t.Error("values that could not be merged were compared")
	}
	if !want.Same(compute(`{"a":1}`).Desired) || want.Same(compute(`{"a":2}`).Desired) {
		t.Error("Same does not follow the values")
	}
}

func TestTheDigestCannotBePrintedByAccident(t *testing.T) {
	if got := fmt.Sprintf("%+v", compute("", at("password", "1234"))); got != "{Desired:(digest) Fault:0 Cause:0 Message: Excess: LiteralAdvice: EncryptedKeys: asIs:<nil>}" {
		t.Errorf("a result prints as %s", got)
	}
}

// The marker goes between two fuzzed texts, so that it lands in every place that a parser quotes.
func FuzzAnyValuesGiveADigestOrAMessageWithoutTheirContent(f *testing.F) {
	for document := range invalidYAML {
		before, after, _ := strings.Cut(document, "@")
		f.Add(before, after, "", "", false)
	}
	f.Add("a: &x [", "]\nb: *x\n", "", `{"a":1}`, false)
	f.Add("p,", "", "db.password", "", false)
	f.Add("p,k[", "]=1,k[65000]=1", "a[0].b", `{"a":null}`, false)
	f.Add("{", "", "a[", `{"a":[1]}`, true)
	f.Fuzz(func(t *testing.T, before, after, path, inline string, literal bool) {
		s := at(path, before+marker+after)
		s.ref.Literal = literal
		rel, view := setUp(inline, s)
		got := Compute(rel, view, 64<<10)
		if (got.Desired == nil) != (got.Fault != NoFault) || (got.Desired == nil) != (got.Message != "") {
			t.Fatalf("result %+v", got)
		}
		if strings.Contains(got.Message, marker[:7]) && !strings.Contains(path, marker[:7]) || strings.ContainsAny(got.Message, "\n<") {
			t.Fatalf("unfit for an event: %q", got.Message)
		}
		if got.Fault == Invalid && !strings.HasPrefix(got.Message, "Secret/s1 key values.yaml ") {
			t.Fatalf("no cause is named, as after a panic: %q", got.Message)
		}
	})
}

func BenchmarkCompute(b *testing.B) {
	for _, size := range []int{1 << 10, 1 << 20} {
		b.Run(fmt.Sprintf("%dKiB", size>>10), func(b *testing.B) {
			rel, view := setUp(`{"replicas":2}`, file(ordinary("services", size)))
			b.ReportAllocs()
			for b.Loop() {
				if got := Compute(rel, view, Limit); got.Desired == nil {
					b.Fatal(got.Message)
				}
			}
		})
	}
}
