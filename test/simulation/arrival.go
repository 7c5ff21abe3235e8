package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/standin"
)

// This file checks that changes arrive. It goes by the cluster alone: what the
// watcher says of a release can count against it, and never excuses it.

const (
	// maxForces is how often a force may be swallowed or fail with the same values before it is given up.
	maxForces = 2
	// maxRequestsToRecover bounds one release's triggers once all is mended.
	maxRequestsToRecover = 8
	// retryGap is how often the person on call retries a release that has failed for a cause that is now mended.
	retryGap = 4 * time.Minute

	stuckWithWarning = "a change waited for a person, with a Warning"
)

// owing returns the changes that have not reached a release, although nothing in the world stands in their way.
// It is asked once faults have stopped, and before anybody has mended a cause.
func (w *World) owing() (found []Violation) {
	for _, name := range w.names() {
		r := w.releases[name]
		wanted, err := w.wanted(r)
		if err != nil || !w.active(r) || w.Settings.DryRun {
			continue
		}
		pending := r.pendingOf(wanted)
		attempted := wanted.Digest == r.Status.LastAttemptedConfigDigest || w.restless == name && wanted.sameValues(r.tried)
		attempted = attempted && !w.lacksChart(r)
		untried := r.tried.lookup != wanted.lookup && !r.rolledBack() && condition(&r.Status, "Reconciling") == ""
		lost := attempted && w.lacksLookup(r, wanted) && r.wasted[wanted.Digest] < maxForces && (r.Ready() || untried)
		if attempted && !lost || w.mayWait(r, wanted, pending) {
			continue
		}
		switch {
		case w.isStuck(r):
			w.excuse(stuckWithWarning)
		case lost:
			found = append(found, violation("lost change: %s has not been rendered with the final content of its also-watch source", name))
		case w.restless != "":
			found = append(found, w.starved(r, pending))
		default:
			found = append(found, violation("needless wait: %s has not had its final values attempted: %v", name, pending))
		}
	}
	return found
}

// pendingOf lists the changes that a release may be waiting with. Nothing shows which also-watch
// content an upgrade has rendered, so that change counts until the watcher has forced one.
func (r *helmRelease) pendingOf(wanted content) []change {
	deployed := r.deployed()
	if r.lookupOwed && len(r.wasted) == 0 {
		deployed.lookup = ""
	}
	return wanted.changesFrom(deployed)
}

func (w *World) starved(r *helmRelease, pending []change) Violation {
	if w.isStuck(r) {
		return Violation{Kind: stuckWithWarning}
	}
	if slices.Contains(w.dependencies(r), w.releases[w.restless]) {
		return violation("starvation: %s lacks %v while a source of its dependency %s keeps changing", r.Name, pending, w.restless)
	}
	return violation("starvation: %s lacks %v while a source of %s keeps changing", r.Name, pending, w.restless)
}

// lacksLookup reports whether a release is owed a force for its also-watch source. A tool that has
// replaced the watcher's state has taken away the only record of what was rendered.
func (w *World) lacksLookup(r *helmRelease, wanted content) bool {
	return r.lookupOwed && r.deployed().lookup != wanted.lookup && w.mayForce(r, true) && !r.tampered
}

// mayWait reports whether the world gives a release a reason to wait with these changes.
func (w *World) mayWait(r *helmRelease, wanted content, pending []change) bool {
	if w.troubles[r.Name] == NoRights || w.stoppedByDependency(r) || w.followsDependency(r, pending) {
		return true
	}
	if r.approved.Digest == wanted.Digest && r.approved.lookup == wanted.lookup && r.approved.chart == wanted.chart && r.approvedAt > r.editedAt {
		return false
	}
	isFix := r.triedInVain && r.tried.bad() && !wanted.bad() && !r.Ready()
	return w.frozen(r) && !isFix || r.group() != "" && slices.ContainsFunc(pending, func(c change) bool { return w.unproven(r, c) })
}

// unsettled reports whether a release is in a state that can keep it from being Ready.
func (w *World) unsettled(r *helmRelease) bool {
	wanted, err := w.wanted(r)
	return err != nil || !w.active(r) || r.unhealthy() || w.frozen(r) || w.troubles[r.Name] == NoRights ||
		!wanted.sameValues(r.deployed()) || w.lacksChart(r) || r.lookupOwed && len(r.pendingOf(wanted)) > 0 && w.mayForce(r, true)
}

// stoppedByDependency reports whether Flux itself would keep a release waiting. A dependency
// that is not Ready only because the watcher has closed its gate on nothing is no excuse.
func (w *World) stoppedByDependency(r *helmRelease) bool {
	return slices.ContainsFunc(r.Spec.DependsOn, func(ref standin.Dependency) bool {
		d := w.releases[ref.Name]
		inCycle := d != nil && slices.Contains(w.dependencies(d), d)
		return d == nil || inCycle || !d.Ready() && (w.unsettled(d) || w.stoppedByDependency(d))
	})
}

