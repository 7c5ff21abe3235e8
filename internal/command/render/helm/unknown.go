package helm

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/command/render/objects"
	"github.com/values-watcher/values-watcher/internal/command/schema"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// A field that an object's schema lacks fails a server-side apply, and any other write drops it. Either way the setting is lost.

var listIndex = regexp.MustCompile(`\[\d+\]`)

func withoutIndexes(path string) string { return listIndex.ReplaceAllString(path, "") }

func unknownFieldsMessage(fields []string) string {
	return "the API server would refuse or drop " + text.List(fields)
}

// lastApplied returns what an object was when it was last applied, as far as that is known, or nil. The fields that it had then are not held against a change.
func (c *comparison) lastApplied(next *objects.Object) *objects.Object {
	if c.deployed != nil && !c.reinstall && !next.IsHook() {
		return c.deployed[next.ID(c.after.Namespace)]
	}
	return c.previous(next)
}

// unknownFields returns the words for each field that the change gives an object of a built-in kind, and that the kind lacks.
func (c *comparison) unknownFields(next *objects.Object) (fields []string) {
	old := c.lastApplied(next)
	for _, path := range next.UnknownFields() {
		isSame := func(other string) bool { return withoutIndexes(other) == withoutIndexes(path) }
		if schema.IsAllowed(path, c.AllowedFields) || old != nil && slices.ContainsFunc(old.UnknownFields(), isSame) {
			continue
		}
		twin := c.after.blindTwin(next)
		if twin != nil && slices.Contains(twin.UnknownFields(), path) {
			fields = append(fields, "the unknown field "+path+" of "+c.called(next))
		} else {
			fields = append(fields, "an unknown field of "+c.called(next)+withheld)
		}
	}
	return fields
}

// doubtedField is a path that the change gives a custom resource. It must be held against the cluster's schema, which a worker cannot ask for.
type doubtedField struct {
	Kind   runtimeschema.GroupVersionKind
	Object string
	// Steps may be made of a Secret. Shown has those that are not.
	Steps, Shown []any
	// KnownToChart is how many of the steps the chart's own CRD has, or -1 if there is none.
	KnownToChart int
}

// doubtCustomFields puts into the answer the new fields of custom resources, but for those that the chart's own CRDs have.
func (c *comparison) doubtCustomFields() {
	definitions, schemas := sync.OnceValue(c.after.definitions), map[runtimeschema.GroupVersionKind]map[string]any{}
	for _, next := range c.after.all {
		if !next.IsCustom() || !c.applies(next) {
			continue
		}
		kind := next.GroupVersionKind()
		for _, steps := range objects.NewPaths(c.lastApplied(next), next) {
			if _, known := schemas[kind]; !known {
				schemas[kind] = c.after.chart.parser.SchemaOf(kind, c.after.all, definitions())
			}
			field := doubtedField{Kind: kind, Steps: steps, KnownToChart: -1}
			if schemas[kind] != nil {
				field.KnownToChart = objects.KnownSteps(schemas[kind], steps)
			}
			if field.KnownToChart < len(steps) {
				field.Object, field.Shown = c.called(next), c.after.shownSteps(next, steps)
				c.Doubted = append(c.Doubted, field)
			}
		}
	}
}

// judgeDoubted holds a field against a change if every schema at hand lacks it. One schema is enough to let a field
// through, since the chart's may be about to replace the cluster's, or may never have been applied.
func (r *Renderer) judgeDoubted(ctx context.Context, a *answer, served []string) {
	var fields []string
	for _, field := range a.Doubted {
		known := field.KnownToChart
		if slices.Contains(served, field.Kind.GroupVersion().String()) {
			if inCluster := r.schemasOf(ctx, field.Kind.GroupVersion())[field.Kind]; inCluster != nil {
				known = max(known, objects.KnownSteps(inCluster, field.Steps))
			}
		}
		kind, _, _ := strings.Cut(field.Object, "/")
		switch {
		case known < 0:
			a.Assumed = append(a.Assumed, "the fields of "+kind+": its chart has no CRD for it, and no cluster has given one")
		case known < len(field.Steps) && !schema.IsAllowed(values.SpellPath(field.Steps), r.options.AllowedFields):
			fields = append(fields, "the unknown field "+values.SpellPath(field.Shown[:known+1])+" of "+field.Object)
		}
	}
	a.Assumed = slices.Compact(a.Assumed)
	if a.Invalid == "" && len(fields) > 0 {
		a.Invalid = unknownFieldsMessage(slices.Compact(fields))
	}
}

// schemasOf returns the cluster's schemas of the kinds of one API. It has none if the cluster does not tell.
func (r *Renderer) schemasOf(ctx context.Context, api runtimeschema.GroupVersion) map[runtimeschema.GroupVersionKind]map[string]any {
	return r.schemas.Get(api, func() map[runtimeschema.GroupVersionKind]map[string]any {
		ctx, cancel := context.WithTimeout(ctx, readTime)
		defer cancel()
		document, _ := r.options.Cluster.Client.OpenAPI(ctx, api.String())
		return schema.KindsIn(document)
	})
}
