package preview

import (
	"errors"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/command/render"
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
	// AsBefore has those of NotChecked that held before the change too.
	AsBefore []string
}

// Renderer renders a release with the values before and after a change. Before is nil for a new release, and after for a pruned one.
type Renderer func(before, after *values.Tree) render.Result

// Compare says what a change does to a release. The renderer may be nil.
func (d *Differ) Compare(before, after Side, outlook Outlook, renderer Renderer) ReleaseReport {
	c := change{before: before, after: after, outlook: outlook, settings: &d.Settings, showSecrets: d.ShowSecrets, rel: after.Object.Release(), old: values.Stored(nil)}
	if outlook.Pruned != "" {
		return d.pruned(&c, renderer)
	}
	r := d.newRelease(c.rel, before.Sources, after.Sources)
	for _, note := range outlook.NotChecked {
		r.NotChecked = withLine(r.NotChecked, note)
	}
	next := d.traceBoth(&c)
	r.asBefore = slices.Concat(outlook.AsBefore, unreadNotes(c.unreadAsBefore()))
	for _, warning := range slices.Concat(outlook.Warnings, values.Misreadings(draft(before, c.was, c.old), draft(after, c.rel, c.next), d.ShowSecrets)) {
		r.Warnings = withLine(r.Warnings, warning)
	}
	r.Chart = c.chartVersions()
	if c.isBroken(&r) {
		return r
	}
	d.listChanges(&r, &c, next)
	c.judge(&r)
	if renderer != nil && (r.Effect != None || len(r.Changes) > 0 || c.editsChartFiles()) {
		c.render(&r, renderer, next)
	}
	if c.canWait() {
		d.addPlannedWait(&r, c.rel)
	}
	d.limit(&r)
	return r
}

// judge sets the effect of a change that Flux can deliver.
func (c *change) judge(r *ReleaseReport) {
	r.Effect, r.Message = c.effect()
	if c.after.Object.Spec.Upgrade.PreserveValues && r.Message == "" && slices.ContainsFunc(r.Changes, func(c PathReport) bool { return c.Type == Removed }) {
		r.Message = "upgrade.preserveValues keeps a removed key deployed"
	}
	r.Message = text.Line(r.Message)
	if c.outlook.Doubt != "" {
		r.Effect, r.Message = Unknown, text.Line(c.outlook.Doubt)
	}
	r.isUnderstood = r.Message == "" && !c.outlook.SpecUnknown && !c.outlook.ValuesUnknown && !c.unsettled && !c.movesUnread()
}

// pruned reports on a release that is deleted.
func (d *Differ) pruned(c *change, renderer Renderer) ReleaseReport {
	r := d.newRelease(c.rel)
	r.Warnings, r.Chart.From = append(r.Warnings, c.outlook.Warnings...), c.chartVersions().From
	if c.rel.Suspended && !c.outlook.WithNamespace {
		r.Effect, r.Message = None, text.Line(c.outlook.Pruned+"; since it is suspended, Flux leaves what Helm has installed")
		return r
	}
	r.Effect, r.Message = Uninstall, text.Line(c.outlook.Pruned+", and Flux uninstalls it")
	if renderer != nil {
		tree := c.before.tree(&d.tracer)
		if tree.Fault != values.NoFault {
			r.NotChecked = withLine(r.NotChecked, "the objects of "+c.rel.Key.String()+": "+cause(tree.Result))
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
	for i, ref := range c.rel.ValuesFrom {
		stays := c.was != nil && i < len(c.was.ValuesFrom) && c.was.ValuesFrom[i] == ref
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
		c.was = c.before.Object.Release()
		variant = values.VariantOf(c.was, c.before.Sources)
	}
	c.next = c.after.trace(&d.tracer, c.after.Sources, variant)
	if c.was == nil {
		return c.next
	}
	c.old = c.before.trace(&d.tracer, withoutUnread(c.before.Sources, c.after.Sources), variant)
	if c.old.Partial {
		return c.after.trace(&d.tracer, withoutUnread(c.after.Sources, c.before.Sources), variant)
	}
	return c.next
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

// isBroken sets the effect of a change that Flux cannot deliver, and reports whether it is one.
func (c *change) isBroken(r *ReleaseReport) bool {
	switch {
	case c.outlook.Refused != "":
		r.Effect, r.Message = Invalid, text.Line(c.outlook.Refused)
	case c.outlook.Lacks != "":
		r.Effect, r.Message = Missing, text.Line(c.outlook.Lacks)
	case c.lacksKubeConfig() != "":
		r.Effect, r.Message = Missing, text.Line(c.lacksKubeConfig())
	case c.outlook.ValuesUnknown:
		return false
	default:
		// A release that has a SOPS file already is taken to want it.
		return r.faulty(c.next.Result) || c.next.EncryptedKeys != c.old.EncryptedKeys && r.faulty(c.next.Encryption())
	}
	return true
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
	if c.old.Fault == values.NoFault && next.Fault == values.NoFault {
		r.Changes, c.unsettled = changesOf(values.Changes(c.old, next, d.ShowSecrets)), !values.Settled(c.old, next)
	}
	if c.was != nil {
		for _, o := range values.Overrides(c.old, next, d.ShowSecrets) {
			r.Overridden = append(r.Overridden, OverrideReport{text.Spell(o.Path, ""), o.In, o.By})
		}
	}
	isInline := func(v *ValueReport) bool { return v != nil && v.Origin == values.Inline }
	c.outranksUnread = slices.ContainsFunc(r.Changes, func(c PathReport) bool { return isInline(c.From) && isInline(c.To) }) &&
		!slices.ContainsFunc(c.rel.ValuesFrom, func(ref meta.ValuesReference) bool { return ref.TargetPath != "" })
	c.differs = len(r.Changes) > 0 || c.old.Fault != values.NoFault
}

// render adds what the chart makes of the change, if enough of that is known.
func (c *change) render(r *ReleaseReport, renderer Renderer, next *values.Tree) {
	if c.outlook.SpecUnknown || c.unsettled && c.was != nil || next.Fault != values.NoFault {
		r.NotChecked = withLine(r.NotChecked, "the objects of "+c.rel.Key.String()+": the change is not known well enough to render it")
		return
	}
	var old *values.Tree
	if c.was != nil {
		old = c.old.PartialIfUnfilled()
	}
	result := renderer(old, next.PartialIfUnfilled())
	c.outlook.ChartBefore.rendered, c.outlook.ChartAfter.rendered = result.ChartBefore, result.ChartAfter
	if result.ChartBefore != (render.Chart{}) && result.ChartAfter != (render.Chart{}) { // they settle what the manifests leave open
		c.judge(r)
	}
	c.addRendering(r, result)
}

// addRendering gives a release the versions of its rendered charts, and as much of the rendering as those let it show.
func (c *change) addRendering(r *ReleaseReport, result render.Result) {
	r.Chart = c.chartVersions()
	r.addRendering(withoutSecretCharts(result, r.Chart))
}

func draft(side Side, rel *release.Release, tree *values.Tree) values.Draft {
	return values.Draft{Release: rel, Sources: side.Sources, Manifests: side.Manifests, Tree: tree}
}
