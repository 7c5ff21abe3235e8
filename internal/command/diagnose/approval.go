package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Approval is what approving a release's present change would do.
type Approval struct {
	// Token is "" if there is nothing to approve, and Why then says why.
	Token, Why string
	// Err says why the release takes no approval. Idle then means that the watcher holds no change of it either.
	Err  error
	Idle bool
	// Unseen means that a source could not be read. SameValues means that Helm is known to have the values already.
	Unseen, SameValues bool
	// Brings names what of the change is not among the values. Recorded is all of its paths, as the record of its group has them.
	Brings, Recorded []string
	// WaitsFor is what the change waits for now, and StillWaitsFor what it would wait for all the same. Either may be "".
	WaitsFor, StillWaitsFor string
	// NotChecked says what could not be shown or checked, and why.
	NotChecked []string
}

// Approve works out the approval of a release's present change.
func Approve(obj *release.Object, view source.View, cluster *Cluster, options Options) Approval {
	s := examine(obj, view, cluster, options)
	if err := s.takesApproval(); err != nil {
		return Approval{Err: err, Idle: !s.suspendedWithChange()}
	}
	a := Approval{Token: cmp.Or(s.token(), s.notes.Approval), SameValues: s.comparison == values.Equal && s.rel.LastAttemptDeployed()}
	for _, r := range s.view {
		if r.Last.Presence == source.Unread && r.Role != source.KubeConfig {
			a.Unseen, a.NotChecked = true, append(a.NotChecked, UnreadNote(r))
		}
	}
	if !a.Unseen && a.Token == "" { // only the chart is unknown, and nothing says that it is new
		a.Token = decide.Approval(s.rel, view)
	}
	waits := s.Decision.RunsHelm(s.Facts) || s.lacksPass() || a.Token == s.notes.Approval
	switch state := s.valuesState(); {
	case a.Token == "":
		a.Why = "the watcher has noted no change that waits, and a source could not be read"
		return a
	case state == ValuesMissing || state == ValuesBroken:
		return Approval{Err: fmt.Errorf("no approval passes values that are %s: %s", state, s.account(SourceMissing, ValuesInvalid))}
	case s.rel.NeverAttempted():
		return Approval{Why: "a first install needs no approval"}
	case !waits:
		return Approval{Why: "it has no change that waits"}
	}
	s.addParts(&a)
	if s.wait != nil {
		a.WaitsFor = text.Line(s.wait.Describe())
	}
	if wait := s.findHold(true); wait != nil {
		a.StillWaitsFor = text.Line(fmt.Sprintf("%s (the hold %s)", wait.Describe(), wait.Hold))
	}
	return a
}

// suspendedWithChange reports whether the watcher would hold a change of the release, were that resumed.
func (s *subject) suspendedWithChange() bool {
	hasChange := s.comparison == values.Different || s.rel.Held
	return s.rel.Suspended && s.watched() && s.rel.Staged() && hasChange
}

func (s *subject) takesApproval() error {
	// A stored token shows that the watcher holds a change, also where this user cannot see the setting for which it does.
	watcherHolds := s.notes.Approval != ""
	switch {
	case s.rel.Deleting:
		return errors.New("it is being deleted")
	case s.rel.Suspended:
		return errors.New("it is suspended, and no approval passes that; resume it first")
	case watcherHolds || s.watched() && s.rel.Staged():
		return nil
	case s.rel.NamespaceUnread() != nil:
		return fmt.Errorf("it has no change that is known to wait, and its Namespace could not be read: %s", WhyUnread(s.rel.NamespaceUnread()))
	case !s.watched():
		return errors.New("it is not watched, so the watcher holds none of its changes")
	}
	return errors.New("it is in no rollout and has no window or freeze, so its changes need no approval")
}

// addParts names what the approval lets through besides the values, and says what of that is not known.
func (s *subject) addParts(a *Approval) {
	for _, r := range s.Facts.ChangedKeys.With(source.Lookup) {
		a.Brings = append(a.Brings, text.Line(change.KeyPath(r.Use)))
	}
	// Only the watcher remembers the spec that the release had before.
	if a.Token == s.notes.Approval {
		for _, part := range s.notes.Brings {
			a.Brings = append(a.Brings, text.Line(part))
		}
		a.Recorded = pathsOf(s.place().Awaited...)
	} else if !s.rel.AttemptedSpec() {
		a.NotChecked = append(a.NotChecked, "which fields of its spec have changed: the watcher has not noted this change")
	}
	a.Brings = slices.Compact(slices.Sorted(slices.Values(a.Brings)))
	switch chart := s.rel.Artifact; {
	case !s.rel.Gated:
	case chart == nil:
		a.NotChecked = append(a.NotChecked, "its chart, which could not be read")
	case !chart.Usable():
		a.NotChecked = append(a.NotChecked, "its chart, which is not built; a new one will need an approval of its own")
	}
}
