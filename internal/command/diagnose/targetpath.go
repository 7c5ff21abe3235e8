package diagnose

import (
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

const noLiteral = "This helm-controller does not support literal, which came with 1.6."

// lacksLiteral reports whether the release's helm-controller is known to be older than that field.
func lacksLiteral(s *subject) bool {
	status := &s.Rel.Status
	oldStatus := s.Rel.Version != release.V2 || status.Latest.Number > 0 && !status.TimesActions
	return s.IgnoresLiteral || oldStatus || s.cluster.LacksLiteral()
}

// checkTargetPaths reports a value that Flux takes without an error, and that does not arrive as it was written.
func checkTargetPaths(s *subject) {
	if s.IgnoresLiteral {
		s.add(Finding{
			Code: LiteralUnsupported, Summary: "valuesFrom has literal: true, and Flux ignores it",
			Detail: noLiteral + " It reads the value as helm --set does. Upgrade Flux, or put a backslash before each comma and backslash.",
		})
	}
	if s.Values.Desired == nil {
		return
	}
	var origins []string
	for i, ref := range s.Rel.ValuesFrom {
		if ref.TargetPath == "" || s.View[i].Last.Presence != source.Found {
			continue
		}
		origins = append(origins, s.View[i].String())
		if !values.IsCut(ref, s.View[i].Last.Content) {
			continue
		}
		f := Finding{
			Code: ValueCut, Summary: fmt.Sprintf("the value of %s is cut at a comma, on its way to %s", s.View[i].Use, text.Name(ref.TargetPath)),
			Detail: "Flux reads it as helm --set does, and quotes do not help. To keep it whole, escape each comma with a backslash",
		}
		if lacksLiteral(s) {
			f.Detail += ". " + noLiteral
		} else {
			f.Detail += ", or set literal: true on the entry."
		}
		s.add(f)
	}
	if len(origins) == 0 || len(s.Rel.Inline) == 0 {
		return
	}
	for _, leaf := range trace(s).Leaves(false) {
		i := slices.IndexFunc(origins, func(origin string) bool { return slices.Contains(leaf.Overrides, origin) })
		if i >= 0 && leaf.Origin == values.Inline {
			s.add(Finding{
				Code: ValueOverridden, Summary: fmt.Sprintf("spec.values wins over the targetPath of %s", origins[i]),
				Detail: fmt.Sprintf("Both set %s, and with this helm-controller the inline value is the one that Flux gives to Helm. Remove it from spec.values.", text.Name(leaf.Path)),
			})
		}
	}
}
