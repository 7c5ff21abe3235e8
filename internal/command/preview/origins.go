package preview

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Origins is a release's merged values, each with where it comes from.
type Origins struct {
	Namespace  string       `json:"namespace"`
	Name       string       `json:"name"`
	Values     []LeafReport `json:"values"`
	NotChecked []string     `json:"notChecked"`
}

// LeafReport is a value in its place.
type LeafReport struct {
	Path string `json:"path"`
	ValueReport
	// Overrides lists the other origins that set the path, the highest first.
	Overrides []string `json:"overrides"`
}

// OriginsOf lists a release's values at and below a path, which may be "".
func OriginsOf(now Side, path string, showSecrets bool) (Origins, error) {
	rel, view, tree := now.Object.Release(), now.Sources, now.tree(new(values.Tracer))
	if tree.Fault != values.NoFault {
		return Origins{}, errors.New(cause(tree.Result))
	}
	o := Origins{Namespace: rel.Key.Namespace, Name: rel.Key.Name, Values: []LeafReport{}, NotChecked: unreadNotes(view)}
	if tree.Partial {
		o.NotChecked = append(o.NotChecked, "whether those sources add values, or override the ones shown")
	}
	if !showSecrets {
		o.NotChecked = append(o.NotChecked, now.maskNotes()...)
	}
	// People copy a path from a template or from yq, and leave out the escapes.
	path = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(path), ".Values."), ".")
	var others []string
	for _, leaf := range tree.Leaves(showSecrets) {
		name := text.Spell(leaf.Path, "")
		others = append(others, name)
		if under(name, path) || under(strings.ReplaceAll(name, `\`, ""), path) {
			o.Values = append(o.Values, LeafReport{Path: name, ValueReport: *valueOf(&leaf.Value), Overrides: append([]string{}, leaf.Overrides...)})
		}
	}
	count := len(o.Values)
	o.Values = fitting(new(listing), o.Values, func(l LeafReport) int { return len(l.Path) + l.size() })
	o.NotChecked = noteMore(o.NotChecked, count-len(o.Values), rel.Key)
	if count > 0 || path == "" || tree.Partial {
		return o, nil
	}
	advice := "the chart's own default applies, if it has one"
	if near := text.Nearest(path, others); near != "" {
		advice = "did you mean " + near + "?"
	}
	return o, fmt.Errorf("the values of %s have nothing at %s; %s", rel.Key.Name, text.Name(path), advice)
}

func under(name, path string) bool {
	rest, found := strings.CutPrefix(name, path)
	endsAtStep := rest == "" || rest[0] == '.' || rest[0] == '['
	return path == "" || found && endsAtStep
}

// maskNotes says of each origin why all its values are masked, if they are though it is no Secret.
func (s Side) maskNotes() (notes []string) {
	for _, origin := range slices.Sorted(maps.Keys(s.Substituted)) {
		found := s.Substituted[origin]
		if found != nil && found.Unknown != "" && !strings.HasPrefix(origin, source.Secret+"/") {
			notes = append(notes, text.Line(fmt.Sprintf("which values of %s came from a Secret, so all are masked: %s", origin, found.Unknown)))
		}
	}
	return notes
}
