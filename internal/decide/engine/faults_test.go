package engine_test

import (
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/budget"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

// keepTouching sends events for a source faster than it can be read, and changes nothing in it.
func (s *story) keepTouching(name string, times int) {
	s.Weather.Reply = 100 * time.Millisecond
	for i := range times {
		s.After(time.Duration(i)*50*time.Millisecond, func() {
			s.Engine().SourceChanged(source.ID{Kind: source.ConfigMap, Namespace: sim.Namespace, Name: name}, "")
		})
	}
}

func TestSteadyUpdatesOfADependencysSourceHoldNobody(t *testing.T) {
	s := chain(t, "migration", "app")
	s.start()
	s.keepTouching("migration", 400)

	s.edit("app", better)

	s.wantTriggers("app request changed")
}

func TestRestartsDoNotPutOffTheFirstRetry(t *testing.T) {
	s := newStory(t)
	s.deploy("web", failing, retries("1"))
	for range 6 {
		s.Start()
		s.Run(time.Minute)
	}

	s.wantTriggers("web force retry")
	s.wantRetryAfter(0, 0, 5*time.Minute)
}

func TestValuesThatDoNotFitInMemoryAreStillCompared(t *testing.T) {
	s := chain(t, "web")
	s.CacheLimit = budget.Limit{Namespace: 1, Total: 1}
	s.start()

	s.edit("web", good+" # a comment")
	s.edit("shared", "s: 1")

	s.wantTriggers("web request changed")
	s.wantWarnings()
	s.wantState("web", decide.StateCurrent)
}

func TestDependentGoesOnceTheFailedDependencyNoLongerSharesItsChange(t *testing.T) {
	s := chain(t, "schema", "middle", "app")
	s.start()
	s.Change("middle", sim.ValuesFrom("middle"))
	s.Outage = true
	s.edit("shared", "s: 1")
	s.Run(time.Minute)
	expect(s, "the hold", s.Holds["app"], schedule.FailedDependency)
	s.Weather.Queue = time.Second // so that the watcher does not see it between two failures

	s.change("schema", sim.ValuesFrom("schema"))

	expect(s, "the hold", s.Holds["app"], schedule.Dependency)
}

func TestOldReleaseThatWaitsForItsOwnDependencyHasNotFailed(t *testing.T) {
	s := newStory(t)
	s.Flux.Version, s.Flux.Old = release.V2beta1, true
	s.deploy("web", good, sim.DependsOn("absent"))

	expect(s, "failed", s.Release("web").Failed(), false)
}
