package simulation

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Violation is a broken promise.
type Violation struct {
	// Kind is the message without its names and numbers.
	Kind, Message string
	// Deeds is how much had been done to the world by then. The fewer, the easier the story is to read.
	Deeds int
}

var verbs = regexp.MustCompile(`%[a-z]`)

func violation(format string, args ...any) Violation {
	return Violation{Kind: format, Message: fmt.Sprintf(format, args...)}
}

func (w *World) violate(format string, args ...any) { w.report(violation(format, args...)) }

func (w *World) report(found ...Violation) {
	for _, v := range found {
		if w.loops() && len(w.violations) > 0 { // time has stopped, so nothing can arrive
			return
		}
		if v.Kind == stuckWithWarning {
			w.excuse(v.Kind)
		} else if !slices.ContainsFunc(w.violations, func(known Violation) bool { return known.Message == v.Message }) {
			w.notef("VIOLATION: %s", v.Message)
			w.violations = append(w.violations, Violation{verbs.ReplaceAllString(v.Kind, "_"), v.Message, len(w.deeds)})
		}
	}
}

// Violations returns the promises that the watcher has broken so far.
func (w *World) Violations() (messages []string) {
	for _, v := range w.violations {
		messages = append(messages, v.Message)
	}
	return messages
}

// excuse notes that a promise was not kept, for a reason that the manual gives. A run counts these too.
func (w *World) excuse(reason string) {
	w.notef("EXCUSED: %s", reason)
	w.excuses = append(w.excuses, Violation{Kind: reason, Deeds: len(w.deeds)})
}

// tracef adds a line to the full trace, and notef to the timeline as well.
func (w *World) tracef(format string, args ...any) {
	if w.Trace != nil {
		_, _ = fmt.Fprintf(w.Trace, "%9.3fs  %s\n", w.elapsed.Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *World) notef(format string, args ...any) {
	if w.tracef(format, args...); w.timeline != nil {
		w.timeline.add(w.elapsed, fmt.Sprintf(format, args...))
	}
}

// timeline is the story of a world in a page or two.
type timeline struct {
	lines []*line
	// recent has the lines since somebody last did something. One that comes again is only counted.
	recent map[string]*line
}

type line struct {
	at, lastAt time.Duration
	text       string
	count      int
}

func (t *timeline) add(at time.Duration, text string) {
	const width = 190
	text = shorten.Replace(text)
	routine := strings.HasPrefix(text, "flux: ") || strings.HasPrefix(text, "watcher: ") || strings.Contains(text, "on-call")
	if !routine || t.recent == nil {
		t.recent = map[string]*line{}
	}
	if t.recent[text] == nil {
		t.recent[text] = &line{at: at, text: text[:min(len(text), width)]}
		t.lines = append(t.lines, t.recent[text])
	}
	t.recent[text].count++
	t.recent[text].lastAt = at
}

func (t *timeline) String() string {
	var out strings.Builder
	clock := func(at time.Duration) string { return epoch.Add(at).Format("15:04:05.000") }
	for _, l := range t.lines {
		if fmt.Fprintf(&out, "%s  %s", clock(l.at), l.text); l.count > 1 {
			fmt.Fprintf(&out, "  (%d times until %.8s)", l.count, clock(l.lastAt))
		}
		out.WriteString("\n")
	}
	return out.String()
}
