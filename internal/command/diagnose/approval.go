package diagnose

import (
	"errors"
	"fmt"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Approval is what approving a release's present change would do.
type Approval struct {
	// Token is "" if there is nothing to approve, and Why then says why.
	Token, Why string
	// Unseen means that the user may not read a source, so that the token is the one which the watcher has stored.
	Unseen bool
	// Pending is the change, unless it is Unseen.
	Pending change.Set
	// WaitsFor is what the change waits for now, and StillWaitsFor what it would wait for all the same. Either may be "".
	WaitsFor, StillWaitsFor string
	NotChecked              []string
}

// Approve works out the approval of a release's present change. It fails for a release that takes none.
func Approve(obj *release.Object, view source.View, cluster *Cluster, options Options) (Approval, error) {
	s := examine(obj, view, cluster, options)
	if err := s.takesApproval(); err != nil {
		return Approval{}, err
	}
	if !view.With(source.Values).Complete() || !view.With(source.Lookup).Complete() {
		return s.approveUnseen(), nil
	}
	a := Approval{Token: decide.Approval(s.rel, view), Pending: s.Facts.Pending}
	if s.rel.Gated && s.rel.Artifact == nil && s.notes.Approval != "" && s.notes.Approval != a.Token { // the watcher may see a new chart
		a = s.approveUnseen()
		a.NotChecked = append(a.NotChecked, "its chart, which could not be read")
		return a, nil
	}
	switch state := s.valuesState(); {
	case state == ValuesMissing || state == ValuesBroken:
		return Approval{}, fmt.Errorf("no approval passes values that are %s: %s", state, s.account(SourceMissing, ValuesInvalid))
	case s.rel.NeverAttempted():
		return Approval{Why: "a first install needs no approval"}, nil
	case len(a.Pending) == 0 && !s.Decision.RunsHelm(s.Facts) && a.Token != s.notes.Approval:
		return Approval{Why: "it has no change that waits"}, nil
	}
	if s.wait != nil {
		a.WaitsFor = text.Line(s.wait.Describe())
	}
	if s.Trigger != nil {
		s.Facts.Approved = true
		if wait := s.findHold(); wait != nil {
			a.StillWaitsFor = text.Line(fmt.Sprintf("%s (the hold %s)", wait.Describe(), wait.Hold))
		}
	}
	return a, nil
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

func (s *subject) approveUnseen() Approval {
	a := Approval{Token: s.notes.Approval, Unseen: true}
	for _, r := range s.view {
		if r.Last.Presence == source.Unread && r.Role != source.KubeConfig {
			a.NotChecked = append(a.NotChecked, text.Line(UnreadNote(r)))
		}
	}
	if a.Token == "" {
		a.Why = "the watcher has noted no change that waits, and a source could not be read"
		return a
	}
	a.NotChecked = append(a.NotChecked, "whether a hold that prevents harm keeps the change")
	if wait := schedule.Planned(s.rel, s.cluster.Now); wait != nil {
		a.WaitsFor = text.Line(wait.Describe())
	}
	return a
}
