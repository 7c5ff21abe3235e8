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

// Any new values of a release that has failed may be its fix, so they go at once, past the burst.
// So do those of a release whose values moved on before Flux read them: Helm has run nothing, and it is not Ready until the next pass.
// They have an allowance of their own, since a source that flaps would otherwise run Helm without end.
const fixBurst, fixInterval = 20, 15 * time.Second

// Throttle limits one release's triggers, and remembers who keeps changing its sources.
type Throttle struct {
	limiter, fixes *rate.Limiter // nil until their first trigger
	// episode is nil until the first change.
	episode *episode
}

// episode lasts until the sources have been quiet for long enough to earn the whole burst back.
type episode struct {
	changedAt        time.Time
	sources, writers []string
	reported         bool
}

func (e *episode) isOver(s *decide.Settings, now time.Time) bool {
	return now.Sub(e.changedAt).Seconds() > float64(s.FlapBurst+1)*s.FlapInterval.Seconds()
}

// FreeAt returns when the next trigger may go.
func (t *Throttle) FreeAt(now time.Time) time.Time { return freeAt(t.limiter, now) }

// fixFreeAt is FreeAt for new values of a release that has failed.
func (t *Throttle) fixFreeAt(now time.Time) time.Time {
	return Earliest(freeAt(t.limiter, now), freeAt(t.fixes, now))
}

func freeAt(limiter *rate.Limiter, now time.Time) time.Time {
	if limiter == nil {
		return now
	}
	if short := 1 - limiter.TokensAt(now); short > 0 {
		return now.Add(time.Duration(short/float64(limiter.Limit())*float64(time.Second)) + time.Millisecond)
	}
	return now
}

// Spend takes a trigger that has landed. One that the burst does not cover was a fix.
func (t *Throttle) Spend(s *decide.Settings, now time.Time) {
	if s.FlapInterval == 0 {
		return
	}
	if t.limiter == nil {
		t.limiter = rate.NewLimiter(rate.Every(s.FlapInterval), max(s.FlapBurst, 1))
	}
	withinBurst := t.limiter.AllowN(now, 1)
	if withinBurst {
		return
	}
	if t.fixes == nil {
		t.fixes = rate.NewLimiter(rate.Every(fixInterval), fixBurst)
	}
	t.fixes.AllowN(now, 1)
}

// Restless reports whether the release has been throttled in this episode.
func (t *Throttle) Restless() bool { return t.episode != nil && t.episode.reported }

// Changing reports whether it is restless, and that episode has yet to end.
func (t *Throttle) Changing(s *decide.Settings, now time.Time) bool {
	return t.Restless() && !t.episode.isOver(s, now)
}

// Flapping reports whether it is restless, and still has no trigger to spend.
func (t *Throttle) Flapping(now time.Time) bool { return t.Restless() && now.Before(t.FreeAt(now)) }

// TakeReport returns the warning for a throttled trigger, or "" if this episode has had it.
func (t *Throttle) TakeReport(s *decide.Settings) string {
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
	if t.episode == nil || t.episode.isOver(s, now) {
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
