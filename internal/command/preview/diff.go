package preview

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/rollout"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Effect is what a change does to a release.
type Effect string

// The effects.
const (
	Upgrade Effect = "upgrade"
	None    Effect = "none"
	Invalid Effect = "invalid"
	Missing Effect = "missing"
	Unknown Effect = "unknown"
)

// Diff is what a change does to the releases that it touches.
type Diff struct {
	Releases []Release `json:"releases"`
	// NotChecked holds what concerns no one release.
	NotChecked []string `json:"notChecked"`
}

// Release is what a change does to one.
type Release struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Effect    Effect `json:"effect"`
	// Message says what the changes alone do not, or is "".
	Message    string     `json:"message"`
	Changes    []Change   `json:"changes"`
	Overridden []Override `json:"overridden"`
	Rollout    Place      `json:"rollout"`
	NotChecked []string   `json:"notChecked"`
}

// Override is an edit in one origin that another hides.
type Override struct {
	Path string `json:"path"`
	In   string `json:"in"`
	By   string `json:"by"`
}

// Place is a release's place in a staged rollout. Order counts the members that would upgrade, from 1.
type Place struct {
	Group string `json:"group"`
	Wave  int    `json:"wave"`
	Order int    `json:"order"`
}

// Side is a release and its sources, before or after a change. The zero value is one that does not exist.
type Side struct {
	Object  *release.Object
	Sources source.View
	// Substituted is what Kustomizations may have put into them from Secrets.
	Substituted values.Substitutions
}

func (s Side) trace(tracer *values.Tracer, view source.View, as values.Variants) *values.Tree {
	return tracer.Trace(s.Object.Release(), view, as).Knowing(s.Substituted)
}

// tree merges the values as the release's own helm-controller does.
func (s Side) tree(tracer *values.Tracer) *values.Tree {
	return s.trace(tracer, s.Sources, values.VariantOf(s.Object.Release(), s.Sources))
}

// Differ compares releases. It is safe for concurrent use.
type Differ struct {
	// Settings are the flags that the watcher is taken to run with.
	Settings    decide.Settings
	ShowSecrets bool

	tracer      values.Tracer
	listedBytes atomic.Int64
}

func (d *Differ) newRelease(rel *release.Release, views ...source.View) Release {
	r := Release{Namespace: rel.Key.Namespace, Name: rel.Key.Name, Changes: []Change{}, Overridden: []Override{}, NotChecked: unreadNotes(views...)}
	if id, member := rollout.IDOf(rel, d.Settings.NoCrossNamespaceRefs); member && rel.Policy.Watched(d.Settings.WatchAllReleases) {
		r.Rollout = Place{Group: id.String(), Wave: int(rel.Policy.Rollout.Wave)}
	}
	return r
}

// faulty sets the effect of values that do not merge, and reports whether they are such.
func (r *Release) faulty(tree *values.Tree) bool {
	effect, found := map[values.Fault]Effect{values.Missing: Missing, values.Invalid: Invalid, values.TooLarge: Unknown}[tree.Fault]
	if found {
		r.Effect, r.Message = effect, cause(tree.Result)
	}
	return found
}

// Compare says what a change does to a release. Unchecked says why the new spec is not known, or is "".
func (d *Differ) Compare(before, after Side, unchecked string) Release {
	c := change{before: before, after: after, settings: &d.Settings, rel: after.Object.Release(), old: values.Stored(nil)}
	r, variant := d.newRelease(c.rel, before.Sources, after.Sources), values.Current
	if before.Object != nil {
		c.was = before.Object.Release()
		variant = values.VariantOf(c.was, before.Sources)
	}
	c.next = after.trace(&d.tracer, after.Sources, variant)
	if unchecked == "" && r.faulty(c.next) {
		return r
	}
	// A key that is unknown on one side is left out of both, or all its values would seem to come or go.
	next := c.next
	if c.was != nil {
		c.old = before.trace(&d.tracer, withoutUnread(before.Sources, after.Sources), variant)
		if c.old.Partial {
			next = after.trace(&d.tracer, withoutUnread(after.Sources, before.Sources), variant)
		}
	}
	if c.old.Fault == values.NoFault && next.Fault == values.NoFault {
		r.Changes = changesOf(values.Changes(c.old, next, d.ShowSecrets))
	}
	if c.was != nil {
		for _, o := range values.Overrides(c.old, next, d.ShowSecrets) {
			r.Overridden = append(r.Overridden, Override{text.Spell(o.Path, ""), o.In, o.By})
		}
	}
	if c.differs = len(r.Changes) > 0 || c.old.Fault != values.NoFault; unchecked != "" {
		r.Effect, r.NotChecked = Unknown, append(r.NotChecked, "the spec of the HelmRelease "+c.rel.Key.String()+": "+unchecked)
	} else {
		r.Effect, r.Message = c.effect()
	}
	if after.Object.Spec.Upgrade.PreserveValues && r.Message == "" && slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Type == Removed }) {
		r.Message = "upgrade.preserveValues keeps a removed key deployed"
	}
	d.limit(&r)
	return r
}

// withoutUnread returns a view in which the keys that the other has not read are unread too.
func withoutUnread(view, other source.View) source.View {
	view = slices.Clone(view)
	for _, unread := range other {
		for i := 0; unread.Last.Presence == source.Unread && i < len(view); i++ {
			if view[i].Use == unread.Use {
				view[i] = unread
			}
		}
	}
	return view
}

// Pending compares what a release has deployed with what its sources hold. Deployed is nil if that is unknown, and notChecked says why.
func (d *Differ) Pending(now Side, deployed *values.Tree, notChecked []string) Release {
	rel := now.Object.Release()
	r := d.newRelease(rel, now.Sources)
	r.NotChecked = append(r.NotChecked, notChecked...)
	tree := now.tree(&d.tracer)
	if r.faulty(tree) {
		return r
	}
	compared := deployed != nil && !tree.Partial
	if compared {
		r.Changes = changesOf(values.Changes(deployed, tree, d.ShowSecrets))
	}
	switch comparison := tree.Digest().Compare(rel.Status.AttemptedDigest); {
	case comparison == values.Equal && rel.Failed():
		r.Effect, r.Message = None, "Flux has attempted these values, and failed"
	case comparison == values.Equal && rel.Phase() == release.Running:
		r.Effect, r.Message = Upgrade, "Flux is applying them now"
	case comparison == values.Equal || comparison == values.Incomparable && compared && len(r.Changes) == 0:
		r.Effect = None
	case comparison == values.Different || compared:
		r.Effect, r.Message = delivery(rel, &d.Settings, false)
	default:
		r.Effect = Unknown
	}
	return r
}

// Number gives the members of each rollout that would upgrade their order. The releases are sorted by namespace and name.
func (d *Diff) Number() {
	var places []*Place
	for i := range d.Releases {
		if r := &d.Releases[i]; r.Rollout.Group != "" && r.Effect == Upgrade {
			places = append(places, &r.Rollout)
		}
	}
	slices.SortStableFunc(places, func(a, b *Place) int { return cmp.Compare(a.Wave, b.Wave) })
	counts := map[string]int{}
	for _, place := range places {
		counts[place.Group]++
		place.Order = counts[place.Group]
	}
}
