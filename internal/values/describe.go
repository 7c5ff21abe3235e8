package values

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/chartutil"

	"github.com/values-watcher/values-watcher/internal/source"
	"github.com/values-watcher/values-watcher/internal/text"
)

// The parsers' messages quote the data: a password "a,b" at a targetPath gives
// `key "b" has no value`. So they are only matched here, and never passed on.
var (
	yamlError     = regexp.MustCompile(`^error converting YAML to JSON: yaml: (?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	// The parser leaves out the number of the first line, for these kinds of error.
	syntaxError = regexp.MustCompile(`^(did not find|could not find|found |mapping (values|keys) are|block sequence entries)`)
	encoding    = regexp.MustCompile(`^(control characters|(invalid|incomplete) .*(UTF-|Unicode))`)
)

// describe names the key that a merge failed on, and the cause.
func describe(err error, refs []meta.ValuesReference, view source.View) string {
	var failure *chartutil.ErrValuesReference
	if errors.As(err, &failure) && failure.Err != nil {
		atPath := errors.Is(err, chartutil.ErrValueMerge)
		for i, r := range view {
			switch {
			case r.Kind != failure.Kind || r.Name != failure.Name.Name || r.Key != failure.Key:
			case atPath && refs[i].TargetPath != "":
				return fmt.Sprintf("%s cannot be set at targetPath %s: %s", r.Use, text.Name(refs[i].TargetPath), pathCause(failure.Err))
			case !atPath:
				return fmt.Sprintf("%s %s", r.Use, yamlCause(failure.Err, r.Last.Content.Reveal()))
			}
		}
	}
	return fmt.Sprintf("the values of %s do not merge", names(view))
}

func pathCause(err error) string {
	if strings.HasPrefix(err.Error(), "unable to parse key") {
		return "the path runs through a value that is not a map or a list"
	}
	return "Helm reads it as --set syntax, where commas, braces and brackets are special; escape them, or set literal: true"
}

func yamlCause(err error, document string) string {
	message := err.Error()
	if strings.HasPrefix(message, "error unmarshaling JSON") {
		return "is not a YAML mapping (line 1 onwards); a single value needs a targetPath"
	}
	match := yamlError.FindStringSubmatch(message)
	if match == nil {
		return "holds YAML that JSON cannot express, such as .inf, .nan or a null key"
	}
	line, problem := match[1], match[2]
	lineAt := func(offset int) int { return 1 + strings.Count(document[:max(offset, 0)], "\n") }
	switch anchor := unknownAnchor.FindStringSubmatch(problem); {
	case line != "":
		return "is invalid YAML at line " + line
	case anchor != nil:
		return fmt.Sprintf("is invalid YAML at line %d: an alias has no anchor", lineAt(strings.Index(document, "*"+anchor[1])))
	case encoding.MatchString(problem):
		return fmt.Sprintf("is invalid YAML at line %d: a control character, or not UTF-8", lineAt(strings.IndexFunc(document, notYAMLText)))
	case syntaxError.MatchString(problem):
		return "is invalid YAML at line 1"
	}
	return "is invalid YAML: a tag, a merge key, a map key or an alias is misused"
}

func notYAMLText(r rune) bool {
	return r == utf8.RuneError || r < ' ' && !strings.ContainsRune("\t\r\n", r) || r >= 0x7f && r < 0xa0 && r != 0x85
}
