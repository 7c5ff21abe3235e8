package simulation

import (
	"slices"
	"strings"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/test/standin"
)

// triggersPerCause is the most that one edit may cost, retries aside: its own
// trigger, and one more because Flux missed it or needs a force to get over it.
const triggersPerCause = 2

// ledger is what has really happened to one release, whatever the watcher saw of it.
type ledger struct {
	attempts int
	// attemptedAt is when Flux last read the values, and attemptedShared the shared value that it found.
	attemptedAt     time.Duration
	attemptedShared any
	// attemptedNeed is the latest chart that any values which Flux has read were for.
	attemptedNeed int
	// causes counts what may call for a trigger, and triggers those that landed, retries aside.
	causes, triggers int
	// valueEdits and lookupEdits have yet to pay for a force.
	valueEdits, lookupEdits int
	// requested means that a request of ours has landed since our last force.
	requested bool
	// forced means that we have ever forced, and repeatable that the last force was not a repeat.
	forced, repeatable bool
	// unanswered counts our forces since the last that an attempt followed.
	unanswered int
	// blind means that the watcher may have missed a status since our last force.
	blind bool
	// gapped means that the watcher has ever been down or cut off, and tampered that another tool has changed our annotations.
	gapped, tampered bool
	// lostForce is the token of a force whose reply was lost, until the watcher has seen it. If somebody
	// replaces it first, nothing shows that it has landed, and hiddenForces counts that.
	lostForce    string
	hiddenForces int
	// requests counts all our triggers, and wasted our forces since the last also-watch edit, by the values that they met.
	requests int
	wasted   map[string]int
	// ranWell has the digest of each revision that has been deployed.
	ranWell map[string]bool
	// neededByHand is the latest chart that an edit by hand has made its values need.
	neededByHand, needed int

	// usersForce is the token that carries a user's force, and usersForceRan whether Flux has run it.
	usersForce    string
	usersForceRan bool
	// lookupOwed means that an also-watch source has been edited since the watcher first stored a state.
	lookupOwed bool
	// staged means that a trigger of ours with new values has not been answered.
	staged bool
	// edited means that a user has changed the release since, which the watcher may have yet to hear.
	edited bool
	// askedAt is when the running watcher last triggered, unless it has had cause to forget that.
	askedAt time.Duration
	// landedAt is when the running watcher's triggers landed.
	landedAt []time.Duration

	retried int
	// retryFrom is the last retry, or else when this attempt first stalled.
	retryFrom time.Duration
}

func (w *World) noteEdit(r *helmRelease, name string) {
	if r.Refers(source.ConfigMap, name) {
		r.causes++
		r.valueEdits++
		w.noteInput(r)
		w.noteNeed(r, w.sources[name] == nil || w.sources[name].byHand)
	}
	if slices.Contains(strings.Split(r.Annotations[release.AlsoWatchAnnotation], ","), "ConfigMap/"+name) {
		r.causes++
		r.lookupEdits++
		clear(r.wasted)
		// Until there is a state, nobody can tell that the source has changed.
		r.editedAt, r.lookupOwed = w.elapsed, r.lookupOwed || r.Annotations[release.StateAnnotation] != ""
	}
}

// noteNeed notes which chart a release's values need after an edit.
func (w *World) noteNeed(r *helmRelease, byHand bool) {
	if w.git.headChart == 0 {
		return
	}
	values, _ := w.merge(r.HelmRelease)
	if needed := neededChart(values); byHand && needed > r.needed {
		r.neededByHand = max(r.neededByHand, needed)
	}
	r.needed = neededChart(values)
}

func (w *World) noteChange(r *helmRelease, next *standin.HelmRelease) {
	r.askedAt, r.edited = 0, true
	changed := func(key string) bool { return next.Annotations[key] != r.Annotations[key] }
	token := next.Annotations[release.RequestedAt]
	if changed(release.RequestedAt) && r.lostForce != "" {
		r.lostForce, r.hiddenForces = "", r.hiddenForces+1
	}
	if changed(windowAnnotation) || changed(freezeAnnotation) {
		w.calendarAt = w.elapsed
	}
	switch {
	case changed(release.StateAnnotation), changed(release.RequestedAt) && token == "":
		r.tampered = true
		r.causes++
	case changed(release.RequestedAt) && next.Annotations[release.ForceAt] == token:
		r.usersForce, r.usersForceRan = token, false
	}
	if !slices.Equal(next.Spec.ValuesFrom, r.Spec.ValuesFrom) {
		r.noteNewSources()
	}
	if next.Generation != r.Generation {
		if w.gated(next) { // elsewhere Flux acts on a new spec by itself, and no trigger is called for
			r.causes++
		}
	}
	if next.Labels[release.WatchLabel] != r.Labels[release.WatchLabel] {
		r.noteGap()
		r.landedAt = nil
	}
}

