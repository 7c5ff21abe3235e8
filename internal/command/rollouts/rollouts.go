// Package rollouts reports on groups, from the records that the watcher writes.
package rollouts

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/command/shell"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

var errNoRecords = errors.New("releases name a rollout, but the CRD rolloutgroups.valueswatcher.dev is not installed, " +
	"so the watcher holds their changes; install or upgrade values-watcher with its CRD")

// Rollouts is the groups, sorted by namespace and name. Its JSON is a promised interface.
type Rollouts struct {
	Groups     []GroupReport `json:"groups"`
	NotChecked []string      `json:"notChecked"`
}

// Read reports on each group that has a member in a namespace, or in any for "".
func Read(in *inspect.Inspector, namespace string) (Rollouts, error) { return read(in, in, namespace) }

// read takes the releases from a second reading, which may be older, since there are many of them.
func read(in, releases *inspect.Inspector, namespace string) (Rollouts, error) {
	found, err := in.Records(namespace)
	installed := !apierrors.IsNotFound(err)
	switch {
	case apierrors.IsForbidden(err) && namespace == "":
		return Rollouts{}, fmt.Errorf("%w; name a namespace that you may read with -n", err)
	case err != nil && installed:
		return Rollouts{}, in.Advise(err)
	}
	var sharedErr error
	if namespace != "" && installed {
		var shared inspect.Records
		shared, sharedErr = in.SharedRecords()
		found = inspect.NewRecords(withMembersIn(namespace, found.Groups, shared.Groups))
	}

	r := Rollouts{Groups: []GroupReport{}, NotChecked: []string{}}
	r.addGroups(found.Groups, in.Options.Shell)
	objects, err := releases.Releases(namespace, "")
	switch {
	case err != nil && !installed:
		return Rollouts{}, errors.New("the CRD rolloutgroups.valueswatcher.dev is not installed; install or upgrade values-watcher with its CRD")
	case err != nil:
		r.note("whether each release that names a group is in one: the HelmReleases: %s", text.WhyUnread(err))
	}
	unlisted := r.checkMembers(in, objects, found)
	if !installed && len(unlisted) > 0 {
		return Rollouts{}, errNoRecords
	}
	r.noteUnlisted(unlisted, sharedErr)
	slices.Sort(r.NotChecked)
	r.NotChecked = slices.Compact(r.NotChecked)
	return r, in.Err()
}

// withMembersIn returns a namespace's own groups, and all records of each shared group that has a member there.
func withMembersIn(namespace string, own, shared []*api.RolloutGroup) (groups []*api.RolloutGroup) {
	all := map[release.Key]*api.RolloutGroup{} // the watcher's namespace is in both lists
	wanted := map[release.GroupID]bool{}
	for _, g := range slices.Concat(own, shared) {
		all[reader.KeyOf(g)], wanted[g.ID()] = g, wanted[g.ID()] || !g.Spec.Shared
		for key := range g.Places() {
			wanted[g.ID()] = wanted[g.ID()] || key.Namespace == namespace
		}
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(all)), func(g *api.RolloutGroup) bool { return !wanted[g.ID()] })
}

func (r *Rollouts) note(format string, args ...any) {
	r.NotChecked = append(r.NotChecked, text.Line(fmt.Sprintf(format, args...)))
}

func (r *Rollouts) addGroups(groups []*api.RolloutGroup, commands shell.Shell) {
	byID := map[release.GroupID][]*api.RolloutGroup{}
	for _, g := range groups {
		byID[g.ID()] = append(byID[g.ID()], g)
		if more := g.Status.MoreChanges; more > 0 {
			r.note("%d more changes of the rollout %s: its record has no room for them", more, g.ID())
		}
	}
	byName := func(a, b release.GroupID) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}
	for _, id := range slices.SortedFunc(maps.Keys(byID), byName) {
		r.Groups = append(r.Groups, describeGroup(byID[id], commands))
		if shards := len(byID[id]); shards > 1 {
			r.note("the order of turns in the rollout %s: it has %d records, one from each shard, and each shard rolls out by itself", id, shards)
		}
	}
}

// checkMembers says what is in doubt about the releases that name a group. It returns those that should be in a record, and are not.
func (r *Rollouts) checkMembers(in *inspect.Inspector, objects []*release.HelmRelease, found inspect.Records) (unlisted []*release.Release) {
	for _, obj := range objects {
		rel := obj.Release()
		if rel.Policy.Rollout == nil || rel.Deleting {
			continue
		}
		_, listed := found.Places[rel.Key]
		name := text.Name(rel.Key.String())
		switch {
		case rel.Policy.Rollout.Group == "":
			r.note("%s: the name of its group cannot be read", name)
			continue
		case listed:
		case !rel.Policy.Watched(in.Options.WatchAllReleases) && !rel.WatchUnknown():
			r.note("%s: it names a group, but is not watched, and so is no member", name)
			continue
		default:
			unlisted = append(unlisted, rel)
		}
		if lease, _ := diagnose.LapsedLease(rel, in, time.Now()); lease != nil {
			r.note("whether the records are up to date: no watcher is running, since the lease %s lapsed at %s", lease.Key, lease.Until.UTC().Format(time.RFC3339))
		}
	}
	return unlisted
}

// noteUnlisted says why releases may be missing from the records. SharedErr is that of reading the shared ones.
func (r *Rollouts) noteUnlisted(unlisted []*release.Release, sharedErr error) {
	type cause struct{ group, why string }
	names := map[cause][]string{}
	for _, rel := range unlisted {
		id, _ := rel.Group(false)
		why := "the watcher may be down, may not watch them, or may not write the RolloutGroup"
		mayBeShared := id.Namespace == "" || rel.NamespaceUnread() != nil
		if mayBeShared && sharedErr != nil {
			why += "; and of a shared group's record in the watcher's namespace: " + text.WhyUnread(sharedErr)
		}
		c := cause{id.Name, why}
		names[c] = append(names[c], text.Name(rel.Key.String()))
	}
	for c, releases := range names {
		r.note("the rollout %s of %s: no record lists them; %s", c.group, text.List(releases), c.why)
	}
}
