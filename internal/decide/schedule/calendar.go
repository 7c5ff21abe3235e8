package schedule

import (
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/window"
)

// badSetting holds a change whose turn or time is not known, because a setting cannot be read.
func badSetting(t *Trigger) *Wait {
	rollout := t.Release.Policy.Rollout
	if rollout != nil && rollout.Group == "" {
		return &Wait{Refused: true, For: "the annotation " + release.RolloutAnnotation + " to be corrected"}
	}
	for _, c := range t.Release.Calendars() {
		if c.Unreadable {
			return &Wait{Refused: true, For: "a setting on " + c.Place + " to be corrected"}
		}
	}
	return nil
}

// freeze holds a change while the release or its Namespace is frozen.
func freeze(t *Trigger) *Wait {
	var wait *Wait
	for _, c := range t.Release.Calendars() {
		switch {
		case !c.FrozenAt(t.Now):
		case c.FrozenUntil.IsZero():
			return &Wait{For: "the end of the freeze on " + c.Place}
		case wait == nil || c.FrozenUntil.After(wait.Until):
			wait = &Wait{For: "the end of the freeze on " + c.Place, Until: c.FrozenUntil}
		}
	}
	if wait != nil { // Until is to say when the change will go
		opens, _ := nextOpening(t.Release, wait.Until)
		if opens.After(wait.Until) {
			wait.For, wait.Until = wait.For+", and then for its window", opens
		}
	}
	return wait
}

// outsideWindow holds a change until the windows of the release and of its Namespace are both open.
func outsideWindow(t *Trigger) *Wait {
	opens, ever := nextOpening(t.Release, t.Now)
	if ever && !opens.After(t.Now) {
		return nil
	}
	var names []string
	for _, c := range t.Release.Calendars() {
		if c.Window != nil {
			names = append(names, "the window "+c.Window.String()+" on "+c.Place)
		}
	}
	if !ever {
		return &Wait{Refused: true, For: strings.Join(names, " and ") + ", which never overlap"}
	}
	return &Wait{For: strings.Join(names, " and "), Until: opens}
}

func nextOpening(rel *release.Release, from time.Time) (at time.Time, ever bool) {
	var windows []window.Schedule
	for _, c := range rel.Calendars() {
		windows = append(windows, c.Window)
	}
	return window.NextOpen(from, windows...)
}

// Planned returns the setting, freeze or window for which an ordinary change of a release would wait now, or nil.
func Planned(rel *release.Release, now time.Time) *Wait {
	t := &Trigger{Facts: &decide.Facts{Release: rel}, Now: now}
	for _, hold := range []Hold{BadSetting, Freeze, Window} {
		if wait := hold.Row().check(t); wait != nil {
			wait.Hold = hold
			return wait
		}
	}
	return nil
}

// Describe says what the wait is for, and until when.
func (w *Wait) Describe() string {
	until := w.Until.UTC().Format(time.RFC3339)
	switch {
	case w.Until.IsZero():
		return w.For
	case w.Hold.Row().Planned:
		return w.For + ", until " + until
	}
	return w.For + ", until " + until + " at the latest"
}
