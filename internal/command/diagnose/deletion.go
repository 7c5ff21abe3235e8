package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/shell"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const fluxFinalizer = "finalizers.fluxcd.io"

// CRDFinding returns the finding about the CRD, which holds for every release, or nil.
func CRDFinding(cluster Cluster, commands shell.Shell, now time.Time) *Finding {
	crd, err := cluster.CRD()
	if err != nil || crd.DeletionTimestamp == nil {
		return nil
	}
	return new(Finding{
		Code: CRDTerminating, Stuck: true,
		Summary: fmt.Sprintf("the HelmRelease CRD has been terminating for %s, %s", text.Age(crd.DeletionTimestamp.Time, now), heldBy(crd.Finalizers)),
		Detail: "Every HelmRelease is being deleted and none can be created; a running helm-controller uninstalls each one that is not suspended. " +
			"If Flux is meant to go, flux uninstall removes its finalizers and leaves the workloads running; the command below only shows what it would do. " +
			"Warning: do not strip the CRD's own finalizer. That leaves the objects behind in etcd, still marked for deletion, " +
			"and once Flux is installed again it uninstalls their releases, which can cost data.",
		Commands: []string{commands.Command("flux", "uninstall", "--dry-run")},
	}.printable())
}

func checkCRD(s *subject) {
	_, err := s.cluster.CRD()
	s.skipUnless(err, "whether the HelmRelease CRD is being deleted")
	if f := CRDFinding(s.cluster, s.Shell, s.Now); f != nil {
		s.add(*f)
	}
}

func checkDeleting(s *subject) {
	since, finalizers := release.ParseTime(s.Object.Metadata.DeletionTimestamp), s.Object.Metadata.Finalizers
	f := Finding{Code: Deleting, Summary: fmt.Sprintf("being deleted%s, %s", s.lasting(since), heldBy(finalizers))}
	switch {
	case !slices.Contains(finalizers, fluxFinalizer):
		f.Stuck = s.longerThan(since, patience)
		f.Detail = "Flux does not hold it. Each finalizer waits for the controller that added it."
	case s.Rel.Status.Ready.FalseBecause(release.ReasonUninstallFailed):
		f.Stuck = true
		f.Detail = "Helm cannot uninstall the release, and Flux keeps trying. Suspending the HelmRelease lets it go and leaves the workloads behind."
		s.quote(&f, s.Ready())
	default:
		f.Stuck = s.longerThan(since, max(s.Rel.Timeout, patience))
		f.Detail = "helm-controller removes its finalizer once Helm has uninstalled the release. If this lasts, check that it is running."
		f.Commands = []string{s.controllerPods()}
	}
	f.Detail += " If Flux itself is being removed, use flux uninstall, which clears Flux's finalizers, rather than stripping them by hand."
	s.add(f)
}

func heldBy(finalizers []string) string {
	if len(finalizers) == 0 {
		return "held by no finalizer"
	}
	return "held by " + listNames(finalizers)
}

// listNames spells names from the cluster in one line.
func listNames(names []string) string {
	safe := make([]string, len(names))
	for i, name := range names {
		safe[i] = text.Name(name)
	}
	return text.List(safe)
}
