package checker

import (
	"hash/maphash"
	"math"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/decide/change"
)

// Result is what an exploration has found.
type Result struct {
	States int
	// Violation is "" if there is none. Trace is then a shortest way to it.
	Violation string
	Trace     []string
}

func (r Result) String() string { return r.Violation + ":\n  " + strings.Join(r.Trace, "\n  ") }

// explorer has the states in the order in which they were found.
type explorer struct {
	shape    *Shape
	bounds   Bounds
	decide   Decider
	members  pool[member]
	memories pool[memory]
	plans    map[uint64]planResult

	// end stands for each state after the last edit in which all has been delivered.
	end state
	// queue has the states that are yet to be visited. Of the others only a hash is kept: among 100 million, the odds that two share one are 1 in 3,000.
	queue   []state
	first   state
	seed    maphash.Seed
	numbers map[uint64]uint32
	parents []uint32
	// fair has the states that a fair step leads to. Those from state n begin at firstFair[n].
	fair, firstFair []uint32
}

// Explore visits every state within the bounds, up to the first violation.
func Explore(shape Shape, bounds Bounds, decide Decider) Result {
	e := &explorer{
		shape: &shape, bounds: bounds, decide: decide, seed: maphash.MakeSeed(), numbers: map[uint64]uint32{}, plans: map[uint64]planResult{},
		members: pool[member]{numbers: map[string]uint32{}}, memories: pool[memory]{numbers: map[string]uint32{}},
	}
	var first state
	for i := range members {
		first.members[i] = e.members.number(&member{History: change.History{Ran: first.leaves(i, values{})}, Before: values{}.bit()}, math.MaxUint32)
	}
	first.memory = e.memories.number(&memory{}, math.MaxUint32)
	e.add(first, 0)
	e.first, e.end = first, first
	e.end.edits, e.end.crashes, e.end.acts = uint8(bounds.Edits), uint8(bounds.Crashes), uint8(bounds.Acts) //nolint:gosec // they are small
	for n := uint32(0); len(e.queue) > 0; n, e.queue = n+1, e.queue[1:] {
		if violation, last := e.visit(n, e.queue[0]); violation != "" {
			return Result{len(e.parents), violation, append(e.trace(n), last...)}
		}
	}
	if n, found := e.findLoop(); found {
		return Result{len(e.parents), "a fair run never ends", e.trace(n)}
	}
	return Result{States: len(e.parents)}
}

// add returns a state's number. The same state with a crash or an act still to come stands in for it, since all can happen there too.
func (e *explorer) add(s state, parent uint32) uint32 {
	n, known := e.numbers[e.hash(s)]
	for less := s; !known && less.crashes > 0; {
		less.crashes--
		n, known = e.numbers[e.hash(less)]
	}
	for less := s; !known && less.acts > 0; {
		less.acts--
		n, known = e.numbers[e.hash(less)]
	}
	if !known {
		n = uint32(len(e.parents)) //nolint:gosec // memory ends sooner
		e.numbers[e.hash(s)], e.queue, e.parents = n, append(e.queue, s), append(e.parents, parent)
	}
	return n
}

func (e *explorer) hash(s state) uint64 { return maphash.Comparable(e.seed, s) }

func (e *explorer) open(s state) *world {
	w := &world{state: s, memory: e.memories.parts[s.memory], shape: e.shape, decide: e.decide}
	for i, n := range s.members {
		w.members[i] = e.members.parts[n]
	}
	return w
}

// successors calls each with every step that changes a state.
func (e *explorer) successors(from state, each func(s step, to state, violation string)) {
	before, w := e.open(from), &world{}
	before.steps(e.bounds, func(s step) {
		*w = *before
		s.do(w)
		var to state
		if int(w.edits) == e.bounds.Edits && !w.forgetPast() {
			to = e.end
		} else if to = e.close(w); e.bounds.Prompt {
			to = e.planned(to)
		}
		if to != from || w.violation != "" {
			each(s, to, w.violation)
		}
	})
}

func (e *explorer) close(w *world) state {
	s := w.state
	for i := range members {
		s.members[i] = e.members.number(&w.members[i], s.members[i])
	}
	s.memory = e.memories.number(&w.memory, s.memory)
	return s
}

// planned returns a state as it is once the group has been planned. The watcher does not know which values are bad, so many states share that work.
func (e *explorer) planned(s state) state {
	seen := state{members: s.members, memory: s.memory, closed: s.closed, doubting: s.doubting}
	for path := range paths {
		for v := range maxValues {
			seen.facts[path][v].apart = s.facts[path][v].apart
		}
	}
	result, known := e.plans[e.hash(seen)]
	if !known {
		w := e.open(seen)
		w.planPromptly()
		next := e.close(w)
		result = planResult{next.members, next.memory}
		e.plans[e.hash(seen)] = result
	}
	s.members, s.memory = result.members, result.memory
	return s
}

type planResult struct {
	members [members]uint32
	memory  uint32
}

func (e *explorer) visit(n uint32, from state) (found string, last []string) {
	e.firstFair = append(e.firstFair, uint32(len(e.fair))) //nolint:gosec // memory ends sooner
	e.successors(from, func(s step, to state, violation string) {
		if violation != "" && found == "" {
			found, last = violation, []string{s.String()}
		}
		if next := e.add(to, n); s.fair {
			e.fair = append(e.fair, next)
		}
	})
	if atRest := int(e.firstFair[n]) == len(e.fair); atRest && found == "" {
		found = e.open(from).checkRest()
	}
	return found, last
}

// findLoop returns a state on or after a circle of fair steps. It takes away the states that no fair step leads to, until none is left.
func (e *explorer) findLoop() (n uint32, found bool) {
	e.firstFair = append(e.firstFair, uint32(len(e.fair))) //nolint:gosec // memory ends sooner
	incoming := make([]int32, len(e.parents))
	for _, to := range e.fair {
		incoming[to]++
	}
	var free []uint32
	for n, count := range incoming {
		if count == 0 {
			free = append(free, uint32(n)) //nolint:gosec // as above
		}
	}
	for len(free) > 0 {
		n, free = free[len(free)-1], free[:len(free)-1]
		for _, to := range e.fair[e.firstFair[n]:e.firstFair[n+1]] {
			if incoming[to]--; incoming[to] == 0 {
				free = append(free, to)
			}
		}
	}
	left := slices.IndexFunc(incoming, func(count int32) bool { return count > 0 })
	return uint32(max(left, 0)), left >= 0 //nolint:gosec // as above
}

// trace takes the steps to a state again.
func (e *explorer) trace(n uint32) (steps []string) {
	var way []uint32
	for ; n != 0; n = e.parents[n] {
		way = append(way, n)
	}
	at := e.first
	for _, next := range slices.Backward(way) {
		name := ""
		e.successors(at, func(s step, to state, _ string) {
			if n, known := e.numbers[e.hash(to)]; known && n == next && name == "" {
				at, name = to, s.String()
			}
		})
		steps = append(steps, name)
	}
	return steps
}
