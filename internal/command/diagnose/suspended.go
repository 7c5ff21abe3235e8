package diagnose

import (
	"fmt"

	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// checkSuspended reports a status that a parent Kustomization's health check takes for InProgress.
func checkSuspended(s *subject) {
	rel := s.Rel
	if !rel.Suspended {
		return
	}
	unobserved := rel.Status.ObservedGeneration != rel.Generation
	f := Finding{Code: SuspendedStale, Stuck: true, Commands: []string{s.resume()}}
	const effect = " The release counts as InProgress, so the health check of a parent Kustomization times out. "
	switch {
	case unobserved && atWork(rel, s.Now):
		s.add(Finding{
			Code: SuspendedStale, Summary: "suspended, but its Helm action is still running",
			Detail: "Suspending does not stop an action. Flux finishes it, and then leaves the release alone.",
		})
		return
	case unobserved:
		// A current helm-controller records the generation as soon as it has a worker free.
		f.Stuck = s.longerThan(memory.Latest(s.EditedAt(), rel.Status.Ready.Since), patchGap)
		if f.Stuck {
			f.Stuck = s.fleet(workUnknown).running[rel.Shard] == 0
		}
		f.Summary = fmt.Sprintf("suspended, and Flux has not observed generation %d", rel.Generation)
		f.Detail = "Old versions of helm-controller never do, and nor does one that is down." + effect + "Resuming the release brings its status up to date."
	case rel.Status.Reconciling.True():
		f.Summary = "suspended while it was reconciling, and the status still says so"
		f.Detail = "Flux leaves the Reconciling condition as it was." + effect + "Resume the release, let it become Ready, and then suspend it again if you need to."
	default:
		return
	}
	if owner := rel.AppliedBy; owner != nil {
		f.Detail += fmt.Sprintf(" The Kustomization %s owns it, so suspend may be set in Git; if so, remove it there, or it will come back.", release.NameOf(*owner))
	}
	s.add(f)
}
