package gitops

import (
	"cmp"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
)

// This file finds what keeps a Target from a release until somebody acts.

// blockedOn says why the commit cannot get past a Kustomization on a route, or past one that such a one waits for. Else it returns "".
func (t *Target) blockedOn(route []Ref) string {
	for i := 0; i < len(route); i++ {
		e := t.catalog.entries[route[i]]
		switch {
		case e == nil || e.Kind != KindKustomization:
		case e.suspended && t.lacksIt(e):
			return e.Describe() + " is suspended, and has not applied the commit " + Short(t.digits)
		case t.cannotFetch(e) && t.isToGetIt(e, route):
			from := t.catalog.entries[e.source]
			return from.Describe() + " cannot fetch the commit " + Short(t.digits) + ": " + cmp.Or(from.failure, "it is suspended")
		case t.failsWithIt(e):
			return "the " + e.describe() + " cannot apply the commit " + Short(t.digits)
		case e.failure == meta.DependencyNotReadyReason && !t.has(e, e.revision):
			route = append(route, slices.DeleteFunc(e.dependencies(), func(ref Ref) bool { return slices.Contains(route, ref) })...)
		}
	}
	return ""
}

// has reports whether one of a Kustomization's revisions is the commit, or came after it.
func (t *Target) has(e *Entry, revision string) bool {
	line := t.catalog.originOf(e.source)
	commit, seen := t.seen[line]
	return seen && t.catalog.histories[line].includes(revision, commit.ID)
}

// lacksIt reports whether a Kustomization's source has the commit, and it has not applied that.
func (t *Target) lacksIt(e *Entry) bool {
	return t.isFetched(e) && t.catalog.entries[e.source].revision != e.revision && !t.has(e, e.revision)
}

func (t *Target) isFetched(e *Entry) bool {
	from := t.catalog.entries[e.source]
	if from == nil {
		return false
	}
	return t.names(from.revision) || t.names(from.pushedAt) || t.has(e, from.revision)
}

// cannotFetch reports whether a Kustomization's source lacks the commit, and is failing or suspended.
func (t *Target) cannotFetch(e *Entry) bool {
	from := t.catalog.entries[e.source]
	stopped := from != nil && (from.suspended || from.failure != "")
	return stopped && !t.isFetched(e) && !t.has(e, e.revision)
}

// isToGetIt reports whether the commit is of a Kustomization's repository. Until it has been seen, that shows only if no other on the route can bring it.
func (t *Target) isToGetIt(e *Entry, route []Ref) bool {
	if _, onItsLine := t.seen[t.catalog.originOf(e.source)]; len(t.seen) > 0 {
		return onItsLine || t.unreached(e.Ref)
	}
	return !slices.ContainsFunc(route, func(ref Ref) bool {
		other := t.catalog.entries[ref]
		return other != nil && ref.Kind == KindKustomization && !t.cannotFetch(other)
	})
}

// failsWithIt reports whether a Kustomization has tried to apply the commit, and has failed. An earlier failure does not count.
func (t *Target) failsWithIt(e *Entry) bool {
	fails := e.failure != "" && isFailedRun(e.failure)
	return fails && t.has(e, e.attempted) && !t.has(e, e.revision)
}
