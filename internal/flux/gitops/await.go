package gitops

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Awaited is a step that a commit has yet to take on its way to a release.
type Awaited struct {
	// On is the object whose next change may end the wait.
	On Ref
	// For is safe text that follows "waits for".
	For string
}

// PartsOf returns the objects through which a commit reaches a release: the
// Kustomizations of the release and of its sources, and its chart.
func PartsOf(rel *release.Release, sources source.View) (parts []Ref) {
	add := func(kind string, key *release.Key) {
		if key != nil && !slices.Contains(parts, Ref{kind, *key}) {
			parts = append(parts, Ref{kind, *key})
		}
	}
	add(KindKustomization, rel.AppliedBy)
	for _, r := range sources {
		add(KindKustomization, r.Last.WrittenByFlux())
	}
	if rel.Chart.FollowsCommits {
		add(rel.Chart.Kind, &rel.Chart.Key)
	}
	return parts
}

// maxUpstream bounds how many objects a route has besides the release's own parts.
const maxUpstream = 32

// Parts returns the PartsOf a release, and the Kustomizations that apply the makers of its Secrets.
func (c *Catalog) Parts(rel *release.Release, sources source.View) []Ref {
	parts := PartsOf(rel, sources)
	for _, m := range c.makers.of(sources...) {
		if !slices.Contains(parts, m.kustomization()) && !c.hangsOn(m) {
			parts = append(parts, m.kustomization())
		}
	}
	return parts
}

// Route returns the Parts of a release, then their sources and the Kustomizations
// that apply them, and so on, as far as the catalog knows. A commit can edit any of them.
func (c *Catalog) Route(rel *release.Release, sources source.View) []Ref {
	route := c.Parts(rel, sources)
	for i, limit := 0, len(route)+maxUpstream; i < len(route) && len(route) < limit; i++ {
		if e := c.entries[route[i]]; e != nil {
			for _, next := range []Ref{{KindKustomization, e.parent}, e.source} {
				if next.Key.Name != "" && !slices.Contains(route, next) {
					route = append(route, next)
				}
			}
		}
	}
	return route
}

// AwaitedPart returns the first object on a release's route that one of the commits has yet to reach, or to take effect in.
func (c *Catalog) AwaitedPart(commits []Commit, rel *release.Release, sources source.View) (Awaited, bool) {
	route := c.Route(rel, sources)
	for _, ref := range route {
		for _, commit := range commits {
			if c.Awaits(ref, commit) {
				return c.toReach(ref, cmp.Or(commit.Git, commit.ID)), true
			}
		}
	}
	for _, ref := range route {
		e := c.entries[ref]
		if e != nil && e.awaitsItsController() {
			return Awaited{ref, "the " + e.describe() + " to act on its new spec"}, true
		}
	}
	return c.AwaitedSecret(commits, sources)
}

// awaitsItsController reports whether a Kustomization may have edited the object, and its controller is still to act on that.
func (e *Entry) awaitsItsController() bool { return e.edited && !e.suspended && e.parent.Name != "" }

func (c *Catalog) toReach(ref Ref, commit string) Awaited {
	return Awaited{ref, fmt.Sprintf("the commit %s to reach the %s", text.Name(Short(commit)), c.entries[ref].describe())}
}

func (e *Entry) describe() string {
	name := e.Kind + " " + text.Name(e.Key.String())
	if e.failure != "" {
		return name + " (" + text.Name(e.failure) + ")"
	}
	return name
}

// Awaited is AwaitedPart, and then waits for Flux to take up a chart that is new, unless that needs a pass.
func (c *Catalog) Awaited(commits []Commit, rel *release.Release, sources source.View) (Awaited, bool) {
	awaited, waits := c.AwaitedPart(commits, rel, sources)
	if waits || !rel.Chart.FollowsCommits || rel.NeedsPass() {
		return awaited, waits
	}
	// A new chart wakes Flux by itself, and a request in that moment could cancel the upgrade.
	phase, chart := rel.Phase(), c.entries[Ref{rel.Chart.Kind, rel.Chart.Key}]
	wakes := slices.Contains([]release.Phase{release.Idle, release.Exhausted, release.Retrying, release.BackingOff}, phase)
	attempted := rel.Status.AttemptedChart
	switch {
	case !wakes || chart == nil:
	// Before Flux recorded the whole digest, it put the first digits into the chart's version.
	case chart.Kind == KindOCI && !strings.Contains(attempted, Short(chart.revision)):
		return Awaited{chart.Ref, "Flux to take up the new chart of the " + chart.describe()}, true
	case chart.version != "" && chart.version != attempted:
		return Awaited{chart.Ref, "Flux to take up the chart's version " + text.Name(chart.version)}, true
	}
	return Awaited{}, false
}
