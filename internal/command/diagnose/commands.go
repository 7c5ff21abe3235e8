package diagnose

import (
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

func (s *subject) reconcile() string { return s.CommandOn("flux reconcile helmrelease", s.Rel.Key) }

func (s *subject) force() string {
	return s.CommandOn("flux reconcile helmrelease", s.Rel.Key, "--force")
}

func (s *subject) resume() string { return s.CommandOn("flux resume helmrelease", s.Rel.Key) }

func (s *subject) events() string {
	return s.Command("kubectl", "events", "-n", s.Rel.Key.Namespace, "--for", "helmrelease/"+s.Rel.Key.Name)
}

func (s *subject) controllerPods() string {
	return s.Command("kubectl", "get", "pods", "-A", "-l", "app=helm-controller")
}

// offerForce adds the way to run Helm once more. A force that could uninstall
// the release is described, and kept out of the commands.
func (s *subject) offerForce(f *Finding) {
	switch {
	case s.Rel.UninstallsOnFailure():
		f.Detail += " Warning: upgrade.remediation.strategy is uninstall, so a forced upgrade that fails would uninstall the release." +
			" Use flux reconcile with --force only if that is acceptable."
	case s.Rel.Suspended: // flux refuses to reconcile it
	case !s.Rel.CanForce():
		f.Detail += " This Flux has no force: suspend and resume the release instead."
		f.Commands = append(f.Commands, s.CommandOn("flux suspend helmrelease", s.Rel.Key), s.resume())
	default:
		f.Commands = append(f.Commands, s.force())
	}
}

// untilInGit ends the advice that comes with a patch.
func untilInGit(appliedBy *release.Key) string {
	if appliedBy == nil {
		return " The command does that."
	}
	return fmt.Sprintf(" That belongs in Git, since the Kustomization %s applies it; the command holds meanwhile, unless Git sets the field.", release.NameOf(*appliedBy))
}

// quote gives a finding Flux's message, or says why not and how to see it.
func (s *subject) quote(f *Finding, c release.WrittenCondition) {
	if c.Message == "" {
		return
	}
	message, whyNot := s.quoter.Release(c)
	f.FluxMessage = text.ShortenMiddle(message, text.MaxMessage)
	if whyNot != "" {
		path := `jsonpath={.status.conditions[?(@.type=="` + c.Type + `")].message}`
		f.Detail += " Flux's message is withheld, because " + whyNot + "; kubectl shows it, and so does --show-secrets."
		f.Commands = slices.Insert(f.Commands, 0, s.CommandOn("kubectl get helmrelease", s.Rel.Key, "-o", path))
	}
}
