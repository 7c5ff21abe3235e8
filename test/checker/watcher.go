package checker

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file has the watcher's steps. Each may come late: a member can act on a plan that later events have outdated.

func (w *world) pending(i int) change.Set {
	m := &w.members[i]
	if m.Gone || m.Suspended || m.Wanted == m.Ran {
		return nil
	}
	return w.leaves(i, m.Wanted).Since(m.History.Ran)
}

func (w *world) reverts(i int) bool {
	return w.members[i].History.IsRevert(w.leaves(i, w.members[i].Wanted), now)
}

// heldByWindow asks the real table of holds.
func (w *world) heldByWindow(i int) bool {
	if !w.closed {
		return false
	}
	rel := &release.Release{Policy: release.Policy{Calendar: &release.Calendar{Frozen: true}}}
	rel.Status.AttemptedDigest = "sha256:0"
	facts := &decide.Facts{Release: rel, Staging: decide.Staging{Reverts: w.reverts(i), Approved: w.members[i].Approved}}
	return schedule.Shown(&schedule.Trigger{
		Facts: facts, Now: now, Standing: decide.Standing{Broken: w.members[i].Broken},
		Decision: decide.Decision{Rule: decide.RuleSpec, Action: decide.Request},
	}) != nil
}

func (w *world) unready(i int) bool {
	m := &w.members[i]
	return m.Gone && !m.Left || m.Running || m.Broken && m.History.Crash.Cause == "" || w.shape.Inline && len(w.pending(i)) > 0
}

// behindFailure reports whether a member depends on one that will not be Ready by itself.
func (w *world) behindFailure(i int) bool {
	for d := range members {
		if w.shape.dependsOn(i, d) && w.unready(d) && !w.members[d].Running && (len(w.pending(d)) == 0 || w.memory.Refused[d]) {
			return true
		}
	}
	return false
}

// awaitsDependency reports whether one has to go first. One that waits for this member does not, unless Flux insists.
func (w *world) awaitsDependency(i int) bool {
	for d := range members {
		if w.shape.dependsOn(i, d) && (w.unready(d) || len(w.pending(d)) > 0 && !w.waitsFor(d, i, members)) {
			return true
		}
	}
	return false
}

// waitsFor reports whether a member with a change waits for another in so many steps: by the plan, or through a dependency.
func (w *world) waitsFor(i, other, steps int) bool {
	for next := range members {
		waits := int(w.memory.On[i]) == next+1 || w.shape.dependsOn(i, next) && len(w.pending(next)) > 0
		if waits && steps > 0 && (next == other || w.waitsFor(next, other, steps-1)) {
			return true
		}
	}
	return false
}

// free reports whether a member has a trigger that no hold but the plan's keeps.
func (w *world) free(i int) bool {
	m := &w.members[i]
	return len(w.pending(i)) > 0 && m.History.Next == nil && !m.Running && !w.heldByWindow(i) && !w.awaitsDependency(i)
}

func (w *world) group() plan.Group {
	g := plan.Group{
		Parallel: w.shape.Parallel, Started: settled,
		HasLeft: func(key release.Key) bool { return w.members[indexOf(key)].Left },
		Needs: func(ref gitops.Ref) (needs []gitops.Ref) {
			for _, d := range w.shape.DependsOn[indexOf(ref.Key)] {
				needs = append(needs, plan.Ref(keyOf(d)))
			}
			return needs
		},
	}
	if w.doubting {
		g.Started = now
	}
	for i := range members {
		if !w.members[i].Gone {
			g.Members = append(g.Members, w.planMember(i))
		}
	}
	return g
}

func (w *world) planMember(i int) *plan.Member {
	m := &w.members[i]
	p := &plan.Member{
		Key: keyOf(i), Wave: w.shape.Waves[i], Soak: time.Minute, History: m.History, Pending: w.pending(i), Reverts: w.reverts(i),
		Asks: w.free(i) && !m.Approved, Broken: m.Broken, Unready: w.unready(i), BehindFailure: w.behindFailure(i), PendingUnknown: m.Suspended,
		UnderWay: m.Running || m.History.Next != nil,
	}
	p.InLine, p.OnItsWay = p.Asks || m.History.Next != nil, len(p.Pending) > 0 || m.Running || m.History.Trial.Soaking()
	if m.History.Next != nil {
		p.Passed = m.History.Next.Leaves
	}
	if m.Suspended {
		p.Obstacle = "is suspended"
	}
	return p
}

func (w *world) plan() plan.Plan {
	p := w.decide(w.memory.Record, w.group(), now)
	w.memory = memory{Record: p.Record, Written: w.memory.Written}
	w.memory.Record.EligibleSince = nil
	for _, v := range p.Verdicts {
		i := indexOf(v.Key)
		w.members[i].History.Ties, w.memory.Refused[i] = v.Ties, v.Refused
		if v.Go {
			w.memory.Go[i], w.memory.Urgent[i] = v.Pending, v.Urgent
		}
		if v.On.Kind != "" {
			w.memory.On[i] = uint8(indexOf(v.On.Key)) + 1 //nolint:gosec // below members
		}
	}
	w.movePasses(now, sinceWrite)
	return p
}

// planPromptly plans again if a verdict has changed whom a member waits for, since that can end another's wait for a dependency.
func (w *world) planPromptly() {
	for range members {
		before := w.memory
		if w.plan(); w.memory.On == before.On && w.memory.Refused == before.Refused {
			break
		}
	}
	w.write()
}

func (w *world) write() {
	w.memory.Written = w.memory.Record
	w.movePasses(sinceWrite, longAgo)
}

func (w *world) movePasses(from, to time.Time) {
	for i := range w.members {
		if trial := &w.members[i].History.Trial; trial.PassedAt.Equal(from) {
			trial.PassedAt = to
		}
	}
}

// patchOf returns the pass that the watcher would give a member now, or nil.
func (w *world) patchOf(i int) *change.Next {
	if !w.free(i) {
		return nil
	}
	pending, approved := w.pending(i), w.members[i].Approved
	verdict := &plan.Verdict{
		Member: &plan.Member{Key: keyOf(i), Pending: pending}, Go: slices.Equal(w.memory.Go[i], pending), Urgent: w.memory.Urgent[i],
	}
	if !approved && !w.memory.Written.Grants(verdict) {
		return nil
	}
	return &change.Next{Leaves: pending, Approved: approved, Revert: w.reverts(i)}
}

func (w *world) patch(i int, next *change.Next) {
	m := &w.members[i]
	if w.closed && !m.Broken && !m.Approved && m.Before&m.Wanted.bit() == 0 {
		w.violation = "a change starts outside its window"
	}
	if !m.Broken && !m.Approved {
		w.checkWaves(i)
	}
	m.History.Next, m.InFlight, m.Approved = next, nil, false
}

// crash has another watcher start, from a record.
func (w *world) crash(stored plan.Record) {
	stored.Turns = slices.Clone(stored.Turns)
	for i := range stored.Turns {
		stored.Turns[i].At = longAgo
	}
	if !stored.At.IsZero() {
		stored.At = sinceWrite
	}
	w.memory, w.doubting = memory{Record: stored}, len(stored.Turns) > 0
	w.crashes++
}
