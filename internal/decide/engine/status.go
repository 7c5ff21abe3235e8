package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// This file puts a group's plan into the status of its RolloutGroup.

// These bound its size: the changes, the paths of one, and the releases that all the steps name.
const maxChanges, maxPaths, maxStepNames = 32, 20, 8000

func (e *Engine) statusOf(g *group) (status api.Status) {
	stages, stuck := map[decide.Stage]int{}, false
	for i := range g.plan.Verdicts {
		key := g.plan.Verdicts[i].Key
		t := g.members[key]
		if t == nil { // it has left since the plan
			continue
		}
		verdict := e.verdictOf(t)
		n := len(status.Members)
		if n == 0 || status.Members[n-1].Verdict != verdict {
			status.Members = append(status.Members, api.Members{Verdict: verdict})
		}
		last := &status.Members[len(status.Members)-1]
		last.Releases = append(last.Releases, key.String())
		stuck = stuck || verdict.Stuck
		stages[t.memory.Standing.Stage()]++
	}
	status.Counts = api.Counts{
		Members: len(g.members), Pending: stages[decide.StagePending], UnderWay: stages[decide.StageUnderWay],
		Soaking: stages[decide.StageSoaking], Failed: stages[decide.StageFailed], Done: stages[decide.StageDone],
	}
	var halting []string
	for _, key := range slices.SortedFunc(maps.Keys(g.plan.Spared), release.CompareKeys) {
		halting = append(halting, strings.TrimPrefix(key.String(), g.id.Namespace+"/"))
	}
	status.HaltedBy = text.List(halting)
	status.Changes, status.MoreChanges = g.changes()
	trying := status.Counts.UnderWay+status.Counts.Soaking > 0 // an install is tried too, but is not among the changes
	switch {
	case len(halting) > 0:
		status.Phase = api.Halted
	case stuck:
		status.Phase = api.Stuck
	case len(status.Changes) > 0 || trying:
		status.Phase = api.Progressing
	default:
		status.Phase = api.Idle
	}
	return status
}

func (e *Engine) verdictOf(t *tracker) api.Verdict {
	rel := t.rel
	verdict := api.Verdict{Wave: rel.Policy.Rollout.Wave, Stage: string(t.memory.Standing.Stage()), Gate: rel.GateExtent()}
	switch {
	case rel.Suspended:
		verdict.Stage = "suspended"
	case t.memory.Standing.Unusable && t.memory.Standing.Progress != decide.Blocked && e.view(rel.Key).Failed():
		verdict.Stage = "unknown"
	}
	wait := e.lastingWait(t)
	if wait == nil {
		return verdict
	}
	verdict.Hold, verdict.For, verdict.Stuck = string(wait.Hold), wait.For, wait.Stuck
	if wait.On.Kind == release.Kind {
		verdict.On = wait.On.Key.String()
	}
	if wait.Hold.Row().Planned {
		verdict.Until = wait.Until.UTC()
	}
	return verdict
}

// shownChange is leaves that are shown as one change, with the progress of each member that has a part in it, by its index in the verdicts.
type shownChange struct {
	api.Change
	leaves change.Set
	parts  map[int]api.Progress
}

// changes returns what some member has yet to get, is trying, or has failed with. The halted ones come first.
func (g *group) changes() (changes []api.Change, more int) {
	var all []*shownChange
	byTitle := map[string][]*shownChange{}
	for _, f := range g.leavesByProgress() {
		// One commit may give each member other values.
		title := cmp.Or(f.Commit, strings.Join(g.pathsOf(f.leaves), "\n"))
		if i := slices.IndexFunc(byTitle[title], f.agreesWith); i >= 0 {
			same := byTitle[title][i]
			same.leaves = same.leaves.Union(f.leaves)
			maps.Copy(same.parts, f.parts)
		} else {
			all, byTitle[title] = append(all, f), append(byTitle[title], f)
		}
	}
	for _, f := range all {
		g.describe(f)
	}
	slices.SortStableFunc(all, func(a, b *shownChange) int {
		return cmp.Or(cmp.Compare(b.HaltedBy, a.HaltedBy), slices.Compare(a.Paths, b.Paths))
	})
	names := 0
	for _, f := range all {
		if len(changes) > 0 && (len(changes) == maxChanges || names+len(f.parts) > maxStepNames) {
			break
		}
		changes, names = append(changes, f.Change), names+len(f.parts)
	}
	return changes, len(all) - len(changes)
}

