package diagnose

import (
	"cmp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// ArrivalState says whether a release has the values that are now in its sources.
type ArrivalState string

// The states of an Arrival.
const (
	Delivered ArrivalState = "delivered"
	Waiting   ArrivalState = "waiting"
	// Failed means that it has failed with them, or cannot get them.
	Failed ArrivalState = "failed"
	// Unknowable means that no wait would tell, as for a user who may not read a source.
	Unknowable ArrivalState = "unknown"
)

// Arrival is what wait says about one release. Its JSON is a promised interface.
type Arrival struct {
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
	State     ArrivalState `json:"state"`
	Message   string       `json:"message"`
	// Recheck says that it waits for something that no watch will tell of.
	Recheck bool `json:"-"`
	// Doubt is how long a failure must stand before it counts, since it rests on a note that may be about an earlier change.
	Doubt time.Duration `json:"-"`
}

// The watcher renews its note after the debounce, for which the commands must assume the default, and then needs a moment to write it.
const usualDebounce, noteLag = 2 * time.Second, 3 * time.Second

// Arrive judges one release. A failure counts only if it is one with the current values, and nothing is going to follow it.
func Arrive(obj *release.Object, view source.View, cluster *Cluster, options Options) Arrival {
	s := examine(obj, view, cluster, options)
	state, message, recheck := s.confirm(s.arrival())
	chartMayChange := s.rel.HasNewChart() || s.rel.Artifact != nil && !s.rel.Artifact.Usable()
	recheck = recheck || state == Waiting && chartMayChange
	return Arrival{Namespace: obj.Metadata.Namespace, Name: obj.Metadata.Name, State: state, Message: text.Line(message), Recheck: recheck, Doubt: s.doubt()}
}

// heldForGood reports whether only a person can end the release's wait.
func (s *subject) heldForGood() bool { return s.wait != nil && (s.wait.Refused || s.wait.Stuck) }

// doubt returns the Doubt of the release's Arrival. A note with the token of the present change is beyond doubt.
func (s *subject) doubt() time.Duration {
	if !s.heldForGood() || s.wait.Hold.Row().Shown {
		return 0
	}
	if s.notes.Approval != "" && s.notes.Approval == s.token() {
		return 0
	}
	return s.rel.Policy.DebounceOr(usualDebounce) + noteLag
}

func (s *subject) arrival() (ArrivalState, string) {
	switch state := s.valuesState(); {
	case state == ValuesMissing || state == ValuesBroken:
		return Failed, s.account(SourceMissing, ValuesInvalid)
	case state == ValuesUnknown && s.readFailed():
		return Waiting, "a source could not be read just now"
	case state == ValuesUnknown && s.heldForGood():
		return Failed, s.heldAccount()
	case state == ValuesUnknown && s.wait != nil:
		return Waiting, s.heldAccount()
	case state == ValuesUnknown && s.found(Held):
		return Waiting, s.account(Held)
	case state == ValuesUnknown && (!s.valuesRead || !s.neverAttempted()):
		return Unknowable, "not checked: " + strings.Join(s.unreadNotes(), "; ")
	case s.delivered():
		return Delivered, "Ready with the current values"
	case s.rel.Suspended:
		return Failed, "it is suspended, and is not Ready with the current values"
	}
	return s.prospect()
}

// delivered reports whether the release is Ready, and Flux's history shows the current values as deployed.
func (s *subject) delivered() bool {
	rel, status := s.rel, &s.rel.Status
	if s.comparison != values.Equal || !status.Ready.True() {
		return false
	} else if !rel.Suspended {
		return s.progress == decide.Deployed && rel.Phase() == release.Idle
	}
	// Suspending is an edit of the spec, which Flux never attempts and which changes nothing that is deployed.
	onlySuspended := rel.Generation-rel.AttemptedGeneration() <= 1 && !rel.ForcePending()
	return onlySuspended && status.Latest.Deployed && !status.Helm.OfOtherAttempt && !status.Helm.FailedSince
}

// prospect judges a release that has usable values, and is not Ready with them.
func (s *subject) prospect() (ArrivalState, string) {
	phase := s.rel.Phase()
	final := phase.Final() // a limited number of retries is waited out
	failedForGood := s.progress == decide.Failed && final && !s.Decision.Triggers()
	switch {
	case s.heldForGood():
		return Failed, s.heldAccount()
	case s.found(UninstallUnfinished):
		return Failed, s.account(UninstallUnfinished)
	case phase == release.Stalled:
		return Failed, s.account(NotReady)
	case failedForGood && s.rel.Status.Ready.True():
		return Failed, cmp.Or(s.soakFailure(), "it is Ready, but its last upgrade has failed")
	case failedForGood && !s.found(StaleStatus):
		return Failed, "it has failed with the current values: " + s.account(RetriesExhausted, NotReady)
	case phase == release.Running:
		return Waiting, "Flux is running a Helm action"
	case s.wait != nil:
		return Waiting, s.heldAccount()
	case s.found(Held):
		return Waiting, s.account(Held)
	case s.comparison == values.Different && final && s.watched():
		return Waiting, "Flux has not attempted the current values"
	case s.found(ValuesNotApplied, DependencyNotReady, StaleStatus, NotReady):
		return Waiting, s.account(DependencyNotReady, ValuesNotApplied, StaleStatus, NotReady)
	}
	return Waiting, "Flux is reconciling"
}

// readFailed reports whether a source is unread for a cause that may pass.
func (s *subject) readFailed() bool {
	return slices.ContainsFunc(s.view, func(r source.Reading) bool { return r.Err != nil && !apierrors.IsForbidden(r.Err) })
}

// account returns the first finding with one of the codes, in a line.
func (s *subject) account(codes ...Code) string {
	i := slices.IndexFunc(s.findings, func(f Finding) bool { return slices.Contains(codes, f.Code) })
	switch {
	case i < 0:
		return "Ready says " + text.Name(s.rel.Status.Ready.Reason)
	case s.findings[i].FluxMessage == "":
		return s.findings[i].Summary
	}
	return s.findings[i].Summary + ": " + s.findings[i].FluxMessage
}
