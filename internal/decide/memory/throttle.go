package memory

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// maxNamed is how many sources and writers a warning about flapping names.
const maxNamed = 5

// Throttle limits one release's triggers, and remembers who keeps changing its sources.
type Throttle struct {
	limiter *rate.Limiter // nil until the first trigger
	// episode is nil until the first change.
	episode *episode
}

// episode lasts until the sources have been quiet for long enough to earn the whole burst back.
type episode struct {
	changedAt        time.Time
	sources, writers []string
	reported         bool
}

// FreeAt returns when the next trigger may go.
func (t *Throttle) FreeAt(s *decide.Settings, now time.Time) time.Time {
	if t.limiter == nil {
		return now
	}
	if short := 1 - t.limiter.TokensAt(now); short > 0 {
		return now.Add(time.Duration(short*float64(s.FlapInterval)) + time.Millisecond)
	}
	return now
}

// Spend takes a trigger that has landed.
func (t *Throttle) Spend(s *decide.Settings, now time.Time) {
	if s.FlapInterval == 0 {
		return
	}
	if t.limiter == nil {
		t.limiter = rate.NewLimiter(rate.Every(s.FlapInterval), max(s.FlapBurst, 1))
	}
	t.limiter.ReserveN(now, 1)
}

// Flapping reports whether the release has been throttled in this episode, and still has no trigger to spend.
func (t *Throttle) Flapping(s *decide.Settings, now time.Time) bool {
	return t.episode != nil && t.episode.reported && now.Before(t.FreeAt(s, now))
}

// Report returns the warning for a throttled trigger, or "" if this episode has had it.
func (t *Throttle) Report(s *decide.Settings) string {
	if t.episode == nil {
		t.episode = &episode{}
	}
	e := t.episode
	if e.reported {
		return ""
	}
	e.reported = true
	message := fmt.Sprintf("throttled to one trigger every %s; the last value will still be delivered", s.FlapInterval)
	if len(e.sources) > 0 {
		message += ". Changing: " + text.List(e.sources)
	}
	if len(e.writers) > 0 {
		message += ", written by " + text.List(e.writers)
	}
	return message
}

func (t *Throttle) noteWriters(changed source.View, s *decide.Settings, now time.Time) {
	if t.episode == nil || now.Sub(t.episode.changedAt).Seconds() > float64(s.FlapBurst+1)*s.FlapInterval.Seconds() {
		t.episode = &episode{}
	}
	e := t.episode
	e.changedAt = now
	for _, r := range changed {
		e.sources = addRecent(e.sources, r.String())
		if r.Last.Writer != "" {
			e.writers = addRecent(e.writers, text.Name(r.Last.Writer))
		}
	}
}

func addRecent(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list[max(len(list)+1-maxNamed, 0):], item)
}
