package gitops

import (
	"cmp"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// maxDependsOn is how many entries of a Kustomization's dependsOn we keep.
const maxDependsOn = 32

// readOrder keeps what can make a Kustomization wait for others, or for a release.
func (o *Resource) readOrder(e *Entry) {
	var keys []string
	for _, dep := range o.Spec.DependsOn[:min(len(o.Spec.DependsOn), maxDependsOn)] {
		keys = append(keys, text.Clip(cmp.Or(dep.Namespace, o.Metadata.Namespace)+"/"+dep.Name))
	}
	e.dependsOn = strings.Join(keys, " ")
	e.usesSecret = slices.ContainsFunc(o.SubstituteFrom(), func(from Reference) bool { return from.Kind == "Secret" })
	e.checksHealth = o.Spec.Wait || slices.ContainsFunc(o.Spec.HealthChecks, func(check Reference) bool { return check.Kind == release.Kind })
}

func (e *Entry) dependencies() (refs []Ref) {
	for word := range strings.FieldsSeq(e.dependsOn) {
		namespace, name, _ := strings.Cut(word, "/")
		refs = append(refs, Ref{KindKustomization, release.Key{Namespace: namespace, Name: name}})
	}
	return refs
}

// HealthChecksBefore returns the Kustomizations that keep one from applying, directly or not, and that wait for HelmReleases to be Ready.
func (c *Catalog) HealthChecksBefore(ref Ref) (checking []release.Key) {
	blocked := []*Entry{c.entries[ref]}
	for i := 0; i < len(blocked) && i < maxUpstream && blocked[0] != nil; i++ {
		for _, ref := range blocked[i].dependencies() {
			dep := c.entries[ref]
			if dep == nil || dep.ready || slices.Contains(blocked, dep) {
				continue
			}
			blocked = append(blocked, dep)
			if dep.checksHealth && !dep.suspended {
				checking = append(checking, dep.Key)
			}
		}
	}
	return checking
}

// Behind reports whether a Kustomization's source has a revision that it has yet to apply. It is false for a source that is not known.
func (c *Catalog) Behind(kustomization release.Key) bool {
	e := c.kustomization(kustomization)
	if e == nil || e.suspended {
		return false
	}
	source := c.entries[e.source]
	return source != nil && source.revision != "" && source.revision != e.revision
}

// MayUseSecret reports whether a Kustomization substitutes variables from a Secret, or is not known not to.
func (c *Catalog) MayUseSecret(kustomization release.Key) bool {
	e := c.kustomization(kustomization)
	return e == nil || e.usesSecret
}
