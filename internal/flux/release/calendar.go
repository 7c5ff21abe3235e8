package release

import (
	"errors"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/window"
)

// Calendar says when a change may start. A release and its Namespace can each have one, and both must allow it.
type Calendar struct {
	// Window is nil if any time will do.
	Window window.Schedule
	// Frozen means that there is a freeze, which ends at FrozenUntil if that is set.
	Frozen      bool
	FrozenUntil time.Time
	// Unreadable means that the window or the freeze cannot be read, so no time is known to be allowed.
	Unreadable bool
}

// FrozenAt reports whether the freeze stands at a time.
func (c *Calendar) FrozenAt(t time.Time) bool {
	return c.Frozen && (c.FrozenUntil.IsZero() || t.Before(c.FrozenUntil))
}

// PlacedCalendar is a calendar, and where it is set, as in "the Namespace apps".
type PlacedCalendar struct {
	*Calendar
	Place string
}

// Calendars returns those of the release's Namespace and of the release itself, as far as they exist.
func (r *Release) Calendars() (all []PlacedCalendar) {
	if ns := r.Policy.Namespace; ns != nil && ns.Calendar != nil {
		all = append(all, PlacedCalendar{ns.Calendar, "the Namespace " + ns.Name})
	}
	if r.Policy.Calendar != nil {
		all = append(all, PlacedCalendar{r.Policy.Calendar, "the HelmRelease"})
	}
	return all
}

func (d *draft) calendar() *Calendar {
	if d.Calendar == nil {
		d.Calendar = &Calendar{}
	}
	return d.Calendar
}

func closeCalendar(d *draft) { d.calendar().Unreadable = true }

func readWindow(d *draft, value string) (err error) {
	d.calendar().Window, err = window.Parse(value)
	return err
}

func readFreeze(d *draft, value string) error {
	c := d.calendar()
	switch fold(value) {
	case "true":
		c.Frozen = true
	case "false":
	default: // RFC 3339 allows a space for the T, and either letter case
		until, err := time.Parse(time.RFC3339, strings.Join(strings.Fields(strings.ToUpper(value)), "T"))
		if err != nil {
			return errors.New(`it must be "true", "false", or the time of its end with a zone, as in 2030-01-02T08:00:00Z`)
		}
		c.Frozen, c.FrozenUntil = !until.IsZero(), until.UTC()
	}
	return nil
}
