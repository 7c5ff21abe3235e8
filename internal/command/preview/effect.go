package preview

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// change is one release on both sides of a change whose values merge.
type change struct {
	before, after Side
	outlook       Outlook
	settings      *decide.Settings
	// was is nil for a new release.
	was, rel  *release.Release
	old, next *values.Tree
	// differs means that the merged values do, as far as they are known.
	differs bool
	// outranksUnread means that one of the differences is in spec.values, where no unread source can override it.
	outranksUnread bool
	// unsettled means that they may, by a variable that is not known.
	unsettled   bool
	showSecrets bool
}

// effect says whether Helm would run.
func (c *change) effect() (Effect, string) {
	switch {
	case c.outlook.Untouched && c.was != nil && c.was.Status.AttemptedDigest == "":
		return None, ""
	case c.outlook.ValuesUnknown:
		return Unknown, ""
	case c.was != nil:
		return c.effectOfEdit()
	case c.rel.Suspended:
		return None, "a new release, which is suspended"
	}
	return Upgrade, "a new release, which Flux installs"
}

// effectOfEdit is effect for a release that exists.
func (c *change) effectOfEdit() (Effect, string) {
	oldSpec, newSpec := comparableSpec(c.before.Object), comparableSpec(c.after.Object)
	respecified := !reflect.DeepEqual(oldSpec, newSpec)
	attempted := c.next.Digest().Compare(c.rel.Status.AttemptedDigest)
	bySpec, whySpec := c.effectOfSpec(oldSpec, newSpec)
	effect, why := c.effectOfValues(attempted, respecified)
	if c.isUncertain(effect) {
		effect, why = Unknown, ""
	}
	switch {
	case bySpec == Unknown && effect == Upgrade:
		why = cmp.Or(why, whySpec)
	case bySpec != None:
		effect, why = bySpec, whySpec
	case effect == None:
		effect, why = c.effectOfState(attempted, respecified, cmp.Or(whySpec, why))
	}
	if effect != Upgrade {
		return effect, why
	}
	effect, when := delivery(c.rel, c.settings, respecified || bySpec == Upgrade)
	if bySpec == Upgrade && when != "" {
		return effect, why + "; " + when
	}
	return effect, cmp.Or(when, why)
}

// effectOfState covers what makes Helm run though the values and the chart stay. If nothing does, it returns the message given.
func (c *change) effectOfState(attempted values.Comparison, respecified bool, otherwise string) (Effect, string) {
	switch {
	case c.was.Suspended && !c.rel.Suspended && attempted == values.Incomparable:
		return Unknown, "it is resumed, and gets whatever has changed while it was suspended"
	case respecified && c.was.Failed():
		return Upgrade, "a new spec makes Flux try the failed release again"
	case !respecified && c.forces():
		return Upgrade, "the watcher forces it, though the merged values stay as they are"
	}
	return None, otherwise
}

func (c *change) respecified() bool {
	return !reflect.DeepEqual(comparableSpec(c.before.Object), comparableSpec(c.after.Object))
}

// isUncertain reports whether the effect of the values may be another, by something that the input does not give away.
func (c *change) isUncertain(effect Effect) bool {
	return c.unsettled && !c.differs || (c.outlook.SpecUnknown || c.outlook.Unmodelled) && effect == None
}

func (c *change) effectOfValues(attempted values.Comparison, respecified bool) (Effect, string) {
	unknown := c.next.Partial && c.edited() || c.old.Partial && !c.next.Partial
	switch {
	case attempted == values.Equal && c.differs:
		return None, "these are the values that Flux last attempted"
	case attempted == values.Equal:
		return None, ""
	case unknown && attempted == values.Incomparable && !c.outranksUnread:
		return Unknown, ""
	case c.old.Fault != values.NoFault:
		return Upgrade, "the values merge again"
	case c.differs || unknown:
		return Upgrade, ""
	case attempted == values.Different && respecified:
		return Upgrade, "the new spec makes Flux apply values that were pending"
	case attempted == values.Different:
		return None, "other values are pending already"
	}
	return None, ""
}

// edited reports whether the input has changed what the values are made of, or may have.
func (c *change) edited() bool {
	if was, is := comparableSpec(c.before.Object).Spec, comparableSpec(c.after.Object).Spec; !bytes.Equal(was.Values, is.Values) || !slices.Equal(was.ValuesFrom, is.ValuesFrom) {
		return true
	}
	for _, r := range c.after.Sources.With(source.Values) {
		if _, inInput := r.Err.(Unchecked); inInput { //nolint:errorlint // it is never wrapped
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
	rel := c.rel
	mayForce := rel.OutOfRetries() || len(rel.Policy.AlsoWatch) > 0 || cmp.Or(rel.Policy.Trigger, c.settings.Trigger) == release.TriggerForce
	if !mayForce || !rel.Policy.Watched(c.settings.WatchAllReleases) || !c.before.Sources.Complete() || !c.after.Sources.Complete() {
		return false
	}
	o := memory.Observation{Release: c.was, Sources: c.before.Sources, Settings: c.settings, Now: time.Unix(0, 0), Once: true}
	m, facts := memory.First(o, values.ComputeAll(c.was, o.Sources, values.Limit))
	m.Decided(facts, decide.Decide(facts))

	o.Release, o.Sources = rel, c.after.Sources
	m.ObserveRelease(c.was, rel, o.Now)
	m.ObserveSources(o)
	o.Now = o.Now.AddDate(1, 0, 0) // past any debounce
	merged := values.ComputeAll(rel, o.Sources, values.Limit)
	d := decide.Decide(m.Facts(o, memory.WithLeaves(merged, rel, o.Sources, values.Limit)))
	return d.Action == decide.Force && (d.Reason == decide.Changed || d.Reason == decide.Touched)
}

// delivery says whether and when Flux would take up what is new.
func delivery(rel *release.Release, settings *decide.Settings, respecified bool) (Effect, string) {
	switch {
	case rel.Suspended:
		return None, "it is suspended, and gets the change when it is resumed"
	case respecified || rel.Policy.Watched(settings.WatchAllReleases):
		return Upgrade, ""
	case rel.WatchUnknown():
		return Upgrade, "it is not known whether it is watched"
	case rel.OutOfRetries():
		return None, "it is Stalled and not watched, so it gets the change only with flux reconcile"
	}
	return Upgrade, "not watched, so at its next interval"
}
