package engine_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

const (
	good, better, best = "v: 0", "v: 1", "v: 2"
	failing, noRender  = "fail: true", "breakTemplate: true"
	notYAML            = "v: [oops"

	// moment is enough for a debounce, a trigger and a reconcile.
	moment = 5 * time.Second
	// step is how closely until looks.
	step = 5 * time.Millisecond
	// slack is what a reconcile and a patch may add to a time.
	slack = 10 * time.Millisecond
)

var (
	alsoWatch   = sim.Annotate(release.AlsoWatchAnnotation, "ConfigMap/ca")
	alwaysForce = sim.Annotate(release.TriggerAnnotation, "force")
	neverForce  = sim.Annotate(release.TriggerAnnotation, "request")
	uninstalls  = sim.Remediate(1, "uninstall")
)

func retries(n string) sim.Edit { return sim.Annotate(release.RetriesAnnotation, n) }

// story is a world on a fake clock with the default flags. Its oracle judges every patch.
type story struct {
	*sim.World
	t *testing.T
}

func newStory(t *testing.T) *story {
	t.Parallel()
	s := &story{t: t, World: sim.NewWorld(decide.Settings{
		Debounce: 2 * time.Second, MissingGrace: 30 * time.Second, FlapBurst: 10, FlapInterval: time.Minute,
		DependencyWait: 10 * time.Minute, RevisionWait: 5 * time.Minute, RolloutParallel: 4, StalledRetryInterval: 5 * time.Minute,
	})}
	var trace strings.Builder
	s.Trace = &trace
	t.Cleanup(func() {
		for _, violation := range s.Violations() {
			t.Error(violation)
		}
		if t.Failed() {
			t.Log("\n" + trace.String())
		}
	})
	return s
}

// newGatedStory is one in a cluster that has the gate's policy.
func newGatedStory(t *testing.T) *story {
	s := newStory(t)
	s.Gate = true
	return s
}

// deploy creates a release and its source, and lets Flux finish with it.
func (s *story) deploy(name, values string, edits ...sim.Edit) {
	s.Put(name, values)
	s.Create(name, edits...)
	s.Run(moment)
}

func (s *story) start() {
	s.Start()
	s.Run(moment)
}

func (s *story) edit(source, content string) {
	s.Put(source, content)
	s.Run(moment)
}

func (s *story) change(name string, edits ...sim.Edit) {
	s.Change(name, edits...)
	s.Run(moment)
}

// until runs up to the moment at which something first holds.
func (s *story) until(holds func() bool) {
	s.t.Helper()
	for deadline := s.Elapsed() + time.Minute; !holds(); s.Run(step) {
		if s.Elapsed() > deadline {
			s.t.Fatal("it has not happened in a minute")
		}
	}
}

func (s *story) untilTriggers(n int) {
	s.t.Helper()
	s.until(func() bool { return len(s.Triggers) >= n })
}

// wantTriggers takes all the triggers so far, as "release action reason".
func (s *story) wantTriggers(want ...string) {
	s.t.Helper()
	var got []string
	for _, trigger := range s.Triggers {
		got = append(got, fmt.Sprintf("%s %s %s", trigger.Release, trigger.Action, trigger.Reason))
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("triggers: got %q, want %q", got, want)
	}
}

func (s *story) wantTriggerAt(n int, at time.Duration) {
	s.t.Helper()
	if got := s.Triggers[n].At; got < at || got > at+slack {
		s.t.Errorf("trigger %d came at %s, want %s", n, got, at)
	}
}

// wantWarnings takes the reasons of all the warnings so far.
func (s *story) wantWarnings(want ...string) {
	s.t.Helper()
	var got []string
	for _, event := range s.Events {
		if event.Warning {
			got = append(got, event.Reason)
		}
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("warnings: got %q, want %q", got, want)
	}
}

// wantEvent checks the message of the last event with a reason.
func (s *story) wantEvent(reason string, parts ...string) {
	s.t.Helper()
	message := ""
	for _, event := range s.Events {
		if event.Reason == reason {
			message = event.Message
		}
	}
	for _, part := range parts {
		if !strings.Contains(message, part) {
			s.t.Errorf("the %s event says %q, want %q in it", reason, message, part)
		}
	}
}

// count returns how many events have had a reason.
func (s *story) count(reason string) (n int) {
	for _, event := range s.Events {
		if event.Reason == reason {
			n++
		}
	}
	return n
}

func (s *story) wantState(name string, want decide.State) {
	s.t.Helper()
	expect(s, "the state of "+name, s.States[name], want)
}

func (s *story) wantWebReady() {
	s.t.Helper()
	expect(s, "web is Ready", s.Release("web").Ready(), true)
}

func (s *story) wantOutcomes(want ...decide.Outcome) {
	s.t.Helper()
	wantCounts(s, s.Outcomes, want)
}

func (s *story) wantSkips(want ...decide.Skip) {
	s.t.Helper()
	wantCounts(s, s.Skips, want)
}

func wantCounts[K comparable](s *story, got map[K]int, list []K) {
	s.t.Helper()
	want := map[K]int{}
	for _, key := range list {
		want[key]++
	}
	if !maps.Equal(got, want) {
		s.t.Errorf("counts: got %v, want %v", got, want)
	}
}

func expect[T comparable](s *story, what string, got, want T) {
	s.t.Helper()
	if got != want {
		s.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
