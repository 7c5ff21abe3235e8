package diagnose

import (
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

const noLiteral = "This helm-controller does not support literal, which came with 1.6."

// dropIgnoredLiteral assesses the release again without literal, if that is how its helm-controller evidently reads it.
func (s *subject) dropIgnoredLiteral() {
	if s.comparison == values.Equal || !slices.ContainsFunc(s.rel.ValuesFrom, func(ref meta.ValuesReference) bool { return ref.Literal }) {
		return
	}
	plain := *s.rel
	plain.ValuesFrom = slices.Clone(plain.ValuesFrom)
	for i := range plain.ValuesFrom {
		plain.ValuesFrom[i].Literal = false
	}
	a := Assess(&plain, s.view, &s.Settings, s.cluster.Now)
	refused := a.values.Fault == values.Invalid && s.values.Desired != nil && s.rel.Status.Ready.FalseBecause(release.ReasonValuesError)
	if blamed, missing := s.blamed(); refused {
		refused = blamed != nil && !missing && slices.ContainsFunc(s.view, func(r source.Reading) bool {
			return r.Use == *blamed && !r.Last.WrittenAt.After(s.rel.Status.Ready.Since)
		})
	}
	// Flux must have seen the spec that has literal, or the old digest proves nothing.
	if !s.generationUnseen() && (refused || a.comparison == values.Equal && s.rel.Status.AttemptedGeneration == s.rel.Generation) {
		s.rel, s.Assessment = &plain, a
		s.add(Finding{
			Code: LiteralUnsupported, Summary: "valuesFrom has literal: true, and Flux ignores it",
			Detail: noLiteral + " It reads the value as helm --set does. Upgrade Flux, or put a backslash before each comma and backslash.",
		})
	}
}

// lacksLiteral reports whether the release's helm-controller is known to be older than that field.
func (s *subject) lacksLiteral() bool {
	status := &s.rel.Status
	return s.found(LiteralUnsupported) || s.rel.Version != release.V2 || status.Latest.Number > 0 && !status.TimesActions ||
		s.cluster.Around != nil && s.cluster.Around.LacksLiteral()
}

// checkTargetPaths reports a value that Flux takes without an error, and that does not arrive as it was written.
func (s *subject) checkTargetPaths() {
	if s.values.Desired == nil {
		return
	}
	var origins []string
	for i, ref := range s.rel.ValuesFrom {
		if ref.TargetPath == "" || s.view[i].Last.Presence != source.Found {
			continue
		}
		if origins = append(origins, s.view[i].String()); !values.IsCut(ref, s.view[i].Last.Content) {
			continue
		}
		f := Finding{
			Code: ValueCut, Summary: fmt.Sprintf("the value of %s is cut at a comma, on its way to %s", s.view[i].Use, text.Name(ref.TargetPath)),
			Detail: "Flux reads it as helm --set does, and quotes do not help. To keep it whole, escape each comma with a backslash",
		}
		if s.lacksLiteral() {
			f.Detail += ". " + noLiteral
		} else {
			f.Detail += ", or set literal: true on the entry."
		}
		s.add(f)
	}
	if len(origins) == 0 || len(s.rel.Inline) == 0 {
		return
	}
	for _, leaf := range s.trace().Leaves(false) {
		if i := slices.IndexFunc(origins, func(origin string) bool { return slices.Contains(leaf.Overrides, origin) }); i >= 0 && leaf.Origin == values.Inline {
			s.add(Finding{
				Code: ValueOverridden, Summary: fmt.Sprintf("spec.values wins over the targetPath of %s", origins[i]),
				Detail: fmt.Sprintf("Both set %s, and with this helm-controller the inline value is the one that Flux gives to Helm. Remove it from spec.values.", text.Name(leaf.Path)),
			})
		}
	}
}
