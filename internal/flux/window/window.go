// Package window reads maintenance windows, such as "Mon-Fri 22:00-06:00 Europe/Berlin", and says when they are open.
//
// A window is open whenever a clock on the wall in its zone shows a time inside it. So an hour that a change of the
// clocks skips is never open, and one that it repeats is open both times.
package window

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	day  = 24 * time.Hour
	week = 7 * day

	// horizon is how far NextOpen looks. Windows in different zones may meet only in the few weeks of a year
	// when one zone has changed its clocks and the other has not.
	horizon = 54 * week
)

// A Schedule is open when any of its windows is. A nil Schedule is always open.
type Schedule []window

type window struct {
	days   days          // The days on which the window opens. It may close on a later one.
	start  time.Duration // The time of day at which it opens.
	length time.Duration // How far the wall clock moves until it closes.
	zone   *time.Location
}

// days is a set of the days of the week, with Monday first.
type days [7]bool

var dayNames = [7]string{"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"}

// Open reports whether t is inside a window. A window includes its start, and not its end.
func (s Schedule) Open(t time.Time) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(w window) bool { return w.wait(t) == 0 })
}

// NextOpen returns the first instant, at or after t, at which all the schedules are open.
// It returns false if there is none within a year, which means that they never overlap.
func NextOpen(t time.Time, schedules ...Schedule) (at time.Time, ok bool) {
	for at = t; at.Sub(t) < horizon; {
		closed := slices.IndexFunc(schedules, func(s Schedule) bool { return !s.Open(at) })
		if closed < 0 {
			return at, true
		}
		at = at.Add(schedules[closed].closedFor(at))
	}
	return time.Time{}, false
}

// closedFor returns a time for which the schedule, which is closed at t, is sure to stay closed.
func (s Schedule) closedFor(t time.Time) time.Duration {
	// With steps of a day at most, no change of the clocks is missed where ZoneBounds gives no end after t.
	shortest := day
	for _, w := range s {
		shortest = min(shortest, w.wait(t))
		if _, clocksChange := t.In(w.zone).ZoneBounds(); clocksChange.After(t) {
			shortest = min(shortest, clocksChange.Sub(t))
		}
	}
	return shortest
}

// wait returns how far the wall clock must move from t until the window opens, or 0 if it is open.
func (w window) wait(t time.Time) time.Duration {
	t = t.In(w.zone)
	hour, minute, second := t.Clock()
	sinceMonday := time.Duration((t.Weekday()+6)%7)*day + time.Duration(hour)*time.Hour +
		time.Duration(minute)*time.Minute + time.Duration(second)*time.Second + time.Duration(t.Nanosecond())

	shortest := week
	for d, opens := range w.days {
		if !opens {
			continue
		}
		sinceOpening := (sinceMonday - time.Duration(d)*day - w.start + week) % week
		if sinceOpening < w.length {
			return 0
		}
		shortest = min(shortest, week-sinceOpening)
	}
	return shortest
}

// String returns the schedule in one spelling, which is safe to show and which Parse reads back.
// That of a nil Schedule is empty.
func (s Schedule) String() string {
	windows := make([]string, len(s))
	for i, w := range s {
		windows[i] = w.String()
	}
	return strings.Join(windows, "; ")
}

func (w window) String() string {
	end := w.start + w.length
	until := clock(end % day)
	switch {
	case end == day:
		until = "24:00"
	case w.length >= day:
		// Only a window that names its last day is this long, and such a window opens on one day alone.
		last := slices.Index(w.days[:], true) + int(end/day)
		until = dayNames[last%7][:3] + " " + until
	}
	return fmt.Sprintf("%s %s-%s %s", w.days, clock(w.start), until, w.zone)
}

func (d days) String() string {
	var runs []string
	var first string // The day on which the present run began, or "" between runs.
	for i, name := range dayNames {
		switch {
		case !d[i]:
			first = ""
		case first == "":
			first = name[:3]
			runs = append(runs, first)
		default:
			runs[len(runs)-1] = first + "-" + name[:3]
		}
	}
	return strings.Join(runs, ",")
}

func clock(d time.Duration) string {
	return fmt.Sprintf("%02d:%02d", d/time.Hour, d%time.Hour/time.Minute)
}
