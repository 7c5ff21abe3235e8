// Package checker explores every state of a small group, breadth first. The plan, a release's history and the holds that a
// release shows are the real ones. Flux, the gate and the watcher's queues are modelled here, and may take their steps in any order.
//
// It checks that a bad change runs on one healthy member at most, that nothing starts outside a window,
// and that every fair run ends with each change delivered, or in a halt that is reported and has a cause.
package checker

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const members, paths = 3, 2

// Bounds is how much may happen in one run.
type Bounds struct {
	Edits, Crashes, Acts int
	// Prompt has the group planned and its record written after each step, so that far fewer states lie in between.
	Prompt bool
}

// Shape is how a group is set up.
type Shape struct {
	Name  string
	Waves [members]int32
	// DependsOn has, for each member, those that it depends on.
	DependsOn [members][]int
	// Inline means that the values are in the spec, so that a member with a held change is not Ready.
	Inline bool
	// Window means that the members have a window, which may close once.
	Window   bool
	Parallel int
}

// Decider is plan.Decide, or a faulty one.
type Decider func(plan.Record, plan.Group, time.Time) plan.Plan

// The clock stands still, so that states can come again. All that the plan asks of a time is which of these it is.
var (
	now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	// sinceWrite is a time between the last write of the record and the last plan, and longAgo one before both.
	sinceWrite, longAgo = now.Add(-time.Second), now.Add(-time.Hour)
	// settled is a start of the watcher so long ago that no patch of an earlier one can still land.
	settled = now.Add(-10 * time.Minute)
)

// value numbers the edit that first set it. 0 is what all members begin with.
type value uint8

// values is what a member has at each path.
type values [paths]value

// quality is what a value does to a member that gets it.
type quality uint8

const (
	good quality = iota
	failsHelm
	failsSoak
)

// fact is what is true of one value at one path.
type fact struct {
	quality quality
	// apart means that each member has a value of its own for it, as from its own registry.
	apart bool
	// ranOn has a bit for each healthy member that has got it while it was bad, unless a person has let it.
	ranOn uint8
	// tainted means that a trial of it has ended without passing.
	tainted bool
}

// member is one release. It is interned, and never changed after that.
type member struct {
	History change.History
	// Wanted is in its sources, Ran what Flux last attempted, Has what Helm last deployed, and Well what last came through a soak.
	Wanted, Ran, Has, Well values
	// Before has what it has had deployed before, if there is a window: a bit for each set of values.
	Before                                           uint16
	Running, Broken, Approved, Suspended, Gone, Left bool
	// InFlight is a patch of a watcher that has crashed, which may still land.
	InFlight *change.Next
}

// memory is the watcher's, and what it has written. It is interned too.
type memory struct {
	Record, Written plan.Record
	// Go has what each member was last told it may get.
	Go              [members]change.Set
	Urgent, Refused [members]bool
	// On has the number of the member that each waits for, counted from 1.
	On [members]uint8
}

// state is the whole world.
type state struct {
	members [members]uint32
	memory  uint32
	facts   [paths][maxValues]fact
	// used has a bit for each value that a path has had.
	used                 [paths]uint8
	edits, crashes, acts uint8
	// closed means that the window is, and hasClosed that it has been. Doubting means that the watcher has only just started.
	closed, hasClosed, doubting bool
}

const maxValues = 4

func keyOf(i int) release.Key { return release.Key{Namespace: "apps", Name: "abc"[i : i+1]} }

func indexOf(key release.Key) int { return int(key.Name[0] - 'a') }

func (v values) bit() uint16 { return 1 << (v[0]*maxValues + v[1]) }

// leaves returns a member's values as the watcher sees them.
func (s *state) leaves(i int, v values) change.Set {
	var leaves []change.Leaf
	for path := range v {
		leaf := change.Leaf(path+1)<<32 | change.Leaf(v[path]+1)
		if s.facts[path][v[path]].apart {
			leaf |= change.Leaf(keyOf(i).Name[0]) << 8
		}
		leaves = append(leaves, leaf)
	}
	return change.NewSet(leaves...)
}

// dependsOn reports whether one member depends on another, directly or not.
func (sh *Shape) dependsOn(i, other int) bool {
	return slices.ContainsFunc(sh.DependsOn[i], func(d int) bool { return d == other || sh.dependsOn(d, other) })
}

// wave returns the earliest wave among a member and those in the group that depend on it, since Flux runs it before them.
// With those that are gone, it is the wave that the member began with.
func (w *world) wave(i int, withGone bool) int32 {
	wave := w.shape.Waves[i]
	for other := range members {
		if w.shape.dependsOn(other, i) && (withGone || !w.members[other].Gone) {
			wave = min(wave, w.shape.Waves[other])
		}
	}
	return wave
}
