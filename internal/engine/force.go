package engine

import (
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/release"
)

// sentForce is a force that no Helm attempt has followed yet.
type sentForce struct {
	reason decide.Reason
	// forLookup means that an also-watch source changed, and toRecover that all it is for is to end a failure.
	forLookup, toRecover bool
	repeated             bool
	// taken means that a reconcile has seen it. An attempt that ends sooner began without it.
	taken bool
	last  release.Status
}

// newForce describes the look's force, which also stands for an earlier one that is unanswered.
func newForce(l *look, earlier *sentForce) *sentForce {
	d := l.decision
	onEveryEdit := d.Reason == decide.Touched && l.rel.Policy.Trigger == release.TriggerForce
	f := &sentForce{
		reason: d.Reason, forLookup: d.Rule == decide.RuleLookup, toRecover: d.Reason != decide.Changed && !onEveryEdit,
		repeated: d.Rule == decide.RuleSwallowed, last: l.rel.Status,
	}
	if earlier != nil && !earlier.repeated && !earlier.toRecover {
		f.reason, f.forLookup, f.toRecover = earlier.reason, f.forLookup || earlier.forLookup, false
	}
	return f
}

// answeredBy takes the release's next status, and reports whether the force has done its work or has none left.
func (f *sentForce) answeredBy(rel *release.Release) bool {
	before := f.last
	f.last = rel.Status
	f.taken = f.taken || !rel.Outstanding() || rel.Status.Handled.Force == rel.Tokens.Force
	return f.taken && attemptBetween(&before, &rel.Status) || f.toRecover && rel.Idle() && rel.Ready()
}

// attemptBetween does not count failures that are merely cleared, as any new spec does.
func attemptBetween(before, after *release.Status) bool {
	failures := func(s *release.Status) [3]int64 { return [3]int64{s.Failures, s.InstallFailures, s.UpgradeFailures} }
	return before.Latest != after.Latest || failures(before) != failures(after) && failures(after) != [3]int64{}
}

// syncForce keeps an unanswered force for a lookup in the state annotation.
// Nothing else could tell the next process that the change is undelivered.
func (t *tracker) syncForce(adopted bool) {
	state, mark := &t.stored.state, t.rel.AttemptMark()
	if adopted && state.ForcedAfter == mark {
		t.progress.force = &sentForce{reason: decide.Changed, forLookup: true, last: t.rel.Status}
	}
	t.progress.observe(t.rel)
	if f := t.progress.force; f != nil && f.forLookup && !f.repeated {
		state.ForcedAfter = mark
	} else if state.ForcedAfter == mark {
		state.ForcedAfter = ""
	}
}
