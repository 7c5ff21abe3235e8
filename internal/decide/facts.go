package decide

import (
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/values"
)

// Facts is all that a decision rests on. With the History and the Timing left
// zero, it describes a release that has been left alone for a while.
type Facts struct {
	Release *release.Release
	Watched bool
	Values  values.Result
	// Retries is how many retries the release may have, and Retried how many it has had.
	Retries, Retried int

	History
	Timing
}

// History is what the watcher remembers of a release. "Before" is the last
// look at this generation that ended in a landed trigger or in nothing to do.
type History struct {
	// FirstLook holds until the first look that gets as far as that.
	FirstLook bool
	// Changed means that a valuesFrom key differs from before, and AsBefore
	// that the merged values do not.
	Changed, AsBefore                bool
	KubeConfigChanged, LookupChanged bool
	// Agreed means that our digest has equalled Flux's in this generation.
	Agreed bool
	// Unblocked means that we have triggered since the values last became whole.
	Unblocked bool
	// Missed counts the requests sent for these values with the reason Missed.
	Missed int
	// Requested means that our last trigger was a request, and is not concluded.
	Requested bool
	// Swallowed is the reason of our last force, if no Helm attempt has
	// followed it and it has not been repeated.
	Swallowed Reason
	// DependencyReady means that the release's dependencies have become Ready
	// since we last triggered it.
	DependencyReady bool
}

// Timing is the state of the release's clocks.
type Timing struct {
	Debouncing bool
	// Unread means that a source has yet to be read. Values is then not set.
	Unread bool
	// InGrace means that a source was deleted less than the grace ago.
	InGrace  bool
	RetryDue bool
	// Throttled means that the release has used up its triggers for now.
	Throttled bool
	// DependencyBusy means that a dependency has a change of its own to apply first.
	DependencyBusy bool
	// Unsettled means that the status or a request changed a moment ago.
	// helm-controller writes a status in two patches, and starts work before it says so.
	Unsettled bool
	// ReadsOlder means that the sources were read before the status last changed.
	ReadsOlder bool
}

// Comparison compares the values in the sources with those that Flux last attempted.
func (f *Facts) Comparison() values.Comparison {
	return f.Values.Want.Compare(f.Release.Status.AttemptedDigest)
}

// GaveUp reports whether Flux has twice answered a request without taking up the values.
func (f *Facts) GaveUp() bool {
	return f.Missed >= MaxMissed && f.Release.Idle() && f.Comparison() == values.Different
}

// OutOfRetries reports whether the last of our retries has failed too.
func (f *Facts) OutOfRetries() bool {
	return f.Retries > 0 && f.Retried >= f.Retries && f.Release.Exhausted() && f.Release.Idle()
}
