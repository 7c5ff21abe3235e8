package watcher

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// Workloads reads the release again at the end: an upgrade of Flux's own that has begun meanwhile would look like somebody's edit.
func (c *cluster) Workloads(ctx context.Context, rel *release.Release) (sample workload.Sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	sample.Snapshot, err = c.client.Workloads(ctx, rel.Key, rel.TargetNamespace)
	if err != nil {
		return sample, err
	}
	obj, err := c.client.GetRelease(ctx, rel.Version, rel.Key)
	if err != nil {
		return sample, err
	}
	sample.Manifest, sample.GivenUp, err = c.manifest(ctx, rel, obj.StoredAs())
	if err != nil {
		return sample, err
	}
	obj, err = c.client.GetRelease(ctx, rel.Version, rel.Key)
	if err != nil {
		return sample, err
	}
	if now := obj.Release(); now.Upgrading() || now.Status.Latest != rel.Status.Latest {
		return sample, engine.ErrUpgrading
	}
	return sample, nil
}

// manifest reads the workloads of the revision that Flux has deployed. Only Helm's storage shows a rollback or an uninstall by hand.
func (c *cluster) manifest(ctx context.Context, rel *release.Release, storedAs release.Key) (_ workload.RevisionManifest, givenUp bool, _ error) {
	unread := workload.RevisionManifest{Unread: true}
	if began := rel.Status.Helm.BeganAt; began > 0 {
		unread.DeployedAt = time.Unix(began, 0)
	}
	deployed, err := c.client.DeployedRevision(ctx, storedAs)
	byFlux := rel.Status.Latest.Number // which is 0 in v2beta1
	switch {
	case apierrors.IsForbidden(err):
		return unread, false, nil
	case err != nil:
		return unread, false, err
	case deployed == 0 || byFlux != 0 && deployed != byFlux:
		return unread, true, nil
	}
	c.unpacking.Lock()
	defer c.unpacking.Unlock()
	m, err := c.client.Manifest(ctx, storedAs, deployed, maxRevision, workload.Kinds()...)
	switch {
	case apierrors.IsForbidden(err) || errors.Is(err, kube.ErrUnreadableRevision):
		return unread, false, nil
	case err != nil:
		return unread, false, err
	}
	// A tenant chooses spec.storageNamespace, and must learn nothing of another's release there.
	m.Objects = slices.DeleteFunc(m.Objects, func(o workload.ManifestObject) bool { return kube.LabelledRelease(o.Labels) != rel.Key })
	return *m, false, nil
}
