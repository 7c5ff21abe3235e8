package diagnose

import (
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// This file lists the keys that a release uses, for its report.

// maxShown is the length of the longest valid name or key.
const maxShown = 253

var (
	roleNames = map[source.Role]string{source.Values: "values", source.KubeConfig: "kubeconfig", source.Lookup: "also-watch"}

	presenceNames = map[source.Presence]string{
		source.Unread: "unread", source.Found: "found", source.KeyMissing: "key-missing", source.ObjectMissing: "missing",
	}
)

func listSources(s *subject) []UsedKey {
	show := func(name string) string { return text.Line(text.Shorten(name, maxShown)) }
	sources := make([]UsedKey, len(s.View))
	for i, r := range s.View {
		sources[i] = UsedKey{
			Kind: show(r.Kind), Name: show(r.Name), Key: show(r.Key), UsedFor: roleNames[r.Role],
			Optional: optional(s, i), State: presenceNames[r.Last.Presence], Writer: show(r.Last.Writer),
		}
		if !r.Last.WrittenAt.IsZero() {
			sources[i].WrittenAt = new(r.Last.WrittenAt.UTC())
		}
	}
	return sources
}

// optional reports whether Flux can do without the view's i-th key.
func optional(s *subject, i int) bool {
	switch s.View[i].Role {
	case source.Values:
		return s.Rel.ValuesFrom[i].Optional
	case source.KubeConfig: // of the default keys, one is enough
		return slices.ContainsFunc(s.View.With(source.KubeConfig), func(other source.Reading) bool {
			return s.View[i].Last.Presence == source.KeyMissing && other.Last.Presence == source.Found
		})
	default:
		return true
	}
}
