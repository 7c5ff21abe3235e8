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

var plays = []play{{"chaos", PlayChaos, 800}, {"fleet", PlayFleet, 150}}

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
		"a failed member that is never forced does not halt an also-watch change": {chaos, 9220},
		"a member in its first install has no place of its own":                   {chaos, 7724},
		"a repeated force meets invalid values":                                   {chaos, 4957},
		"three releases poll a dependency that is not watched":                    {chaos, 5728},
		"the canary's source is deleted before Helm has run":                      {chaos, 7871},
		"Flux has recorded values that Helm never had":                            {fleet, 1717},
		"a failed canary is created again before the watch tells of it":           {fleet, 1606},
		"the fix for a canary's typo waits behind a gate":                         {fleet, 399},
		"the fix for a halted member waits behind a member that follows it":       {fleet, 2721},
		"the canary's values break while Helm runs":                               {fleet, 14649},
		"a member is triggered with invalid values, and then reverted":            {fleet, 14176},
		"an also-watch change is owed after a restart":                            {fleet, 14877},
		"a failed member waits for a frozen dependency":                           {fleet, 14600},
		"a dependency is Ready by turns":                                          {fleet, 138},
		"a failed canary is created again, and its install fails":                 {fleet, 22907},
		"the failed member leaves, and the last wave hears of it first":           {fleet, 23677},
		"a change that the canary got when it had failed stays barred in a cycle": {fleet, 21701},
		"a dependency's forces are dropped, and it has not failed":                {chaos, 103438},
		"a read fails, and the next one finds no change":                          {chaos, 113310},
		"a member is under way when the watcher restarts":                         {chaos, 109115},
		"a fix waits for a dependency that is throttled in an upgrade":            {chaos, 111898},
		"Flux reads the values a moment before the next edit":                     {chaos, 127974},
		"a partial fix waits behind the Kustomization of a halted member":         {fleet, 110091},
		"a partial fix waits behind that of a failed member":                      {fleet, 104620},
		"values that stay invalid are edited all the time":                        {fleet, 107387},
		"patches are refused twice in half a minute":                              {fleet, 113842},
		"a member that was found in its soak is suspended":                        {fleet, 124148},
		"a halted member is in a cycle with the one that has failed":              {fleet, 136265},
		"a new also-watch content is no sign of a fix":                            {fleet, 121164},
		"a member returns to a value that it still runs":                          {chaos, 206928},
		"Flux has tried values that the watcher never saw":                        {chaos, 202504},
		"a fix is decided on values that Flux has left behind":                    {chaos, 231272},
		"a partial fix comes while the watcher is down":                           {fleet, 320170},
		"a dependent is reconciled just after its dependency's patch":             {chaos, 407357},
		"a fix comes while Flux is still at a dependency's failure":               {chaos, 447975},
		"a dependency that has failed waits for a force":                          {chaos, 433794},
		"a dependency that has failed owes an also-watch change":                  {chaos, 536057},
		"a force meets newer values than the watcher had":                         {chaos, 438874},
		"a force that brings no change meets a member with a typo":                {chaos, 451840},
		"two members have failed, and only one has its fix":                       {fleet, 1003225},
		"the canary is suspended just as Flux starts":                             {fleet, 1009407},
		"the failed member is pinned, and fails for another cause":                {fleet, 1017779},
		"a dependency that has failed is tried again":                             {chaos, 1015515},
		"a force is dropped, and its repeat fails":                                {chaos, 1067771},
		"the fix stays behind after a partial one has gone":                       {fleet, 2005010},
		"the canary is reverted before the watch tells of its failure":            {fleet, 3010614},
		"a cycle hides behind windows that are never open together":               {fleet, 6003962},
		"each of two members is to get what the other is about to give up":        {fleet, 7000712},
		"Flux retries values that it has recorded without running Helm":           {fleet, 9002688},
		"the canary is resumed with its next change waiting":                      {fleet, 9002017},
		"a halt is in a cycle that runs through another group":                    {fleet, 10024664},
		"the next commit arrives between a trigger and Flux's read":               {fleet, 10020218},
		"a member's values are corrected before the other fails":                  {fleet, 10010097},
		"a member has tried what the other then fails with":                       {fleet, 10010140},
		"a corrected member waits for one that is halted":                         {fleet, 10020075},
		"a cycle closes as the failed member's wait runs out":                     {fleet, 9023299},
		"a failed member waits for a dependency that is halted":                   {chaos, 9013819},
		"the reply to the first write of the state is lost":                       {chaos, 9047939},
		"a force is dropped behind a dependency that never rests":                 {fleet, 13012543},
		"a wait that has run out is in no cycle":                                  {fleet, 15000285},
		"an edit of what a member was found running is no sign of a fix":          {fleet, 15017486},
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
