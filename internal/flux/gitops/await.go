package gitops

import (
	"fmt"
	"slices"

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
	add(KindChart, rel.Chart)
	return parts
}

// AwaitedPart returns the first part of a release that one of the commits has yet to reach.
func (c *Catalog) AwaitedPart(commits []Commit, rel *release.Release, sources source.View) (Awaited, bool) {
	for _, part := range PartsOf(rel, sources) {
		for _, commit := range commits {
			if c.Awaits(part, commit) {
				return Awaited{part, fmt.Sprintf("the commit %s to reach the %s %s", text.Name(Short(commit.ID)), part.Kind, text.Name(part.Key.String()))}, true
			}
		}
	}
	return Awaited{}, false
}

// Awaited is AwaitedPart, and then waits for Flux to take up a chart that is new.
func (c *Catalog) Awaited(commits []Commit, rel *release.Release, sources source.View) (Awaited, bool) {
	if awaited, waits := c.AwaitedPart(commits, rel, sources); waits || rel.Chart == nil {
		return awaited, waits
	}
	// A new chart wakes Flux by itself, and a request in that moment could cancel the upgrade.
	phase, version := rel.Phase(), c.ChartVersion(*rel.Chart)
	wakes := phase == release.Idle || phase == release.Exhausted || phase == release.Retrying || phase == release.BackingOff
	if wakes && version != "" && version != rel.Status.AttemptedChart {
		return Awaited{Ref{KindChart, *rel.Chart}, "Flux to take up the chart's version " + text.Name(version)}, true
	}
	return Awaited{}, false
}
