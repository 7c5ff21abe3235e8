package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Diff lays the input over the cluster, and reports on each chosen release that it touches.
func (in *Inspector) Diff(ctx context.Context, input *manifest.Set, chosen Selection) (preview.Diff, error) {
	live, notes, err := in.releasesBeside(ctx, input, chosen.Namespace)
	if err != nil {
		return preview.Diff{}, err
	}
	after := touched(live, input, chosen)
	if chosen.Name != "" && len(after) == 0 { // a misspelt name must not pass for an untouched release
		if _, err := in.choose(ctx, chosen); err != nil {
			return preview.Diff{}, err
		}
	}
	var before []*release.Object
	for _, obj := range after {
		if old := live[obj.Key()]; old != nil {
			before = append(before, old)
		}
	}
	reader := &onceReader{Reader: in.client}
	sourcesBefore, sourcesAfter := readSources(ctx, reader, before), readSources(ctx, overlay{reader, input.Sources}, after)

	diff := preview.Diff{Releases: make([]preview.Release, len(after)), NotChecked: append(append([]string{}, input.Notes...), notes...)}
	differ := &preview.Differ{Settings: in.options.Settings, ShowSecrets: in.options.ShowSecrets}
	substitutions := in.newSubstitutions(ctx)
	eachMerge(ctx, len(after), func(i int) {
		key, unchecked := after[i].Key(), ""
		if applied := input.Releases[key]; applied != nil {
			unchecked = applied.Unchecked
		}
		viewBefore, viewAfter := sourcesBefore.View(key), sourcesAfter.View(key)
		if old := live[key]; old != nil && !values.Fits(old.Release(), viewBefore, largeValues) {
			defer in.takeTurn(old, viewBefore)()
		} else {
			defer in.takeTurn(after[i], viewAfter)()
		}
		was := in.whole(ctx, live[key], sourcesBefore, viewBefore)
		will := in.whole(ctx, after[i], sourcesAfter, withUnchecked(viewAfter, viewBefore, input))
		if will.Substituted = substitutions.into(will.Object, will.Sources); was.Object != nil {
			was.Substituted = substitutions.into(was.Object, was.Sources)
		}
		diff.Releases[i] = differ.Compare(was, will, unchecked)
	})
	diff.Number()
	return diff, ctx.Err()
}

// releasesBeside lists the releases in the namespaces of the input, or only in the one given. It drops the input's releases of any other.
func (in *Inspector) releasesBeside(ctx context.Context, input *manifest.Set, only string) (live map[release.Key]*release.Object, notes []string, err error) {
	namespaces := map[string]bool{}
	for id := range input.Sources {
		namespaces[id.Namespace] = true
	}
	withRelease := map[string]bool{}
	for key := range input.Releases {
		namespaces[key.Namespace], withRelease[key.Namespace] = true, true
	}
	live, listed := map[release.Key]*release.Object{}, map[string]bool{}
	var refused error
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		if only != "" && namespace != only {
			notes = append(notes, fmt.Sprintf("the input's objects in the namespace %s: --namespace is %s", namespace, only))
			continue
		}
		objects, err := in.list(ctx, namespace, "")
		if listed[namespace] = err == nil; apierrors.IsForbidden(err) {
			refused, notes = err, append(notes, fmt.Sprintf("the HelmReleases in the namespace %s: %s", namespace, diagnose.WhyUnread(err)))
		} else if err != nil {
			return nil, nil, in.advise(err)
		} else if len(objects) == 0 && !withRelease[namespace] { // as when -n is forgotten
			notes = append(notes, fmt.Sprintf("the input's objects in the namespace %s: it has no HelmRelease", namespace))
		}
		for _, obj := range objects {
			live[obj.Key()] = obj
		}
	}
	if refused != nil && !slices.Contains(slices.Collect(maps.Values(listed)), true) {
		return nil, nil, refused
	}
	maps.DeleteFunc(input.Releases, func(key release.Key, _ *manifest.Release) bool { return !listed[key.Namespace] })
	return live, notes, nil
}

// touched returns the chosen releases that are in the input or use a source that is, as they would be once it is applied.
func touched(live map[release.Key]*release.Object, input *manifest.Set, chosen Selection) (after []*release.Object) {
	for key, obj := range live {
		if input.Releases[key] == nil && usesInput(obj.Release(), input) {
			after = append(after, obj)
		}
	}
	for key, applied := range input.Releases {
		applied.Bound()
		after = append(after, laidOver(live[key], applied))
	}
	selector, _ := labels.Parse(chosen.Labels) // the command has checked it
	after = slices.DeleteFunc(after, func(obj *release.Object) bool {
		return chosen.Name != "" && obj.Metadata.Name != chosen.Name || !selector.Matches(labels.Set(obj.Metadata.Labels))
	})
	slices.SortFunc(after, func(a, b *release.Object) int { return release.CompareKeys(a.Key(), b.Key()) })
	return after
}

func usesInput(rel *release.Release, input *manifest.Set) bool {
	if unlisted := rel.Excess().Unlisted; unlisted != nil {
		for id := range input.Sources {
			if id.Namespace == rel.Key.Namespace && unlisted.MayHave(id.Kind, id.Name) {
				return true
			}
		}
	}
	return slices.ContainsFunc(rel.Uses(), func(use source.Use) bool { return input.Sources[use.ID] != nil })
}

// laidOver returns a release with the input's spec. Labels and annotations are added to, since others write them too.
func laidOver(live *release.Object, applied *manifest.Release) *release.Object {
	if live == nil {
		return applied.Object
	}
	next := *live
	if applied.Unchecked == "" {
		next.Spec = applied.Spec
		// A manifest that is silent on it does not undo flux suspend.
		next.Spec.Suspend = next.Spec.Suspend || live.Spec.Suspend && !applied.SetsSuspend
	}
	union := func(a, b map[string]string) map[string]string {
		both := map[string]string{}
		maps.Copy(both, a)
		maps.Copy(both, b)
		return both
	}
	next.Metadata.Labels = union(live.Metadata.Labels, applied.Metadata.Labels)
	next.Metadata.Annotations = union(live.Metadata.Annotations, applied.Metadata.Annotations)
	return &next
}

// withUnchecked makes the keys unread whose content the input does not give away. If the
// cluster has the very same text, then nothing decrypts or substitutes it.
func withUnchecked(after, before source.View, input *manifest.Set) source.View {
	for i, r := range after {
		applied := input.Sources[r.ID]
		if applied == nil {
			continue
		}
		for key, why := range applied.Unchecked {
			if why != "" && (r.Key == key || r.Key == source.AllKeys) &&
				!slices.ContainsFunc(before, func(old source.Reading) bool { return old.Use == r.Use && old.Last.Hash == r.Last.Hash }) {
				after[i] = source.Reading{Use: r.Use, Err: preview.Unchecked(why)}
			}
		}
	}
	return after
}
