package inspect

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file reads the RolloutGroups, in which the watcher records what it has decided.

// Records is some RolloutGroups, the newest first, and the place of each release that they list.
type Records struct {
	Groups []*api.RolloutGroup
	Places map[release.Key]api.Place
}

// NewRecords sorts the groups, and finds the places.
func NewRecords(groups []*api.RolloutGroup) Records {
	groups = slices.Clone(groups)
	slices.SortFunc(groups, func(a, b *api.RolloutGroup) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), release.CompareKeys(reader.KeyOf(a), reader.KeyOf(b)))
	})
	return Records{groups, api.Places(groups)}
}

func (in *Inspector) listRecords(namespace string) (groups []*api.RolloutGroup, err error) {
	_, err = kube.List(in.Ctx, in.Client, api.RolloutGroups, namespace, metav1.ListOptions{}, func(g *api.RolloutGroup) {
		g.Status.Record, g.ManagedFields = "", nil // they are large, and of no use here
		groups = append(groups, g)
	})
	return groups, err
}

// Records returns the records of a namespace, or of all for "".
func (in *Inspector) Records(namespace string) (Records, error) {
	return reader.List(in.Reader, "records", namespace, func(namespace string) (Records, error) {
		groups, err := in.listRecords(namespace)
		return NewRecords(groups), err
	})
}

// SharedRecords returns the records of shared groups. They are in the watcher's namespace.
func (in *Inspector) SharedRecords() (Records, error) {
	return reader.Everywhere(in.Reader, "shared records", in.WatcherNamespaces(), in.listRecords, func(groups []*api.RolloutGroup) Records {
		return NewRecords(slices.DeleteFunc(slices.Clone(groups), func(g *api.RolloutGroup) bool { return !g.Spec.Shared }))
	})
}

// FluxNamespace is where Flux usually is.
const FluxNamespace = "flux-system"

// WatcherNamespaces returns where a watcher is likely to be, for a user who may not look everywhere.
func (in *Inspector) WatcherNamespaces() []string {
	namespaces := []string{FluxNamespace}
	scopes, _ := in.scopes() // they only add to the guess
	for _, scope := range scopes {
		if scope.Lease.Namespace != "" {
			namespaces = append(namespaces, scope.Lease.Namespace)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(namespaces)))
}

// placeOf returns what the record of its group says of a member. A record that cannot be read is no error, since the release has the watcher's note.
func (in *Inspector) placeOf(rel *release.Release) api.Place {
	own, _ := in.Records(rel.Key.Namespace)
	place, listed := own.Places[rel.Key]
	id, _ := rel.Group(in.Options.NoCrossNamespaceRefs)
	mayBeShared := id.Namespace == "" || rel.NamespaceUnread() != nil
	if listed || !mayBeShared {
		return place
	}
	shared, _ := in.SharedRecords()
	return shared.Places[rel.Key]
}
