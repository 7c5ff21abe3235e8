package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// pinCommit notes the commit of a change that Flux has applied. Of one that was there at the start, that is not known.
func (e *Engine) pinCommit(t *tracker, ev *evaluation) {
	f := ev.facts
	t.memory.PinCommit(func() string {
		var by *release.Key
		switch {
		case len(f.ChangedKeys) > 0:
			newest := slices.MaxFunc(f.ChangedKeys, func(a, b source.Reading) int { return a.Last.ChangedAt.Compare(b.Last.ChangedAt) })
			by = cmp.Or(newest.Last.WrittenByFlux(), e.git.BringerOfSecret(newest, e.settings.Debounce))
		case f.Release.SpecHeld():
			by = f.Release.AppliedBy
		case f.NewChart && t.memory.Edit().ChartEdited():
			by = e.git.BringerOf(f.Release.Chart)
		}
		if by == nil {
			return ""
		}
		if commit, known := e.git.Attempted(*by); known {
			return text.Name(gitops.Short(commit.ID))
		}
		return ""
	})
	if g := t.group; g != nil {
		for _, l := range f.Pending {
			if _, known := g.commits[l]; !known {
				g.commits[l] = t.memory.Edit().Commit()
			}
		}
	}
}

// describer returns what describes an edit. That merges the values before and after, so it must run outside the lock.
// It names no path if a Kustomization may have put a Secret's text into a source, where it could stand as a key.
func (e *Engine) describer(f *decide.Facts) func() values.Edit {
	substituted := e.mayHaveSecret(f.ChangedKeys)
	return func() values.Edit {
		if f.Before == nil || substituted {
			return values.Edit{}
		}
		return e.edits.Describe(f.Release, f.Before, f.Sources, f.Variant)
	}
}

// weigh returns about how much memory the facts take.
func weigh(f *decide.Facts) int {
	const reading = 320
	return (len(f.Sources)+len(f.Before)+len(f.ChangedKeys))*reading + len(f.Release.Inline) + len(f.Release.State)
}

// announce reports a trigger that has landed.
func (e *Engine) announce(t *tracker, ev *evaluation, written bool) {
	f, d, commit := ev.facts, ev.decision, t.memory.Edit().Commit()
	cause := func(paths string) string {
		cause := d.Row().Cause(f, paths, commit)
		for _, what := range ev.Outwaited {
			cause += "; gave up waiting for " + what
		}
		return cause
	}
	event, verb := Event{Release: f.Release, Reason: reasonRequested, Holds: weigh(f)}, "Requested a reconcile"
	if d.Action == decide.Force {
		event.Reason, verb = reasonForced, "Forced an upgrade"
	}
	describe := e.describer(f)
	event.Compose = func() string { return fmt.Sprintf("%s (%s): %s", verb, d.Reason, cause(describe().Changed)) }
	e.ports.Log.Info("triggered", "release", f.Release.Key.String(), "reason", string(d.Reason), "action", string(d.Action),
		"cause", cause(""), "dryRun", !written)
	e.ports.Writer.Emit(event)
	if f.Approved {
		message := "The change has gone on an approval, which is now used up. It proves nothing for other releases"
		if note := f.Release.ApprovalNote; note != "" {
			message += ". Approved " + text.Line(note)
		}
		e.say(t, reasonApproved, message)
	}
}

// announceOverride explains an edit that has left the merged values as they were, unless it was only a comment or the like.
func (e *Engine) announceOverride(t *tracker, ev *evaluation) {
	f := ev.facts
	onlyOrigin := len(f.Release.ValuesFrom) == 1 && len(f.Release.Inline) == 0
	if !f.AsBefore || f.Before == nil || onlyOrigin {
		return
	}
	allowed := t.memory.Edit().TakeNotice(&e.settings, ev.now)
	if !allowed {
		return
	}
	describe := e.describer(f)
	e.ports.Writer.Emit(Event{Release: f.Release, Reason: reasonValuesOverridden, Holds: weigh(f), Compose: func() string {
		overridden := describe().Overridden
		if overridden == "" {
			return ""
		}
		message := fmt.Sprintf("%s changed, with no effect: %s", text.List(f.ChangedKeys.Names()), overridden)
		e.ports.Log.Info("overridden", "release", f.Release.Key.String(), "message", message)
		return message
	}})
}
