package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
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
	// listens means that news of other objects than its members can change the plan.
	listens bool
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

// queueListeners takes news of a Kustomization, or of a release that the watch does not show.
func (e *Engine) queueListeners() {
	for _, g := range e.groups {
		if g.listens {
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
	if own != nil && (planned != nil && planned.Stuck || own.IsOfGroup() && !own.Stuck) {
		return planned
	}
	return own
}

// replan makes the group's next plan, and wakes the members for which that is news.
func (e *Engine) replan(g *group, now time.Time) {
	look := &outlook{Engine: e, group: g}
	members := make([]*plan.Member, 0, len(g.members))
	for _, t := range g.members {
		members = append(members, look.member(t, now))
	}
	before, seats := g.plan, g.seats
	g.plan = plan.Decide(before.Record, plan.Group{
		Members: members, Needs: look.needs, HasLeft: look.hasLeft, Lacks: look.lacks, Started: e.started,
		// Members that flap in turn are never all quiet.
		Parallel: e.settings.RolloutParallel, QuietWait: max(time.Minute, 5*e.settings.Debounce), RevisionWait: e.settings.RevisionWait,
	}, now)
	g.starting = now.Before(e.started.Add(plan.MaxDoubt)) && slices.ContainsFunc(members, func(m *plan.Member) bool { return m.Unread })
	if g.starting {
		g.plan.Spared = nil // a halt is announced once, and would count too few
		g.plan.Next = memory.Earliest(g.plan.Next, e.started.Add(plan.MaxDoubt))
	}
	g.seats, g.listens = make(map[release.Key]int, len(members)), look.polls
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
		if m.Staging.SetTies(v.Ties) || haltsAnew || isNews(old, v) {
			e.ports.Queues.Reconcile(v.Key, 0)
		}
		e.scheduler.ReleaseChanged(v.Key)
		stages[m.Standing.Stage()]++
		g.listens = g.listens || len(v.Pending) > 0
	}
	e.ports.Metrics.SetRollout(g.id, &schedule.Figures{Members: stages, HaltedBy: slices.Collect(maps.Keys(g.plan.Spared))})
	if look.polls {
		g.plan.Next = memory.Earliest(g.plan.Next, now.Add(schedule.LinkTTL))
	}
	if !g.plan.Next.IsZero() {
		e.queuePlan(g, g.plan.Next.Sub(now))
	}
}

// isNews leaves out whom a member follows, unless it is refused. That changes with each step, and would wake the whole group.
func isNews(old, next *plan.Verdict) bool {
	inLine := func(v *plan.Verdict) bool { return (v.Reason == plan.Follow || v.Reason == plan.Place) && !v.Refused }
	sameWait := old.Wait == next.Wait || inLine(old) && inLine(next)
	sameChange := slices.Equal(old.Pending, next.Pending) || !next.Go && next.Reason == 0
	return !sameWait || !sameChange || next.Go && !old.Go || old.Proved != next.Proved && !inLine(next)
}

// outlook is what one plan asks about the world.
type outlook struct {
	*Engine
	group *group
	// polls means that it has asked about something whose changes queue no plan.
	polls bool
	// atGate has the members that keep each Kustomization's health check waiting.
	atGate map[release.Key][]gitops.Ref
}

func (o *outlook) member(t *tracker, now time.Time) *plan.Member {
	rel, key, wait := t.rel, t.rel.Key, o.scheduler.WaitOf(t.rel.Key)
	m := t.memory.Member(rel)
	standing, staleSince := peers{o.Engine}.Standing(key)
	m.Unread, m.Restless, m.UnsettledSince = o.unreconciled[key], t.memory.Throttle().Flapping(now), staleSince
	t.memory.Compact()
	if chartIsComing := rel.Artifact != nil && rel.Artifact.Building; standing.Progress == decide.Seen || chartIsComing && !rel.Suspended {
		m.UnsettledSince = o.started.Add(-time.Second)
	}
	m.Asks = o.scheduler.Asks(key) && t.memory.Standing.Progress != decide.Seen && !rel.NeverAttempted()
	m.InLine = wait == nil && standing.Progress != decide.Requested || wait != nil && wait.InLine()
	if commits := o.scheduler.Commits(key); len(commits) > 0 && o.settings.RevisionWait > 0 {
		m.Commits = fmt.Sprint(commits)
	}
	if p := t.writes.mayLand(now); p != nil && p.verdict.decision.RunsHelm(p.verdict.facts) {
		m.Passed, m.Busy = m.Passed.Union(p.verdict.facts.Pending), true
	}
	if len(rel.DependsOn) > 0 && (len(m.Pending) > 0 || m.History.Trial.Open() || m.Invalid) {
		var unread []release.Key
		m.Aside, unread = o.scheduler.IsBehindFailure(rel)
		for _, key := range unread {
			o.read(key)
		}
		o.polls = o.polls || !rel.Ready() || m.Aside || o.scheduler.HasUnreadyDependency(rel)
	}
	if rel.Phase() == release.AtGate && rel.AppliedBy != nil {
		if o.atGate == nil {
			o.atGate = map[release.Key][]gitops.Ref{}
		}
		o.atGate[*rel.AppliedBy] = append(o.atGate[*rel.AppliedBy], plan.Ref(key))
	}
	m.Obstacle = o.obstacleOf(m, rel, wait)
	return m
}

// obstacleOf says why a member cannot get its change, or prove it, until a person acts.
func (o *outlook) obstacleOf(m *plan.Member, rel *release.Release, wait *schedule.Wait) string {
	trial := &m.History.Trial
	switch {
	case rel.Suspended:
		return "is suspended"
	case trial.Open() && m.Soak == release.EndlessSoak:
		return "has a soak that cannot be read"
	case m.Busy || trial.Soaking():
	case wait != nil && wait.Refused && (wait.Hold.Row().Shown || wait.Hold == schedule.Record):
		return "waits for " + wait.For
	case m.Invalid:
		return "has values that are missing or invalid"
	case rel.Phase() == release.AwaitingDependency && slices.ContainsFunc(rel.DependsOn, o.isMissing):
		return "waits for a dependency that is missing, or cannot be read"
	case rel.Phase() == release.Obstructed && rel.Status.Ready.Reason != release.ReasonValuesError:
		return "cannot be reconciled by Flux"
	}
	return ""
}

// read has a release read that the watch does not show.
func (o *outlook) read(key release.Key) {
	o.ports.Queues.Do(BackgroundTask{Kind: fetchRelease, Key: key}, 0)
}

// release returns one that the watch may not show. Known is false until that has been read.
func (o *outlook) release(key release.Key) (rel *release.Release, known bool) {
	rel, fresh := peers{o.Engine}.Release(key)
	if o.polls = o.polls || o.trackers[key] == nil; !fresh {
		o.read(key)
	}
	_, linked := o.links.known[key]
	return rel, fresh || linked
}

func (o *outlook) isMissing(key release.Key) bool {
	rel, known := o.release(key)
	return known && rel == nil
}

// healthCheck is the kind of a Ref that stands for the releases which a Kustomization waits for.
const healthCheck = "health check"

// needs returns a release's dependencies, and the health checks that keep a commit from it. A member of another group also needs the one before it there.
func (o *outlook) needs(ref gitops.Ref) (needs []gitops.Ref) {
	if ref.Kind == healthCheck {
		return slices.SortedFunc(slices.Values(o.atGate[ref.Key]), func(a, b gitops.Ref) int {
			return plan.Compare(o.trackers[a.Key].rel, o.trackers[b.Key].rel)
		})
	}
	rel, _ := peers{o.Engine}.Release(ref.Key)
	if rel == nil {
		return nil
	}
	for _, key := range rel.DependsOn[:min(len(rel.DependsOn), schedule.MaxLinks)] {
		needs = append(needs, plan.Ref(key))
	}
	if t := o.trackers[ref.Key]; t != nil && t.group != nil && t.group != o.group && t.group.seats[ref.Key] > 0 {
		needs = append(needs, plan.Ref(t.group.plan.Verdicts[t.group.seats[ref.Key]-1].Key))
	}
	if len(o.atGate) == 0 {
		return needs
	}
	for _, part := range gitops.PartsOf(rel, o.view(ref.Key)) {
		for _, checking := range o.git.HealthChecksBefore(part) {
			if o.git.Behind(part.Key) {
				needs = append(needs, gitops.Ref{Kind: healthCheck, Key: checking})
			}
		}
	}
	return needs
}

// hasLeft is false for a release that has been created again, which can be read before the watch has made it a member.
func (o *outlook) hasLeft(key release.Key) bool {
	rel, _ := o.release(key)
	if rel == nil || rel.Deleting {
		return false
	}
	id, _ := rel.Group(o.settings.NoCrossNamespaceRefs)
	return id != o.group.id || !rel.Policy.Watched(o.settings.WatchAllReleases)
}

func (o *outlook) lacks(of, other release.Key) (gitops.Awaited, bool) {
	rel := o.trackers[other].rel
	if rel.Suspended {
		return gitops.Awaited{}, false
	}
	return o.git.AwaitedPart(o.scheduler.Commits(of), rel, slices.Concat(o.view(of), o.view(other)))
}