// followsDependency reports whether a release must let a dependency, direct or not, go first.
func (w *World) followsDependency(r *helmRelease, pending []change) bool {
	return w.Settings.DependencyWait > 0 && slices.ContainsFunc(w.dependencies(r), func(d *helmRelease) bool {
		sameChange := slices.ContainsFunc(pending, func(c change) bool { return w.isToGet(d, c) })
		if _, err := w.merge(d.HelmRelease); err != nil && d.Ready() {
			return sameChange // a typo in a source of its own is no concern of its dependents
		}
		unbounded := w.active(d) && (w.Settings.DependencyWait == patientWait || d.group() != "")
		return (w.unsettled(d) || w.stoppedByDependency(d)) && (sameChange || unbounded)
	})
}

// isToGet reports whether a release's values have a change. Where they do not merge, it goes by the text of its sources.
func (w *World) isToGet(r *helmRelease, c change) bool {
	if wanted, err := w.wanted(r); err == nil {
		return wanted.has(c) && (c.value != "" || r.deployed().get(c.key) != "" || r.unhealthy())
	}
	text := string(r.Spec.Values)
	for _, ref := range r.Spec.ValuesFrom {
		if cm := w.sources[ref.Name]; cm != nil {
			text += "\n" + cm.content
		}
	}
	text = strings.NewReplacer(`"`, "", " ", "").Replace(text)
	return c.value == "" || c.key == lookupKey || c.key == chartKey || strings.Contains(text, c.key+":"+c.value)
}

// unproven reports whether a member has tried a change and is not well with it, or one before this one has yet to run it.
// So the first that is to get a new change has no excuse, and members cannot excuse each other in a circle.
func (w *World) unproven(r *helmRelease, c change) bool {
	wellWith := func(o *helmRelease) bool {
		_, err := w.merge(o.HelmRelease)
		return w.releases[o.Name] == o && w.active(o) && o.deployed().has(c) && !o.unhealthy() && err == nil && !w.stoppedByDependency(o)
	}
	for _, trial := range w.trials[c] {
		if (trial.group == w.groupOf(r) || w.groupOf(trial.by) == w.groupOf(r)) && !wellWith(trial.by) {
			return true
		}
	}
	return w.followsRelated(r, c) || slices.ContainsFunc(w.members(r), func(o *helmRelease) bool {
		goesFirst := o.before(r) && !slices.Contains(w.dependencies(o), r) && !w.waitsForFailedOutsider(o)
		return goesFirst && w.isToGet(o, c) && !wellWith(o)
	})
}

func (w *World) waitsForFailedOutsider(r *helmRelease) bool {
	return slices.ContainsFunc(w.dependencies(r), func(d *helmRelease) bool {
		return r.dependsOn(d.Name) && d.stalled() && w.groupOf(d) != w.groupOf(r)
	})
}

// checkClaims judges what the watcher says of the releases of a world at rest.
func (w *World) checkClaims() {
	for _, name := range w.names() {
		r := w.releases[name]
		wanted, err := w.wanted(r)
		if err != nil || !w.active(r) || w.Settings.DryRun || w.restless == name || w.Flux.Version == release.V2beta1 {
			continue
		}
		lacksChange := !wanted.sameValues(r.deployed()) || w.lacksLookup(r, wanted)
		if installed := r.deployed().Digest != ""; w.States[name] == "current" && installed && lacksChange {
			w.violate("%s is called current, and Helm has not deployed its change", name)
		}
	}
}

func (w *World) undelivered(r *helmRelease, wanted content) Violation {
	switch pending := wanted.changesFrom(r.deployed()); {
	case w.restless != "":
		return w.starved(r, pending)
	case wanted.sameValues(r.deployed()):
		return violation("lost change: %s has not been rendered with the final content of its also-watch source", r.Name)
	default:
		return violation("deadlock: %s never gets %v, although every cause is mended", r.Name, pending)
	}
}

// missing returns all that has yet to arrive in a world where every cause is mended. Nothing excuses a release then.
func (w *World) missing() (found []Violation) {
	for _, name := range w.names() {
		r := w.releases[name]
		wanted, err := w.wanted(r)
		if !w.active(r) || w.Settings.DryRun {
			continue
		}
		calm := w.restless != name && !slices.Contains(w.dependencies(r), w.releases[w.restless])
		switch {
		case err != nil:
			found = append(found, violation("deadlock: %s has no values, although every cause is mended: %v", name, err))
		case !wanted.sameValues(r.deployed()) || w.lacksLookup(r, wanted):
			found = append(found, w.undelivered(r, wanted))
		case calm && w.waitsAtGate(r):
			found = append(found, violation("deadlock: %s is left with its gate closed, although every cause is mended", name))
		case calm && !r.Ready():
			found = append(found, violation("deadlock: %s is never Ready again, although every cause is mended", name))
		case calm && w.States[name] != "current" && !r.forceCameToNothing() && !r.tampered:
			found = append(found, violation("%s has all its changes, and is left in the state %q", name, w.States[name]))
		}
	}
	if blocked := w.repository.blocked(); blocked != "" {
		return []Violation{violation("deadlock: the Kustomization %s never applies the commit that mends all", blocked)}
	}
	return found
}

