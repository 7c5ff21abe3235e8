package memory

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/rollout"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// NewMember returns a member of which nothing is known but its status.
func NewMember(rel *release.Release) rollout.Member {
	m := rollout.Member{Key: rel.Key}
	if !rel.Suspended {
		phase := rel.Phase()
		m.Wave, m.Pending, m.Unsettled, m.Broken = rel.Policy.Rollout.Wave, true, true, rel.Failed()
		m.UnderWay = rel.Outstanding() || phase == release.Running && !m.Broken
	}
	return m
}

// Member returns where a member of a rollout stands after a decision. If it is soaking, until is when that ends.
func (m *Release) Member(f *decide.Facts, d decide.Decision, now time.Time) (member rollout.Member, until time.Time) {
	rel := f.Release
	member = NewMember(rel)
	if member.Edits = m.Debounce.edits; !d.HadValues(f) {
		return member, time.Time{}
	}
	blocked := unusable(f.Values)
	member.Unsettled, member.Ready = false, rel.Ready()
	member.Failed, member.Broken = m.Order.failed || blocked, member.Broken || blocked

	// Flux has a change that it has not finished with, whoever asked for that.
	comparison, phase := f.Comparison(), rel.Phase()
	unfinished := m.Delivery.Open() || comparison == values.Different && m.Baseline.answer == awaited
	asked := rel.Outstanding() && (unfinished || comparison == values.Incomparable || rel.ForcePending())
	member.UnderWay = asked || !rel.Failed() && (phase == release.Running || phase == release.Preparing && unfinished)
	// One that Flux keeps waiting, as for a dependency, keeps its place in the line.
	member.Pending = d.RunsHelm(f) || unfinished && !member.UnderWay && !member.Failed

	if soak, since := rel.Policy.Rollout.Soak, rel.Status.Ready.Since; soak > 0 && member.Ready && member.Stage() == rollout.StageDone {
		until = since.Add(soak + time.Second) // the time in the status is cut to the second
		if member.Soaking = now.Before(until); member.Soaking {
			return member, until
		}
	}
	return member, time.Time{}
}
