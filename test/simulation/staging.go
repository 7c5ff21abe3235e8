package simulation

import (
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/standin"
)

// This file checks each Helm action on a gated release: a bad change reaches
// at most one member of a group, and nothing starts outside a window.

const (
	// reaction is ample time for a watcher in good health to hear of something, and act on it.
	reaction = 8 * time.Second
	// verdictTime is ample time for a bad change to show that it is bad.
	verdictTime = 3 * time.Minute
)

// passage is what has let a change through a release's gate.
type passage struct {
	// editedAt is the last edit of the release's spec or sources.
	editedAt time.Duration
	// admitted is what the release was to get when the watcher last let it through, knowing its sources.
	admitted   string
	admittedAt time.Duration
	// unhealthyAt is the last time that it was seen to be so.
	unhealthyAt time.Duration
	installedAt time.Duration
	approved    content
	approvedAt  time.Duration
	// refusedUpgrade means that the gate has refused an upgrade which Flux had announced.
	refusedUpgrade bool
}

// trial is a member's attempt at a change.
type trial struct {
	by    *helmRelease
	group string
	at    time.Duration
	// asFix means that the member had failed, and so needed no pass.
	asFix bool
}

// hadTime reports whether the watcher has been in good health for long enough to act on what happened at a time.
func (w *World) hadTime(since time.Duration) bool {
	return w.watcher != nil && w.watcher.watch != nil && !w.RefusePatches && w.elapsed > max(since, w.ableAt)+reaction
}

func (w *World) noteInput(r *helmRelease) { r.editedAt = w.elapsed }

func (w *World) noteHealth(r *helmRelease, next *standin.HelmRelease) {
	if r.unhealthy() {
		r.unhealthyAt = w.elapsed
	}
	if r.installedAt == 0 && next.Ready() {
		r.installedAt = w.elapsed
	}
}

// noteAdmission follows a trigger.
func (w *World) noteAdmission(r *helmRelease, decidedAt time.Duration) {
	if wanted, err := w.wanted(r); err == nil && w.hasRead(r, decidedAt) {
		r.admitted, r.admittedAt = wanted.Digest, w.elapsed
	}
}

func (c *reconcile) noteTrial(rendered content) {
	if r := c.r; r.group() != "" {
		for _, change := range slices.Concat(rendered.changesFrom(r.deployed()), rendered.changesFrom(r.tried)) {
			if next := (trial{by: r, group: c.groupOf(r)}); !slices.Contains(c.trials[change], next) {
				c.trials[change] = append(c.trials[change], next)
			}
		}
	}
}

// checkStart judges an install or an upgrade as it starts.
func (c *reconcile) checkStart(rendered content) {
	r := c.r
	c.noteTrial(rendered)
	gated := c.gated(c.read)
	approved := r.approved.Digest == rendered.Digest && r.approved.chart == rendered.chart
	if !c.staged || !gated || r.installedAt == 0 || approved {
		return
	}
	if badImage(rendered.image()) && r.group() != "" {
		c.checkBadChange(rendered)
	}
	c.checkCalendar(rendered)
}

func (c *reconcile) checkBadChange(rendered content) {
	r, image := c.r, rendered.image()
	reached := c.reached[image]
	if slices.ContainsFunc(reached, func(t trial) bool { return t.by.Name == r.Name }) || r.tried.image() == image {
		return
	}
	c.reached[image] = append(reached, trial{r, c.groupOf(r), c.elapsed, c.neededNoPass})
	for _, first := range reached {
		switch now := c.releases[first.by.Name]; {
		case first.group != c.groupOf(r), now != nil && now.group() == "":
			// It is in another group, or a person has taken it out of this one.
		case c.wasUnhealthy() && c.elapsed < first.at+verdictTime:
			c.excuse("a failed member got a bad change as its fix, before the change was known to be bad")
		case c.neededNoPass, first.asFix && c.elapsed < first.at+reaction:
			c.excuse("Flux took a bad change to a member that had failed, and so needed no pass")
		default:
			c.violate("the bad change %s reached %s after %s", image, r.Name, first.by.Name)
		}
	}
}

// wasUnhealthy allows for the time between the watcher's decision and Flux's start.
func (c *reconcile) wasUnhealthy() bool {
	r := c.r
	since := c.elapsed
	if r.admitted == c.values.Digest {
		since = r.admittedAt
	}
	neverRecovered := r.triedInVain && !r.Ready()
	return r.unhealthyAt > 0 && r.unhealthyAt > since-reaction || c.startsUnhealthy || neverRecovered
}

func (c *reconcile) checkCalendar(rendered content) {
	r := c.r
	closedAround := func(at time.Duration) bool {
		return c.calendarAt < at-2*reaction && !c.mayStart(r, at-2*reaction) && !c.mayStart(r, at)
	}
	isRetry := r.triedInVain && rendered.sameValues(r.tried)
	isRevert := r.ranWell[rendered.Digest] // no story lasts a day. The checker judges which of those may pass
	if !closedAround(c.elapsed) || c.wasUnhealthy() || isRetry || isRevert {
		return
	}
	switch admitted := r.admitted == rendered.Digest; {
	case admitted && closedAround(r.admittedAt):
		c.violate("%s was let through outside its window, or during a freeze", r.Name)
	case admitted && c.editWasKnown:
		c.violate("%s was let through in time, and Flux started only after its window had closed", r.Name)
	case !admitted:
		c.violate("Flux started on %s outside its window, or during a freeze, since its gate was open", r.Name)
	}
}

// groupOf returns a release's group, which belongs to its namespace unless that shares it.
func (w *World) groupOf(r *helmRelease) string {
	group := r.group()
	if group == "" || slices.Contains(strings.Split(w.namespaces[r.Namespace][sharedAnnotation], ","), group) {
		return group
	}
	return r.Namespace + "/" + group
}

// members returns the other members of a release's group.
func (w *World) members(r *helmRelease) (members []*helmRelease) {
	for _, name := range w.names() {
		if other := w.releases[name]; other != r && r.group() != "" && w.groupOf(other) == w.groupOf(r) {
			members = append(members, other)
		}
	}
	return members
}

// before reports whether a member comes before another: by wave, which is one digit here, then by namespace and name.
func (r *helmRelease) before(other *helmRelease) bool {
	place := func(r *helmRelease) string {
		if wave := r.Annotations[release.WaveAnnotation]; wave != "" {
			return wave + r.Namespace + "/" + r.Name
		}
		return "1" + r.Namespace + "/" + r.Name
	}
	return place(r) < place(other)
}
