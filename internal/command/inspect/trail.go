package inspect

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// statusLag is how long helm-controller may take to put a revision that it has stored into the release's history.
const statusLag = 2 * time.Second

// trail implements diagnose.Trail. It reads each object once.
type trail struct {
	surroundings
	// sawVariables says that some Kustomization has a substituteFrom.
	sawVariables atomic.Bool
}

func (in *Inspector) newTrail(ctx context.Context) *trail {
	return &trail{surroundings: surroundings{ctx: ctx, in: in}}
}

func (t *trail) Kustomization(key release.Key) (*diagnose.Kustomization, error) {
	k, err := fluxOnce[diagnose.Kustomization](t, gitops.Ref{Kind: gitops.KindKustomization, Key: key})
	if k != nil && len(k.Spec.PostBuild.SubstituteFrom) > 0 {
		t.sawVariables.Store(true)
	}
	return k, err
}

func (t *trail) FluxSource(ref gitops.Ref) (*diagnose.FluxSource, error) {
	return fluxOnce[diagnose.FluxSource](t, ref)
}

func fluxOnce[T any](t *trail, ref gitops.Ref) (*T, error) {
	return once(&t.surroundings, ref.Kind+" "+ref.Key.String(), func() (*T, error) { return getFlux[T](t.ctx, t.in.client, ref) })
}

func (t *trail) Metadata(id source.ID) (*metav1.ObjectMeta, error) {
	key := release.Key{Namespace: id.Namespace, Name: id.Name}
	if id.Kind != source.ConfigMap && id.Kind != source.Secret || !diagnose.ValidKey(key) {
		return nil, nil
	}
	return once(&t.surroundings, "metadata "+id.Kind+" "+key.String(), func() (*metav1.ObjectMeta, error) {
		resource := corev1.SchemeGroupVersion.WithResource(strings.ToLower(id.Kind) + "s")
		obj, err := t.in.client.Metadata.Resource(resource).Namespace(id.Namespace).Get(t.ctx, id.Name, metav1.GetOptions{})
		if kube.IsAbsent(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		obj.Annotations = nil // kubectl apply keeps a copy of the content there
		return &obj.ObjectMeta, nil
	})
}

func (t *trail) Workloads(obj *release.Object) (workload.Snapshot, error) {
	return t.in.client.Workloads(t.ctx, obj.Key(), cmp.Or(obj.Spec.TargetNamespace, obj.Metadata.Namespace))
}

// storedRevision is what the labels of one of Helm's Secrets say.
type storedRevision struct {
	diagnose.Revision
	release, secret string
}

func (t *trail) Revisions(obj *release.Object) ([]diagnose.Revision, error) {
	return once(&t.surroundings, "revisions of "+obj.Key().String(), func() (revisions []diagnose.Revision, err error) {
		key := obj.StoredAs()
		all, err := t.storage(key.Namespace)
		stored := all[key.Name]
		for _, s := range stored {
			revisions = append(revisions, s.Revision)
		}
		if err != nil || diagnose.AsFluxLeftIt(obj, revisions) {
			return revisions, err
		}
		if last := len(stored) - 1; last >= 0 {
			revisions[last].RolledBackTo = t.rolledBackTo(key.Namespace, stored[last].secret)
		}
		return revisions, t.stoodStill(obj)
	})
}

// storage lists a namespace's revisions by release, oldest first. It reads only their labels.
func (t *trail) storage(namespace string) (map[string][]storedRevision, error) {
	return once(&t.surroundings, "storage in "+namespace, func() (map[string][]storedRevision, error) {
		options := metav1.ListOptions{LabelSelector: "owner=helm,status!=superseded"}
		all, err := listMetadata(&t.surroundings, "secrets", options, func(m metav1.Object) storedRevision {
			labels := m.GetLabels()
			number, _ := strconv.Atoi(labels["version"])
			return storedRevision{diagnose.Revision{Number: number, Status: labels["status"]}, labels["name"], m.GetName()}
		})(namespace)
		slices.SortFunc(all, func(a, b storedRevision) int { return a.Number - b.Number })
		byRelease := map[string][]storedRevision{}
		for _, s := range all {
			byRelease[s.release] = append(byRelease[s.release], s)
		}
		return byRelease, err
	})
}

// rolledBackTo returns 0 for a revision that is no rollback, or cannot be read.
func (t *trail) rolledBackTo(namespace, name string) int {
	secret, err := kube.Get[storageSecret](t.ctx, t.in.client, corev1.SchemeGroupVersion.WithResource("secrets"), namespace, name)
	if err != nil {
		return 0
	}
	revision, _ := unpack(secret.Data.Release, new(maxStoredValues))
	return revision.RolledBackTo
}

// stoodStill tells a revision that is not Flux's from one that Flux has made since the release was read.
func (t *trail) stoodStill(obj *release.Object) error {
	select {
	case <-time.After(statusLag):
	case <-t.ctx.Done():
	}
	again, err := t.in.client.GetRelease(t.ctx, t.in.version, obj.Key())
	if kube.IsAbsent(err) || err == nil && (again.Release().Phase().AtWork() || again.Release().Status.Latest != obj.Release().Status.Latest) {
		return diagnose.ErrMoving
	}
	return err
}
