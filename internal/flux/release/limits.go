package release

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// What one release may have. docs/limits.md states these.
const (
	// maxValuesFrom bounds the time of a merge, which copies its result for each entry.
	maxValuesFrom = 1000
	maxDependsOn  = 256
	// fewDependsOn is what a release keeps past its namespace's budget.
	fewDependsOn = 4
	// maxListed bounds the lists that only the commands keep, such as labels and finalizers.
	maxListed = 256
)

// stateNotKept takes the place of a state annotation. It cannot be read, so the annotation is left as it is.
// It is not UTF-8, so no real annotation can be mistaken for it.
const stateNotKept = "\xffnot kept"

// stateLeftOut is the problem of a release whose state is stateNotKept.
var stateLeftOut = BadSetting{Key: StateAnnotation, Message: "the " + StateAnnotation + " annotations of the watched releases are too large in all, " +
	"so this one's is neither read nor written. It has no retries, and a restart forgets what also-watch and a rollout have seen. " +
	"Its values and settings are still watched"}

// Excess is what has been left out of a release, to keep it within the limits. The zero value is nothing.
type Excess struct {
	// Unlisted takes the place of valuesFrom, and WhyUnlisted says why. Those
	// sources are never read, so any event of one counts as an edit.
	Unlisted    *source.Names
	WhyUnlisted string
	// Inline is the size of spec.values and the like, which must be read again when they are needed.
	Inline int
	// Settings says which other fields are ignored.
	Settings BadSetting

	postRenderers uint32 // their hash, from before they were left out
}

// Excess returns what has been left out.
func (r *Release) Excess() Excess { return valueOr(r.excess, Excess{}) }

// Excess returns what has been left out.
func (o *HelmRelease) Excess() Excess { return valueOr(o.Spec.excess, Excess{}) }

func (o *HelmRelease) noteExcess(edit func(*Excess)) {
	excess := o.Excess()
	edit(&excess)
	o.Spec.excess = &excess
}

// Bound applies the limits of one release. Call it as soon as the object is decoded.
func (o *HelmRelease) Bound() {
	if len(o.Spec.ValuesFrom) > maxValuesFrom {
		o.unlist(fmt.Sprintf("valuesFrom is too large: it has more than %d entries", maxValuesFrom))
	}
	if len(o.Spec.DependsOn) > maxDependsOn {
		o.Spec.DependsOn = first(o.Spec.DependsOn, maxDependsOn)
		o.noteExcess(func(e *Excess) {
			e.Settings = BadSetting{Key: "dependsOn", Message: fmt.Sprintf("dependsOn is too large: the watcher keeps the order of its first %d entries only", maxDependsOn)}
		})
	}
}

func (o *HelmRelease) unlist(why string) {
	names := &source.Names{}
	for _, ref := range o.Spec.ValuesFrom {
		names.Add(ref.Kind, ref.Name)
	}
	o.Spec.ValuesFrom = nil
	o.noteExcess(func(e *Excess) { e.Unlisted, e.WhyUnlisted = names, why })
}

func (o *HelmRelease) inlineSize() int {
	return len(o.Spec.Values) + len(o.Spec.PostRenderers) + len(o.Spec.CommonMetadata)
}

func (o *HelmRelease) dropInline() {
	o.noteExcess(func(e *Excess) { e.Inline, e.postRenderers = o.inlineSize(), o.rendering().PostRenderers })
	o.Spec.Values, o.Spec.PostRenderers, o.Spec.CommonMetadata = nil, nil, nil
}

func (o *HelmRelease) dropSettings() {
	annotations := o.Metadata.Annotations
	maps.DeleteFunc(annotations, func(key, _ string) bool { return key == AlsoWatchAnnotation || strings.HasPrefix(key, eventPrefix) })
	o.Spec.DependsOn = first(o.Spec.DependsOn, fewDependsOn)
	o.noteExcess(func(e *Excess) {
		e.Settings = BadSetting{Key: AlsoWatchAnnotation, Message: fmt.Sprintf("the settings of the watched releases are too large in all, "+
			"so this one's also-watch and event annotations are ignored, and all but %d entries of dependsOn. Its values are still watched", fewDependsOn)}
	})
}

func (o *HelmRelease) dropState() { o.Metadata.Annotations[StateAnnotation] = stateNotKept }

// WithInline returns the release with the inline values of another read of it, or nil if its spec has changed since.
func (r *Release) WithInline(whole *Release) *Release {
	if whole.UID != r.UID || whole.Generation != r.Generation {
		return nil
	}
	next, excess := *r, r.Excess()
	next.Inline, excess.Inline, next.excess = whole.Inline, 0, &excess
	return &next
}

// WithInline is Release.WithInline for the decoded HelmRelease.
func (o *HelmRelease) WithInline(whole *HelmRelease) *HelmRelease {
	if whole.Metadata.UID != o.Metadata.UID || whole.Metadata.Generation != o.Metadata.Generation {
		return nil
	}
	next := *o
	next.Spec.Values, next.Spec.PostRenderers, next.Spec.CommonMetadata = whole.Spec.Values, whole.Spec.PostRenderers, whole.Spec.CommonMetadata
	next.noteExcess(func(e *Excess) { e.Inline = 0 })
	return &next
}

// Outline returns what the releases that depend on this one need of it, and about how many bytes that takes.
func (r *Release) Outline() (outline *Release, bytes int) {
	o := *r
	o.Inline, o.State, o.EventMetadata, o.Policy.Problems, o.excess = nil, "", nil, nil, nil
	return &o, useCost * (4 + len(o.ValuesFrom) + len(o.Policy.AlsoWatch) + len(o.DependsOn))
}

// Slim drops what no command reads, for a caller that keeps the whole object.
func (o *HelmRelease) Slim() {
	m := &o.Metadata
	m.Annotations = slimmed(m.Annotations)
	if len(m.Labels) > maxListed {
		m.Labels = slimmed(m.Labels)
	}
	m.Finalizers, m.ManagedFields = first(m.Finalizers, maxListed), first(m.ManagedFields, maxListed)
	o.Status.History, o.Status.Conditions = first(o.Status.History, maxListed), first(o.Status.Conditions, maxListed)
}

// slimmed returns the labels or annotations that a Release is made of. Of the stray ones it needs only the first few keys.
func slimmed(all map[string]string) map[string]string {
	kept, strays := map[string]string{}, 0
	for _, key := range slices.Sorted(maps.Keys(all)) {
		value := all[key]
		isRequest := key == RequestedAt || key == ForceAt || key == ResetAt
		switch {
		case slices.Contains(ownAnnotations, key) || slices.ContainsFunc(releaseSettings, func(s setting) bool { return s.key == key }):
			kept[key] = value
		case isRequest || strings.Contains(key, ".fluxcd.io/") && len(kept) < maxListed:
			kept[key] = clip(value)
		case strays <= maxStrays && looksOurs(key):
			kept[key] = ""
			strays++
		}
	}
	return kept
}

// first returns at most n items, in an array that does not keep the others alive.
func first[S ~[]E, E any](list S, n int) S {
	if len(list) <= n {
		return list
	}
	return slices.Clone(list[:n])
}
