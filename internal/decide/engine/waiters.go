package engine

import (
	"github.com/values-watcher/values-watcher/internal/decide/hold"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// waiters holds the releases that wait on another object, so that its change can queue them.
type waiters struct {
	// on has, for each waiter, the standing in which it found the object, if that is a release.
	on     map[hold.Object]map[release.Key]hold.Standing
	object map[release.Key]hold.Object
}

func newWaiters() waiters {
	return waiters{on: map[hold.Object]map[release.Key]hold.Standing{}, object: map[release.Key]hold.Object{}}
}

func (w *waiters) remove(waiter release.Key) {
	object, waits := w.object[waiter]
	if !waits {
		return
	}
	delete(w.object, waiter)
	if delete(w.on[object], waiter); len(w.on[object]) == 0 {
		delete(w.on, object)
	}
}

// await has a release reconciled when an object changes. It replaces the release's last wait.
func (e *Engine) await(waiter release.Key, on hold.Object) {
	w := &e.waiters
	if w.remove(waiter); on == (hold.Object{}) {
		return
	}
	if w.on[on] == nil {
		w.on[on] = map[release.Key]hold.Standing{}
	}
	var standing hold.Standing
	if on.Kind == release.Kind {
		standing = peers{e}.Standing(on.Key)
	}
	w.on[on][waiter], w.object[waiter] = standing, on
}

// wake queues all that wait on an object.
func (e *Engine) wake(object hold.Object) {
	for waiter := range e.waiters.on[object] {
		e.ports.Queues.Reconcile(waiter, 0)
	}
}

// publish queues the waiters for which a release's standing is news. Call it after anything that can change that.
func (e *Engine) publish(key release.Key) {
	waiting := e.waiters.on[hold.Object{Kind: release.Kind, Key: key}]
	if len(waiting) == 0 {
		return
	}
	standing := peers{e}.Standing(key)
	for waiter, found := range waiting {
		if found != standing {
			e.ports.Queues.Reconcile(waiter, 0)
		}
	}
}