func (f *shownChange) agreesWith(other *shownChange) bool {
	for i, progress := range f.parts {
		theirs, has := other.parts[i]
		if has && theirs != progress {
			return false
		}
	}
	return true
}

// openLeaves returns those of the changes.
func (g *group) openLeaves() map[change.Leaf]bool {
	open := map[change.Leaf]bool{}
	for i := range g.plan.Verdicts {
		for _, l := range openOf(g.plan.Verdicts[i].Member) {
			open[l] = true
		}
	}
	return open
}

// forgetClosed drops the commits and the names of the changes that have ended.
func (g *group) forgetClosed() {
	if g.starting {
		return
	}
	open := g.openLeaves()
	maps.DeleteFunc(g.commits, func(l change.Leaf, _ string) bool { return !open[l] })
	if len(open) == 0 || len(g.names)+len(g.looked) > 4*len(open)+maxPaths {
		clear(g.names)
		clear(g.looked)
	}
}

// openOf leaves out a revert that Helm has deployed. Its pods are still watched, but it skips the soak.
func openOf(m *plan.Member) change.Set {
	trial := &m.History.Trial
	deployedRevert := trial.Revert && trial.Soaking()
	if trial.Open() && !deployedRevert {
		return m.Pending.Union(trial.Leaves)
	}
	return m.Pending
}

// leavesByProgress puts the leaves together that one commit has brought, and that every member has come equally far with.
func (g *group) leavesByProgress() (all []*shownChange) {
	open := g.openLeaves()
	// A step is a member's part in a leaf, after those of the members before it. Leaves with equal parts share theirs.
	type step struct {
		member int
		api.Progress
		earlier *step
	}
	last := map[change.Leaf]*step{}
	for i := range g.plan.Verdicts {
		shared := map[step]*step{}
		for l, progress := range partsOf(&g.plan.Verdicts[i], open) {
			next := step{i, progress, last[l]}
			if shared[next] == nil {
				shared[next] = &next
			}
			last[l] = shared[next]
		}
	}
	type identity struct {
		last   *step
		commit string
	}
	known := map[identity]*shownChange{}
	for _, l := range slices.Sorted(maps.Keys(last)) {
		id := identity{last[l], g.commits[l]}
		if known[id] == nil {
			known[id] = &shownChange{Change: api.Change{Commit: id.commit}, parts: map[int]api.Progress{}}
			for s := id.last; s != nil; s = s.earlier {
				known[id].parts[s.member] = s.Progress
			}
			all = append(all, known[id])
		}
		known[id].leaves = append(known[id].leaves, l)
	}
	return all
}

// partsOf returns what a member has made of each open leaf.
func partsOf(v *plan.Verdict, open map[change.Leaf]bool) map[change.Leaf]api.Progress {
	parts := map[change.Leaf]api.Progress{}
	set := func(leaves change.Set, progress api.Progress) {
		for _, l := range leaves {
			if open[l] {
				parts[l] = progress
			}
		}
	}
	for _, bar := range v.History.Bars {
		if bar.End == change.Failed {
			set(bar.Leaves, api.Progress{State: api.StepFailed, Message: "it has moved on to other values since"})
		} else {
			set(bar.Leaves, api.Progress{State: api.StepSuperseded, Message: "it gave the change up before the end of its soak"})
		}
	}
	if trial := &v.History.Trial; trial.Failed {
		set(trial.Found, api.Progress{State: api.StepFailed, Message: "this may not have changed: the watcher has seen it with nothing else, so all that it has counts"})
	}
	set(v.History.Trial.Leaves, progressOf(v.Member))
	set(v.Pending, api.Progress{State: api.StepWaiting, Since: v.PendingSince.UTC().Truncate(time.Second)})
	set(v.Passed, api.Progress{State: api.StepUpgrading})
	return parts
}

