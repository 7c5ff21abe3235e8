package engine

import (
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const (
	// maxUnconfirmed bounds the patches of unknown fate that are remembered for one release.
	maxUnconfirmed = 8
	// afterConflict is how long the watch gets to bring the version that a patch has conflicted with.
	afterConflict = 200 * time.Millisecond
	// The wait after a patch that has failed doubles between these.
	firstBackOff, lastBackOff = 100 * time.Millisecond, 15 * time.Second
	// afterRefusal is the least wait after a patch that the API server has refused. That takes a person to mend.
	afterRefusal = time.Second
)

func nextBackOff(last time.Duration) time.Duration {
	return min(max(2*last, firstBackOff), lastBackOff)
}

// writes keeps our own patches of one release in step with its watch.
type writes struct {
	// unconfirmed holds the triggers that are under way, or that failed and may have landed all the same.
	unconfirmed []*patch
	// superseded holds the resourceVersions that our patches have replaced, which the watch may have yet to bring.
	superseded []string
	// conflict is the last, until the watch brings a version.
	conflict *conflict
	// backOff is the last wait after any other error, and retryAt its end.
	backOff time.Duration
	retryAt time.Time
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
	if len(w.unconfirmed) == maxUnconfirmed {
		drop := 0
		if w.conflict != nil { // one of the first may be what the later ones have conflicted with
			drop = maxUnconfirmed - 1
		}
		w.unconfirmed = slices.Delete(w.unconfirmed, drop, drop+1)
	}
	w.unconfirmed = append(w.unconfirmed, p)
}

// unconfirmedExpiry returns when a trigger of unknown fate can be taken not to have landed, or zero if there is none.
func (w *writes) unconfirmedExpiry() time.Time {
	if len(w.unconfirmed) == 0 {
		return time.Time{}
	}
	return w.unconfirmed[len(w.unconfirmed)-1].evaluation.now.Add(plan.MaxDoubt)
}

// mayLand returns the last trigger of unknown fate, or nil.
func (w *writes) mayLand(now time.Time) *patch {
	if !now.Before(w.unconfirmedExpiry()) {
		return nil
	}
	return w.unconfirmed[len(w.unconfirmed)-1]
}

// failed takes a patch that has returned an error. Whatever wakes the release, the next one waits for a back-off.
func (w *writes) failed(p *patch, err error, now time.Time) {
	conflicts := apierrors.IsConflict(err)
	refused := apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsRequestEntityTooLargeError(err)
	if conflicts || refused {
		w.unconfirmed = slices.DeleteFunc(w.unconfirmed, func(other *patch) bool { return other == p }) // it has certainly not landed
	} else {
		p.tracker.memory.Stored().MayHaveWritten(p.changes)
	}
	switch {
	case !conflicts:
		w.backOff = nextBackOff(w.backOff)
		if refused {
			w.backOff = max(w.backOff, afterRefusal)
		}
		w.retryAt = now.Add(w.backOff)
	case p.on.ResourceVersion == p.tracker.rel.ResourceVersion:
		w.conflict = &conflict{err, now}
	}
}

// nextChange returns when a back-off or a doubt ends, or zero.
func (w *writes) nextChange(now time.Time) (next time.Time) {
	for _, at := range []time.Time{w.retryAt, w.unconfirmedExpiry()} {
		if now.Before(at) {
			next = memory.Earliest(next, at)
		}
	}
	return next
}

// confirmed takes a patch that has landed. Its precondition means that no earlier one has, or can.
func (w *writes) confirmed() { w.unconfirmed, w.backOff, w.retryAt = nil, 0, time.Time{} }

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
	storesRetry := p.evaluation.decision.Row().Repeats.Per == decide.PerStall
	hasToken := p.token == rel.Tokens.Requested || p.token == rel.Tokens.Force
	return hasToken || storesRetry && p.stored.ShownBy(rel)
}
