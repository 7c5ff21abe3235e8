package helm

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// schemas are compiled values.schema.json files, by their text. Helm's own check is not used,
// since it follows a schema's references to any file or URL.
type schemas map[string]*valuesSchema

type valuesSchema struct {
	compiled *jsonschema.Schema
	// skipped says what of it is not checked, or is "".
	skipped string
}

func (all schemas) get(source []byte) *valuesSchema {
	if s := all[string(source)]; s != nil {
		return s
	}
	const name = "file:///values.schema.json"
	s := &valuesSchema{}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(source))
	if err == nil {
		s.cutOutsideReferences(document)
		err = compiler.AddResource(name, document)
	}
	if err == nil {
		s.compiled, err = compiler.Compile(name)
	}
	if err != nil {
		s.skipped = "the chart's schema, which does not compile: " + err.Error()
	}
	all[string(source)] = s
	return s
}

// cutOutsideReferences lets a schema allow everything where it refers to a URL, so that the rest can be checked.
func (s *valuesSchema) cutOutsideReferences(node any) {
	switch node := node.(type) {
	case []any:
		for _, below := range node {
			s.cutOutsideReferences(below)
		}
	case map[string]any:
		target, _ := node["$ref"].(string)
		isURL := strings.Contains(target, "://")
		if isURL || strings.HasPrefix(target, "urn:") {
			delete(node, "$ref")
			if isURL { // Helm too allows everything for a URN
				s.skipped = "the parts of the chart's schema that lie outside the chart, such as " + text.Name(target)
			}
		}
		for _, below := range node {
			s.cutOutsideReferences(below)
		}
	}
}

// violation is one way in which values do not meet a schema.
type violation struct {
	at   []any
	kind jsonschema.ErrorKind
}

// check validates coalesced values against a chart and its subcharts. It also returns what it has not checked.
func (all schemas) check(c *chart.Chart, coalesced map[string]any, at []any) (found []violation, skipped []string) {
	if c.Schema != nil {
		s := all.get(c.Schema)
		if s.skipped != "" {
			skipped = append(skipped, s.skipped)
		}
		if s.compiled != nil {
			if failed, ok := errors.AsType[*jsonschema.ValidationError](s.compiled.Validate(coalesced)); ok {
				found = violationsOf(failed, coalesced, at)
			}
		}
	}
	for _, sub := range c.Dependencies() {
		if own, isMap := coalesced[sub.Name()].(map[string]any); isMap {
			foundBelow, skippedBelow := all.check(sub, own, slices.Concat(at, []any{sub.Name()}))
			found, skipped = append(found, foundBelow...), append(skipped, skippedBelow...)
		}
	}
	return found, skipped
}

func violationsOf(failed *jsonschema.ValidationError, root any, at []any) (found []violation) {
	for _, cause := range failed.Causes {
		found = append(found, violationsOf(cause, root, at)...)
	}
	if len(found) > 0 {
		return found
	}
	steps, node := slices.Clone(at), root
	for _, step := range failed.InstanceLocation {
		list, isList := node.([]any)
		i, err := strconv.Atoi(step)
		if isList && err == nil {
			steps, node = append(steps, i), list[i]
		} else {
			table, _ := node.(map[string]any)
			steps, node = append(steps, step), table[step]
		}
	}
	return []violation{{steps, failed.ErrorKind}}
}

// describeViolations puts violations into words. Of values that hold a Secret it gives only keys and types.
func describeViolations(found []violation, of values.ChartValues) string {
	const opening = "the chart's schema rejects the values"
	if of.Spills {
		return opening + withheld
	}
	printer, lines := message.NewPrinter(language.English), make([]string, len(found))
	for i, v := range found {
		why := v.kind.LocalizedString(printer)
		switch k := v.kind.(type) {
		case *kind.AdditionalProperties:
			slices.Sort(k.Properties)
			why = k.LocalizedString(printer)
		case *kind.Type, *kind.Required, *kind.Enum, *kind.Const, *kind.FalseSchema:
		default:
			if of.Secret {
				why = fmt.Sprintf("it fails %q", strings.Join(k.KeywordPath(), "."))
			}
		}
		lines[i] = why
		if len(v.at) > 0 {
			lines[i] = values.SpellPath(v.at) + ": " + why
		}
	}
	slices.Sort(lines)
	return opening + ": " + text.List(slices.Compact(lines))
}