func progressOf(m *plan.Member) api.Progress {
	const noProof = "that is no proof for the others"
	trial := &m.History.Trial
	switch {
	case !trial.Open() && trial.NoProof:
		return api.Progress{State: api.StepRunning, Message: noProof}
	case !trial.Open() && trial.TimeOnly:
		return api.Progress{State: api.StepProved, TimeOnly: true, Message: "its soak was time only: the watcher has seen no pod"}
	case !trial.Open():
		return api.Progress{State: api.StepProved}
	case trial.Wait.Cause != "":
		return api.Progress{State: api.StepRunning, Message: "its soak waits: " + trial.Wait.String()}
	case trial.Soaking():
		progress := api.Progress{State: api.StepSoaking, Since: trial.Since.Truncate(time.Second), TimeOnly: m.SoakIsTimeOnly}
		if m.Soak != release.EndlessSoak {
			progress.Until = trial.SoakEnd(m.Soak).Truncate(time.Second)
		}
		if trial.NoProof {
			progress.Message = noProof + ": it was approved"
		} else if m.SoakIsTimeOnly {
			progress.Message = "time only: it has no pods that the watcher can see"
		}
		return progress
	case trial.Failed && m.History.Crash.Cause != "":
		return api.Progress{State: api.StepFailed, Message: "in its soak: " + m.History.Crash.Cause}
	case trial.Failed && !m.UnderWay:
		return api.Progress{State: api.StepFailed}
	case trial.Deployed && !m.UnderWay:
		return api.Progress{State: api.StepRunning, Message: "its soak begins when it is Ready and not suspended"}
	}
	return api.Progress{State: api.StepUpgrading}
}

// describe fills in the paths and the steps.
func (g *group) describe(f *shownChange) {
	f.Paths = g.pathsOf(f.leaves)
	for _, i := range slices.Sorted(maps.Keys(f.parts)) {
		v, progress := &g.plan.Verdicts[i], f.parts[i]
		// Members that wait are one step, from the first of their times.
		n := len(f.Steps)
		waits := progress.State == api.StepWaiting
		lastWaits := n > 0 && f.Steps[n-1].State == api.StepWaiting
		lastIsSame := n > 0 && f.Steps[n-1].Progress == progress
		joinsLast := lastIsSame || waits && lastWaits
		if !joinsLast {
			f.Steps = append(f.Steps, api.Step{Progress: progress})
		}
		last := &f.Steps[len(f.Steps)-1]
		last.Releases = append(last.Releases, v.Key.String())
		// It may be halted for another part of what it is to get. One with no tie is halted for all of that.
		isBarred := func(t change.Tie) bool { return t.End != 0 && f.leaves.Has(t.Mine) }
		hasTie := slices.ContainsFunc(v.Ties, func(t change.Tie) bool { return t.End != 0 })
		concernsChange := !hasTie || slices.ContainsFunc(v.Ties, isBarred)
		if waits && v.Reason == plan.Halt && concernsChange {
			f.HaltedBy = cmp.Or(f.HaltedBy, v.On.Key.String())
		}
	}
}

// pathsOf names each path once, and counts those that it leaves out.
func (g *group) pathsOf(leaves change.Set) []string {
	paths, unnamed := []string{}, map[change.Leaf]bool{}
	for _, l := range leaves {
		switch name := g.names[l.Path()]; name {
		case hiddenPath:
		case "":
			unnamed[l.Path()] = true
		default:
			paths = append(paths, name)
		}
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if more := len(unnamed) + max(len(paths)-maxPaths, 0); more > 0 {
		paths = append(paths[:min(len(paths), maxPaths)], fmt.Sprintf("(%d not named)", more))
	}
	return paths
}
