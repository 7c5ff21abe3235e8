package api

import (
	"maps"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Place is what the record of its group says of one member. Its text has yet to be made printable.
type Place struct {
	Verdict
	// Awaited is the changes that it has yet to get.
	Awaited []*Change
}

// Places returns the place of each member that the records list. Where two list the same, the first counts.
func Places(records []*RolloutGroup) map[release.Key]Place {
	places := map[release.Key]Place{}
	for _, record := range slices.Backward(records) {
		maps.Copy(places, record.Places())
	}
	return places
}

// Places returns the place of each member that it lists.
func (g *RolloutGroup) Places() map[release.Key]Place {
	places := map[release.Key]Place{}
	for _, run := range g.Status.Members {
		for _, name := range run.Releases {
			key := KeyOf(name)
			if g.Spec.Shared || key.Namespace == g.Namespace {
				places[key] = Place{Verdict: run.Verdict}
			}
		}
	}
	for i := range g.Status.Changes {
		c := &g.Status.Changes[i]
		for _, step := range c.Steps {
			for _, name := range step.Releases {
				key := KeyOf(name)
				place, listed := places[key]
				if listed && step.State == StepWaiting {
					place.Awaited = append(place.Awaited, c)
					places[key] = place
				}
			}
		}
	}
	return places
}

// KeyOf reads NAMESPACE/NAME.
func KeyOf(name string) (key release.Key) {
	key.Namespace, key.Name, _ = strings.Cut(name, "/")
	return key
}

// PathsOf returns the paths of some changes, printable and each once.
func PathsOf(changes ...*Change) []string {
	paths, named := []string{}, map[string]bool{}
	for _, c := range changes {
		for _, path := range c.Paths {
			if !named[path] {
				paths, named[path] = append(paths, text.Spell(path, "")), true
			}
		}
	}
	return paths
}
