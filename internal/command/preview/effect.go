package preview

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// change is one release on both sides of a change.
type change struct {
	before, after Side
	outlook       Outlook
	settings      *decide.Settings
	// oldRel is nil for a new release, and oldValues then empty.
	oldRel, newRel       *release.Release
	oldValues, newValues *values.Tree
	// differs means that the merged values do, as far as they are known.
	differs bool
	// outranksUnread means that one of the differences is in spec.values, where no unread source can override it.
	outranksUnread bool
	// unsettled means that the merged values may differ, by a variable that is not known.
	unsettled   bool
	showSecrets bool
}

// effect says whether Helm would run.
func (c *change) effect() (Effect, string) {
	switch {
	case c.outlook.Untouched && c.oldRel != nil && c.oldRel.Status.AttemptedDigest == "":
		return None, ""
	case c.outlook.ValuesUnknown:
		return Unknown, ""
	case c.oldRel != nil:
		return c.effectOfEdit()
	case c.newRel.Suspended:
		return None, "a new release, which is suspended"
	}
	return Upgrade, "a new release, which Flux installs"
}

// effectOfEdit is effect for a release that exists.
func (c *change) effectOfEdit() (Effect, string) {
	oldSpec, newSpec := comparableSpec(c.before.Object), comparableSpec(c.after.Object)
	specChanges := !reflect.DeepEqual(oldSpec, newSpec)
	attempted := c.newValues.Digest().Compare(c.newRel.Status.AttemptedDigest)
	bySpec, whySpec := c.effectOfSpec(oldSpec, newSpec)
	effect, why := c.effectOfValues(attempted, specChanges)
	if c.isUncertain(effect) {
		effect, why = Unknown, ""
	}
	switch {
	case bySpec == Unknown && effect == Upgrade:
		why = cmp.Or(why, whySpec)
	case bySpec != None:
		effect, why = bySpec, whySpec
	case effect == None:
		effect, why = c.effectOfState(attempted, specChanges, cmp.Or(whySpec, why))
	}
	if effect != Upgrade {
		return effect, why
	}
	effect, when := delivery(c.newRel, c.settings, specChanges || bySpec == Upgrade)
	if bySpec == Upgrade && when != "" {
		return effect, why + "; " + when
	}
	return effect, cmp.Or(when, why)
}

// effectOfState covers what makes Helm run though the values and the chart stay. If nothing does, it returns the message given.
func (c *change) effectOfState(attempted values.Comparison, specChanges bool, otherwise string) (Effect, string) {
	switch {
	case c.oldRel.Suspended && !c.newRel.Suspended && attempted == values.Incomparable:
		return Unknown, "it is resumed, and gets whatever has changed while it was suspended"
	case specChanges && c.oldRel.Failed():
		return Upgrade, "a new spec makes Flux try the failed release again"
	case !specChanges && c.forces():
		return Upgrade, "the watcher forces it, though the merged values stay as they are"
	}
	return None, otherwise
}

func (c *change) specChanges() bool {
	return !reflect.DeepEqual(comparableSpec(c.before.Object), comparableSpec(c.after.Object))
}

// isUncertain reports whether the effect of the values may be another, by something that the input does not give away.
func (c *change) isUncertain(effect Effect) bool {
	valuesMayDiffer := c.unsettled && !c.differs
	specMayMatter := c.outlook.SpecUnknown || c.outlook.Unmodelled
	return valuesMayDiffer || specMayMatter && effect == None
}

func (c *change) effectOfValues(attempted values.Comparison, specChanges bool) (Effect, string) {
	editsUnread, dropsUnread := c.newValues.Partial && c.edited(), c.oldValues.Partial && !c.newValues.Partial
	unknown := editsUnread || dropsUnread
	switch {
	case attempted == values.Equal && c.differs:
		return None, "these are the values that Flux last attempted"
	case attempted == values.Equal:
		return None, ""
	case unknown && attempted == values.Incomparable && !c.outranksUnread:
		return Unknown, ""
	case c.oldValues.Fault != values.NoFault:
		return Upgrade, "the values merge again"
	case c.differs || unknown:
		return Upgrade, ""
	case attempted == values.Different && specChanges:
		return Upgrade, "the new spec makes Flux apply values that were pending"
	case attempted == values.Different:
		return None, "other values are pending already"
	}
	return None, ""
}

