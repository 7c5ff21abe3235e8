package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// planDelay, for each member, lets the events of a large group share a plan, which holds the engine's lock.
const planDelay = 30 * time.Microsecond

// group is a staged rollout: its members, its last plan, and what has been written of that.
type group struct {
	id      release.GroupID
	members map[release.Key]*tracker
	plan    plan.Plan
	// seats has each member's index in the plan's verdicts.
	seats map[release.Key]int
	// readsOthers means that a change of other objects than its members can change the plan.
	readsOthers bool
	// starting means that the watcher has just started, and has yet to read some member.
	starting bool
	// names spells the paths of its changes, and looked has the leaves for whose path a member's values have been searched.
	names  map[change.Leaf]string
	looked map[change.Leaf]bool
	// commits has the one that has brought each leaf, or "".
	commits map[change.Leaf]string
	store   groupStore
}

func (e *Engine) groupFor(id release.GroupID) *group {
	if e.groups[id] == nil {
		e.groups[id] = &group{
			id: id, members: map[release.Key]*tracker{}, names: map[change.Leaf]string{}, looked: map[change.Leaf]bool{}, commits: map[change.Leaf]string{},
		}
	}
	return e.groups[id]
}

// updateMember keeps a release in the group that its settings name, and has that planned.
func (e *Engine) updateMember(t *tracker) {
	id, isMember := t.rel.Group(e.settings.NoCrossNamespaceRefs)
	isMember = isMember && t.watched
	if t.group != nil && (!isMember || t.group.id != id) {
		e.leaveGroup(t)
	}
	if isMember {
		t.group = e.groupFor(id)
		t.group.members[t.rel.Key] = t
		e.queuePlan(t.group, 0)
	}
}

func (e *Engine) leaveGroup(t *tracker) {
	if g := t.group; g != nil {
		delete(g.members, t.rel.Key)
		delete(g.seats, t.rel.Key)
		t.group = nil
		e.queuePlan(g, 0)
	}
}

func (e *Engine) queuePlan(g *group, after time.Duration) {
	task := BackgroundTask{Kind: planGroup, Key: release.Key{Namespace: g.id.Namespace, Name: g.id.Name}}
	e.ports.Queues.Do(task, max(after, time.Duration(len(g.members))*planDelay))
}

// queuePlansThatReadOthers takes news of a Kustomization, or of a release that the watch does not show.
func (e *Engine) queuePlansThatReadOthers() {
	for _, g := range e.groups {
		if g.readsOthers {
			e.queuePlan(g, 0)
		}
	}
}

// seatOf returns how a member stands in the last plan, or nil for a release that is none.
func (e *Engine) seatOf(key release.Key) *schedule.Seat {
	t := e.trackers[key]
	if t == nil || t.group == nil {
		return nil
	}
	g := t.group
	seat := &schedule.Seat{Group: g.id, Unwritable: g.store.unwritable, ForGood: g.store.forGood}
	if i, seated := g.seats[key]; seated {
		seat.Verdict = &g.plan.Verdicts[i]
		seat.Granted = g.store.written.Grants(seat.Verdict)
	}
	return seat
}

// lastingWait returns what a member's trigger waits for, by the last plan. Another hold does not hide that it is stuck, and nor does a debounce.
func (e *Engine) lastingWait(t *tracker) *schedule.Wait {
	own, planned := e.scheduler.WaitOf(t.rel.Key), e.seatOf(t.rel.Key).Wait(&e.settings)
	if own == nil {
		return nil
	}
	planIsStuck := planned != nil && planned.Stuck
	planIsNewer := own.IsOfGroup() && !own.Stuck
	if planIsStuck || planIsNewer {
		return planned
	}
	return own
}

// replan makes the group's next plan, and wakes the members for which that is news.
func (e *Engine) replan(g *group, now time.Time) {
	input := &planInput{Engine: e, group: g}
	members := make([]*plan.Member, 0, len(g.members))
	for _, t := range g.members {
		members = append(members, input.member(t, now))
	}
	before, seats := g.plan, g.seats
	g.plan = plan.Decide(before.Record, plan.Group{
		Members: members, Needs: input.needs, HasLeft: input.hasLeft, Lacks: input.lacks, Started: e.started,
		// Members that flap in turn are never all quiet.
		Parallel: e.settings.RolloutParallel, QuietWait: max(time.Minute, 5*e.settings.Debounce), RevisionWait: e.settings.RevisionWait,
	}, now)
	g.starting = now.Before(e.started.Add(plan.MaxDoubt)) && slices.ContainsFunc(members, func(m *plan.Member) bool { return m.Unread })
	if g.starting {
		g.plan.Spared = nil // a halt is announced once, and would count too few
		g.plan.Next = memory.Earliest(g.plan.Next, e.started.Add(plan.MaxDoubt))
	}
	g.seats, g.readsOthers = make(map[release.Key]int, len(members)), input.polls
	for i := range g.plan.Verdicts {
		g.seats[g.plan.Verdicts[i].Key] = i
	}
	stages := map[decide.Stage]int{}
	for i := range g.plan.Verdicts {
		v, old := &g.plan.Verdicts[i], &plan.Verdict{Member: &plan.Member{}}
		if j, seated := seats[v.Key]; seated {
			old = &before.Verdicts[j]
		}
		m := &g.members[v.Key].memory
		haltsAnew := (before.Spared[v.Key] > 0) != (g.plan.Spared[v.Key] > 0)
		tiesChanged := m.Staging.SetTies(v.Ties)
		if tiesChanged || haltsAnew || isNews(old, v) {
			e.ports.Queues.Reconcile(v.Key, 0)
		}
		e.scheduler.ReleaseChanged(v.Key)
		stages[m.Standing.Stage()]++
		g.readsOthers = g.readsOthers || len(v.Pending) > 0
	}
	e.ports.Metrics.SetRollout(g.id, &schedule.GroupFigures{Members: stages, HaltedBy: slices.Collect(maps.Keys(g.plan.Spared))})
	if input.polls {
		g.plan.Next = memory.Earliest(g.plan.Next, now.Add(schedule.LinkTTL))
	}
	if !g.plan.Next.IsZero() {
		e.queuePlan(g, g.plan.Next.Sub(now))
	}
}

// isNews leaves out whom a member follows, unless it is refused. That changes with each step, and would wake the whole group.
func isNews(old, next *plan.Verdict) bool {
	inLine := func(v *plan.Verdict) bool { return (v.Reason == plan.Follow || v.Reason == plan.Place) && !v.Refused }
	sameWait := old.MemberWait == next.MemberWait || inLine(old) && inLine(next)
	sameChange := slices.Equal(old.Pending, next.Pending) || !next.Go && next.Reason == 0
	getsTurn := next.Go && !old.Go
	return !sameWait || !sameChange || getsTurn
}
