package decide

import (
	"cmp"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Facts is all that a decision rests on. Package memory makes them. With
// Remembered and Timing left zero, they describe a release that has been left
// alone for a while.
type Facts struct {
	Release *release.Release
	Watched bool
	Sources source.View
	// Values is the merge under the variant that the release's helm-controller is
	// taken to use, and AllValues that under each. Both are zero until the waits are over.
	Values    values.Result
	AllValues values.Results
	// Retries is how many retries the release may have.
	Retries int
	// DefaultTrigger applies to a release without the trigger annotation.
	DefaultTrigger release.Trigger

	Remembered
	Timing
	Staging
}

// Staging is what is known of the changes of a staged release. It is zero for any other, and while the values are missing.
type Staging struct {
	// Wanted is all that Helm would be given now, and Pending what of that Flux has yet to attempt.
	Wanted, Pending change.Set
	// Reverts means that it leads back to what the release ran with success before its last change, within a day of that.
	Reverts bool
	// Begun means that all of it has been let go, and that Helm has yet to deploy it.
	Begun bool
	// Overtaken means that this was let go while Helm was at work on the change before.
	Overtaken bool
	Approved  bool
	// NewChart means that Flux would take another chart than the release has had.
	NewChart bool
	// LacksPass means that there are new values or a new chart, and no pass for them.
	LacksPass bool
	// AwaitsDependency means that a change has been let go, and that Flux now keeps it waiting for a dependency that is not Ready.
	AwaitsDependency bool
}

// Remembered is what the watcher knows of a release from earlier reconciles. The
// baseline is the sources as of the last reconcile of this generation that ended
// in a landed trigger or found the release up to date.
type Remembered struct {
	// First holds until this process has had one such reconcile of the release.
	First bool
	// ChangedKeys is the keys that differ from the baseline, in any role.
	ChangedKeys source.View
	// Changed means that a valuesFrom key is among them, and AsBefore that the
	// merged values are those of the baseline.
	Changed, AsBefore                bool
	KubeConfigChanged, LookupChanged bool
	// OwnWrite means that all that is new in the values was written by the release's own chart.
	OwnWrite bool
	// Before is the sources as of the baseline, if Changed and they are small. Variant is the merge to go by.
	Before  source.View
	Variant values.Variants
	// ChangedSinceAttempt is the keys that have changed since Flux last attempted the values, or all keys if that is not known.
	ChangedSinceAttempt source.View
	// BaselinePending means that the values of the baseline are not those that Flux last attempted either.
	BaselinePending bool
	// Agreed means that our digest has equalled Flux's in this generation, and no
	// variant of the merge that is still possible disagrees about a fault.
	Agreed bool
	// Sent counts our triggers in each Period.
	Sent [periods]int
	// Requested means that our last trigger was a request, and is not concluded.
	Requested bool
	// Swallowed is the reason of our last force, if no Helm attempt has followed it, or if it was for a lookup and has been undone.
	Swallowed Reason
	// RefusedAtGate means that the gate has refused a reconcile since our last trigger, or may have, so that Flux backs off.
	// StatusIsLeftOver means that the status is left from such a reconcile, and shows no work.
	RefusedAtGate, StatusIsLeftOver bool
	// RefusedWithPass means that Flux has had a pass for all that we know of, and is still refused. So it has another chart or digest than we do.
	RefusedWithPass bool
	// DependencyReady means that the release's dependencies have become Ready
	// since we last triggered it.
	DependencyReady bool
}

// Timing is the state of the release's clocks.
type Timing struct {
	Debouncing bool
	// Unread means that a source has yet to be read.
	Unread bool
	// InGrace means that a source was deleted less than the grace ago.
	InGrace  bool
	RetryDue bool
	// Next is when one of these changes by itself, or zero.
	Next time.Time
}

// Comparison compares the values in the sources with those that Flux last attempted.
func (f *Facts) Comparison() values.Comparison {
	return f.Values.Desired.Compare(f.Release.Status.AttemptedDigest)
}

// Mode returns how hard the release may be pushed.
func (f *Facts) Mode() release.Trigger {
	mode := cmp.Or(f.Release.Policy.Trigger, f.DefaultTrigger, release.TriggerAuto)
	if mode == release.TriggerForce && f.Release.Excess().Unlisted != nil { // what looks like an edit may be none
		return release.TriggerAuto
	}
	return mode
}

// PendingKeys returns the keys whose content a trigger would bring to the release.
func (f *Facts) PendingKeys() source.View {
	neverAttempted := f.Release.Status.AttemptedDigest == "" && f.Release.Version != release.V2beta1
	unattempted := f.Comparison() == values.Different || neverAttempted
	predatesBaseline := !f.Changed || f.BaselinePending
	if unattempted && predatesBaseline {
		return slices.Concat(f.ChangedKeys, f.ChangedSinceAttempt.With(source.Values))
	}
	return f.ChangedKeys
}

// HasNewValues reports whether the sources hold values that Flux has not attempted, or may.
func (f *Facts) HasNewValues() bool {
	comparison := f.Comparison()
	return comparison == values.Different || comparison == values.Incomparable && f.ValuesEdited()
}

// ValuesEdited reports whether an edit since the baseline has changed the merged values, as a comment does not.
func (f *Facts) ValuesEdited() bool { return f.Changed && !f.AsBefore }

// KeepsSomethingBetter reports whether a force would put values that have failed back over the revision that runs in their place.
func (f *Facts) KeepsSomethingBetter() bool {
	return f.Release.RunsSomethingBetter() && !f.HasNewValues()
}

// GaveUp reports whether Flux has twice answered a request without taking up the values.
func (f *Facts) GaveUp() bool {
	phase := f.Release.Phase()
	answered := phase == release.Idle || phase == release.Exhausted
	return f.Sent[PerValues] >= MaxMissed && answered && f.Comparison() == values.Different
}

// OutOfRetries reports whether the last of our retries has failed too.
func (f *Facts) OutOfRetries() bool {
	return f.Retries > 0 && f.Sent[PerStall] >= f.Retries && f.Release.Phase() == release.Exhausted
}
