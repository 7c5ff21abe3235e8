package schema

import (
	"cmp"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// inWords names an OpenAPI type as someone who writes YAML knows it.
func inWords(openAPIType string) string {
	words := map[string]string{"object": "a map", "array": "a list", "integer": "a whole number"}
	return cmp.Or(words[openAPIType], "a "+text.Name(openAPIType))
}

// quotingHint helps where YAML has read a number or a boolean, as in version: 1.10.
func quotingHint(found, wanted string) string {
	if wanted == "string" && found != "object" && found != "array" {
		return "; put it in quotes"
	}
	return ""
}

// alternatives returns "a, b or c".
func alternatives(values []string) string {
	last := len(values) - 1
	if last == 0 {
		return printable(values[0])
	}
	return printable(strings.Join(values[:last], ", ") + " or " + values[last])
}

// printable makes a text of a schema, which may be a cluster's, safe for a terminal.
func printable(s string) string { return text.Line(text.Shorten(s, text.MaxMessage)) }

func withArticle(kind string) string {
	if strings.ContainsAny(kind[:1], "AEIOU") {
		return "an " + kind
	}
	return "a " + kind
}
