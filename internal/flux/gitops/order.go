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

// describeOrder keeps what can make a Kustomization wait for others, or for a release.
func (o *Object) describeOrder(e *Entry) {
	var keys []string
	for _, dep := range o.Spec.DependsOn[:min(len(o.Spec.DependsOn), maxDependsOn)] {
		keys = append(keys, text.Clip(cmp.Or(dep.Namespace, o.Metadata.Namespace)+"/"+dep.Name))
	}
	e.dependsOn = strings.Join(keys, " ")
	e.usesSecret = slices.ContainsFunc(o.Spec.PostBuild.SubstituteFrom, func(from objectRef) bool { return from.Kind == "Secret" })
	e.checksHealth = o.Spec.Wait || slices.ContainsFunc(o.Spec.HealthChecks, func(check objectRef) bool { return check.Kind == release.Kind })
}

// BlockedBy returns the Kustomizations in one's dependsOn that are known and not Ready.
func (c *Catalog) BlockedBy(kustomization release.Key) (blockers []release.Key) {
	e := c.entries[Ref{KindKustomization, kustomization}]
	if e == nil {
		return nil
	}
	for word := range strings.FieldsSeq(e.dependsOn) {
		namespace, name, _ := strings.Cut(word, "/")
		if dep := c.entries[Ref{KindKustomization, release.Key{Namespace: namespace, Name: name}}]; dep != nil && !dep.ready {
			blockers = append(blockers, dep.Key)
		}
	}
	return blockers
}

// ChecksHealth reports whether a Kustomization waits for HelmReleases to be Ready after it has applied.
func (c *Catalog) ChecksHealth(kustomization release.Key) bool {
	e := c.entries[Ref{KindKustomization, kustomization}]
	return e != nil && !e.suspended && e.checksHealth
}

// Behind reports whether a Kustomization's source has a revision that it has yet to apply. It is false for a source that is not known.
func (c *Catalog) Behind(kustomization release.Key) bool {
	e := c.entries[Ref{KindKustomization, kustomization}]
	if e == nil || e.suspended {
		return false
	}
	source := c.entries[e.source]
	return source != nil && source.revision != "" && source.revision != e.revision
}

// MayUseSecret reports whether a Kustomization substitutes variables from a Secret, or is not known not to.
func (c *Catalog) MayUseSecret(kustomization release.Key) bool {
	e := c.entries[Ref{KindKustomization, kustomization}]
	return e == nil || e.usesSecret
}