// edited reports whether the input has changed what the values are made of, or may have.
func (c *change) edited() bool {
	was, is := comparableSpec(c.before.Object).Spec, comparableSpec(c.after.Object).Spec
	if !bytes.Equal(was.Values, is.Values) || !slices.Equal(was.ValuesFrom, is.ValuesFrom) {
		return true
	}
	for _, r := range c.after.Sources.With(source.Values) {
		if _, inInput := errors.AsType[Unchecked](r.Err); inInput {
			return true
		}
	}
	return c.before.Sources.Fingerprint(source.Values) != c.after.Sources.Fingerprint(source.Values)
}

// comparableSpec returns an object with the spec alone, and each field in one spelling.
func comparableSpec(obj *release.HelmRelease) *release.HelmRelease {
	o := obj.NamedSpec()
	spec := &o.Spec
	for _, raw := range []*json.RawMessage{&spec.Values, &spec.PostRenderers, &spec.CommonMetadata} {
		var decoded any
		_ = json.Unmarshal(*raw, &decoded) // an absent field becomes null
		*raw, _ = json.Marshal(decoded)
	}
	for _, field := range []*string{&spec.Interval, &spec.Timeout} {
		d, _ := time.ParseDuration(*field)
		*field = d.String()
	}
	spec.Chart.Spec.Version = cmp.Or(spec.Chart.Spec.Version, "*") // the API server's defaults
	spec.Chart.Spec.ReconcileStrategy = cmp.Or(spec.Chart.Spec.ReconcileStrategy, "ChartVersion")
	return o
}

// forces plays the edit to the watcher's own memory and rules, which force in a few cases where the values stay.
func (c *change) forces() bool {
	rel := c.newRel
	mayForce := rel.OutOfRetries() || len(rel.Policy.AlsoWatch) > 0 || cmp.Or(rel.Policy.Trigger, c.settings.Trigger) == release.TriggerForce
	allRead := c.before.Sources.Complete() && c.after.Sources.Complete()
	if !mayForce || !allRead || !rel.Policy.Watched(c.settings.WatchAllReleases) {
		return false
	}
	o := memory.Observation{Release: c.oldRel, Sources: c.before.Sources, Settings: c.settings, Now: time.Unix(0, 0), Once: true}
	m, facts := memory.First(o, values.ComputeAll(c.oldRel, o.Sources, values.Limit))
	m.Decided(facts, decide.Decide(facts))

	o.Release, o.Sources = rel, c.after.Sources
	m.ObserveRelease(c.oldRel, rel, o.Now)
	m.ObserveSources(o)
	o.Now = o.Now.AddDate(1, 0, 0) // past any debounce
	merged := values.ComputeAll(rel, o.Sources, values.Limit)
	d := decide.Decide(m.Facts(o, memory.WithLeaves(merged, rel, o.Sources, values.Limit)))
	return d.Action == decide.Force && (d.Reason == decide.Changed || d.Reason == decide.Touched)
}

// delivery says whether and when Flux would take up what is new.
func delivery(rel *release.Release, settings *decide.Settings, specChanges bool) (Effect, string) {
	switch {
	case rel.Suspended:
		return None, "it is suspended, and gets the change when it is resumed"
	case specChanges || rel.Policy.Watched(settings.WatchAllReleases):
		return Upgrade, ""
	case rel.WatchUnknown():
		return Upgrade, "it is not known whether it is watched"
	case rel.OutOfRetries():
		return None, "it is Stalled and not watched, so it gets the change only with flux reconcile"
	}
	return Upgrade, "not watched, so at its next interval"
}
