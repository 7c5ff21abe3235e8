package inspect

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// Manifest returns the objects of some kinds in one revision of a release. It is not kept, since it is large and no other release needs it.
func (in *Inspector) Manifest(obj *release.HelmRelease, revision int, kinds ...string) (*workload.RevisionManifest, error) {
	manifest, err := in.Client.Manifest(in.Ctx, obj.StoredAs(), revision, maxRevision, kinds...)
	switch {
	case kube.IsAbsent(err):
		return nil, text.OutOfReach(fmt.Sprintf("Helm's storage does not have revision %d", revision))
	case errors.Is(err, kube.ErrUnreadableRevision):
		return nil, text.OutOfReach(fmt.Sprintf("revision %d in Helm's storage: %s", revision, err))
	}
	return manifest, err
}

// Workloads returns what a release runs. Many releases share one list: that of their namespace or, if they are scattered, that of all.
func (in *Inspector) Workloads(obj *release.HelmRelease, scattered bool) (workload.Snapshot, error) {
	namespace := obj.TargetNamespace()
	what, few := "workloads", int64(reader.FewLists)
	if scattered {
		what, few = "scattered workloads", reader.FewObjects
	}
	position := in.Ask(what, obj.Key().String())
	if position <= few {
		return in.Client.Workloads(in.Ctx, obj.Key(), namespace)
	}
	list := func(namespace string) (kube.Snapshots, error) { return in.Client.AllWorkloads(in.Ctx, namespace) }
	if scattered {
		all, err := reader.List(in.Reader, "workloads", "", list)
		if !apierrors.IsForbidden(err) {
			return all.Of(obj.Key()), err
		}
	}
	all, err := reader.Within(in.Reader, "workloads", namespace, list)
	return all.Of(obj.Key()), err
}
