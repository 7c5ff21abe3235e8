package simulation

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

var (
	schedules = flag.Uint64("schedules", 0, "how many random schedules of each kind to run, if not the usual few")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first schedule")
	fullTrace = flag.Bool("full", false, "print all that happened in a failing schedule, and not only its timeline")
)

type play struct {
	name  string
	play  func(seed uint64, prepare func(*World)) *World
	usual uint64
}

var plays = []play{{"chaos", PlayChaos, 800}, {"fleet", PlayFleet, 200}}

// tallies has, for each kind of finding, how many schedules had it and which of them is the shortest.
type tallies map[string]*tallied

type tallied struct {
	deeds int
	seed  uint64
	seeds []uint64
}

func (t tallies) add(seed uint64, found []Violation) {
	seen := map[string]bool{}
	for _, v := range found {
		if seen[v.Kind] {
			continue
		}
		if seen[v.Kind] = true; t[v.Kind] == nil {
			t[v.Kind] = &tallied{deeds: v.Deeds, seed: seed}
		}
		best := t[v.Kind]
		if best.seeds = append(best.seeds, seed); cmp.Or(cmp.Compare(v.Deeds, best.deeds), cmp.Compare(seed, best.seed)) < 0 {
			best.deeds, best.seed = v.Deeds, seed
		}
	}
}

// kinds returns the most frequent first.
func (t tallies) kinds() []string {
	return slices.SortedFunc(maps.Keys(t), func(a, b string) int { return cmp.Or(len(t[b].seeds)-len(t[a].seeds), cmp.Compare(a, b)) })
}

func (t tallies) String() string {
	table := "schedules  shortest seed  kind, and its first seeds\n"
	for _, kind := range t.kinds() {
		seeds := slices.Sorted(slices.Values(t[kind].seeds))
		table += fmt.Sprintf("%9d  %13d  %s %v\n", len(seeds), t[kind].seed, kind, seeds[:min(len(seeds), 8)])
	}
	return table
}

func TestWatcherKeepsItsPromisesWhateverHappens(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // the heap is tiny, so collections would take a third of the time
	for _, sort := range plays {
		t.Run(sort.name, func(t *testing.T) {
			total := cmp.Or(*schedules, sort.usual)
			violations, excuses := sort.run(total)
			if len(excuses) > 0 {
				t.Logf("excused, of %d schedules:\n%s", total, excuses)
			}
			if len(violations) > 0 {
				t.Errorf("%s\nfailures, of %d schedules:\n%s", sort.report(violations[violations.kinds()[0]].seed), total, violations)
			} else if total == 1 {
				t.Log(sort.report(*firstSeed))
			}
		})
	}
}

func (s play) run(total uint64) (violations, excuses tallies) {
	violations, excuses = tallies{}, tallies{}
	var next atomic.Uint64
	var workers sync.WaitGroup
	var mu sync.Mutex
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := next.Add(1) - 1; n < total; n = next.Add(1) - 1 {
				w := s.survive(*firstSeed+n, nil)
				mu.Lock()
				violations.add(*firstSeed+n, w.violations)
				excuses.add(*firstSeed+n, w.excuses)
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return violations, excuses
}

// survive makes a panic one more kind of failure, so that it has a seed and a timeline.
func (s play) survive(seed uint64, prepare func(*World)) (w *World) {
	defer func() {
		if cause := recover(); cause != nil {
			w.violations = append(w.violations, Violation{fmt.Sprint("panic: ", cause), fmt.Sprintf("%v\n%s", cause, debug.Stack()), len(w.deeds)})
		}
	}()
	return s.play(seed, func(world *World) {
		if w = world; prepare != nil {
			prepare(w)
		}
	})
}

func (s play) report(seed uint64) string {
	var story fmt.Stringer
	w := s.survive(seed, func(w *World) {
		if *fullTrace {
			trace := &strings.Builder{}
			w.Trace, story = trace, trace
		} else {
			w.timeline = &timeline{}
			story = w.timeline
		}
	})
	return fmt.Sprintf("seed %d:\n%s\n%s\nreplay with: go test ./test/simulation -run Promises/%s -schedules=1 -seed=%[1]d (and -full for every step)",
		seed, story, strings.Join(w.Violations(), "\n"), s.name)
}

// These are too rare for the usual few schedules. A change to the world's use of chance gives each seed another story.
func TestWatcherKeepsItsPromisesInRareSchedules(t *testing.T) {
	chaos, fleet := plays[0], plays[1]
	for name, tc := range map[string]struct {
		sort play
		seed uint64
	}{
		"a revert to a rollback's values needs no upgrade":             {fleet, 2908},
		"a repeated force meets invalid values":                        {chaos, 4957},
		"a read fails, and the next one finds no change":               {chaos, 113310},
		"a fix waits for a dependency that is throttled in an upgrade": {chaos, 111898},
		"Flux has tried values that the watcher never saw":             {chaos, 202504},
		"a fix comes while Flux is still at a dependency's failure":    {chaos, 447975},
		"a dependency that has failed waits for a force":               {chaos, 433794},
		"a dependency that has failed owes an also-watch change":       {chaos, 536057},
		"a force meets newer values than the watcher had":              {chaos, 438874},
		"a dependency that has failed is tried again":                  {chaos, 1015515},
		"a force is dropped, and its repeat fails":                     {chaos, 1067771},
	} {
		t.Run(name, func(t *testing.T) {
			if len(tc.sort.survive(tc.seed, nil).violations) > 0 {
				t.Error(tc.sort.report(tc.seed))
			}
		})
	}
}

func TestASeedReplaysTheSameTrace(t *testing.T) {
	for _, sort := range plays {
		for seed := range uint64(8) {
			if first, second := sort.report(seed), sort.report(seed); first != second {
				t.Fatalf("first:\n%s\nsecond:\n%s", first, second)
			}
		}
	}
}

// Each case spoils the watcher's patches as a broken rule would.
func TestSimulationCatchesABrokenWatcher(t *testing.T) {
	leaveOpen := func(c release.Annotations) { c[heldAnnotation], c[passAnnotation] = nil, new("* 1 * *") }
	chaos, fleet := plays[0], plays[1]
	for violation, tc := range map[string]struct {
		sort  play
		spoil func(release.Annotations)
	}{
		"has not had its final values attempted": {chaos, func(c release.Annotations) { delete(c, release.RequestedAt) }},
		"was forced, and no rule allows it":      {chaos, func(c release.Annotations) { c[release.ForceAt] = c[release.RequestedAt] }},
		"had an outstanding force dropped":       {chaos, func(c release.Annotations) { delete(c, release.ForceAt) }},
		"had a reset started or dropped":         {chaos, func(c release.Annotations) { c[release.ResetAt] = c[release.RequestedAt] }},
		"not ours to write":                      {chaos, func(c release.Annotations) { c["other"] = new("x") }},
		"lost change":                            {fleet, func(c release.Annotations) { delete(c, release.ForceAt) }},
		"deadlock":                               {fleet, func(c release.Annotations) { c[release.HeldAnnotation] = new("true") }},
		"the bad change":                         {fleet, leaveOpen},
		"outside its window":                     {fleet, leaveOpen},
	} {
		t.Run(violation, func(t *testing.T) {
			for seed := range uint64(2000) {
				found := tc.sort.play(seed, func(w *World) { w.Admit = tc.spoil }).Violations()
				if slices.ContainsFunc(found, func(v string) bool { return strings.Contains(v, violation) }) {
					return
				}
			}
			t.Error("no schedule showed it")
		})
	}
}
