package diagnose

import (
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/decide/hold"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// holdDetails says why each hold exists, and how it ends.
var holdDetails = map[hold.Name]string{
	hold.FailedDependency: "The same change is likely to break this release too. Correct or revert it, and it goes down the chain in order; " +
		"or suspend the dependency to let this release go ahead.",
	hold.Revision:      "The rest of the commit may change the chart, which the new values may need. The wait ends after --revision-wait at most.",
	hold.Dependency:    "It has a change of its own to apply first. The wait ends after --dependency-wait at most.",
	hold.Action:        "A request now could cancel it, and Flux would take that for a failure. The wait ends with its timeout at most.",
	hold.Halted:        "Correct or revert the change; or suspend that release, or take it out of the group, to let the others go on.",
	hold.Turn:          "A change goes to one member first, and then wave by wave.",
	hold.GroupRevision: "A rollout starts once its commit has reached every member. The wait ends after --revision-wait at most.",
	hold.FluxBusy:      "A request now would make Flux run it twice.",
}

// findHold asks the watcher's own holds, as if nothing had been held before.
func (s *subject) findHold() *hold.Wait {
	if !s.Decision.Triggers() || s.cluster.Peers == nil {
		return nil
	}
	wait, _ := new(hold.Record).Admit(&hold.Trigger{
		Facts: s.Facts, Decision: s.Decision, Settings: &s.Settings, Cluster: s.cluster.Peers, Now: s.cluster.Now,
	})
	return wait
}

// checkHeld names the hold, and takes back the advice that would break it.
func (s *subject) checkHeld() {
	if s.wait == nil {
		return
	}
	for i := range s.findings {
		f := &s.findings[i]
		if f.Code == ValuesNotApplied { // the watcher will deliver them
			f.Stuck, f.Summary, f.Detail = false, "Flux has not attempted the current values", s.valuesOrigin()
		}
		f.Commands = slices.DeleteFunc(f.Commands, func(command string) bool { return strings.HasPrefix(command, "flux reconcile helmrelease ") })
	}
	f := Finding{
		Code: Held, Summary: "the watcher holds its trigger, waiting for " + s.wait.For,
		Detail: holdDetails[s.wait.Hold] + " A reconcile by hand, or Flux's own interval" + s.interval() + ", does not wait.",
	}
	if s.rel.Gated && s.rel.Held {
		f.Detail = holdDetails[s.wait.Hold] + " Its rollout gate is closed, so Flux says DependencyNotReady meanwhile."
	}
	switch on := s.wait.On; on.Kind {
	case release.Kind:
		f.Commands = []string{s.commandOn("values-watcher explain", on.Key)}
	case gitops.KindKustomization:
		f.Commands = []string{s.commandOn("flux get kustomizations", on.Key)}
	case gitops.KindChart:
		f.Commands = []string{s.commandOn("flux get sources chart", on.Key)}
	}
	s.add(f)
}
