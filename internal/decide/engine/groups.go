package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/hold"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/decide/rollout"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// group is a staged rollout, and what has been said about it.
type group struct {
	*rollout.Group
	id rollout.ID
	// haltedBy is the failed member that the others have last been told of.
	haltedBy release.Key
	// reportedOn is the member that has had the warning of a halt, and reported the RetryScope of its attempt.
	reportedOn release.Key
	reported   string
}

// join keeps a release in the group that its annotation names. Until its next reconcile, a new member may have a change.
func (e *Engine) join(t *tracker) {
	id, member := rollout.IDOf(t.rel, e.settings.NoCrossNamespaceRefs)
	if member = member && t.watched; t.group != nil && (!member || t.group.id != id) {
		e.leave(t)
	}
	if !member || t.group != nil {
		return
	}
	if e.groups[id] == nil {
		e.groups[id] = &group{Group: rollout.NewGroup(), id: id}
	}
	t.group = e.groups[id]
	t.group.Set(memory.NewMember(t.rel))
	e.ports.Metrics.SetRollout(id, new(t.group.Progress()))
}

func (e *Engine) leave(t *tracker) {
	g := t.group
	if g == nil {
		return
	}
	t.group = nil
	if g.Remove(t.rel.Key); g.Size() > 0 {
		e.groupChanged(g)
		return
	}
	delete(e.groups, g.id)
	e.ports.Metrics.SetRollout(g.id, nil)
}

// updateMember tells a release's group where it stands, and returns when that changes by itself.
func (e *Engine) updateMember(t *tracker, v *verdict) (next time.Time) {
	if t.group == nil {
		return time.Time{}
	}
	member, next := t.memory.Member(v.facts, v.decision, v.now)
	if end := t.writes.doubtEnds(); v.now.Before(end) { // it keeps its place while its patch may have landed
		member.UnderWay, next = true, memory.Earliest(next, end)
	}
	if t.group.Set(member) {
		e.groupChanged(t.group)
	}
	return next
}

// groupChanged queues the members whose turn it may now be. Only the start or
// end of a halt concerns them all, so a rollout's work grows in step with its group.
func (e *Engine) groupChanged(g *group) {
	front := g.Front(e.settings.RolloutParallel)
	for _, m := range front {
		for _, key := range hold.Prerequisites(peers{e}, &e.settings, m.Key) {
			e.ports.Queues.Reconcile(key, 0)
		}
	}
	if failed, _ := g.Halt(); failed != g.haltedBy {
		g.haltedBy, front = failed, g.Front(g.Size())
	}
	for _, m := range slices.Concat(front, g.Broken()) {
		if e.trackers[m.Key].holds.Wait() != nil {
			e.ports.Queues.Reconcile(m.Key, 0)
		}
	}
	progress := g.Progress()
	e.ports.Metrics.SetRollout(g.id, &progress)
	e.reportHalt(g, progress)
}

// reportHalt gives one warning for a halt, once it is known how many it has spared.
func (e *Engine) reportHalt(g *group, progress rollout.Progress) {
	if _, halted := g.Halt(); !halted && len(g.Broken()) == 0 && g.Settled() {
		g.reported = ""
	}
	if progress.Spared == 0 || !g.Settled() {
		return
	}
	rel := e.trackers[progress.HaltedBy].rel
	scope := rel.RetryScope()
	if earlier := e.trackers[g.reportedOn]; g.reported != "" && earlier != nil && earlier.rel.RetryScope() == g.reported {
		if m, _ := g.Member(g.reportedOn); m.Failed { // another member has failed beside it, in the same halt
			return
		}
	}
	g.reported, g.reportedOn = scope, rel.Key
	warning := memory.Warning{Reason: reasonRolloutHalted, Withholds: true, Message: fmt.Sprintf(
		"halted the rollout %s: this release has failed with its current values, which spares %d of its %d members. "+
			"Correct or revert the change, or suspend this release to let the others go on", g.id, progress.Spared, g.Size())}
	if rel.Failed() { // if not, its values are missing or invalid, and nothing in the status tells one such halt from the next
		revision := rel.Status.Latest.Number
		if rel.Status.Failures == 0 {
			revision++ // Flux writes the conditions first, and then the history and the counts
		}
		warning.Once = fmt.Sprintf("halted%s%d", scope, revision)
	}
	e.emitWarning(rel, warning)
}
