package approve

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Consent is what approving a release's present change would do.
type Consent struct {
	// Token is "" if there is nothing to approve, and Why then says why.
	Token, Why string
	// Err says why the release takes no approval. NothingHeld then means that the watcher holds no change of it either.
	Err         error
	NothingHeld bool
	// Unseen means that a source could not be read. SameValues means that Helm is known to have the values already.
	Unseen, SameValues bool
	// Brings names what of the change is not among the values. Recorded is all of its paths, as the record of its group has them.
	Brings, Recorded []string
	// WaitsFor is what the change waits for now, and StillWaitsFor what it would wait for all the same. Either may be "".
	WaitsFor, StillWaitsFor string
	// NotChecked says what could not be shown or checked, and why.
	NotChecked []string
}

// consentTo works out the approval of a release's present change. Unusable says why Flux cannot use its values, or is nil.
func consentTo(s *assess.Assessment, unusable error) Consent {
	if err := takesApproval(s); err != nil {
		return Consent{Err: err, NothingHeld: !suspendedWithChange(s)}
	}
	a := Consent{Token: cmp.Or(s.Token(), s.Notes.Approval), SameValues: s.Comparison == values.Equal && s.Rel.LastAttemptDeployed()}
	for _, r := range s.View {
		if r.Last.Presence == source.Unread && r.Role != source.KubeConfig {
			a.Unseen, a.NotChecked = true, append(a.NotChecked, assess.UnreadNote(r))
		}
	}
	if !a.Unseen && a.Token == "" { // only the chart is unknown, and nothing says that it is new
		a.Token = decide.Approval(s.Rel, s.View)
	}
	waits := s.Decision.RunsHelm(s.Facts) || s.LacksPass() || a.Token == s.Notes.Approval
	switch {
	case a.Token == "":
		a.Why = "the watcher has noted no change that waits, and a source could not be read"
		return a
	case unusable != nil:
		return Consent{Err: fmt.Errorf("no approval passes %w", unusable)}
	case s.Rel.NeverAttempted():
		return Consent{Why: "a first install needs no approval"}
	case !waits:
		return Consent{Why: "it has no change that waits"}
	}
	addParts(s, &a)
	if s.Wait != nil {
		a.WaitsFor = text.Line(s.Wait.Describe())
	}
	if wait := s.FindHold(true); wait != nil {
		a.StillWaitsFor = text.Line(fmt.Sprintf("%s (the hold %s)", wait.Describe(), wait.Hold))
	}
	return a
}

// suspendedWithChange reports whether the watcher would hold a change of the release, were that resumed.
func suspendedWithChange(s *assess.Assessment) bool {
	hasChange := s.Comparison == values.Different || s.Rel.Held
	wouldHold := s.Watched() && s.Rel.Staged()
	return s.Rel.Suspended && wouldHold && hasChange
}

func takesApproval(s *assess.Assessment) error {
	// A stored token shows that the watcher holds a change, also where this user cannot see the setting for which it does.
	watcherHolds := s.Notes.Approval != ""
	switch {
	case s.Rel.Deleting:
		return errors.New("it is being deleted")
	case s.Rel.Suspended:
		return errors.New("it is suspended, and no approval passes that; resume it first")
	case watcherHolds || s.Watched() && s.Rel.Staged():
		return nil
	case s.Rel.NamespaceUnread() != nil:
		return fmt.Errorf("it has no change that is known to wait, and its Namespace could not be read: %s", text.WhyUnread(s.Rel.NamespaceUnread()))
	case !s.Watched():
		return errors.New("it is not watched, so the watcher holds none of its changes")
	}
	return errors.New("it is in no rollout and has no window or freeze, so its changes need no approval")
}

// addParts names what the approval lets through besides the values, and says what of that is not known.
func addParts(s *assess.Assessment, a *Consent) {
	for _, r := range s.Facts.ChangedKeys.With(source.Lookup) {
		a.Brings = append(a.Brings, text.Line(change.KeyPath(r.Use)))
	}
	// Only the watcher remembers the spec that the release had before.
	if a.Token == s.Notes.Approval {
		for _, part := range s.Notes.Brings {
			a.Brings = append(a.Brings, text.Line(part))
		}
		a.Recorded = api.PathsOf(s.Place().Awaited...)
	} else if !s.Rel.AttemptedSpec() {
		a.NotChecked = append(a.NotChecked, "which fields of its spec have changed: the watcher has not noted this change")
	}
	a.Brings = slices.Compact(slices.Sorted(slices.Values(a.Brings)))
	chart := s.Rel.Artifact
	switch {
	case !s.Rel.Gated:
	case chart == nil:
		a.NotChecked = append(a.NotChecked, "its chart, which could not be read")
	case !chart.Usable():
		a.NotChecked = append(a.NotChecked, "its chart, which is not built; a new one will need an approval of its own")
	}
}
