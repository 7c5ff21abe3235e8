package schema

import (
	"regexp"
	"slices"
)

// A node is the schema of one value. It does not change once its tree is built.
type node struct {
	// Type is OpenAPI's: object, array, string, integer, number or boolean. Empty fits all.
	Type     string
	Nullable bool
	// Default takes the place of a value that is missing or null.
	Default any

	Fields   map[string]*node
	Required []string
	// Free lets an object have fields that are not in Fields.
	Free bool
	// Element is the schema of each item of a list, or of each value of a map.
	Element *node

	Enum    []string
	Pattern *regexp.Regexp
	// MinLength and MaxLength count characters. Zero is no limit.
	MinLength, MaxLength int

	Rules []rule
	// Unjudged names the constraints in a cluster's schema that the walk does not know.
	Unjudged []string
}

// fromOpenAPI converts a decoded OpenAPI schema, as a CRD or a cluster's document has it.
func fromOpenAPI(schema any) *node {
	n := &node{}
	keywords, _ := schema.(map[string]any)
	for keyword, value := range keywords {
		if understood := n.take(keyword, value); !understood {
			n.Unjudged = append(n.Unjudged, keyword)
		}
	}
	slices.Sort(n.Unjudged)
	return n
}

// take takes in a keyword, and reports whether the walk can judge by it.
func (n *node) take(keyword string, value any) bool {
	switch keyword {
	case "type":
		n.Type = as[string](value)
	case "nullable":
		n.Nullable = as[bool](value)
	case "default":
		n.Default = value
	case "properties":
		n.Fields = map[string]*node{}
		for name, field := range as[map[string]any](value) {
			n.Fields[name] = fromOpenAPI(field)
		}
	case "items", "additionalProperties":
		n.Element = fromOpenAPI(value)
	case "x-kubernetes-preserve-unknown-fields":
		n.Free = as[bool](value)
	case "description", "title", "example", "externalDocs", "x-kubernetes-map-type", "x-kubernetes-selectable-fields", kindsKeyword:
		// These refuse nothing.
	default:
		return n.takeConstraint(keyword, value)
	}
	return true
}

// takeConstraint is take for the keywords that narrow a value.
func (n *node) takeConstraint(keyword string, value any) bool {
	switch keyword {
	case "required":
		n.Required = texts(value)
		slices.Sort(n.Required)
	case "enum":
		n.Enum = texts(value)
		return n.Enum != nil
	case "pattern":
		n.Pattern, _ = regexp.Compile(as[string](value))
		return n.Pattern != nil
	case "minLength":
		n.MinLength = int(as[float64](value))
	case "maxLength":
		n.MaxLength = int(as[float64](value))
	case "x-kubernetes-validations":
		for _, item := range as[[]any](value) {
			validation := as[map[string]any](item)
			n.Rules = append(n.Rules, newRule(as[string](validation["rule"]), as[string](validation["message"])))
		}
	case "x-kubernetes-list-type":
		return value == "atomic"
	default:
		return false
	}
	return true
}

// as returns a decoded value if it has this type, and otherwise the type's zero.
func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

// texts returns the strings of a decoded list.
func texts(list any) []string {
	var found []string
	for _, item := range as[[]any](list) {
		if s, isText := item.(string); isText {
			found = append(found, s)
		}
	}
	return found
}