// noteNewSources allows for an edit from just before, of which the watcher has yet to hear.
func (r *helmRelease) noteNewSources() {
	r.causes++
	r.valueEdits++
	r.lookupEdits++
}

func (w *World) noteStart() {
	w.refusals = nil // a new process starts its back-off afresh
	for _, r := range w.releases {
		r.landedAt = nil
	}
}

func (w *World) noteGap() {
	w.ableAt = max(w.ableAt, w.elapsed)
	for _, r := range w.releases {
		if r.noteGap(); r.causes == 0 && w.behind(r) { // a watcher that lists before Flux has tried a new spec cannot tell it from an edit
			r.causes++
		}
	}
}

// noteGap allows for a watcher that has forgotten what it has tried. That is no
// excuse for a release with nothing to try.
func (r *helmRelease) noteGap() {
	r.blind, r.gapped, r.askedAt = true, true, 0
	if r.causes > 0 {
		r.causes++
	}
}

func (c *reconcile) noteAttempt() {
	r, read, forced := c.r, c.read, c.model.Forced
	rendered := c.rendered()
	c.notef("flux: Helm runs for %s with %v%s", r.Name, rendered.changesFrom(r.deployed()), map[bool]string{true: ", forced"}[forced])
	c.checkStart(rendered)
	r.attempts++
	r.tried, r.triedInVain, r.noted, c.lastStarted = rendered, false, "", r.Name
	if read.Annotations[release.ForceAt] == r.Annotations[release.ForceAt] && forced {
		r.unanswered = 0
	}
	if forced && read.Annotations[release.ForceAt] == r.usersForce {
		r.usersForceRan = true
	}
}

// noteOutcome follows a reconcile that has run an install or an upgrade.
func (c *reconcile) noteOutcome() {
	r := c.r
	tests := r.Spec.Test
	if r.triedInVain = c.model.Failure != nil || tests.Enable && !tests.IgnoreFailures && r.tried.bad() && !r.Ready(); !r.triedInVain {
		r.ranWell[r.tried.Digest] = true
		return
	}
	if c.failed[r.tried.image()] = true; c.model.Forced && r.forced {
		r.causes++ // a force that has failed may be sent once more
	}
}

func (w *World) noteStatus(r *helmRelease, next *standin.HelmRelease) {
	was, is := &r.Status, &next.Status
	r.noteHistory(is.History)
	r.staged = r.staged && r.outstanding()
	w.noteHealth(r, next)
	if condition(is, "Ready") == "True" || was.LastAttemptedGeneration != is.LastAttemptedGeneration ||
		was.LastAttemptedConfigDigest != is.LastAttemptedConfigDigest || was.LastAttemptedRevision != is.LastAttemptedRevision {
		r.retried, r.retryFrom, r.harm.escalated = 0, 0, false
	}
	if condition(is, "Stalled") == "True" && r.retryFrom == 0 {
		r.retryFrom = w.elapsed
	}
	// A wait for a dependency or for values may be cut short by one request.
	if now := readyReason(is); now != readyReason(was) && now == "ValuesError" {
		r.causes++
	}
	if now := readyReason(is); now != readyReason(was) && now == "HealthCheckCanceled" { // whoever did that
		r.causes++
	}
	if next.Ready() && !r.Ready() {
		for _, dependent := range w.releases {
			if dependent.dependsOn(r.Name) {
				dependent.causes++
			}
		}
	}
}

func (r *helmRelease) dependsOn(name string) bool {
	for _, ref := range r.Spec.DependsOn {
		if ref.Name == name {
			return true
		}
	}
	return false
}

// dependencies returns all that a release depends on, directly or not, and that exists.
func (w *World) dependencies(r *helmRelease) (found []*helmRelease) {
	for todo := []*helmRelease{r}; len(todo) > 0; todo = todo[1:] {
		for _, ref := range todo[0].Spec.DependsOn {
			if d := w.releases[ref.Name]; d != nil && !slices.Contains(found, d) {
				found, todo = append(found, d), append(todo, d)
			}
		}
	}
	return found
}

func condition(s *standin.Status, conditionType string) string {
	if c := apimeta.FindStatusCondition(s.Conditions, conditionType); c != nil {
		return string(c.Status)
	}
	return ""
}

func readyReason(s *standin.Status) string {
	if c := apimeta.FindStatusCondition(s.Conditions, "Ready"); c != nil {
		return c.Reason
	}
	return ""
}
