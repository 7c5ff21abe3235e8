package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// The findings in this file are about Helm's own record of a release.

const statusUninstalling = "uninstalling"

var rollbackTarget = regexp.MustCompile(`^Helm rollback to previous release \S+\.v(\d+) `)

// checkUninstalling reports a record that no action of Flux's can get past.
func checkUninstalling(s *subject) {
	rel, key := s.Rel, s.Object.StoredAs()
	if rel.Status.Ready.True() || rel.Status.Step == release.StepUninstall && rel.Phase() == release.Running {
		return
	}
	found := strings.Contains(s.Ready().Message, "with status '"+statusUninstalling+"'")
	storageCanTell := rel.Phase() != release.Running && !s.Object.Remote() && !s.NeverAttempted()
	if !found && storageCanTell {
		revision, err := s.cluster.Uninstalling(key)
		found = revision >= max(rel.Status.Latest.Number, 1) // Flux may have cleared its history
		if !found {
			s.skipUnless(err, "whether Helm has left it half uninstalled")
		}
	}
	if !found {
		return
	}
	f := Finding{
		Code: UninstallUnfinished, Stuck: true, Summary: "Helm's newest record of it has the status " + statusUninstalling,
		Detail: "Unless an uninstall is running now, one has stopped half way, as when a pre-delete hook times out. No request, force or reset gets Flux past that. " +
			"To finish it, run on the release's cluster: helm uninstall " + text.Name(key.Name) + " -n " + text.Name(key.Namespace) + " --no-hooks. " +
			"Warning: that deletes all the release's objects, its volume claims too unless the chart keeps them, and skips its hooks, such as a last backup. " +
			"After that, the command below has Flux install it afresh.",
	}
	if s.Rel.CanForce() && !s.Rel.Suspended {
		f.Commands = []string{s.force()}
	}
	s.add(f)
}

// checkTwins reports other HelmReleases that manage the same Helm release.
func checkTwins(s *subject) {
	name := s.Object.HelmName()
	var twins []string
	fighting := false
	for _, other := range s.fleet("whether a HelmRelease in another namespace has the same Helm release").byHelmName[name] {
		if other.Key() != s.Rel.Key && slices.Equal(other.Release().KubeConfig, s.Rel.KubeConfig) {
			twins, fighting = append(twins, release.NameOf(other.Key())), fighting || !other.Spec.Suspend
		}
	}
	if len(twins) == 0 {
		return
	}
	s.add(Finding{
		Code: ReleaseShared, Stuck: fighting,
		Summary: fmt.Sprintf("%s has the same Helm release, %s in the namespace %s", text.List(twins), text.Name(name.Name), text.Name(name.Namespace)),
		Detail: "Unless it is suspended, each overwrites what the other has deployed. Deleting one, or changing its releaseName, can uninstall the release of both: " +
			"suspend the one that is to go, and then delete it.",
	})
}

// checkUndone reports a failed upgrade that Ready does not show.
func checkUndone(s *subject) {
	if !s.Rel.Undone() || !s.Rel.Status.Ready.True() {
		return
	}
	f := Finding{
		Code: UpgradeUndone, Stuck: s.Rel.AtRest() && s.Comparison != values.Different && !s.Decision.Triggers(),
		Summary: fmt.Sprintf("Ready, but its last upgrade has failed, and revision %d has what was deployed before it", s.Rel.Status.Latest.Number),
		Detail: "That upgrade had the same chart and values, as with a force or a new post-renderer, so Flux sees nothing more to do. " +
			"Only its UpgradeFailed event says why. Correct the cause; if that leaves the spec and the values as they are, force one more attempt.",
		Commands: []string{s.events()},
	}
	s.offerForce(&f)
	s.add(f)
}

// checkPreserved reports keys that upgrade.preserveValues keeps deployed.
func checkPreserved(s *subject) {
	history := s.Object.Status.History
	deployedDiffers := len(history) > 0 && s.Rel.Status.Latest.Deployed && s.Values.Desired.Compare(history[0].ConfigDigest) == values.Different
	if !s.Object.Spec.Upgrade.PreserveValues || !deployedDiffers {
		return
	}
	deployed, notes := s.cluster.Deployed(s.Object)
	for _, note := range notes {
		s.skip(note)
	}
	var kept []string
	if deployed != nil {
		for _, change := range values.Changes(deployed, trace(s), s.quoter.ShowSecrets) {
			if change.To == nil && !strings.HasSuffix(change.Path, "]") && !strings.Contains(change.Path, "].") { // a list is replaced whole
				kept = append(kept, text.Name(change.Path))
			}
		}
	} else if s.Comparison == values.Equal && s.Rel.Status.Ready.True() && s.Rel.AtRest() {
		kept = []string{"a key"}
	}
	if len(kept) > 0 {
		s.add(Finding{
			Code: ValuesPreserved, Summary: "upgrade.preserveValues keeps " + text.List(kept) + " deployed, which the values no longer have",
			Detail: "What is deployed then never equals the values, so Flux upgrades at every interval" + s.interval() + ". Remove preserveValues, or put the key back.",
		})
	}
}

func trace(s *subject) *values.Tree {
	tree := new(values.Tracer).Trace(s.Rel, s.View, values.VariantOf(s.Rel, s.View))
	if tree != nil {
		return tree.Knowing(s.cluster.Substituted(s.Object, s.View))
	}
	return tree
}

// whatRuns says what a failed attempt has left in the cluster, or returns "".
func whatRuns(s *subject, failure release.WrittenCondition) string {
	remedy, latest := s.Object.Condition(assess.RemediatedCondition), s.Rel.Status.Latest
	target := rollbackTarget.FindStringSubmatch(remedy.Message)
	switch {
	case !assess.OfAttempt(failure.Reason) || s.Rel.Version == release.V2beta1 || s.Rel.Phase() == release.Running:
		return ""
	case remedy.Reason == "UninstallSucceeded":
		return " Flux has uninstalled the release."
	case remedy.Reason == "RollbackSucceeded" && target != nil:
		return fmt.Sprintf(" Flux has rolled back to revision %s.", target[1])
	case remedy.Reason == "RollbackSucceeded":
		return " Flux has rolled back."
	case remedy.Status == "False":
		return " The rollback or uninstall after it has failed too, so the release may be half applied."
	case latest.Number == 0 && failure.Reason == release.ReasonInstallFailed:
		return " Flux has recorded no revision of it."
	case latest.Number == 0: // Flux has found a revision that is not its own, and has cleared its history
		return ""
	case latest.Deployed && failure.Reason == release.ReasonTestFailed:
		return fmt.Sprintf(" Revision %d is deployed, though its tests have failed.", latest.Number)
	case latest.Deployed:
		return fmt.Sprintf(" Revision %d is still the deployed one, and Flux has recorded none after it.", latest.Number)
	}
	return fmt.Sprintf(" Revision %d was not rolled back, and may be half applied: whatever Helm changed before it failed has stayed so.", latest.Number)
}
