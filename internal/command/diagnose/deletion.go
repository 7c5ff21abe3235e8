package diagnose

import (
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const fluxFinalizer = "finalizers.fluxcd.io"

// CRDFinding returns the finding about the CRD, which holds for every release, if there is one.
func CRDFinding(cluster *Cluster, options Options) (Finding, bool) {
	crd := cluster.CRD
	if crd.DeletedAt.IsZero() {
		return Finding{}, false
	}
	return Finding{
		Code: CRDTerminating, Stuck: true,
		Summary: fmt.Sprintf("the HelmRelease CRD has been terminating for %s, %s", Age(crd.DeletedAt, cluster.Now), heldBy(crd.Finalizers)),
		Detail: "Every HelmRelease is being deleted and none can be created; a running helm-controller uninstalls each one that is not suspended. " +
			"If Flux is meant to go, flux uninstall removes its finalizers and leaves the workloads running; the command below only shows what it would do. " +
			"Warning: do not strip the CRD's own finalizer. That leaves the objects behind in etcd, still marked for deletion, " +
			"and once Flux is installed again it uninstalls their releases, which can cost data.",
		Commands: []string{options.command("flux", "uninstall", "--dry-run")},
	}.printable(), true
}

func (s *subject) checkCRD() {
	if err := s.cluster.CRD.Err; err != nil {
		s.skip("whether the HelmRelease CRD is being deleted: " + WhyUnread(err))
	}
	if f, ok := CRDFinding(s.cluster, s.Options); ok {
		s.add(f)
	}
}

func (s *subject) checkDeleting() {
	since, finalizers := release.ParseTime(s.obj.Metadata.DeletionTimestamp), s.obj.Metadata.Finalizers
	f := Finding{Code: Deleting, Summary: fmt.Sprintf("being deleted%s, %s", s.lasting(since), heldBy(finalizers))}
	switch {
	case !slices.Contains(finalizers, fluxFinalizer):
		f.Stuck = s.longerThan(since, patience)
		f.Detail = "Flux does not hold it. Each finalizer waits for the controller that added it."
	case s.rel.Status.Ready.FalseBecause(release.ReasonUninstallFailed):
		f.Stuck = true
		f.Detail = "Helm cannot uninstall the release, and Flux keeps trying. Suspending the HelmRelease lets it go and leaves the workloads behind."
		s.quote(&f, s.ready())
	default:
		f.Stuck = s.longerThan(since, max(s.rel.Timeout, patience))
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
	names := make([]string, len(finalizers))
	for i, finalizer := range finalizers {
		names[i] = text.Name(finalizer)
	}
	return "held by " + text.List(names)
}
