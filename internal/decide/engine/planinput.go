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

// planInput answers what one plan asks about the members and the objects around them.
type planInput struct {
	*Engine
	group *group
	// polls means that it has asked about something whose changes queue no plan.
	polls bool
	// atGate has the members that keep each Kustomization's health check waiting.
	atGate map[release.Key][]gitops.Ref
}

func (in *planInput) member(t *tracker, now time.Time) *plan.Member {
	rel, key, wait := t.rel, t.rel.Key, in.scheduler.WaitOf(t.rel.Key)
	m := t.memory.Member(rel)
	standing, staleSince := clusterView{in.Engine}.Standing(key)
	m.Unread, m.Restless, m.UnsettledSince = in.unreconciled[key], t.memory.Throttle().Flapping(now), staleSince
	t.memory.Compact()
	chartIsComing := rel.Artifact != nil && rel.Artifact.Building && !rel.Suspended
	if standing.Progress == decide.Seen || chartIsComing {
		m.UnsettledSince = in.started.Add(-time.Second)
	}
	m.Asks = in.scheduler.Asks(key) && t.memory.Standing.Progress != decide.Seen && !rel.NeverAttempted()
	m.InLine = standing.Progress != decide.Requested
	if wait != nil {
		m.InLine = wait.InLine(rel)
	}
	commits := in.scheduler.Commits(key)
	if len(commits) > 0 && in.settings.RevisionWait > 0 {
		m.Commits = fmt.Sprint(commits)
	}
	p := t.writes.mayLand(now)
	if p != nil && p.evaluation.decision.RunsHelm(p.evaluation.facts) {
		m.Passed, m.UnderWay = m.Passed.Union(p.evaluation.facts.Pending), true
	}
	hasChange := len(m.Pending) > 0 || m.History.Trial.Open() || m.Invalid
	if len(rel.DependsOn) > 0 && hasChange {
		m.BehindFailure = in.isBehindFailure(rel)
	}
	in.noteHealthCheck(rel)
	m.Obstacle = in.obstacleOf(m, rel, wait, now)
	return m
}

// isBehindFailure asks the scheduler, and has the dependencies read that the answer rests on.
func (in *planInput) isBehindFailure(rel *release.Release) bool {
	is, unread := in.scheduler.IsBehindFailure(rel)
	for _, key := range unread {
		in.read(key)
	}
	if is || !rel.Ready() || in.scheduler.HasUnreadyDependency(rel) {
		in.polls = true
	}
	return is
}

// noteHealthCheck adds a member to atGate, if its Kustomization would wait for it.
func (in *planInput) noteHealthCheck(rel *release.Release) {
	if rel.Phase() != release.AtGate || rel.AppliedBy == nil {
		return
	}
	if in.atGate == nil {
		in.atGate = map[release.Key][]gitops.Ref{}
	}
	in.atGate[*rel.AppliedBy] = append(in.atGate[*rel.AppliedBy], plan.Ref(rel.Key))
}

// obstacleOf says why a member cannot get its change, or prove it, until a person acts.
func (in *planInput) obstacleOf(m *plan.Member, rel *release.Release, wait *schedule.Wait, now time.Time) string {
	trial := &m.History.Trial
	isRefused := wait != nil && wait.Refused
	switch {
	case rel.Suspended:
		return "is suspended"
	case trial.Open() && m.Soak == release.EndlessSoak:
		return "has a soak that cannot be read"
	case trial.Wait.Stuck && !m.UnderWay && len(m.Pending) == 0:
		return "cannot soak (" + trial.Wait.String() + ")"
	case m.UnderWay || trial.Soaking():
		return ""
	case isRefused && (wait.Hold.Row().Shown || wait.Hold == schedule.Record):
		return "waits for " + wait.For
	case m.Invalid:
		return "has values that are missing or invalid"
	}
	return in.obstacleInFlux(rel, now)
}

// obstacleInFlux says why Flux does not get as far as Helm for a member, if only a person can change that.
func (in *planInput) obstacleInFlux(rel *release.Release, now time.Time) string {
	switch rel.Phase() {
	case release.AwaitingDependency:
		for _, key := range rel.DependsOn {
			dependency, known := in.release(key)
			if known && dependency == nil {
				return "waits for a dependency that is missing, or cannot be read"
			}
		}
	case release.Obstructed:
		if now.Sub(rel.Status.Ready.Since) > rel.Timeout {
			return "cannot be reconciled by Flux"
		}
		in.polls = true // it may pass
	default:
	}
	return ""
}

// read has a release read that the watch does not show.
func (in *planInput) read(key release.Key) {
	in.ports.Queues.Do(BackgroundTask{Kind: fetchRelease, Key: key}, 0)
}

// release returns one that the watch may not show. Known is false until that has been read.
func (in *planInput) release(key release.Key) (rel *release.Release, known bool) {
	rel, fresh := clusterView{in.Engine}.Release(key)
	in.polls = in.polls || in.trackers[key] == nil
	if !fresh {
		in.read(key)
	}
	_, linked := in.links.known[key]
	return rel, fresh || linked
}

// healthCheck is the kind of a Ref that stands for the releases which a Kustomization waits for.
const healthCheck = "health check"

// needs returns a release's dependencies, and the health checks that keep a commit from it. A member of another group also needs the one before it there.
func (in *planInput) needs(ref gitops.Ref) (needs []gitops.Ref) {
	if ref.Kind == healthCheck {
		return slices.SortedFunc(slices.Values(in.atGate[ref.Key]), func(a, b gitops.Ref) int {
			return plan.Compare(in.trackers[a.Key].rel, in.trackers[b.Key].rel)
		})
	}
	rel, _ := clusterView{in.Engine}.Release(ref.Key)
	if rel == nil {
		return nil
	}
	for _, key := range rel.DependsOn[:min(len(rel.DependsOn), schedule.MaxLinks)] {
		needs = append(needs, plan.Ref(key))
	}
	t := in.trackers[ref.Key]
	inOtherGroup := t != nil && t.group != nil && t.group != in.group
	if inOtherGroup && t.group.seats[ref.Key] > 0 {
		needs = append(needs, plan.Ref(t.group.plan.Verdicts[t.group.seats[ref.Key]-1].Key))
	}
	if len(in.atGate) == 0 {
		return needs
	}
	for _, part := range in.git.Parts(rel, in.view(ref.Key)) {
		for _, checking := range in.git.HealthChecksBefore(part) {
			if in.git.Behind(part.Key) {
				needs = append(needs, gitops.Ref{Kind: healthCheck, Key: checking})
			}
		}
	}
	return needs
}

// hasLeft is false for a release that has been created again, which can be read before the watch has made it a member.
func (in *planInput) hasLeft(key release.Key) bool {
	rel, _ := in.release(key)
	if rel == nil || rel.Deleting {
		return false
	}
	id, _ := rel.Group(in.settings.NoCrossNamespaceRefs)
	return id != in.group.id || !rel.Policy.Watched(in.settings.WatchAllReleases)
}

func (in *planInput) lacks(of, other release.Key) (gitops.Awaited, bool) {
	rel := in.trackers[other].rel
	if rel.Suspended {
		return gitops.Awaited{}, false
	}
	return in.git.AwaitedPart(in.scheduler.Commits(of), rel, slices.Concat(in.view(of), in.view(other)))
}
