package inspect

import (
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file reads Helm's storage by the labels of its Secrets, which is cheap enough for many releases.

// statusLag is how long helm-controller may take to put a revision that it has stored into the release's history.
const statusLag = 2 * time.Second

// Uninstalling returns the newest revision of a Helm release that has that status, or 0.
func (in *Inspector) Uninstalling(stored release.Key) (int, error) {
	revisions, err := in.revisionsMatching(stored, "status=uninstalling")
	if len(revisions) == 0 {
		return 0, err
	}
	return revisions[len(revisions)-1].Number, err
}

// Revisions returns those that are not superseded, oldest first. If the newest is not
// the one in the release's history and the release changes just then, the error is diagnose.ErrMoving.
func (in *Inspector) Revisions(obj *release.HelmRelease) ([]diagnose.RevisionMetadata, error) {
	return reader.Once(in.Reader, "revisions of "+obj.Key().String(), func() ([]diagnose.RevisionMetadata, error) {
		revisions, err := in.revisionsMatching(obj.StoredAs(), "status!=superseded")
		if err != nil || diagnose.AsFluxLeftIt(obj, revisions) {
			return revisions, err
		}
		revisions = slices.Clone(revisions)
		if last := len(revisions) - 1; last >= 0 {
			revisions[last].RolledBackTo = in.rolledBackTo(obj.StoredAs(), revisions[last].Number)
		}
		return revisions, in.confirmUnchanged(obj)
	})
}

// revisionsMatching returns the revisions of a Helm release that a selector matches, oldest first.
func (in *Inspector) revisionsMatching(stored release.Key, selector string) ([]diagnose.RevisionMetadata, error) {
	type record struct {
		of release.Key
		diagnose.RevisionMetadata
	}
	list := reader.ListMetadata(in.Reader, "secrets", metav1.ListOptions{LabelSelector: "owner=helm," + selector}, func(m metav1.Object) record {
		labels := m.GetLabels()
		number, _ := strconv.Atoi(labels["version"])
		return record{release.Key{Namespace: m.GetNamespace(), Name: labels["name"]}, diagnose.RevisionMetadata{Number: number, Status: labels["status"]}}
	})
	byRelease, err := reader.Within(in.Reader, "revisions with "+selector, stored.Namespace, func(namespace string) (map[release.Key][]diagnose.RevisionMetadata, error) {
		all, err := list(namespace)
		slices.SortFunc(all, func(a, b record) int { return a.Number - b.Number })
		byRelease := map[release.Key][]diagnose.RevisionMetadata{}
		for _, r := range all {
			byRelease[r.of] = append(byRelease[r.of], r.RevisionMetadata)
		}
		return byRelease, err
	})
	return byRelease[stored], err
}

// rolledBackTo returns 0 for a revision that is no rollback, or cannot be read.
func (in *Inspector) rolledBackTo(stored release.Key, number int) (target int) {
	var revision struct {
		Info struct {
			Description string `json:"description"`
		} `json:"info"`
	}
	_ = in.Client.GetRevision(in.Ctx, stored, number, maxRevision, &revision)
	return rollbackTarget(revision.Info.Description)
}

// confirmUnchanged tells a revision that is not Flux's from one that Flux has made since the release was read.
func (in *Inspector) confirmUnchanged(obj *release.HelmRelease) error {
	select {
	case <-time.After(statusLag):
	case <-in.Ctx.Done():
	}
	again, err := in.Client.GetRelease(in.Ctx, in.version, obj.Key())
	if kube.IsAbsent(err) {
		return diagnose.ErrMoving
	} else if err != nil {
		return err
	}
	now := again.Release()
	if now.Phase().AtWork() || now.Status.Latest != obj.Release().Status.Latest {
		return diagnose.ErrMoving
	}
	return nil
}
