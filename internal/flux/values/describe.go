package values

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/chartutil"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// The parsers' messages quote the data: a password "a,b" at a targetPath gives
// `key "b" has no value`. So they are only matched here, and never passed on.
var (
	yamlError     = regexp.MustCompile(`^error converting YAML to JSON: yaml: (?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	tooDeep       = regexp.MustCompile(`^error (converting YAML to|unmarshaling) JSON: .*exceeded max depth( of \d+)?$`)
	// The library counts lines from 0 for the errors of its parser, and from 1 for those of its scanner.
	parserError = regexp.MustCompile(`^(did not find expected (key|node|'[,-]'|<)|found (duplicate|incompatible|undefined))`)
	// It leaves out the number of the first line, for these kinds of error.
	syntaxError = regexp.MustCompile(`^(did not find|could not find|found |mapping (values|keys) are|block sequence entries)`)
	encoding    = regexp.MustCompile(`^(control characters|(invalid|incomplete) .*(UTF-|Unicode)|(un)?expected low surrogate)`)
)

// template finds a Go template where a value begins, which YAML reads as a map with a map for a key.
var template = regexp.MustCompile(`(?m)^(?:[^#\n]*[-:])?[ \t]*\{\{`)

// describe names the key that a merge failed on, and the cause.
func describe(err error, refs []meta.ValuesReference, view source.View) string {
	var failure *chartutil.ErrValuesReference
	if errors.As(err, &failure) && failure.Err != nil {
		// The error names a key, which may be set at several paths.
		var paths []string
		var use source.Use
		literal := true
		for i, r := range view {
			switch {
			case r.Kind != failure.Kind || r.Name != failure.Name.Name || r.Key != failure.Key:
			case !errors.Is(err, chartutil.ErrValueMerge):
				return fmt.Sprintf("%s %s", r.Use, yamlCause(failure.Err, r.Last.Content.Reveal()))
			case refs[i].TargetPath != "":
				use, literal, paths = r.Use, literal && refs[i].Literal, append(paths, text.Name(refs[i].TargetPath))
			}
		}
		if len(paths) > 1 {
			return fmt.Sprintf("%s cannot be set at one of its targetPaths %s: %s", use, text.List(paths), pathCause(failure.Err, literal))
		} else if len(paths) == 1 {
			return fmt.Sprintf("%s cannot be set at targetPath %s: %s", use, paths[0], pathCause(failure.Err, literal))
		}
	}
	return fmt.Sprintf("the values of %s do not merge", names(view))
}

// YAMLFault says why a document does not parse, without quoting it, or returns "".
func YAMLFault(document string) string {
	if err := yaml.Unmarshal([]byte(document), new(any)); err != nil {
		return yamlCause(err, document)
	}
	return ""
}

var escaped = regexp.MustCompile(`(?s)\\.`)

// IsCut reports whether Flux ends the value of an entry with a targetPath at a comma. In braces, it is a list.
func IsCut(ref meta.ValuesReference, content source.Content) bool {
	value := strings.Trim(escaped.ReplaceAllString(content.Reveal(), "x"), `'"`)
	return !ref.Literal && !strings.HasPrefix(value, "{") && strings.Contains(value, ",")
}

const literalAdvice = ", or set literal: true (helm-controller 1.6 or later)"

// invalid returns the fault of values that do not merge.
func invalid(err error, refs []meta.ValuesReference, view source.View) Result {
	result := Result{Fault: Invalid, Message: describe(err, refs, view)}
	if strings.HasSuffix(result.Message, literalAdvice) {
		result.LiteralAdvice = literalAdvice
	}
	return result
}

func pathCause(err error, literal bool) string {
	if strings.HasPrefix(err.Error(), "unable to parse key") {
		return "the path runs through a value that is not a map or a list"
	}
	if literal {
		return "the path is not valid --set syntax"
	}
	return "Helm reads it as --set syntax, where commas, braces and brackets are special; escape them" + literalAdvice
}

func yamlCause(err error, document string) string {
	message := err.Error()
	if tooDeep.MatchString(message) {
		return "is invalid YAML: it nests too deeply to be parsed"
	}
	if strings.HasPrefix(message, "error unmarshaling JSON") {
		return "is not a YAML mapping (line 1 onwards); a single value needs a targetPath"
	}
	match := yamlError.FindStringSubmatch(message)
	if match == nil {
		return "holds YAML that JSON cannot express, such as .inf, .nan or a null key"
	}
	line, _ := strconv.Atoi(match[1])
	problem := match[2]
	document = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(document)
	anchor := unknownAnchor.FindStringSubmatch(problem)
	switch {
	case anchor != nil:
		return "is invalid YAML" + atOffset(document, aliasOffset(document, anchor[1])) + ": an alias has no anchor"
	case encoding.MatchString(problem):
		return "is invalid YAML" + atOffset(document, notTextOffset(document)) + ": a control character, or not UTF-8"
	case strings.HasPrefix(problem, "invalid map key") && template.MatchString(document):
		return "is invalid YAML" + atOffset(document, template.FindStringIndex(document)[0]) + ": a value that starts with {{ must be quoted"
	case parserError.MatchString(problem):
		line++
	case problem == "could not find expected ':'":
		line = lineBefore(document, line)
	case syntaxError.MatchString(problem):
		line = max(line, 1)
	case line == 0:
		return "is invalid YAML: a tag, a merge key, a map key or an alias is misused"
	}
	// What is left open is noticed at the end, which the library puts on a line of its own.
	line = min(line, lineOf(document, len(strings.TrimRight(document, "\n"))))
	return fmt.Sprintf("is invalid YAML at line %d%s", line, unseenCause(document, line))
}

// lineBefore returns the last line above this one that is neither blank nor a
// comment. A key's colon is missed only when the next key begins.
func lineBefore(document string, number int) int {
	found, n := number, 0
	for line := range strings.Lines(document) {
		n++
		line = strings.TrimSpace(line)
		if n < number && line != "" && line[0] != '#' {
			found = n
		}
	}
	return found
}

// unseenCause names a fault on a line that looks right in an editor.
func unseenCause(document string, number int) string {
	for line := range strings.Lines(document) {
		number--
		switch {
		case number != 0:
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return ": it is indented with a tab"
		case strings.Contains(line, "\u00a0"):
			return ": it has a no-break space"
		}
	}
	return ""
}

func lineOf(document string, offset int) int { return 1 + strings.Count(document[:offset], "\n") }

// atOffset names the line of an offset, unless the offset is unknown or the text is UTF-16.
func atOffset(document string, offset int) string {
	if offset < 0 || strings.HasPrefix(document, "\xff\xfe") || strings.HasPrefix(document, "\xfe\xff") {
		return ""
	}
	return fmt.Sprintf(" at line %d", lineOf(document, offset))
}

// aliasOffset finds the first line that has an alias of this name outside a comment.
func aliasOffset(document, name string) int {
	offset := 0
	for line := range strings.Lines(document) {
		code, _, _ := strings.Cut(" "+line, " #")
		for word := range strings.FieldsFuncSeq(code, func(r rune) bool { return strings.ContainsRune(" \t\n,:[]{}", r) }) {
			if word[0] == '*' && word[1:] == name {
				return offset
			}
		}
		offset += len(line)
	}
	return -1
}

// notTextOffset finds the first character that YAML forbids.
func notTextOffset(document string) int {
	for i, r := range document {
		switch {
		case r == '\t', r == '\n', r == 0x85:
		case unicode.IsControl(r), r == 0xfffe, r == 0xffff, r == utf8.RuneError && !strings.HasPrefix(document[i:], "\ufffd"):
			return i
		}
	}
	return -1
}
