package diagnose

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const statusDeployed = "deployed"

// RevisionMetadata is one record in Helm's storage.
type RevisionMetadata struct {
	Number int
	Status string
	// RolledBackTo is known only for a revision that is newer than Flux's history.
	RolledBackTo int
}

// AsFluxLeftIt reports whether the newest of a release's revisions is the one that its history ends with.
func AsFluxLeftIt(obj *release.HelmRelease, revisions []RevisionMetadata) bool {
	latest := obj.Release().Status.Latest
	if len(revisions) == 0 {
		return obj.Status.StorageNamespace == "" || !latest.Deployed // Flux does not say that it has stored one
	}
	newest := revisions[len(revisions)-1]
	return newest.Number == latest.Number && (newest.Status == statusDeployed || !latest.Deployed)
}

// ErrMoving means that Flux was at work on a release between two reads that have to agree.
var ErrMoving = errors.New("the release has changed meanwhile")

const errRemote text.OutOfReach = "the release is on another cluster (spec.kubeConfig)"

// judgeStorage asks whether Helm's newest revision is Flux's. The HelmRelease shows nothing of a helm command that was run behind Flux's back.
func judgeStorage(s *subject) LinkResult {
	const what = "whether Helm's storage agrees with Flux"
	latest := s.Rel.Status.Latest
	resting := s.Rel.Phase().AtRest() || s.Rel.Suspended && !s.Rel.Phase().AtWork()
	switch {
	case s.Object.Remote():
		return s.unseen(what, errRemote)
	case latest.Number == 0 || !resting || s.found(UninstallUnfinished, ReleaseShared):
		return s.unseen(what, text.OutOfReach("Flux has not come to rest with a revision of its own"))
	}
	revisions, err := s.cluster.Revisions(s.Object)
	switch {
	case err != nil:
		return s.unseen(what, err)
	case !AsFluxLeftIt(s.Object, revisions):
		for i := range s.findings { // Flux's history no longer tells what runs
			s.findings[i].Detail = strings.Replace(s.findings[i].Detail, s.leftRunning, "", 1)
		}
		return s.wrong(changedByHand(s, revisions))
	case len(revisions) == 0:
		return s.unseen(what, text.OutOfReach("it has no revision of the release, and Flux names none"))
	}
	return right(fmt.Sprintf("its newest revision is Flux's, %d", latest.Number))
}

func changedByHand(s *subject, revisions []RevisionMetadata) Finding {
	latest := s.Rel.Status.Latest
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
	case len(revisions) == 0 && !s.Rel.Suspended:
		f.Detail += " Flux installs it again at its next reconcile. To keep it away, suspend the release."
		f.Commands = []string{s.reconcile()}
		return f
	case s.Rel.Suspended:
		f.Detail += " It stays so while the release is suspended. Flux undoes it once the release is resumed."
		return f
	case s.Rel.Phase() == release.Idle:
		f.Detail += " Flux will undo it at its next reconcile: at its interval" + s.interval() + ", or when the values change."
	default:
		f.Detail += " Flux leaves a Stalled release alone, and will undo it at the next change or request."
	}
	f.Detail += " Suspending the release keeps it as it is. To have Flux's values back now, use flux reconcile helmrelease."
	f.Commands = []string{s.CommandOn("flux suspend helmrelease", s.Rel.Key)}
	return f
}

// checkRollbackTarget finds the revision that Flux could not roll back to. It uses only those in its own
// history, which starts afresh when it takes over from a helm install.
func checkRollbackTarget(s *subject) {
	at := slices.IndexFunc(s.findings, func(f Finding) bool { return f.Code == RetriesExhausted })
	if at < 0 || s.Rel.Status.Stalled.Reason != release.ReasonMissingRollbackTarget || s.Object.Remote() {
		return
	}
	f := &s.findings[at]
	revisions, _ := s.cluster.Revisions(s.Object) // judgeStorage tells of an error
	i := slices.IndexFunc(revisions, func(r RevisionMetadata) bool {
		return r.Status == statusDeployed && r.Number < s.Rel.Status.Latest.Number
	})
	if i < 0 {
		return
	}
	stored, number := s.Object.StoredAs(), strconv.Itoa(revisions[i].Number)
	f.Detail += " Helm has one, revision " + number + ", which is not in Flux's history, as after Flux has adopted a release. helm rollback goes back to it; Helm 4 needs --force-conflicts for that, and Helm 3 has no such flag."
	// The helm command takes one namespace for both, and spells the flags of a connection differently.
	if stored.Namespace == s.Object.TargetNamespace() && len(s.ClusterFlags) == 0 && release.ValidKey(stored) {
		f.Commands = append(f.Commands, s.Command("helm", "rollback", stored.Name, number, "-n", stored.Namespace, "--force-conflicts"))
	}
}
