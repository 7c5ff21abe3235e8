package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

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
	chartIsComing := rel.Artifact != nil && rel.Artifact.Building && !rel.Suspended
	if standing.Progress == decide.Seen || chartIsComing {
		m.UnsettledSince = o.started.Add(-time.Second)
	}
	m.Asks = o.scheduler.Asks(key) && t.memory.Standing.Progress != decide.Seen && !rel.NeverAttempted()
	m.InLine = wait == nil && standing.Progress != decide.Requested || wait != nil && wait.InLine(rel)
	if commits := o.scheduler.Commits(key); len(commits) > 0 && o.settings.RevisionWait > 0 {
		m.Commits = fmt.Sprint(commits)
	}
	if p := t.writes.mayLand(now); p != nil && p.verdict.decision.RunsHelm(p.verdict.facts) {
		m.Passed, m.Busy = m.Passed.Union(p.verdict.facts.Pending), true
	}
	if len(rel.DependsOn) > 0 && (len(m.Pending) > 0 || m.History.Trial.Open() || m.Invalid) {
		m.Aside = o.isBehindFailure(rel)
	}
	o.noteHealthCheck(rel)
	m.Obstacle = o.obstacleOf(m, rel, wait, now)
	return m
}

// isBehindFailure asks the scheduler, and has the dependencies read that the answer rests on.
func (o *outlook) isBehindFailure(rel *release.Release) bool {
	is, unread := o.scheduler.IsBehindFailure(rel)
	for _, key := range unread {
		o.read(key)
	}
	o.polls = o.polls || !rel.Ready() || is || o.scheduler.HasUnreadyDependency(rel)
	return is
}

// noteHealthCheck adds a member to atGate, if its Kustomization would wait for it.
func (o *outlook) noteHealthCheck(rel *release.Release) {
	if rel.Phase() != release.AtGate || rel.AppliedBy == nil {
		return
	}
	if o.atGate == nil {
		o.atGate = map[release.Key][]gitops.Ref{}
	}
	o.atGate[*rel.AppliedBy] = append(o.atGate[*rel.AppliedBy], plan.Ref(rel.Key))
}

// obstacleOf says why a member cannot get its change, or prove it, until a person acts.
func (o *outlook) obstacleOf(m *plan.Member, rel *release.Release, wait *schedule.Wait, now time.Time) string {
	trial := &m.History.Trial
	switch {
	case rel.Suspended:
		return "is suspended"
	case trial.Open() && m.Soak == release.EndlessSoak:
		return "has a soak that cannot be read"
	case trial.Wait.Stuck && !m.Busy && len(m.Pending) == 0:
		return "cannot soak (" + trial.Wait.String() + ")"
	case m.Busy || trial.Soaking():
	case wait != nil && wait.Refused && (wait.Hold.Row().Shown || wait.Hold == schedule.Record):
		return "waits for " + wait.For
	case m.Invalid:
		return "has values that are missing or invalid"
	case rel.Phase() == release.AwaitingDependency && slices.ContainsFunc(rel.DependsOn, o.isMissing):
		return "waits for a dependency that is missing, or cannot be read"
	case rel.Phase() == release.Obstructed && now.Sub(rel.Status.Ready.Since) > rel.Timeout:
		return "cannot be reconciled by Flux"
	case rel.Phase() == release.Obstructed: // that may pass
		o.polls = true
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
	for _, part := range o.git.Parts(rel, o.view(ref.Key)) {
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
