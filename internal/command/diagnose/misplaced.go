package diagnose

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// generatorSuffix is what Kustomize adds to the name of a generated ConfigMap or Secret.
var generatorSuffix = regexp.MustCompile(`-[2456789bcdfghkmt]{10}$`)

// checkOptional reports an optional source that seems to be missing by a slip. Flux skips it in silence.
func checkOptional(s *subject) {
	for i, ref := range s.Rel.ValuesFrom {
		r := s.View[i]
		if !ref.Optional || !absent(r) {
			continue
		}
		found, advice := whereElse(s, r, true)
		if r.Last.Misplaced {
			found = r.Last.Hint
		}
		if found != "" {
			s.add(Finding{Code: SourceMisplaced, Summary: "the optional " + r.String() + " is missing: " + found, Detail: "Flux goes on without it, and does not report that. " + advice})
		}
	}
}

// whereElse looks for a missing object where everyday slips put it. It returns "" if it finds none.
func whereElse(s *subject, r source.Reading, optional bool) (found, advice string) {
	if r.Last.Presence != source.ObjectMissing || source.ParseKind(r.Kind) != r.Kind {
		return "", ""
	}
	const ownNamespace = "Flux reads sources only in the HelmRelease's own namespace."
	spec := &s.Object.Spec
	likely := []string{spec.TargetNamespace, spec.StorageNamespace, "flux-system", "default"}
	names, err := s.cluster.NamesOf(r.Kind, append([]string{r.Namespace}, likely...)...)
	if spec.TargetNamespace != "" && slices.Contains(names[spec.TargetNamespace], r.Name) {
		return "it is in " + text.Name(spec.TargetNamespace) + ", the targetNamespace", ownNamespace
	}
	found, advice = besideIt(s, r, names[r.Namespace])
	if found != "" {
		return found, advice
	}
	if !optional { // other teams may well have an optional source of the same name
		likely = append(likely, slices.Sorted(maps.Keys(names))...)
	}
	if i := slices.IndexFunc(likely, func(namespace string) bool { return slices.Contains(names[namespace], r.Name) }); i >= 0 {
		return "there is one of that name in the namespace " + text.Name(likely[i]), ownNamespace
	}
	s.skipUnless(err, "whether a missing "+r.Kind+" is somewhere else")
	return "", ""
}

// besideIt looks among the names in the source's own namespace.
func besideIt(s *subject, r source.Reading, names []string) (found, advice string) {
	plain := generatorSuffix.ReplaceAllString(r.Name, "")
	differsBySuffix := func(name string) bool {
		return strings.HasPrefix(name, plain) && generatorSuffix.ReplaceAllString(name, "") == plain
	}
	if i := slices.IndexFunc(names, differsBySuffix); i >= 0 {
		return "there is " + text.Name(names[i]) + ", which differs by a generator's suffix",
			"Kustomize does not rewrite valuesFrom by itself. Set disableNameSuffixHash: true in the generator's options, or add a nameReference."
	}
	otherKind := map[string]string{source.ConfigMap: source.Secret, source.Secret: source.ConfigMap}[r.Kind]
	others, _ := s.cluster.NamesOf(otherKind, r.Namespace) // only for a hint
	if slices.Contains(others[r.Namespace], r.Name) && !inUse(s, otherKind, r.Name) {
		return "there is a " + otherKind + " of that name", "Check the entry's kind."
	}
	near := text.Nearest(r.Name, names)
	if near != "" && !inUse(s, r.Kind, near) {
		return "did you mean " + text.Name(near) + "?", ""
	}
	return "", ""
}

// inUse reports whether a release in this one's namespace refers to a source, which is then no stray.
func inUse(s *subject, kind, name string) bool {
	fleet, _ := s.cluster.Fleet(s.Rel.Key.Namespace)
	return fleet.used[source.ID{Kind: kind, Namespace: s.Rel.Key.Namespace, Name: name}]
}
