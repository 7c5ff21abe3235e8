package schema

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// A walk holds one object against its schema, and gathers what it finds.
type walk struct {
	allowed []string
	unknown func(string) bool
	// subject names the schema in a message, such as "a HelmRelease".
	subject string

	faults, unchecked []string
}

func (w *walk) object(root *node, fields map[string]any) {
	w.value(root, nil, fields)
	w.metadata(fields["metadata"])
}

func (w *walk) allows(at path) bool { return len(w.allowed) > 0 && IsAllowed(at.spelled(), w.allowed) }

func (w *walk) isUnknown(value any) bool {
	s, isText := value.(string)
	return isText && w.unknown != nil && w.unknown(s)
}

func (w *walk) fault(at path, cause string) {
	if !w.allows(at) {
		w.faults = append(w.faults, at.String()+" "+cause)
	}
}

func (w *walk) unjudged(at path, what string) {
	if !w.allows(at) {
		w.unchecked = append(w.unchecked, at.withoutIndexes().String()+" has "+what+" in the cluster's schema, which only the API server can judge")
	}
}

func (w *walk) value(n *node, at path, value any) {
	if value == nil {
		w.null(n, at)
		return
	}
	if w.isUnknown(value) {
		return
	}
	found := typeOf(value)
	if !fits(found, n.Type) {
		w.fault(at, "must be "+inWords(n.Type)+", not "+inWords(found)+quotingHint(found, n.Type))
		return
	}
	switch v := value.(type) {
	case map[string]any:
		w.fields(n, at, v)
	case []any:
		w.items(n, at, v)
	case string:
		w.text(n, at, v)
	}
	w.rules(n, at, value)
	for _, keyword := range n.Unjudged {
		w.unjudged(at, "the constraint "+text.Name(keyword))
	}
}

// null judges a null. A server-side apply does not drop it, as other writes do, so it is of the wrong type unless a default replaces it.
func (w *walk) null(n *node, at path) {
	if !n.Nullable && n.Default == nil && n.Type != "" {
		w.fault(at, "must be "+inWords(n.Type)+", not null; fill it in or leave it out")
	}
}

func (w *walk) fields(n *node, at path, fields map[string]any) {
	// A value with no type is free all the way down.
	free := n.Free || n.Type == ""
	for name, value := range fields {
		child := cmp.Or(n.Fields[name], n.Element)
		switch {
		case child != nil:
			w.value(child, at.field(name), value)
		case !free && !w.isUnknown(name):
			w.strayField(n, at.field(name), name)
		}
	}
	for _, name := range n.Required {
		_, present := fields[name]
		defaulted := n.Fields[name] != nil && n.Fields[name].Default != nil
		if !present && !defaulted {
			w.fault(at.field(name), "is required")
		}
	}
}

func (w *walk) strayField(parent *node, at path, name string) {
	suggestion := ""
	if near := text.Nearest(name, slices.Collect(maps.Keys(parent.Fields))); near != "" {
		suggestion = " did you mean " + text.Name(near) + "?"
	}
	w.fault(at, fmt.Sprintf("is no field of %s;%s --allow-field %s lets through a field of a later Flux", w.subject, suggestion, at.withoutIndexes()))
}

func (w *walk) items(n *node, at path, items []any) {
	if n.Element == nil {
		return
	}
	for i, item := range items {
		w.value(n.Element, at.item(i), item)
	}
}

func (w *walk) text(n *node, at path, s string) {
	characters := utf8.RuneCountInString(s)
	switch {
	case n.Enum != nil && !slices.Contains(n.Enum, s):
		w.fault(at, "must be "+alternatives(n.Enum))
	case characters == 0 && n.MinLength > 0:
		w.fault(at, "must not be empty")
	case characters < n.MinLength:
		w.fault(at, fmt.Sprintf("must have at least %d characters", n.MinLength))
	case n.MaxLength > 0 && characters > n.MaxLength:
		w.fault(at, fmt.Sprintf("must have at most %d characters", n.MaxLength))
	case n.Pattern != nil && !n.Pattern.MatchString(s):
		w.fault(at, "must "+cmp.Or(demands[n.Pattern.String()], "match "+printable(n.Pattern.String())))
	}
}

func (w *walk) rules(n *node, at path, value any) {
	for _, r := range n.Rules {
		self := func(fields []string) any { return w.lookUp(n, at, value, fields) }
		wording := cmp.Or(r.Message, r.Expression)
		switch {
		case r.evaluate == nil:
			w.unjudged(at, "a rule ("+printable(wording)+")")
		case r.evaluate(self) == false:
			w.fault(at, "breaks a rule: "+printable(wording))
		}
	}
}

// lookUp is the lookup of a rule, which sees an object with its defaults. What is allowed or unknown cannot be told, so it breaks no rule.
func (w *walk) lookUp(n *node, at path, value any, fields []string) any {
	for _, name := range fields {
		parent, isObject := value.(map[string]any)
		n, at = cmp.Or(n.Fields[name], n.Element), at.field(name)
		if !isObject || n == nil || w.allows(at) {
			return nil
		}
		value = parent[name]
		if value == nil {
			value = n.Default
		}
		if value == nil {
			value = absent{}
		}
	}
	if w.isUnknown(value) {
		return nil
	}
	return value
}

// typeOf returns OpenAPI's name for the type of a decoded value that is not null.
func typeOf(value any) string {
	switch v := value.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case float64:
		if v == math.Trunc(v) && math.Abs(v) <= math.MaxInt64 {
			return "integer"
		}
		return "number"
	}
	return "boolean"
}

func fits(found, wanted string) bool {
	isWholeNumber := found == "integer" && wanted == "number"
	return wanted == "" || found == wanted || isWholeNumber
}