func (w *World) waitsAtGate(r *helmRelease) bool {
	return w.gateClosed(r.HelmRelease) || w.lacksChart(r)
}

// forceCameToNothing reports whether our last force has failed, though the release is Ready, or Flux has swallowed it twice.
func (r *helmRelease) forceCameToNothing() bool {
	return r.unanswered >= maxForces || r.forced && r.triedInVain && r.tried.Digest == r.deployed().Digest
}

// await runs until a check has found nothing for a while, and reports what it last found if the limit passes first.
func (w *World) await(check func() []Violation, calm, limit time.Duration) bool {
	const step = 20 * time.Second
	var last []Violation
	for foundAt, deadline := w.elapsed, w.elapsed+limit; w.elapsed < foundAt+calm && !w.loops(); {
		w.Run(step + w.delay(time.Second)) // the odd time keeps it from falling in step with an interval
		if found := check(); len(found) > 0 {
			if last, foundAt = found, w.elapsed; w.elapsed > deadline {
				w.report(last...)
				return false
			}
		}
	}
	return !w.loops()
}

// awaitRecovery checks that all arrives in a mended world, in bounded time and with few requests, and that the watcher then rests.
func (w *World) awaitRecovery(limit time.Duration) {
	w.notef("all causes are mended")
	before := map[*helmRelease]int{}
	for _, r := range w.releases {
		before[r] = r.requests
	}
	retryAt, mendedAt := time.Duration(0), w.elapsed
	check := func() []Violation {
		if w.elapsed >= retryAt {
			w.retryByHand(mendedAt)
			retryAt = w.elapsed + retryGap
		}
		return w.missing()
	}
	if !w.await(check, time.Minute, limit) || w.restless != "" {
		return
	}
	w.Run(silence) // a soak may still end
	for _, name := range w.names() {
		if r := w.releases[name]; r.requests-before[r] > maxRequestsToRecover {
			w.violate("hot loop: %s needed %d triggers to recover", name, r.requests-before[r])
		}
	}
	writes := w.Patches + w.GroupWrites
	if w.Run(silence); w.Patches+w.GroupWrites > writes {
		w.violate("hot loop: the watcher goes on writing when all has arrived")
	}
}

// retryByHand does what is a person's job: Flux has given up a release that failed with the values that it still has,
// the watcher has had its two forces, or nothing watches it. It does not touch a release whose change has yet to be tried.
func (w *World) retryByHand(mendedAt time.Duration) {
	for _, name := range w.names() {
		r := w.releases[name]
		wanted, _ := w.wanted(r)
		failedWithThese := r.triedInVain && wanted.sameValues(r.tried) || w.staleFailure(r)
		switch token := fmt.Sprint("on-call-", w.nextVersion()); {
		case r.outstanding() || r.reconcile != nil, r.Ready() && w.active(r) && !w.mayStart(r, w.elapsed):
		case failedWithThese && !r.Ready() && w.Flux.Version == release.V2beta1: // it knows no force
			w.Change(name, func(hr *standin.HelmRelease) { hr.Generation++ })
		case failedWithThese && (!r.Ready() || !r.forced && w.Flux.Version != release.V2beta1), w.forcesAreSpent(r, wanted): // a force of their own may have been rolled back
			w.Change(name, Annotate(release.RequestedAt, token, release.ForceAt, token, release.ResetAt, token))
		case !w.active(r) || w.Settings.DryRun:
			w.Reconcile(name)
		}
		if w.elapsed > mendedAt+patience/3 { // by then all has come that needs nobody
			w.approveByHand(r, wanted)
		}
	}
}

// forcesAreSpent reports whether the watcher has forced a release as often as it may, in vain.
func (w *World) forcesAreSpent(r *helmRelease, wanted content) bool {
	return r.wasted[wanted.Digest] >= maxForces && (w.lacksLookup(r, wanted) || r.unanswered >= maxForces) && wanted.sameValues(r.deployed())
}

// staleFailure reports whether an old Flux shows a failure that only a force clears, and that is not the watcher's to clear.
func (w *World) staleFailure(r *helmRelease) bool {
	return w.Flux.Old && r.oldFailure() && condition(&r.Status, "Reconciling") == ""
}

// noteRefusal counts a patch that an admission policy has refused.
func (w *World) noteRefusal() {
	const span, perThreeReleases = 30 * time.Second, 40
	w.refusals = append(slices.DeleteFunc(w.refusals, func(at time.Duration) bool { return at < w.elapsed-span }), w.elapsed)
	if limit := perThreeReleases * max(len(w.releases), 3) / 3; len(w.refusals) > limit {
		w.violate("hot loop: more than %d patches were refused in 30 s", limit)
		w.ran = maxTasks // it would take long to play, and show nothing more
	}
}
