package simulation

import (
	"slices"
	"sort"
	"strings"
	"time"
)

// epoch is when every world begins.
var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

const (
	// tick passes with every task, so that no two see the same time.
	tick = time.Microsecond
	// maxTasks is far more than a world runs unless something loops.
	maxTasks = 500_000
)

type task struct {
	at  time.Duration
	run func()
}

// clock is the fake time, and all that is due in it.
type clock struct {
	elapsed time.Duration
	tasks   []task // latest first
	ran     int
}

// Now returns the fake time.
func (c *clock) Now() time.Time { return epoch.Add(c.elapsed) }

// Elapsed returns the fake time since the world began.
func (c *clock) Elapsed() time.Duration { return c.elapsed }

// After runs f once d has passed, behind all that is due by then.
func (c *clock) After(d time.Duration, f func()) {
	at := c.elapsed + d
	i := sort.Search(len(c.tasks), func(i int) bool { return c.tasks[i].at <= at })
	c.tasks = slices.Insert(c.tasks, i, task{at, f})
}

// Run lets d pass. A task may call it too: that is how the rest of the world
// goes on while the engine waits for the API server.
func (w *World) Run(d time.Duration) {
	end := w.elapsed + d
	for len(w.tasks) > 0 && w.tasks[len(w.tasks)-1].at <= end {
		if w.loops() {
			return
		}
		if w.ran++; w.loops() {
			w.violate("hot loop: %d tasks have run", maxTasks)
		}
		next := w.tasks[len(w.tasks)-1]
		w.tasks = w.tasks[:len(w.tasks)-1]
		w.elapsed = max(w.elapsed, next.at) + tick
		next.run()
	}
	w.elapsed = max(w.elapsed, end)
}

// loops reports whether the world has been stopped, since it would never come to rest.
func (w *World) loops() bool { return w.ran >= maxTasks }

func (w *World) delicateMoment() {
	if w.ambush != nil && w.chance(0.5) {
		w.After(0, w.ambush)
		w.ambush = nil
	}
}

// Weather is how slow and unreliable the cluster is. In a random schedule each
// delay is drawn from zero up to the one given.
type Weather struct {
	// ReleaseWatch and SourceWatch delay watch events, which stay in order.
	ReleaseWatch, SourceWatch time.Duration
	// Request and Reply are the two halves of a call to the API server.
	Request, Reply time.Duration
	// Queue and FluxQueue are how long work waits for a worker.
	Queue, FluxQueue time.Duration
	// Helm is how long a chart download or a Helm action takes.
	Helm time.Duration
	// These are chances, from 0 to 1. A lost reply belongs to a patch that has landed.
	ReadFails, PatchFails, ReplyLost, DownloadFails float64
}

func (w *World) delay(limit time.Duration) time.Duration {
	if w.random == nil || limit == 0 {
		return limit
	}
	return time.Duration(w.random.Int64N(int64(limit)))
}

func (w *World) chance(p float64) bool {
	return p >= 1 || p > 0 && w.random != nil && w.random.Float64() < p
}

// queue behaves as client-go's work queue: it holds a key once, never runs one
// twice at a time, keeps only a key's earliest timer, and backs off after a failure.
type queue struct {
	world      *World
	name       string
	wait       *time.Duration // for a worker
	minBackOff time.Duration
	maxBackOff time.Duration
	// work calls done when it has finished, with whether to try again.
	work func(done func(again bool))

	waiting, running bool
	timer            time.Duration // zero is none
	backOff          time.Duration
}

func (q *queue) add() {
	if !q.waiting && !q.running {
		q.world.enqueue(q)
	}
	q.waiting = true
}

// enqueue sorts what one task has queued, since the engine queues in the order of its maps.
func (w *World) enqueue(q *queue) {
	if w.queued = append(w.queued, q); len(w.queued) > 1 {
		return
	}
	w.After(0, func() {
		slices.SortStableFunc(w.queued, func(a, b *queue) int { return strings.Compare(a.name, b.name) })
		for _, q := range w.queued {
			w.After(w.delay(*q.wait), q.run)
		}
		w.queued = w.queued[:0]
	})
}

func (q *queue) addAfter(d time.Duration) {
	at := q.world.elapsed + d
	switch {
	case d <= 0:
		q.add()
	case q.timer == 0 || at < q.timer:
		q.timer = at
		q.world.After(d, func() {
			if q.timer == at {
				q.timer = 0
				q.add()
			}
		})
	}
}

func (q *queue) run() {
	q.waiting, q.running = false, true
	q.work(func(again bool) {
		waiting := q.waiting
		if q.waiting, q.running = false, false; waiting {
			q.add()
		}
		if !again {
			q.backOff = 0
			return
		}
		q.backOff = min(max(2*q.backOff, q.minBackOff), q.maxBackOff)
		q.addAfter(q.backOff)
	})
}
