package checker

import (
	"math/bits"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const secondMember = "a bad change runs on a second healthy member"

// world is a state with its parts spelt out, so that a step can change them.
type world struct {
	state
	members   [members]member
	memory    memory
	shape     *Shape
	decide    Decider
	violation string
}

// step is one thing that can happen next. A fair one does happen in the end, unless something else disables it.
type step struct {
	name string
	// of says which member, path or value the name is about.
	of   [3]int
	fair bool
	do   func(*world)
}

func (s step) String() string {
	return strings.NewReplacer("{member}", keyOf(s.of[0]).Name, "{path}", strconv.Itoa(s.of[1]), "{value}", strconv.Itoa(s.of[2])).Replace(s.name)
}

func (w *world) steps(bounds Bounds, offer func(step)) {
	if !bounds.Prompt {
		offer(step{name: "the group is planned", fair: true, do: func(w *world) { w.plan() }})
		offer(step{name: "the record is written", fair: true, do: (*world).write})
	}
	for i := range members {
		if !w.members[i].Gone {
			w.memberSteps(i, offer)
		}
	}
	inFlight := slices.ContainsFunc(w.members[:], func(m member) bool { return m.InFlight != nil })
	if w.doubting && !inFlight {
		offer(step{name: "a minute has passed since the start", fair: true, do: func(w *world) { w.doubting = false }})
	}
	if w.closed {
		offer(step{name: "the window opens", fair: true, do: func(w *world) { w.closed = false }})
	} else if w.shape.Window && !w.hasClosed {
		offer(step{name: "the window closes", do: func(w *world) { w.closed, w.hasClosed = true, true }})
	}
	if int(w.edits) < bounds.Edits {
		w.editSteps(bounds.Prompt, offer)
	}
	if int(w.crashes) < bounds.Crashes {
		w.crashSteps(int(w.acts) < bounds.Acts, offer)
	}
	if int(w.acts) < bounds.Acts {
		w.actSteps(offer)
	}
}

func (w *world) memberSteps(i int, offer func(step)) {
	m := &w.members[i]
	add := func(name string, fair bool, do func(*world)) { offer(step{name, [3]int{i}, fair, do}) }
	if next := w.patchOf(i); next != nil {
		add("{member} gets its pass", true, func(w *world) { w.patch(i, next) })
	}
	if m.InFlight != nil {
		add("the old watcher's pass lands on {member}", true, func(w *world) { w.members[i].History.Next, w.members[i].InFlight = m.InFlight, nil })
		add("the old watcher's pass for {member} is lost", true, func(w *world) { w.members[i].InFlight = nil })
	}
	switch {
	case m.Running:
		add("Helm ends on {member}", true, func(w *world) { w.endHelm(i) })
	case m.History.Next != nil:
		add("Flux attempts the change of {member}", true, func(w *world) { w.attempt(i, *m.History.Next) })
	case m.Broken && len(w.pending(i)) > 0:
		add("Flux attempts the change of {member}, which needs no pass", false, func(w *world) {
			w.attempt(i, change.Next{Leaves: w.pending(i), Revert: w.reverts(i)})
		})
	}
	if m.History.Trial.Soaking() && !m.Suspended {
		add("the soak of {member} ends", true, func(w *world) { w.endSoak(i) })
	}
}

// attempt is where a change starts to run.
func (w *world) attempt(i int, next change.Next) {
	m := &w.members[i]
	for path, v := range m.Wanted {
		if v == m.Ran[path] {
			continue
		}
		if w.isUnproved(i, path) {
			w.facts[path][m.Ran[path]].tainted = true
		}
		m.Ran[path] = v
		if f := &w.facts[path][v]; w.harms(i, path) && !m.Broken && !next.Approved {
			w.runBad(i, f)
		}
	}
	m.History.Take(next, now)
	m.Running, m.InFlight, m.Approved = true, nil, false
	m.History.Trial.Edits, m.History.Trial.Overtook = 0, false // no bound has enough edits for these to matter
}

// runBad takes a bad value that starts on a healthy member. Where each has its own, checkWaves has judged that.
func (w *world) runBad(i int, f *fact) {
	if !f.apart && f.ranOn != 0 && f.ranOn&(1<<i) == 0 {
		w.violation = secondMember
	}
	f.ranOn |= 1 << i
}

// checkWaves judges a pass for a bad value that each member has its own of. Only the waves order those.
func (w *world) checkWaves(i int) {
	m := &w.members[i]
	for path, v := range m.Wanted {
		f := &w.facts[path][v]
		for other := range members {
			isEarlier := w.wave(other, false) < w.wave(i, false) && w.wave(other, true) < w.wave(i, true)
			if f.apart && isEarlier && f.ranOn&(1<<other) != 0 && f.ranOn&(1<<i) == 0 && v != m.Ran[path] && v != m.Has[path] {
				w.violation = secondMember
			}
		}
	}
}

// harms reports whether what a member has attempted at a path is bad, and new to it.
func (w *world) harms(i, path int) bool {
	m := &w.members[i]
	q := w.facts[path][m.Ran[path]].quality
	return q == failsHelm && m.Ran[path] != m.Has[path] || q == failsSoak && m.Ran[path] != m.Well[path]
}

func (w *world) fails(i int, q quality) bool {
	for path, v := range w.members[i].Ran {
		if w.harms(i, path) && w.facts[path][v].quality == q {
			return true
		}
	}
	return false
}

func (w *world) endHelm(i int) {
	m := &w.members[i]
	if m.Running, m.Broken = false, false; w.fails(i, failsHelm) {
		w.fail(i)
		return
	}
	if m.Has = m.Ran; w.shape.Window {
		m.Before |= m.Ran.bit()
	}
	m.History.Trial.Start(now)
}

func (w *world) endSoak(i int) {
	m := &w.members[i]
	if w.fails(i, failsSoak) {
		w.fail(i)
		m.History.Crash = release.Crash{Cause: "its pods crash"}
		return
	}
	m.Well = m.Ran
	m.History.PassSoak(false, now)
}

func (w *world) fail(i int) {
	m := &w.members[i]
	m.Broken = true
	m.History.Trial.Fail()
	w.taint(i)
}

func (w *world) taint(i int) {
	for path, v := range w.members[i].Ran {
		w.facts[path][v].tainted = w.facts[path][v].tainted || w.isUnproved(i, path)
	}
}

// isUnproved reports whether what a member has at a path is on a trial that the written record does not know to have passed.
func (w *world) isUnproved(i, path int) bool {
	m := &w.members[i]
	leaf := w.leaves(i, m.Ran)[path]
	isOpen := func(trial change.Bar) bool { return trial.By == keyOf(i) && trial.Leaves.Has(leaf) }
	isTurn := func(turn plan.Turn) bool { return turn.By == keyOf(i) && turn.Leaves.Has(leaf) }
	return m.History.Trial.Tries(leaf) || slices.ContainsFunc(w.memory.Written.Trials, isOpen) || slices.ContainsFunc(w.memory.Written.Turns, isTurn) ||
		slices.ContainsFunc(w.memory.Record.Trials, isOpen) || slices.ContainsFunc(w.memory.Record.Turns, isTurn)
}

// editSteps offers each edit of one path: a new value of each quality, or any earlier one, for all members or for one.
func (w *world) editSteps(prompt bool, offer func(step)) {
	const all = 1<<members - 1
	fresh, atRest := value(w.edits+1), prompt || w.isPlanned()
	for path := range min(paths, int(w.edits)+1) { // the paths are alike, so the first edit needs only one
		for _, whom := range []int{all, 1, 2, 4} {
			add := func(name string, v value, prepare func(*fact)) {
				of, who := [3]int{bits.TrailingZeros(uint(whom)), path, int(v)}, map[bool]string{true: "all get", false: "{member} gets"}[whom == all]
				offer(step{who + " value {value} at path {path}" + name, of, false, func(w *world) {
					prepare(&w.facts[path][v])
					w.edit(whom, path, v)
				}})
			}
			for q, name := range []string{", which is good", ", which fails Helm", ", which fails a soak"} {
				add(name, fresh, func(f *fact) { f.quality = quality(q) }) //nolint:gosec // below 3
				if whom == all && w.shape.Waves != [members]int32{} {
					add(name+", each from its own registry", fresh, func(f *fact) { f.quality, f.apart = quality(q), true }) //nolint:gosec // below 3
				}
			}
			for v := range fresh {
				if v != 0 && w.used[path]&(1<<v) == 0 {
					continue
				}
				if add(" again", v, func(*fact) {}); atRest && w.canTurnBad(path, v) {
					add(" again, which no longer works", v, func(f *fact) { f.quality = failsHelm })
				}
			}
		}
	}
}

// isPlanned reports whether the written record is that of the present state.
func (w *world) isPlanned() bool {
	planned := *w
	planned.plan()
	planned.write()
	return reflect.DeepEqual(planned.memory, w.memory) && reflect.DeepEqual(planned.members, w.members)
}

// canTurnBad is false while a rollout of the value is under way. No plan could foresee that it stops working in the middle.
func (w *world) canTurnBad(path int, v value) bool {
	for i := range members {
		m := &w.members[i]
		toGet, onTrial := m.Wanted[path] == v && m.Ran[path] != v, m.Ran[path] == v && m.History.Trial.Open()
		if toGet || onTrial {
			return false
		}
	}
	return w.facts[path][v].quality == good
}

func (w *world) edit(whom, path int, v value) {
	w.edits++
	w.used[path] |= 1 << v
	for i := range members {
		if m := &w.members[i]; whom&(1<<i) != 0 && m.Wanted[path] != v && !m.Gone {
			// The gate refuses other values than those of the pass, and an approval is for one change.
			m.Wanted[path], m.History.Next, m.InFlight, m.Approved = v, nil, nil, false
		}
	}
}

func (w *world) crashSteps(mayAct bool, offer func(step)) {
	offer(step{name: "the watcher crashes", do: func(w *world) { w.crash(w.memory.Written) }})
	for i := range members {
		if next := w.patchOf(i); next != nil && !next.Approved {
			offer(step{"the watcher crashes with a pass on its way to {member}", [3]int{i}, false, func(w *world) {
				w.members[i].InFlight = next
				w.crash(w.memory.Written)
			}})
		}
	}
	if mayAct {
		offer(step{name: "the watcher crashes, and its record is deleted", do: func(w *world) {
			w.acts++
			w.crash(plan.Record{})
		}})
	}
}

func (w *world) actSteps(offer func(step)) {
	for i := range members {
		add := func(name string, do func(*world, *member)) {
			offer(step{"{member} is " + name, [3]int{i}, false, func(w *world) {
				w.acts++
				do(w, &w.members[i])
			}})
		}
		if len(w.pending(i)) > 0 {
			add("approved", func(_ *world, m *member) { m.Approved, m.InFlight = true, nil })
		}
		add("suspended", func(_ *world, m *member) { m.Suspended, m.History.Next, m.InFlight = true, nil, nil })
		add("deleted", func(w *world, m *member) {
			for _, turn := range slices.Concat(w.memory.Record.Turns, w.memory.Written.Turns) { // nothing shows whether it has taken that
				for _, leaf := range turn.Leaves {
					f := &w.facts[leaf>>32-1][uint8(leaf)-1] //nolint:gosec // see leaves
					f.tainted = f.tainted || turn.By == keyOf(i)
				}
			}
			w.taint(i)
			*m = member{Gone: true}
		})
		add("taken out of the group", func(w *world, m *member) {
			for path := range paths {
				for v := range maxValues {
					w.facts[path][v].ranOn &^= 1 << i
				}
			}
			*m = member{Gone: true, Left: true}
		})
	}
}

// checkRest judges a state in which no fair step changes anything.
func (w *world) checkRest() string {
	for _, v := range w.plan().Verdicts {
		i := indexOf(v.Key)
		switch {
		case len(v.Pending) == 0:
		case v.Reason == plan.Halt && !w.hasCause(i):
			return "a change is halted with no cause"
		case v.Reason == plan.Halt || v.Stuck:
		case !w.waitsForReportedDependency(i):
			return "a change never arrives, and nothing reports that"
		}
	}
	return ""
}

// hasCause reports whether a trial has ended without passing at a path that a member is to get.
func (w *world) hasCause(i int) bool {
	m := &w.members[i]
	for path, wanted := range m.Wanted {
		for v, f := range w.facts[path] {
			related := value(v) == wanted || w.wave(i, false) > slices.Min(w.shape.Waves[:]) //nolint:gosec // below maxValues
			if wanted != m.Ran[path] && f.tainted && related {
				return true
			}
		}
	}
	return false
}

// waitsForReportedDependency reports whether a member depends on one that has failed, is gone, or waits itself.
// Dependencies form no circle, so the last of those is judged by another rule.
func (w *world) waitsForReportedDependency(i int) bool {
	for d := range members {
		if w.shape.dependsOn(i, d) && (w.unready(d) || len(w.pending(d)) > 0) {
			return true
		}
	}
	return false
}
