package simulation

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file has the RolloutGroups.

var rolloutGroups = api.RolloutGroups.GroupResource()

// Group returns the record of a group in the usual namespace, or nil.
func (w *World) Group(name string) *api.RolloutGroup {
	return w.groups[release.GroupID{Namespace: Namespace, Name: name}]
}

// SetGroup replaces that record, as a restore from a backup would. Nil deletes it.
func (w *World) SetGroup(name string, group *api.RolloutGroup) {
	w.notef("user: replace or delete the RolloutGroup %s", name)
	w.storeGroup(release.GroupID{Namespace: Namespace, Name: name}, group)
}

func (w *World) storeGroup(id release.GroupID, group *api.RolloutGroup) (version string) {
	if delete(w.groups, id); group != nil {
		version, w.groups[id] = w.nextVersion(), new(*group)
		w.groups[id].ResourceVersion = version
	}
	if p := w.watcher; p != nil && p.watch != nil {
		p.deliver(&p.watch.groupsAt, w.Weather.SourceWatch, func() { p.engine.SetStoredGroup(id, version) })
	}
	return version
}

func (p *watcher) GetGroup(_ context.Context, id release.GroupID) (group *api.RolloutGroup, err error) {
	err = p.call(p.world.Weather.ReadFails, func() error {
		if group = p.world.groups[id]; group == nil {
			return apierrors.NewNotFound(rolloutGroups, id.Name)
		}
		return nil
	})
	return group, err
}

func (p *watcher) PutGroup(_ context.Context, group *api.RolloutGroup) (version string, err error) {
	w := p.world
	err = p.call(w.Weather.PatchFails, func() error {
		switch old := w.groups[group.ID()]; {
		case w.NoCRD || old == nil && group.ResourceVersion != "":
			return apierrors.NewNotFound(rolloutGroups, group.Spec.Group)
		case old != nil && old.ResourceVersion != group.ResourceVersion:
			return apierrors.NewConflict(rolloutGroups, group.Spec.Group, errors.New("the object has been modified"))
		}
		w.GroupWrites++
		w.tracef("watcher: writes the RolloutGroup %s: %s %v %v", group.ID(), group.Status.Phase, group.Status.Changes, group.Status.Members)
		if version = w.storeGroup(group.ID(), group); w.chance(w.Weather.ReplyLost) {
			return context.DeadlineExceeded
		}
		return nil
	})
	return version, err
}

func (p *watcher) DeleteGroup(_ context.Context, group *api.RolloutGroup) error {
	return p.call(p.world.Weather.PatchFails, func() error {
		p.world.storeGroup(group.ID(), nil)
		return nil
	})
}
