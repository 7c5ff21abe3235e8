package rollouts

import (
	"context"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/command/reader"
)

// readTimeout bounds each read of a command that has no end of its own.
const readTimeout = 2 * time.Minute

// Follow shows the groups, and then again whenever they differ, until the context ends.
// A later read that fails is told to warn, once for each cause, and is tried again unless it was refused.
func Follow(ctx context.Context, in *inspect.Inspector, namespace string, show func(Rollouts) error, warn func(error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	last, err := Read(in, namespace)
	if err == nil {
		err = show(last)
	}
	if err != nil {
		return err
	}
	changed := watchRecords(ctx, in, namespace)
	// The poll finds what no watch tells of: a deletion between two watches, a lease that lapses, or a new member with no watcher.
	poll := time.NewTicker(reader.Poll)
	defer poll.Stop()
	f := follower{in: in, releases: in, namespace: namespace}
	warned := ""
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-poll.C:
			f.releases = nil
		case <-changed:
			time.Sleep(reader.Gather)
		}
		next, err := f.readAgain(ctx, last)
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

type follower struct {
	in *inspect.Inspector
	// releases has listed them before, or is nil.
	releases  *inspect.Inspector
	namespace string
}

// readAgain goes by the releases that have been listed before, unless those would give it something new to say.
func (f *follower) readAgain(ctx context.Context, last Rollouts) (Rollouts, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	now := f.in.Again(ctx)
	if f.releases != nil {
		next, err := read(now, f.releases, f.namespace)
		if err != nil || slices.Equal(next.NotChecked, last.NotChecked) {
			return next, err
		}
	}
	f.releases = nil
	next, err := Read(now, f.namespace)
	if err == nil {
		f.releases = now
	}
	return next, err
}

// watchRecords tells of each write of a record that may matter to a namespace. Without the right to watch, it stays silent.
func watchRecords(ctx context.Context, in *inspect.Inspector, namespace string) <-chan struct{} {
	changed := make(chan struct{}, 1)
	watch := func(where string) error {
		return reader.Watch(ctx, in.Client, api.RolloutGroups, where, func(g *api.RolloutGroup, _ bool) {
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
		err := watch("")
		if apierrors.IsForbidden(err) && namespace != "" {
			for _, where := range append(in.WatcherNamespaces(), namespace) {
				go func() { _ = watch(where) }()
			}
		}
	}()
	return changed
}
