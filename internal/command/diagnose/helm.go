package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// The findings in this file are about Helm's own record of a release.

const (
	statusUninstalling = "uninstalling"
	reasonStateError   = "StateError"
)

var rollbackTarget = regexp.MustCompile(`^Helm rollback to previous release \S+\.v(\d+) `)

// checkUninstalling reports a record that no action of Flux's can get past.
func (s *subject) checkUninstalling() {
	rel, key := s.rel, s.obj.StoredAs()
	if rel.Status.Ready.True() || rel.Status.Step == release.StepUninstall && rel.Phase() == release.Running {
		return
	}
	found := strings.Contains(s.ready().Message, "with status '"+statusUninstalling+"'")
	if !found && s.cluster.Around != nil && !s.obj.Remote() && !s.neverAttempted() {
		revisions, err := s.cluster.Around.Uninstalling(key.Namespace)
		if found = revisions[key] >= max(rel.Status.Latest.Number, 1); !found { // Flux may have cleared its history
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
	if s.rel.CanForce() && !s.rel.Suspended {
		f.Commands = []string{s.force()}
	}
	s.add(f)
}

// checkTwins reports other HelmReleases that manage the same Helm release.
func (s *subject) checkTwins() {
	name := s.obj.HelmName()
	var twins []string
	fighting := false
	for _, other := range s.fleet("whether a HelmRelease in another namespace has the same Helm release").byHelmName[name] {
		if other.Key() != s.rel.Key && slices.Equal(other.Release().KubeConfig, s.rel.KubeConfig) {
			twins, fighting = append(twins, keyName(other.Key())), fighting || !other.Spec.Suspend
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
func (s *subject) checkUndone() {
	if !s.rel.Undone() || !s.rel.Status.Ready.True() {
		return
	}
	f := Finding{
		Code: UpgradeUndone, Stuck: s.rel.Idle() && s.comparison != values.Different && !s.Decision.Triggers(),
		Summary: fmt.Sprintf("Ready, but its last upgrade has failed, and revision %d has what was deployed before it", s.rel.Status.Latest.Number),
		Detail: "That upgrade had the same chart and values, as with a force or a new post-renderer, so Flux sees nothing more to do. " +
			"Only its UpgradeFailed event says why. Correct the cause; if that leaves the spec and the values as they are, force one more attempt.",
		Commands: []string{s.events()},
	}
	s.offerForce(&f)
	s.add(f)
}

// neverReachedHelm reports whether Flux has recorded the values as attempted, and then could not read Helm's storage.
func (s *subject) neverReachedHelm() bool {
	history := s.obj.Status.History
	return s.comparison == values.Equal && s.rel.Status.Ready.FalseBecause(reasonStateError) &&
		(len(history) == 0 || history[0].ConfigDigest != s.rel.Status.AttemptedDigest)
}

// checkPreserved reports keys that upgrade.preserveValues keeps deployed.
func (s *subject) checkPreserved() {
	history := s.obj.Status.History
	if !s.obj.Spec.Upgrade.PreserveValues || len(history) == 0 || !s.rel.Status.Latest.Deployed ||
		s.values.Desired.Compare(history[0].ConfigDigest) != values.Different {
		return
	}
	var deployed *values.Tree
	if s.cluster.Around != nil {
		var notes []string
		deployed, notes = s.cluster.Around.Deployed(s.obj)
		for _, note := range notes {
			s.skip(note)
		}
	}
	var kept []string
	if deployed != nil {
		for _, change := range values.Changes(deployed, s.trace(), s.ShowSecrets) {
			if change.To == nil && !strings.HasSuffix(change.Path, "]") && !strings.Contains(change.Path, "].") { // a list is replaced whole
				kept = append(kept, text.Name(change.Path))
			}
		}
	} else if s.comparison == values.Equal && s.rel.Status.Ready.True() && s.rel.Idle() {
		kept = []string{"a key"}
	}
	if len(kept) > 0 {
		s.add(Finding{
			Code: ValuesPreserved, Summary: "upgrade.preserveValues keeps " + text.List(kept) + " deployed, which the values no longer have",
			Detail: "What is deployed then never equals the values, so Flux upgrades at every interval" + s.interval() + ". Remove preserveValues, or put the key back.",
		})
	}
}

func (s *subject) trace() *values.Tree {
	tree := new(values.Tracer).Trace(s.rel, s.view, values.VariantOf(s.rel, s.view))
	if tree != nil && s.cluster.Substitutions != nil {
		return tree.Knowing(s.cluster.Substitutions.Substituted(s.obj, s.view))
	}
	return tree
}

// whatRuns says what a failed attempt has left in the cluster, or returns "".
func (s *subject) whatRuns(failure release.ObjectCondition) string {
	remedy, latest := s.obj.Condition(remediatedCondition), s.rel.Status.Latest
	switch target := rollbackTarget.FindStringSubmatch(remedy.Message); {
	case !slices.Contains(attemptReasons, failure.Reason) || s.rel.Version == release.V2beta1 || s.rel.Phase() == release.Running:
		return ""
	case s.changedByHand(): // Flux's history no longer tells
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
