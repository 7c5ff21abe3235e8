package assess

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Intent is what the watcher does about a release as it stands.
type Intent struct {
	Action string `json:"action"`
	Rule   string `json:"rule"`
	// Hold names what keeps the trigger back, or is "".
	Hold    string `json:"hold"`
	Message string `json:"message"`
}

// ActionUnknown is the Intent's action when the watcher may read more than the user.
const ActionUnknown = "unknown"

// Intent says what the rules and the holds of the watcher itself make of the release.
func (a *Assessment) Intent() Intent {
	d := a.Decision
	intent := Intent{Action: string(d.Action), Rule: string(d.Rule), Message: a.because()}
	switch {
	case !a.Watched() && a.Rel.WatchUnknown() && !a.Rel.Deleting:
		intent.Action, intent.Message = ActionUnknown, "That depends on its Namespace, which could not be read from here."
	case a.Wait != nil:
		intent.Hold = string(a.Wait.Hold)
		intent.Message = text.Line(fmt.Sprintf("It has a trigger to send, and first waits for %s.", a.Wait.Describe()))
		if a.Trigger == nil {
			intent.Action = ActionUnknown
		}
	case d.Action == decide.Wait && a.Facts.InGrace:
		intent.Message = "It waits for a deleted source to come back, for --missing-grace at most."
	case d.Action == decide.Wait:
		intent.Action = ActionUnknown
	case d.Refused != "":
		intent.Message += " It does not force, because a failure would uninstall the release."
	}
	return intent
}

func (a *Assessment) because() string {
	d, facts := a.Decision, a.Facts
	switch {
	case a.Rel.Deleting:
		return "It leaves a release alone that is being deleted."
	case d.Row().UpToDate:
		return a.whyNothing()
	case d.Row().FromDigest && a.Comparison != values.Different:
		return "It requests a reconcile when it starts, in case the values of this Stalled release have changed."
	}
	return cmp.Or(d.Row().Plan(facts), d.Row().Cause(facts, "", ""), "It has nothing to do for now.")
}

func (a *Assessment) whyNothing() string {
	switch {
	case a.Comparison == values.Different:
		return "Flux has work in hand. The watcher requests a reconcile if the values are still not attempted when that ends."
	case a.Comparison != values.Equal:
		return "It triggers when a referenced key changes."
	}
	message := "Flux has attempted the current values. The watcher triggers when they change."
	if !a.Rel.OutOfRetries() {
		return message
	}
	if a.Facts.OutOfRetries() {
		message += fmt.Sprintf(" It has used its retries (%d).", a.Facts.Sent[decide.PerStall])
	}
	touched := *a.Facts
	touched.Changed, touched.AsBefore = true, true
	hasKey := slices.ContainsFunc(a.View.With(source.Values), func(r source.Reading) bool { return r.Last.Presence == source.Found })
	if hasKey && decide.Decide(&touched).Action == decide.Force {
		message += " Even a new comment in a referenced key makes it force one more attempt."
	}
	return message
}
