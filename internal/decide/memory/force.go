package memory

import (
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// sentForce is a force that no Helm attempt has followed yet. Flux drops a force
// when its reconcile ends early, so it stays pending until an attempt is seen.
type sentForce struct {
	reason decide.Reason
	// forLookup means that an also-watch source changed, and toRecover that all it is for is to end a failure.
	forLookup, toRecover bool
	repeated             bool
	// taken means that a reconcile has seen it. An attempt that ends sooner began without it.
	taken bool
	last  release.Status
}

// newForce describes a force, which also stands for an earlier one that is unanswered.
func newForce(facts *decide.Facts, d decide.Decision, earlier *sentForce) *sentForce {
	onEveryEdit := d.Reason == decide.Touched && facts.Mode() == release.TriggerForce
	f := &sentForce{
		reason: d.Reason, forLookup: d.Row().Delivers == decide.Lookup, toRecover: d.Reason != decide.Changed && !onEveryEdit,
		repeated: d.Row().Repeats.Per == decide.PerForce, last: facts.Release.Status,
	}
	if earlier != nil && !earlier.repeated && !earlier.toRecover {
		f.reason, f.forLookup, f.toRecover = earlier.reason, f.forLookup || earlier.forLookup, false
	}
	return f
}

// observe takes the release's next status, and reports whether the force has done its work or has none left.
func (f *sentForce) observe(rel *release.Release) (done bool) {
	before := f.last
	f.last = rel.Status
	f.taken = f.taken || !rel.Outstanding() || rel.Status.Handled.Force == rel.Tokens.Force
	attempted := f.taken && attemptBetween(&before, &rel.Status)
	recovered := f.toRecover && rel.AtRest() && rel.Ready()
	return attempted || recovered
}

// attemptBetween does not count failures that are merely cleared, as any new spec does.
func attemptBetween(before, after *release.Status) bool {
	if after.Remediating() { // it stores one revision, and renders nothing
		return after.Latest.Number > before.Latest.Number+1 ||
			after.InstallFailures > before.InstallFailures || after.UpgradeFailures > before.UpgradeFailures
	}
	failures := func(s *release.Status) [3]int64 { return [3]int64{s.Failures, s.InstallFailures, s.UpgradeFailures} }
	return before.Latest != after.Latest || failures(before) != failures(after) && failures(after) != [3]int64{}
}
