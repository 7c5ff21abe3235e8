package inspect

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file reads the RolloutGroups, in which the watcher records what it has decided.

// records is some RolloutGroups, the newest first, and the place of each release that they list.
type records struct {
	groups []*api.RolloutGroup
	places map[release.Key]diagnose.Place
}

func newRecords(groups []*api.RolloutGroup) records {
	groups = slices.Clone(groups)
	slices.SortFunc(groups, func(a, b *api.RolloutGroup) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), release.CompareKeys(keyOf(a), keyOf(b)))
	})
	return records{groups, diagnose.Places(groups)}
}

func (s *surroundings) listRecords(namespace string) (groups []*api.RolloutGroup, err error) {
	_, err = kube.List(s.ctx, s.in.client, api.RolloutGroups, namespace, metav1.ListOptions{}, func(g *api.RolloutGroup) {
		g.Status.Record, g.ManagedFields = "", nil // they are large, and of no use here
		groups = append(groups, g)
	})
	return groups, err
}

// recordsIn returns the records of a namespace, or of all for "".
func (s *surroundings) recordsIn(namespace string) (records, error) {
	return once(s, "records of "+namespace, func() (records, error) {
		groups, err := s.listRecords(namespace)
		return newRecords(groups), err
	})
}

// sharedRecords returns the records of shared groups. They are in the watcher's namespace.
func (s *surroundings) sharedRecords() (records, error) {
	return everywhere(s, "shared records", s.in.watcherNamespaces(), s.listRecords, func(groups []*api.RolloutGroup) records {
		return newRecords(slices.DeleteFunc(slices.Clone(groups), func(g *api.RolloutGroup) bool { return !g.Spec.Shared }))
	})
}

// watcherNamespaces returns where a watcher is likely to be, for a user who may not look everywhere.
func (in *Inspector) watcherNamespaces() []string {
	namespaces := []string{fluxNamespace}
	scopes, _ := in.gates.scopes() // they only add to the guess
	for _, scope := range scopes {
		if scope.Lease.Namespace != "" {
			namespaces = append(namespaces, scope.Lease.Namespace)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(namespaces)))
}

// place is diagnose.Cluster.Place. A record that cannot be read is no error, since the release has the watcher's note.
func (s *surroundings) place(rel *release.Release) diagnose.Place {
	own, _ := s.recordsIn(rel.Key.Namespace)
	place, listed := own.places[rel.Key]
	id, _ := rel.Group(s.in.options.NoCrossNamespaceRefs)
	if mayBeShared := id.Namespace == "" || rel.NamespaceUnread() != nil; listed || !mayBeShared {
		return place
	}
	shared, _ := s.sharedRecords()
	return shared.places[rel.Key]
}
