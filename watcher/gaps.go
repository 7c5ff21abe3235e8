package watcher

import (
	"sync"
	"time"
)

const (
	// rereadPeriod is how often the sources are read while their watch stays broken.
	rereadPeriod = time.Minute
	// soundAfter is how long a watch must stay open to count as mended.
	soundAfter = time.Second
)

// gaps decides when to read every source again. A gap in a watch may hide any
// change, but a watch that cannot be kept open has a new gap every few seconds.
type gaps struct {
	reread func()

	mu sync.Mutex
	// uncovered means that there has been a gap since rereadAt.
	uncovered bool
	rereadAt  time.Time
}

// listed takes a new starting point for the watch.
func (g *gaps) listed() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.uncovered = true
	if time.Since(g.rereadAt) >= rereadPeriod {
		g.cover()
	}
}

// opened takes a watch that has opened, and returns what to call when it ends.
func (g *gaps) opened() (closed func()) {
	sound := time.AfterFunc(soundAfter, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.uncovered {
			g.cover()
		}
	})
	return func() { sound.Stop() }
}

func (g *gaps) cover() {
	g.uncovered, g.rereadAt = false, time.Now()
	g.reread()
}
