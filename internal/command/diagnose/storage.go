package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const statusDeployed = "deployed"

// Revision is one record in Helm's storage.
type Revision struct {
	Number int
	Status string
	// RolledBackTo is known only for a revision that is newer than Flux's history.
	RolledBackTo int
}

// AsFluxLeftIt reports whether the newest of a release's revisions is the one that its history ends with.
func AsFluxLeftIt(obj *release.Object, revisions []Revision) bool {
	latest := obj.Release().Status.Latest
	if len(revisions) == 0 {
		return obj.Status.StorageNamespace == "" || !latest.Deployed // Flux does not say that it has stored one
	}
	newest := revisions[len(revisions)-1]
	return newest.Number == latest.Number && (newest.Status == statusDeployed || !latest.Deployed)
}

// lookAtStorage finds a helm command that was run behind Flux's back. The HelmRelease shows nothing of it.
func (s *subject) lookAtStorage() look {
	const what = "whether Helm's storage agrees with Flux"
	latest := s.rel.Status.Latest
	resting := s.rel.Phase().AtRest() || s.rel.Suspended && !s.rel.Phase().AtWork()
	if latest.Number == 0 || !resting || s.found(UninstallUnfinished, ReleaseShared) {
		return look{}
	} else if s.obj.Remote() {
		return unread(what, errRemote)
	}
	revisions, err := s.cluster.Trail.Revisions(s.obj)
	if err != nil {
		return unread(what, err)
	} else if AsFluxLeftIt(s.obj, revisions) {
		return look{}
	}
	f := Finding{Code: ChangedByHand, Summary: fmt.Sprintf("Helm's storage does not have revision %d, which Flux deployed", latest.Number)}
	if len(revisions) > 0 {
		newest := revisions[len(revisions)-1]
		f.Summary = fmt.Sprintf("Helm's newest revision is %d (%s), and Flux's history ends with %d", newest.Number, text.Name(newest.Status), latest.Number)
		if newest.RolledBackTo > 0 {
			f.Summary = fmt.Sprintf("it was rolled back to revision %d outside Flux: %s", newest.RolledBackTo, f.Summary)
		}
	}
	f.Detail = "The HelmRelease does not show that, and its status is not about what runs now."
	switch {
	case s.rel.Suspended:
		f.Detail += " It stays so while the release is suspended. Flux undoes it once the release is resumed."
		return found(f)
	case s.rel.Phase() == release.Idle:
		f.Detail += " Flux will undo it at its next reconcile: at its interval" + s.interval() + ", or when the values change."
	default:
		f.Detail += " Flux leaves a Stalled release alone, and will undo it at the next change or request."
	}
	f.Detail += " Suspending the release keeps it as it is. To have Flux's values back now, use flux reconcile helmrelease."
	f.Commands = []string{s.commandOn("flux suspend helmrelease", s.rel.Key)}
	return found(f)
}

// explainMissingTarget says why Flux could not roll back. It uses only revisions in its own
// history, which starts afresh when it takes over from a helm install.
func (s *subject) explainMissingTarget(f *Finding) {
	f.Detail += " It could not roll back, because it found no earlier good revision of its own."
	if s.cluster.Trail == nil || s.obj.Remote() {
		return
	}
	revisions, _ := s.cluster.Trail.Revisions(s.obj) // lookAtStorage notes an error
	i := slices.IndexFunc(revisions, func(r Revision) bool { return r.Status == statusDeployed && r.Number < s.rel.Status.Latest.Number })
	if i < 0 {
		return
	}
	stored, number := s.obj.StoredAs(), strconv.Itoa(revisions[i].Number)
	f.Detail += " Helm has one, revision " + number + ", which is not in Flux's history, as after Flux has adopted a release. helm rollback goes back to it; Helm 4 needs --force-conflicts for that, and Helm 3 has no such flag."
	// The helm command takes one namespace for both, and spells the flags of a connection differently.
	if stored.Namespace == cmp.Or(s.obj.Spec.TargetNamespace, s.rel.Key.Namespace) && len(s.ClusterFlags) == 0 && ValidKey(stored) {
		f.Commands = append(f.Commands, s.command("helm", "rollback", stored.Name, number, "-n", stored.Namespace, "--force-conflicts"))
	}
}

func (s *subject) changedByHand() bool {
	return s.cluster.Trail != nil && len(s.lookAtStorage().findings) > 0
}
