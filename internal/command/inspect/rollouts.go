package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// readTimeout bounds each read of a command that has no end of its own.
const readTimeout = 2 * time.Minute

var errNoRecords = errors.New("releases name a rollout, but the CRD rolloutgroups.valueswatcher.dev is not installed, " +
	"so the watcher holds their changes; install or upgrade values-watcher with its CRD")

// Rollouts is the groups, sorted by namespace and name. Its JSON is a promised interface.
type Rollouts struct {
	Groups     []diagnose.Group `json:"groups"`
	NotChecked []string         `json:"notChecked"`
}

// Rollouts reports on each group that has a member in a namespace, or in any for "".
func (in *Inspector) Rollouts(ctx context.Context, namespace string) (Rollouts, error) {
	s := &surroundings{ctx: ctx, in: in}
	found, err := s.recordsIn(namespace)
	installed := !apierrors.IsNotFound(err)
	switch {
	case apierrors.IsForbidden(err) && namespace == "":
		return Rollouts{}, fmt.Errorf("%w; name a namespace that you may read with -n", err)
	case err != nil && installed:
		return Rollouts{}, in.advise(err)
	}
	var sharedErr error
	if namespace != "" && installed {
		var shared records
		shared, sharedErr = s.sharedRecords()
		found = newRecords(withMembersIn(namespace, found.groups, shared.groups))
	}

	r := Rollouts{Groups: []diagnose.Group{}, NotChecked: []string{}}
	r.addGroups(found.groups, in.options)
	objects, err := in.list(ctx, namespace, "")
	switch {
	case err != nil && !installed:
		return Rollouts{}, errors.New("the CRD rolloutgroups.valueswatcher.dev is not installed; install or upgrade values-watcher with its CRD")
	case err != nil:
		r.note("whether each release that names a group is in one: the HelmReleases: %s", diagnose.WhyUnread(err))
	}
	unlisted := r.checkMembers(s, objects, found)
	if !installed && len(unlisted) > 0 {
		return Rollouts{}, errNoRecords
	}
	r.noteUnlisted(unlisted, sharedErr)
	slices.Sort(r.NotChecked)
	r.NotChecked = slices.Compact(r.NotChecked)
	return r, ctx.Err()
}

// withMembersIn returns a namespace's own groups, and all records of each shared group that has a member there.
func withMembersIn(namespace string, own, shared []*api.RolloutGroup) (groups []*api.RolloutGroup) {
	all := map[release.Key]*api.RolloutGroup{} // the watcher's namespace is in both lists
	wanted := map[release.GroupID]bool{}
	for _, g := range slices.Concat(own, shared) {
		all[keyOf(g)], wanted[g.ID()] = g, wanted[g.ID()] || !g.Spec.Shared
		for key := range diagnose.Places([]*api.RolloutGroup{g}) {
			wanted[g.ID()] = wanted[g.ID()] || key.Namespace == namespace
		}
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(all)), func(g *api.RolloutGroup) bool { return !wanted[g.ID()] })
}

func (r *Rollouts) note(format string, args ...any) {
	r.NotChecked = append(r.NotChecked, text.Line(fmt.Sprintf(format, args...)))
}

func (r *Rollouts) addGroups(groups []*api.RolloutGroup, options diagnose.Options) {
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
		r.Groups = append(r.Groups, diagnose.DescribeGroup(byID[id], options))
		if shards := len(byID[id]); shards > 1 {
			r.note("the order of turns in the rollout %s: it has %d records, one from each shard, and each shard rolls out by itself", id, shards)
		}
	}
}

// checkMembers says what is in doubt about the releases that name a group. It returns those that should be in a record, and are not.
func (r *Rollouts) checkMembers(s *surroundings, objects []*release.Object, found records) (unlisted []*release.Release) {
	for _, obj := range objects {
		rel := obj.Release()
		if rel.Policy.Rollout == nil || rel.Deleting {
			continue
		}
		_, listed := found.places[rel.Key]
		switch name := text.Name(rel.Key.String()); {
		case rel.Policy.Rollout.Group == "":
			r.note("%s: the name of its group cannot be read", name)
			continue
		case listed:
		case !rel.Policy.Watched(s.in.options.WatchAllReleases) && !rel.WatchUnknown():
			r.note("%s: it names a group, but is not watched, and so is no member", name)
			continue
		default:
			unlisted = append(unlisted, rel)
		}
		if lease, _ := diagnose.LapsedLease(rel, s, time.Now()); lease != nil {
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
		if mayBeShared := id.Namespace == "" || rel.NamespaceUnread() != nil; mayBeShared && sharedErr != nil {
			why += "; and of a shared group's record in the watcher's namespace: " + diagnose.WhyUnread(sharedErr)
		}
		c := cause{id.Name, why}
		names[c] = append(names[c], text.Name(rel.Key.String()))
	}
	for c, releases := range names {
		r.note("the rollout %s of %s: no record lists them; %s", c.group, text.List(releases), c.why)
	}
}

// FollowRollouts shows the groups, and then again whenever they differ, until the context ends.
// A later read that fails is told to warn, once for each cause, and is tried again unless it was refused.
func (in *Inspector) FollowRollouts(ctx context.Context, namespace string, show func(Rollouts) error, warn func(error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	in.lists = &sync.Map{}
	last, err := in.Rollouts(ctx, namespace)
	if err == nil {
		err = show(last)
	}
	if err != nil {
		return err
	}
	changed := in.watchRecords(ctx, namespace)
	// The poll finds what no watch tells of: a deletion between two watches, a lease that lapses, or a new member with no watcher.
	poll := time.NewTicker(pollElsewhere)
	defer poll.Stop()
	for warned := ""; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-poll.C:
			in.lists.Clear()
		case <-changed:
			time.Sleep(gather)
		}
		next, err := in.rolloutsAgain(ctx, namespace, last)
		switch {
		case ctx.Err() != nil:
			return nil
		case apierrors.IsForbidden(err):
			return err
		case err != nil && err.Error() != warned:
			warned = err.Error()
			warn(err)
		case err != nil:
		case warned != "" || !reflect.DeepEqual(next, last):
			last, warned = next, ""
			if err := show(next); err != nil {
				return err
			}
		}
	}
}

// rolloutsAgain goes by the releases that have been listed before, unless those would give it something new to say.
func (in *Inspector) rolloutsAgain(ctx context.Context, namespace string, last Rollouts) (Rollouts, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	next, err := in.Rollouts(ctx, namespace)
	if err != nil || slices.Equal(next.NotChecked, last.NotChecked) {
		return next, err
	}
	in.lists.Clear()
	return in.Rollouts(ctx, namespace)
}

// watchRecords tells of each write of a record that may matter to a namespace. Without the right to watch, it stays silent.
func (in *Inspector) watchRecords(ctx context.Context, namespace string) <-chan struct{} {
	changed := make(chan struct{}, 1)
	watch := func(where string) error {
		return watchObjects(ctx, in.client, api.RolloutGroups, where, func(g *api.RolloutGroup, _ bool) {
			if namespace != "" && g.Namespace != namespace && !g.Spec.Shared {
				return
			}
			select {
			case changed <- struct{}{}:
			default:
			}
		})
	}
	go func() {
		if apierrors.IsForbidden(watch("")) && namespace != "" {
			for _, where := range append(in.watcherNamespaces(), namespace) {
				go func() { _ = watch(where) }()
			}
		}
	}()
	return changed
}
