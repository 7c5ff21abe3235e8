package simulation

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/standin"
)

// This file checks that a watched release is never worse off than an unwatched one.

// deed is something that was done to a world from outside.
type deed struct {
	at time.Duration
	do func(*World)
}

// do does a deed, and notes it for the world's twin.
func (w *World) do(f func(*World)) {
	w.deeds = append(w.deeds, deed{w.elapsed, f})
	f(w)
}

// harm is what Helm's failures have done to one release.
type harm struct {
	// failure is why the last attempt failed, and ours whether the watcher should have known better than to cause that.
	failure error
	ours    bool
	// uninstalled means that such a failure was once remediated by an uninstall, and rolledBack by a rollback.
	uninstalled, rolledBack bool
	// escalated means that we have forced the release since a cancelled action last left it Stalled with new values.
	escalated bool
}

func (c *reconcile) noteEnd() {
	if !c.model.Attempted {
		return
	}
	c.noteOutcome()
	h := &c.r.harm
	h.failure, h.ours = c.model.Failure, errors.Is(c.model.Failure, standin.ErrCanceled) && c.cutShort
	if remediated := condition(&c.r.Status, "Remediated") != ""; h.ours && remediated {
		h.uninstalled, h.rolledBack = h.uninstalled || c.uninstalled, h.rolledBack || !c.uninstalled
	}
}

// unwatched plays the same deeds in a world with no watcher. There, values arrive at Flux's interval.
func (w *World) unwatched(seed uint64) *World {
	twin := NewWorld(w.Settings)
	twin.random, twin.Flux, twin.FluxWatches = rand.New(rand.NewPCG(seed, 1)), w.Flux, w.FluxWatches
	for _, deed := range w.deeds {
		twin.Run(max(deed.at-twin.elapsed, 0))
		deed.do(twin)
	}
	for range len(twin.releases) { // a dependent may have to wait for the next one
		for _, name := range twin.names() {
			twin.Reconcile(name)
		}
		twin.Run(2 * Timeout)
	}
	return twin
}

// checkHarm compares a settled world with its twin. A bad value or an outage that
// the twin happened to sleep through is no harm: delivering is the watcher's job.
func (w *World) checkHarm(twin *World) {
	for _, name := range w.names() {
		r, other := w.releases[name], twin.releases[name]
		if other == nil || !other.Ready() {
			continue
		}
		h := &r.harm
		if h.uninstalled || h.rolledBack {
			w.violate("%s was uninstalled or rolled back because the watcher cancelled its action, and is healthy unwatched", name)
		}
		healable := w.active(r) && w.mayForce(r, false) && !w.Settings.DryRun && !r.tampered && !h.escalated && !w.waits(r)
		if r.stalled() && errors.Is(h.failure, standin.ErrCanceled) && readyReason(&r.Status) == "HealthCheckCanceled" && healable {
			w.violate("%s ends Stalled on a cancelled action, and is healthy unwatched", name)
		}
		if errors.Is(h.failure, errOldChart) && !r.Ready() && w.active(r) && readyReason(&r.Status) != "DependencyNotReady" {
			w.violate("%s ends failed on half of a commit, and is healthy unwatched", name)
		}
	}
}

// checkWholeCommit judges a trigger by what the watcher had been told when it decided.
func (w *World) checkWholeCommit(r *helmRelease, decidedAt time.Duration) {
	p := w.watcher
	values, err := w.merge(r.HelmRelease)
	if err != nil || neededChart(values) <= max(w.git.appliedChart, r.attemptedNeed) {
		return
	}
	// An edit by hand waits for no commit: whoever makes one wants it now, and may be mending that very commit. So the
	// watcher is not at fault if such an edit has itself brought in the value, by a copy or by taking away what overrode it.
	if neededChart(values) <= r.neededByHand {
		return
	}
	// A read can return a source's new content before the watch has told of its commit. Only that is beyond the watcher.
	known := p.commits == w.git.commits && p.commitsAt < decidedAt && w.hasRead(r, decidedAt)
	if known && w.Settings.RevisionWait == patientWait && w.Flux.Version != release.V2beta1 {
		w.violate("%s was triggered with half of a commit", r.Name)
	}
}

// checkFailedDependency judges a trigger against the dependencies that had long failed with a source that they share.
func (w *World) checkFailedDependency(r *helmRelease, decidedAt time.Duration) {
	values, err := w.merge(r.HelmRelease)
	cm := w.sources[shared]
	if err != nil || w.Settings.DependencyWait == 0 || w.Flux.Version == release.V2beta1 || w.removed || !w.hasRead(r, decidedAt) ||
		cm == nil || !r.Refers("ConfigMap", shared) || r.attempts == 0 || r.attemptedAt > cm.editedAt || values.Digest == r.Status.LastAttemptedConfigDigest {
		return
	}
	for _, d := range w.dependencies(r) {
		theirs, err := w.merge(d.HelmRelease)
		failed := err == nil && d.stalled() && theirs.Digest == d.Status.LastAttemptedConfigDigest && d.Refers("ConfigMap", shared)
		if failed && r.dependsOn(d.Name) && w.active(d) && w.hasKnown(d, decidedAt) && values.Merged["s"] != r.attemptedShared {
			w.violate("%s was triggered although its dependency %s has failed with the same change", r.Name, d.Name)
		}
	}
}

// hasRead reports whether the watcher had the present content of a release's sources at a time.
func (w *World) hasRead(r *helmRelease, at time.Duration) bool {
	for _, ref := range r.Spec.ValuesFrom {
		version := ""
		if cm := w.sources[ref.Name]; cm != nil {
			version = cm.version
		}
		if read, ok := w.watcher.reads[ref.Name]; !ok || read.version != version || read.at >= at {
			return false
		}
	}
	return true
}

// hasKnown reports whether the watcher has had ample time to take in a release and its sources.
func (w *World) hasKnown(r *helmRelease, at time.Duration) bool {
	const ample = 12 * time.Second // the slowest watch, a debounce or a grace, and a queue
	p := w.watcher
	return p.watch != nil && p.listedAt < at-ample && r.writtenAt < at-ample && w.hasRead(r, at-ample)
}

func neededChart(values standin.Values) int {
	needed, _ := values.Merged["needsChart"].(float64)
	return int(needed)
}
