package preview

import (
	"cmp"
	"errors"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Outlook is what is known of a change to a release, besides its two sides.
type Outlook struct {
	// Pruned says why the HelmRelease itself is deleted, or is "". WithNamespace means that its Namespace is.
	Pruned        string
	WithNamespace bool
	// Untouched means that the change edits nothing that the release depends on.
	Untouched bool
	// Refused says why Flux cannot apply the change, Lacks which object that the release
	// needs is gone, and Doubt what may happen instead of the effect. Each is "" if there is no such thing.
	Refused, Lacks, Doubt string
	// SpecUnknown means that the two sides do not show all of the change, and ValuesUnknown that they do not show the values.
	// Unmodelled means that they show an edit whose effect is not known.
	SpecUnknown, ValuesUnknown, Unmodelled bool

	ChartBefore, ChartAfter ChartOrigin

	Warnings, NotChecked []string
	// Harmless has those of NotChecked that held before the change too.
	Harmless []string
}

// Compare says what a change does to a release. The renderer may be nil.
func (d *Differ) Compare(before, after Side, outlook Outlook, renderer Renderer) ReleaseReport {
	c := change{before: before, after: after, outlook: outlook, settings: &d.Settings, showSecrets: d.ShowSecrets, newRel: after.Object.Release(), oldValues: values.Stored(nil)}
	if outlook.Pruned != "" {
		return d.pruned(&c, renderer)
	}
	r := d.newReport(c.newRel, before.Sources, after.Sources)
	r.NotChecked = text.AddLines(r.NotChecked, outlook.NotChecked...)
	next := d.traceBoth(&c)
	r.harmless = text.AddLines(unreadNotes(c.unreadAsBefore()), outlook.Harmless...)
	r.Warnings = text.AddLines(r.Warnings, outlook.Warnings...)
	r.Warnings = text.AddLines(r.Warnings, values.Misreadings(draft(before, c.oldRel, c.oldValues), draft(after, c.newRel, c.newValues), d.ShowSecrets)...)
	r.Chart = c.chartVersions()
	r.Effect, r.Message = c.obstacle()
	if r.Effect != "" {
		return r
	}
	d.listChanges(&r, &c, next)
	c.judge(&r)
	mayChangeObjects := r.Effect != None || len(r.Changes) > 0 || c.editsChartFiles()
	if renderer != nil && mayChangeObjects {
		c.render(&r, renderer, next)
	}
	if c.canWait() {
		d.addPlannedWait(&r, c.newRel)
	}
	d.limit(&r)
	return r
}

// judge sets the effect of a change that Flux can deliver.
func (c *change) judge(r *ReleaseReport) {
	r.Effect, r.Message = c.effect()
	removesKey := slices.ContainsFunc(r.Changes, func(c PathReport) bool { return c.Type == Removed })
	if c.after.Object.Spec.Upgrade.PreserveValues && removesKey && r.Message == "" {
		r.Message = "upgrade.preserveValues keeps a removed key deployed"
	}
	r.Message = text.Line(r.Message)
	if c.outlook.Doubt != "" {
		r.Effect, r.Message = Unknown, text.Line(c.outlook.Doubt)
	}
	isHidden := c.outlook.SpecUnknown || c.outlook.ValuesUnknown || c.unsettled
	r.isUnderstood = r.Message == "" && !isHidden && !c.movesUnread()
}

// pruned reports on a release that is deleted.
func (d *Differ) pruned(c *change, renderer Renderer) ReleaseReport {
	r := d.newReport(c.newRel)
	r.Warnings, r.Chart.From = append(r.Warnings, c.outlook.Warnings...), c.chartVersions().From
	if c.newRel.Suspended && !c.outlook.WithNamespace {
		r.Effect, r.Message = None, text.Line(c.outlook.Pruned+"; since it is suspended, Flux leaves what Helm has installed")
		return r
	}
	r.Effect, r.Message = Uninstall, text.Line(c.outlook.Pruned+", and Flux uninstalls it")
	if renderer != nil {
		tree := c.before.tree(&d.tracer)
		if tree.Fault != values.NoFault {
			r.NotChecked = text.AddLines(r.NotChecked, "the objects of "+c.newRel.Key.String()+": "+cause(tree.Result))
			return r
		}
		r.addRendering(renderer(tree.PartialIfUnfilled(), nil))
	}
	return r
}

// unreadAsBefore returns the keys that are unread on both sides, and that the change leaves as they are.
func (c *change) unreadAsBefore() source.View {
	return slices.DeleteFunc(slices.Clone(c.after.Sources), func(r source.Reading) bool {
		_, isEdited := errors.AsType[Unchecked](r.Err)
		return isEdited || !slices.ContainsFunc(c.before.Sources, func(old source.Reading) bool { return old.Use == r.Use })
	})
}

// movesUnread reports whether an unread source of values gets another place among them, or is read in another way.
func (c *change) movesUnread() bool {
	for i, ref := range c.newRel.ValuesFrom {
		stays := c.oldRel != nil && i < len(c.oldRel.ValuesFrom) && c.oldRel.ValuesFrom[i] == ref
		if !stays && c.after.Sources[i].Err != nil {
			return true
		}
	}
	return false
}

func (c *change) editsChartFiles() bool {
	was, is := c.outlook.ChartBefore.Files, c.outlook.ChartAfter.Files
	return is != nil && (was == nil || was.Digest != is.Digest)
}

// traceBoth merges both sides. A key that is unknown on one side is left out of both, or all its
// values would seem to come or go. It returns the later side as it is with that left out.
func (d *Differ) traceBoth(c *change) (next *values.Tree) {
	variant := values.Current
	if c.before.Object != nil {
		c.oldRel = c.before.Object.Release()
		variant = values.VariantOf(c.oldRel, c.before.Sources)
	}
	c.newValues = c.after.trace(&d.tracer, c.after.Sources, variant)
	if c.oldRel == nil {
		return c.newValues
	}
	c.oldValues = c.before.trace(&d.tracer, withoutUnread(c.before.Sources, c.after.Sources), variant)
	if c.oldValues.Partial {
		return c.after.trace(&d.tracer, withoutUnread(c.after.Sources, c.before.Sources), variant)
	}
	return c.newValues
}

// withoutUnread returns a view in which the keys that the other has not read are unread too.
func withoutUnread(view, other source.View) source.View {
	view = slices.Clone(view)
	for _, unread := range other {
		for i := range view {
			if unread.Last.Presence == source.Unread && view[i].Use == unread.Use {
				view[i] = unread
			}
		}
	}
	return view
}

// obstacle returns the effect of a change that Flux cannot deliver, or else "".
func (c *change) obstacle() (Effect, string) {
	lacks := cmp.Or(c.outlook.Lacks, c.lacksKubeConfig())
	switch {
	case c.outlook.Refused != "":
		return Invalid, text.Line(c.outlook.Refused)
	case lacks != "":
		return Missing, text.Line(lacks)
	case c.outlook.ValuesUnknown:
		return "", ""
	}
	// A release that has a SOPS file already is taken to want it.
	return faultOf(c.newValues, c.newValues.EncryptedKeys != c.oldValues.EncryptedKeys)
}

// lacksKubeConfig says that the Secret of a kubeconfig has none of the keys that Flux tries, or returns "".
func (c *change) lacksKubeConfig() string {
	keys := c.after.Sources.With(source.KubeConfig)
	if len(keys) == 0 || slices.ContainsFunc(keys, func(r source.Reading) bool { return r.Last.Presence != source.KeyMissing }) {
		return ""
	}
	return "its kubeconfig: " + values.MissingMessage(meta.ValuesReference{}, keys[0])
}

func (d *Differ) listChanges(r *ReleaseReport, c *change, next *values.Tree) {
	if c.oldValues.Fault == values.NoFault && next.Fault == values.NoFault {
		r.Changes, c.unsettled = changesOf(values.Changes(c.oldValues, next, d.ShowSecrets)), !values.Settled(c.oldValues, next)
	}
	if c.oldRel != nil {
		for _, o := range values.Overrides(c.oldValues, next, d.ShowSecrets) {
			r.Overridden = append(r.Overridden, OverrideReport{text.Spell(o.Path, ""), o.In, o.By})
		}
	}
	isInline := func(v *ValueReport) bool { return v != nil && v.Origin == values.Inline }
	c.outranksUnread = slices.ContainsFunc(r.Changes, func(c PathReport) bool { return isInline(c.From) && isInline(c.To) }) &&
		!slices.ContainsFunc(c.newRel.ValuesFrom, func(ref meta.ValuesReference) bool { return ref.TargetPath != "" })
	c.differs = len(r.Changes) > 0 || c.oldValues.Fault != values.NoFault
}

// render adds what the chart makes of the change, if enough of that is known.
func (c *change) render(r *ReleaseReport, renderer Renderer, next *values.Tree) {
	valuesInDoubt := c.unsettled && c.oldRel != nil
	if c.outlook.SpecUnknown || valuesInDoubt || next.Fault != values.NoFault {
		r.NotChecked = text.AddLines(r.NotChecked, "the objects of "+c.newRel.Key.String()+": the change is not known well enough to render it")
		return
	}
	var old *values.Tree
	if c.oldRel != nil {
		old = c.oldValues.PartialIfUnfilled()
	}
	rendering := renderer(old, next.PartialIfUnfilled())
	c.outlook.ChartBefore.rendered, c.outlook.ChartAfter.rendered = rendering.ChartBefore, rendering.ChartAfter
	if rendering.ChartBefore != (LoadedChart{}) && rendering.ChartAfter != (LoadedChart{}) { // they settle what the manifests leave open
		c.judge(r)
	}
	r.Chart = c.chartVersions()
	r.addRendering(rendering)
}

func draft(side Side, rel *release.Release, tree *values.Tree) values.Draft {
	return values.Draft{Release: rel, Sources: side.Sources, Manifests: side.Manifests, Tree: tree}
}
