package memory

import (
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// RenderCheck spares a release the force for an also-watch change, if Flux upgrades it anyway while that force waits.
//
// Any upgrade that begins after the change renders it. But a watch can lag, and clocks differ, so neither shows
// which came first. A read of the release does: an upgrade that the watch brings after that version has begun later.
type RenderCheck struct {
	// content stands for the also-watch sources. CaughtUp means that the watch has shown all that Flux did before they were read.
	content  uint64
	caughtUp bool
	// revision is the least that an upgrade since then stores, or 0 if none has begun.
	revision int
}

// NeedsRead begins the check of an also-watch change, and reports whether the release is to be read, for CaughtUp.
func (r *RenderCheck) NeedsRead(f *decide.Facts) bool {
	if !f.LookupChanged {
		return false
	}
	content := f.Sources.Fingerprint(source.Lookup)
	if r.content != content {
		*r = RenderCheck{content: content}
	}
	return !r.caughtUp
}

// CaughtUp takes a read that has found the version which the watch shows. Before is the RenderCheck as it was when the read began.
func (r *RenderCheck) CaughtUp(before RenderCheck) {
	r.caughtUp = r.caughtUp || r.content != 0 && *r == before
}

func (r *RenderCheck) observe(old, rel *release.Release) {
	renders := rel.Status.Step == release.StepUpgrade || rel.Status.Step == release.StepInstall
	beginsToRender := renders && !old.Upgrading() && rel.Upgrading()
	if r.caughtUp && r.revision == 0 && beginsToRender {
		r.revision = rel.Status.Latest.Number + 1
	}
}

// takeRendered reports, once, that such an upgrade has been deployed. A further change of the sources ends the check.
func (r *RenderCheck) takeRendered(rel *release.Release, view source.View) bool {
	if r.content == 0 {
		return false
	}
	rendered := r.revision > 0 && rel.Status.Latest.Number >= r.revision && hasRendered(rel)
	outdated := r.content != view.Fingerprint(source.Lookup)
	if rendered || outdated {
		*r = RenderCheck{}
	}
	return rendered && !outdated
}
