package preview

import (
	"slices"

	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Outlook is what is known of a change to a release, besides its two sides.
type Outlook struct {
	// Pruned means that the HelmRelease itself is deleted.
	Pruned bool
	// Refused says why Flux cannot apply the change, Lacks which object that the release
	// needs is pruned, and Doubt which may be. Each is "" if there is no such thing.
	Refused, Lacks, Doubt string
	// SpecUnknown means that the change may do more than the two sides show, and ValuesUnknown that they do not show the values.
	SpecUnknown, ValuesUnknown bool
	// The OCIRepositories of the chart are nil if there is none, or it is not known. Edited means that the input may change it.
	RepositoryBefore, RepositoryAfter *gitops.SourceSpec
	RepositoryEdited                  bool

	Warnings, NotChecked []string
}

// Renderer renders a release with the values before and after a change. Before is nil for a new release.
type Renderer func(before, after *values.Tree) render.Result

// Compare says what a change does to a release. The renderer may be nil.
func (d *Differ) Compare(before, after Side, outlook Outlook, renderer Renderer) Release {
	c := change{before: before, after: after, outlook: outlook, settings: &d.Settings, showSecrets: d.ShowSecrets, rel: after.Object.Release(), old: values.Stored(nil)}
	r := d.newRelease(c.rel, before.Sources, after.Sources)
	switch {
	case outlook.Pruned && c.rel.Suspended:
		r.Effect, r.Message, r.NotChecked = None, "it is pruned; since it is suspended, Flux leaves what Helm has installed", []string{}
		return r
	case outlook.Pruned:
		r.Effect, r.Message, r.NotChecked = Uninstall, "it is not in the input, so it is pruned, and Flux uninstalls it", []string{}
		return r
	}
	for _, note := range outlook.NotChecked {
		r.NotChecked = withLine(r.NotChecked, note)
	}
	next := d.traceBoth(&c)
	for _, warning := range slices.Concat(outlook.Warnings, values.Misreadings(draft(before, c.was, c.old), draft(after, c.rel, c.next), d.ShowSecrets)) {
		r.Warnings = withLine(r.Warnings, warning)
	}
	if c.isBroken(&r) {
		return r
	}
	d.listChanges(&r, &c, next)
	r.Effect, r.Message = c.effect()
	if after.Object.Spec.Upgrade.PreserveValues && r.Message == "" && slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Type == Removed }) {
		r.Message = "upgrade.preserveValues keeps a removed key deployed"
	}
	if r.Message = text.Line(r.Message); outlook.Doubt != "" {
		r.Effect, r.Message = Unknown, text.Line(outlook.Doubt)
	}
	if c.canWait() {
		d.addPlannedWait(&r, c.rel)
	}
	if renderer != nil && (r.Effect != None || len(r.Changes) > 0) {
		c.render(&r, renderer, next)
	}
	d.limit(&r)
	return r
}

// traceBoth merges both sides. A key that is unknown on one side is left out of both, or all its
// values would seem to come or go. It returns the later side as it is with that left out.
func (d *Differ) traceBoth(c *change) (next *values.Tree) {
	variant := values.Current
	if c.before.Object != nil {
		c.was = c.before.Object.Release()
		variant = values.VariantOf(c.was, c.before.Sources)
	}
	if c.next = c.after.trace(&d.tracer, c.after.Sources, variant); c.was == nil {
		return c.next
	}
	if c.old = c.before.trace(&d.tracer, withoutUnread(c.before.Sources, c.after.Sources), variant); c.old.Partial {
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
func (c *change) isBroken(r *Release) bool {
	switch {
	case c.outlook.Refused != "":
		r.Effect, r.Message = Invalid, text.Line(c.outlook.Refused)
	case c.outlook.Lacks != "":
		r.Effect, r.Message = Missing, text.Line(c.outlook.Lacks)
	case c.outlook.ValuesUnknown:
		return false
	default:
		// A release that has a SOPS file already is taken to want it.
		return r.faulty(c.next.Result) || c.next.EncryptedKeys != c.old.EncryptedKeys && r.faulty(c.next.Encryption())
	}
	return true
}

func (d *Differ) listChanges(r *Release, c *change, next *values.Tree) {
	if c.old.Fault == values.NoFault && next.Fault == values.NoFault {
		r.Changes, c.unsettled = changesOf(values.Changes(c.old, next, d.ShowSecrets)), !values.Settled(c.old, next)
	}
	if c.was != nil {
		for _, o := range values.Overrides(c.old, next, d.ShowSecrets) {
			r.Overridden = append(r.Overridden, Override{text.Spell(o.Path, ""), o.In, o.By})
		}
	}
	c.differs = len(r.Changes) > 0 || c.old.Fault != values.NoFault
}

// render adds what the chart makes of the change, if enough of that is known.
func (c *change) render(r *Release, renderer Renderer, next *values.Tree) {
	if c.outlook.SpecUnknown || c.unsettled && c.was != nil || next.Fault != values.NoFault {
		r.NotChecked = withLine(r.NotChecked, "the objects of "+c.rel.Key.String()+": the change is not known well enough to render it")
		return
	}
	var old *values.Tree
	if c.was != nil {
		old = c.old.PartialIfUnfilled()
	}
	r.addRendering(renderer(old, next.PartialIfUnfilled()))
}

func (r *Release) addRendering(result render.Result) {
	r.Objects, r.Ignored = append(r.Objects, result.Objects...), append(r.Ignored, result.Ignored...)
	for _, note := range result.NotChecked {
		r.NotChecked = withLine(r.NotChecked, note)
	}
	if result.Invalid != "" {
		r.Effect, r.Message = Invalid, result.Invalid
	}
}

func draft(side Side, rel *release.Release, tree *values.Tree) values.Draft {
	return values.Draft{Release: rel, Sources: side.Sources, Manifests: side.Manifests, Tree: tree}
}
