package text

import (
	"slices"
	"strings"
	"testing"
)

func TestOddNamesAreQuotedAndCannotActAsMarkup(t *testing.T) {
	for name, want := range map[string]string{
		"values.yaml":            "values.yaml",
		"env[0].value":           "env[0].value",
		"":                       `""`,
		"two words":              `"two words"`,
		"name\n":                 `"name\n"`,
		"\x1b[2J":                `"\x1b[2J"`,
		"a\u202eb":               `"a\u202eb"`,
		"<!channel>":             `"\x3c!channel\x3e"`,
		"größe":                  `"größe"`,
		strings.Repeat("a", 253): strings.Repeat("a", 253),
		strings.Repeat("a", 254): `"` + strings.Repeat("a", 250) + `..."`,
	} {
		if got := Name(name); got != want {
			t.Errorf("Name(%q) = %s, want %s", name, got, want)
		}
	}
}

func TestAListHasEachMessageOnceAsALine(t *testing.T) {
	got := AddLines([]string{"not read"}, "not\nread", "\a", "too large", "too  large")
	if want := []string{"not read", `\a`, "too large"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAMessageBecomesOneLineThatATerminalOnlyPrints(t *testing.T) {
	for message, want := range map[string]string{
		" upgrade\r\n\tfailed ": "upgrade failed",
		"\x1b[31mred\a":         `\x1b[31mred\a`,
		"a\u202eb":              `a\u202eb`,
		"\x9b":                  "\ufffd",
		"値 isn't set":           "値 isn't set",
	} {
		if got := Line(message); got != want {
			t.Errorf("Line(%q) = %q, want %q", message, got, want)
		}
	}
}

func TestShortenedTextFitsAndEndsBetweenCharacters(t *testing.T) {
	for _, c := range []struct {
		text  string
		limit int
		want  string
	}{
		{"abcdef", 6, "abcdef"},
		{"abcdefg", 6, "abc..."},
		{"値値値", 8, "値..."},
		{"値値値", 5, "..."},
		{"abcdef", 2, ".."},
		{"abcdef", -1, ""},
	} {
		if got := Shorten(c.text, c.limit); got != c.want {
			t.Errorf("Shorten(%q, %d) = %q, want %q", c.text, c.limit, got, c.want)
		}
	}
}

func TestALongListIsCounted(t *testing.T) {
	for items, want := range map[string]string{
		"":              "",
		"a b c d e":     "a, b, c, d, e",
		"a b c d e f g": "a, b, c, d, e and 2 more",
	} {
		if got := List(strings.Fields(items)); got != want {
			t.Errorf("List(%s) = %q, want %q", items, got, want)
		}
	}
}

func TestOnlyALikelyMisspellingGetsASuggestion(t *testing.T) {
	candidates := []string{"values.yaml", "prod-b", "prod-a", "ca"}
	for word, want := range map[string]string{
		"values.yml":  "values.yaml",
		"VALUES.YAML": "values.yaml",
		"prod-c":      "prod-a", // a tie does not depend on the order
		"db":          "",
		"config.json": "",
	} {
		if got := Nearest(word, candidates); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}
