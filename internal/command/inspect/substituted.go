package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/apply"
	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/command/once"
	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// helmOwnerLabel is on each object that the chart of a HelmRelease has made.
const helmOwnerLabel = "helm.toolkit.fluxcd.io/name"

// madeByChart stands for an object that another release's chart has made, out of values that may be a Secret's.
var madeByChart = &values.Substituted{Unknown: "a Helm chart has made it"}

// substitutions finds out which Secrets may have been substituted into a release and its ConfigMaps.
// It reads only when it is asked, and each Kustomization once. It is safe for concurrent use.
type substitutions struct {
	store variableStore
	found once.Map[release.Key, *values.Substituted]
}

// variableStore is the part of an apply.Store that substitutions reads.
type variableStore interface {
	Kustomization(release.Key) (*gitops.Resource, error)
	Source(source.ID) (*apply.StoredSource, error)
}

// Substituted says which Secrets may have been substituted into a release and its ConfigMaps.
func (in *Inspector) Substituted(obj *release.HelmRelease, view source.View) values.Substitutions {
	finder, _ := reader.Once(in.Reader, "substitutions", func() (*substitutions, error) { return &substitutions{store: store{in}}, nil })
	return finder.into(obj, view)
}

// into returns what may have been substituted into each origin of a release's values.
func (s *substitutions) into(obj *release.HelmRelease, view source.View) values.Substitutions {
	all := values.Substitutions{values.Inline: s.by(source.AppliedBy(obj.Metadata.Labels))}
	if obj.Metadata.Labels[helmOwnerLabel] != "" {
		all[values.Inline] = madeByChart
	}
	for _, r := range view.With(source.Values) {
		all[r.String()] = s.by(r.Last.AppliedBy)
		if r.Kind == source.ConfigMap && strings.HasPrefix(r.Last.Writer, "helm") {
			all[r.String()] = madeByChart
		}
	}
	return all
}

// by returns what a Kustomization, which may be nil, may have put into its objects from Secrets.
func (s *substitutions) by(key *release.Key) *values.Substituted {
	if key == nil {
		return nil
	}
	return s.found.Get(*key, func() *values.Substituted {
		texts, unknown := s.collect(key, map[release.Key]bool{})
		if values.Unwieldy(texts) {
			texts, unknown = nil, fmt.Sprintf("the Secrets of %s are too large to search for", apply.DescribeKustomization(*key))
		}
		if len(texts) == 0 && unknown == "" {
			return nil
		}
		return &values.Substituted{Texts: texts, Unknown: unknown}
	})
}

// collect returns the texts of a Kustomization's Secrets, and why there may be others. A Secret can
// also reach it through another Kustomization, which applies this one or a ConfigMap of its variables.
func (s *substitutions) collect(key *release.Key, seen map[release.Key]bool) (texts []source.Content, unknown string) {
	if key == nil || seen[*key] {
		return nil, ""
	}
	seen[*key] = true
	k, err := s.store.Kustomization(*key)
	name := apply.DescribeKustomization(*key)
	switch {
	case err != nil:
		return nil, name + ": " + text.WhyUnread(err)
	case k == nil:
		return nil, name + " does not exist here"
	case !k.SpecIsApplied():
		unknown = name + " has not yet applied its edited spec"
	}
	for _, ref := range k.SubstituteFrom() {
		more, why := s.collectFrom(k, source.ID{Kind: ref.Kind, Namespace: key.Namespace, Name: ref.Name}, ref.Optional, seen)
		texts, unknown = append(texts, more...), cmp.Or(unknown, why)
	}
	hasOwnVariables := k.Spec.PostBuild != nil && len(k.Spec.PostBuild.Substitute) > 0
	if hasOwnVariables || len(k.Spec.Patches) > 0 { // its parent may have put a Secret into those
		more, why := s.collect(source.AppliedBy(k.Metadata.Labels), seen)
		texts, unknown = append(texts, more...), cmp.Or(unknown, why)
	}
	return texts, unknown
}

// collectFrom is collect for one source of a Kustomization's variables.
func (s *substitutions) collectFrom(k *gitops.Resource, id source.ID, optional bool, seen map[release.Key]bool) (texts []source.Content, unknown string) {
	name := apply.DescribeKustomization(k.Key())
	obj, err := s.source(id)
	switch {
	case err != nil:
		return nil, assess.UnreadNote(source.Reading{Use: source.Use{ID: id}, Err: err})
	case obj == nil && !optional && id.Kind == source.Secret:
		return nil, fmt.Sprintf("%s of %s does not exist", id, name)
	case obj == nil:
		return nil, ""
	case id.Kind == source.Secret:
		for _, key := range slices.Sorted(maps.Keys(obj.Data)) {
			texts = append(texts, source.NewContent(obj.Data[key]))
		}
	default:
		texts, unknown = s.collect(source.AppliedBy(obj.GetLabels()), seen)
	}
	holdsSecret := id.Kind == source.Secret || len(texts) > 0
	if holdsSecret && mayHaveChangedSinceApply(obj, k) {
		unknown = cmp.Or(unknown, fmt.Sprintf("%s may have changed since %s last ran", id, name))
	}
	return texts, unknown
}

// source reads a source of variables. With no cluster, a ConfigMap that the input lacks is taken to hold no Secret.
func (s *substitutions) source(id source.ID) (*apply.StoredSource, error) {
	obj, err := s.store.Source(id)
	if errors.Is(err, apply.ErrNotInBase) && id.Kind == source.ConfigMap {
		return nil, nil
	}
	return obj, err
}

// mayHaveChangedSinceApply reports whether a Kustomization's objects may hold an earlier content of a source of its variables.
func mayHaveChangedSinceApply(obj *apply.StoredSource, k *gitops.Resource) bool {
	created := obj.GetCreationTimestamp().Time
	written := created
	for _, write := range obj.GetManagedFields() {
		if write.Time != nil && write.Time.After(written) {
			written = write.Time.Time
		}
	}
	began, ended := k.LastApply()
	if began.IsZero() && !ended.IsZero() {
		const usualRun = time.Minute // most take less
		began = ended.Add(-usualRun)
	}
	if written.Equal(created) {
		last := cmp.Or(ended, began)
		return !last.IsZero() && created.After(last) // it may have been deleted and made again
	}
	return began.Before(written.Add(time.Second)) // the times are cut to whole seconds
}
