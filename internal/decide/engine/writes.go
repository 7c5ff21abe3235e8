package engine

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const (
	// maxUnconfirmed bounds the patches of unknown fate that are remembered for one release.
	maxUnconfirmed = 8
	// maxDoubt is how long an API server works on one request, by default.
	maxDoubt = time.Minute
	// afterConflict is how long the watch gets to bring the version that a patch has conflicted with.
	afterConflict = 200 * time.Millisecond
)

// writes keeps our own patches of one release in step with its watch.
type writes struct {
	// unconfirmed holds the triggers that are under way, or that failed and may have landed all the same.
	unconfirmed []*patch
	// superseded holds the resourceVersions that our patches have replaced, which the watch may have yet to bring.
	superseded []string
	// conflict is the last, until the watch brings a version.
	conflict *conflict
}

type conflict struct {
	err error
	at  time.Time
}

// recentConflict returns the error of a patch that has just shown our version of the release to be out of date.
// Others may queue the release again at once, and each such reconcile would send the same patch.
func (w *writes) recentConflict(now time.Time) error {
	if w.conflict == nil || now.Sub(w.conflict.at) >= afterConflict {
		return nil
	}
	return w.conflict.err
}

func (w *writes) begin(p *patch) {
	w.unconfirmed = slices.DeleteFunc(w.unconfirmed, func(old *patch) bool { return old.denied }) // each keeps a view alive
	if len(w.unconfirmed) == maxUnconfirmed {
		drop := 0
		if w.conflict != nil { // one of the first may be what the later ones have conflicted with
			drop = maxUnconfirmed - 1
		}
		w.unconfirmed = slices.Delete(w.unconfirmed, drop, drop+1)
	}
	w.unconfirmed = append(w.unconfirmed, p)
}

// doubtEnds returns when a trigger of unknown fate can be taken not to have landed, or zero if there is none.
func (w *writes) doubtEnds() time.Time {
	if len(w.unconfirmed) == 0 {
		return time.Time{}
	}
	return w.unconfirmed[len(w.unconfirmed)-1].verdict.now.Add(maxDoubt)
}

// refused takes a patch that has certainly not landed.
func (w *writes) refused(p *patch, err error, now time.Time) {
	if p.on.ResourceVersion == p.tracker.rel.ResourceVersion {
		w.conflict = &conflict{err, now}
	}
	w.unconfirmed = slices.DeleteFunc(w.unconfirmed, func(other *patch) bool { return other == p })
}

// confirmed takes a patch that has landed. Its precondition means that no earlier one has, or can.
func (w *writes) confirmed() { w.unconfirmed = nil }

// replaced takes the version of the release that our patch has made.
func (w *writes) replaced(old, rel *release.Release) {
	if rel.ResourceVersion != old.ResourceVersion { // a webhook can undo the whole patch
		w.superseded = append(w.superseded, old.ResourceVersion)
	}
}

// supersedes reports whether a patch of ours has replaced this version.
func (w *writes) supersedes(rel *release.Release) bool {
	return slices.Contains(w.superseded, rel.ResourceVersion)
}

// observe takes a version from the watch, and returns the unconfirmed triggers that it shows to have landed.
func (w *writes) observe(rel *release.Release) (landed []*patch) {
	for _, p := range w.unconfirmed {
		if p.shownBy(rel) {
			landed = append(landed, p)
		}
	}
	// The precondition means that none of them can land on a later version.
	w.unconfirmed = slices.DeleteFunc(w.unconfirmed, func(p *patch) bool { return p.on.ResourceVersion != rel.ResourceVersion })
	w.superseded, w.conflict = nil, nil
	return landed
}

// shownBy reports whether the release holds something that only this trigger can
// have written. The time in a stored retry outlasts the tokens, which anybody may replace.
func (p *patch) shownBy(rel *release.Release) bool {
	storesRetry := p.verdict.decision.Row().Repeats.Per == decide.PerStall
	return p.token == rel.Tokens.Requested || p.token == rel.Tokens.Force || storesRetry && p.stored.ShownBy(rel)
}
