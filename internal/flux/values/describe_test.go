package values

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func expectFault(t *testing.T, got Result, fault Fault, message string) {
	t.Helper()
	want := Result{Fault: fault, Message: message}
	if at := strings.Index(message, ", or set literal"); at >= 0 {
		want.LiteralAdvice = message[at:]
	}
	if got != want {
		t.Errorf("got %+v\nwant fault %d: %s", got, fault, message)
	}
}

func TestAMissingSourceOrKeyIsNamed(t *testing.T) {
	misspelt := from{last: source.KeyContent{Presence: source.KeyMissing, Hint: "did you mean prod.yml?"}}
	for cause, missing := range map[string]from{
		"the ConfigMap does not exist":  lacking(source.ObjectMissing),
		"the ConfigMap has no such key": lacking(source.KeyMissing),
		"did you mean prod.yml?":        misspelt,
	} {
		got := compute("", file("invalid: ["), missing.in("ConfigMap", "web", "prod.yaml"))
		expectFault(t, got, Missing, "ConfigMap/web key prod.yaml is missing: "+cause)
	}
}

const (
	notAMapping = "is not a YAML mapping (line 1 onwards); a single value needs a targetPath"
	notJSON     = "holds YAML that JSON cannot express, such as .inf, .nan or a null key"
	misused     = "is invalid YAML: a tag, a merge key, a map key or an alias is misused"
)

// invalidYAML holds documents, with @ for a password, and what is said of each.
var invalidYAML = map[string]string{
	"a: b: @\n":                           "is invalid YAML at line 1",
	"a: 1\nb: c: @\nd: 1\n":               "is invalid YAML at line 2",
	"a:\n\tb: @\n":                        "is invalid YAML at line 2: it is indented with a tab",
	"a: 1\nb:\u00a0@":                     "is invalid YAML at line 2: it has a no-break space",
	"a: 1\nb:\u00a0@\nc: 1\n":             "is invalid YAML at line 2: it has a no-break space",
	"a: 1\nb @\n\n# c\nc: 1\n":            "is invalid YAML at line 2",
	"a:\n  b: '@'\n c: 1\nd: 1\n":         "is invalid YAML at line 3",
	"a:\r\n  b: '@'\r\n c: 1\r\nd: 1\r\n": "is invalid YAML at line 3",
	"a:\r  b: '@'\r c: 1\rd: 1\r":         "is invalid YAML at line 3",
	"a: 1\n- @\nb: 1\n":                   "is invalid YAML at line 2",
	"a: 1\nb: [@}\nc: 1\n":                "is invalid YAML at line 2",
	"a: 1\nb: ]@\nc: 1\n":                 "is invalid YAML at line 2",
	"a: 1\nb: [@":                         "is invalid YAML at line 2",
	"a: 1\nb: [@\n":                       "is invalid YAML at line 2",
	"a: 1\nb: \"@\n":                      "is invalid YAML at line 2",
	"a: 1\nb: \"C:\\@\"\nc: 1\n":          "is invalid YAML at line 2",
	"a: 1\nb: !@!x 1\nc: 1\n":             "is invalid YAML at line 2",
	"a: 1\nb: *@\n":                       "is invalid YAML at line 2: an alias has no anchor",
	"# was *@\na: &@2 1\nb: *@2\nc: [*@]": "is invalid YAML at line 4: an alias has no anchor",
	"a: 1\nb: @\x1b\n":                    "is invalid YAML at line 2: a control character, or not UTF-8",
	"a: \ufffd\nb: Z\xfcrich @\n":         "is invalid YAML at line 2: a control character, or not UTF-8",
	"a: 1\nb: @\uffff\n":                  "is invalid YAML at line 2: a control character, or not UTF-8",
	"@":                                   notAMapping,
	"- @\n":                               notAMapping,
	"a: .inf\nb: @\n":                     notJSON,
	"~: @\n":                              notJSON,
	"a: !!int @\n":                        misused,
	"[@]: 1\n":                            misused,
	"a: '{{ x }}'\nb: {{ @ }}\n":          "is invalid YAML at line 2: a value that starts with {{ must be quoted",
	"<<: @\n":                             misused,
	"a: &@ [*@]\n":                        misused,
}

func TestInvalidYAMLIsReportedByKeyAndLineWithoutItsContent(t *testing.T) {
	check := func(document, cause string) {
		t.Run(document[:min(len(document), 40)], func(t *testing.T) {
			broken := file(strings.ReplaceAll(document, "@", marker)).in("Secret", "db", "prod.yaml")
			got := compute("", file("").in("ConfigMap", "db", "prod.yaml"), file("").in("Secret", "db", "other"), broken.optional())
			expectFault(t, got, Invalid, "Secret/db key prod.yaml "+cause)
		})
	}
	for document, cause := range invalidYAML {
		check(document, cause)
	}
	check(utf16With(binary.LittleEndian, "a: 1\nb: *x\n"), "is invalid YAML: an alias has no anchor")
	check(utf16With(binary.LittleEndian, "a: 1\nb: \x1b\n"), "is invalid YAML: a control character, or not UTF-8")
	check("a: "+strings.Repeat("[", 10001), "is invalid YAML: it nests too deeply to be parsed")
	check("a: "+strings.Repeat("[", 10000)+strings.Repeat("]", 10000), "is invalid YAML: it nests too deeply to be parsed")
}

func TestAValueThatCannotBeSetIsReportedByPathWithoutItsContent(t *testing.T) {
	const (
		syntax  = "Helm reads it as --set syntax, where commas, braces and brackets are special; escape them, or set literal: true (helm-controller 1.6 or later)"
		through = "the path runs through a value that is not a map or a list"
	)
	for _, c := range []struct {
		paths, content string
		literal        bool
		want           string
	}{
		{"db.password", "p," + marker, false, "targetPath db.password: " + syntax},
		{"db.password", "{" + marker, false, "targetPath db.password: " + syntax},
		{"db.password", "p,k[" + marker + "]=1", false, "targetPath db.password: " + syntax},
		{"user.password", marker, false, "targetPath user.password: " + through},
		{"db[x]", marker, true, "targetPath db[x]: the path is not valid --set syntax"},
		{"db.password user.password", marker, false, "one of its targetPaths db.password, user.password: " + through},
	} {
		var sources []from
		for path := range strings.FieldsSeq(c.paths) {
			s := at(path, c.content).in("Secret", "db", "password")
			s.ref.Literal = c.literal
			sources = append(sources, s)
		}
		expectFault(t, compute(`{"user":"web"}`, sources...), Invalid, "Secret/db key password cannot be set at "+c.want)
	}
}
