package engine

import (
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/values-watcher/values-watcher/internal/source"
	"github.com/values-watcher/values-watcher/internal/text"
)

// maxNamed is how many sources and writers a warning about flapping names.
const maxNamed = 5

// flap limits one release's triggers, and remembers who keeps changing its sources.
type flap struct {
	limiter *rate.Limiter // nil until the first trigger
	// An episode lasts until the sources have been quiet for long enough to earn the whole burst back.
	changedAt        time.Time
	sources, writers []string
	warned           bool
}

// freeAt returns when the next trigger may go.
func (f *flap) freeAt(s *Settings, now time.Time) time.Time {
	if f.limiter == nil {
		return now
	}
	if short := 1 - f.limiter.TokensAt(now); short > 0 {
		return now.Add(time.Duration(short*float64(s.FlapInterval)) + time.Millisecond)
	}
	return now
}

func (f *flap) spend(s *Settings, now time.Time) {
	if s.FlapInterval == 0 {
		return
	}
	if f.limiter == nil {
		f.limiter = rate.NewLimiter(rate.Every(s.FlapInterval), max(s.FlapBurst, 1))
	}
	f.limiter.ReserveN(now, 1)
}

func (f *flap) noteWriters(changed source.View, s *Settings, now time.Time) {
	if now.Sub(f.changedAt).Seconds() > float64(s.FlapBurst+1)*s.FlapInterval.Seconds() {
		f.sources, f.writers, f.warned = nil, nil, false
	}
	f.changedAt = now
	for _, r := range changed {
		f.sources = addRecent(f.sources, r.String())
		if r.Last.Writer != "" {
			f.writers = addRecent(f.writers, text.Name(r.Last.Writer))
		}
	}
}

func addRecent(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list[max(len(list)+1-maxNamed, 0):], item)
}
