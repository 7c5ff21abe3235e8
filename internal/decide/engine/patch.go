package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// patch is one write of annotations, with what to remember once it has landed.
type patch struct {
	tracker    *tracker
	evaluation *evaluation
	// on is the version of the release that the patch is conditional on.
	on      *release.Release
	changes release.Annotations
	// token is the new requestedAt, or "" for a patch that is no trigger.
	token  string
	stored memory.Stored
	tick   memory.Tick
	landed bool
}

// prepare returns the patch that an evaluation calls for, or nil.
func (e *Engine) prepare(t *tracker, ev *evaluation) *patch {
	rel, m, goes := t.rel, &t.memory, ev.goes()
	if ev.now.Before(t.writes.retryAt) {
		return nil
	}
	p := &patch{tracker: t, evaluation: ev, on: rel, changes: release.Annotations{}, stored: *m.Stored(), tick: e.tick}
	if !e.settings.DryRun { // the annotations would never land, and so be due for ever
		p.changes = m.GateChanges(ev.facts, ev.decision, goes)
	}
	if t.watched && (!rel.Suspended || m.Stored().AwaitsMigration()) {
		// Between its actions Flux writes the status in quick steps, with which a patch would only conflict.
		stored := m.Snapshot(ev.facts, ev.decision, goes, notesOf(ev, m.Stored().Notes()), &e.settings, ev.now)
		if goes || rel.Phase() != release.Preparing && stored.NeedsWrite(rel) {
			p.stored = stored.AddTo(p.changes, rel)
		}
	}
	if goes {
		p.token = addTokens(p.changes, rel, ev.decision.Action, ev.now)
		t.writes.begin(p)
	}
	if len(p.changes) == 0 {
		return nil
	}
	return p
}

// notesOf returns what the commands could not find out about a wait by themselves.
func notesOf(ev *evaluation, stored memory.Notes) (notes memory.Notes) {
	wait := ev.Wait
	if wait == nil {
		return notes
	}
	row, f := wait.Hold.Row(), ev.facts
	// A wait that has only just begun, as after a start, is likely to be the one that is noted. A refusal must not outlast its cause.
	justBegun := !row.Planned && !lasts(wait, ev.now)
	mayStay := justBegun && (!stored.Wait.Refused || wait.Hold == schedule.Record)
	if mayStay && (stored.Approval == "" || stored.Approval == decide.Approval(f.Release, f.Sources)) {
		return stored
	}
	if !row.Shown && lasts(wait, ev.now) {
		notes.Wait = wait.Note()
	}
	if row.Approvable() && (row.Planned || lasts(wait, ev.now)) {
		notes.Approval, notes.Brings = decide.Approval(f.Release, f.Sources), broughtBy(f.Release, f.Pending)
	}
	return notes
}

// addTokens adds Flux's annotations for a request or a force, and returns their value.
func addTokens(changes release.Annotations, rel *release.Release, action decide.Action, now time.Time) string {
	token := now.UTC().Format(time.RFC3339Nano)
	if token == rel.Tokens.Requested {
		token = now.Add(time.Nanosecond).UTC().Format(time.RFC3339Nano)
	}
	changes[release.RequestedAt] = &token
	// A new requestedAt would silently drop someone's force or reset, so they move with it.
	force, reset := rel.Attached()
	if action == decide.Force || force {
		changes[release.ForceAt] = &token
	}
	if reset {
		changes[release.ResetAt] = &token
	}
	return token
}

func (e *Engine) send(ctx context.Context, p *patch) error {
	resourceVersion, err := e.ports.Writer.Annotate(ctx, p.on, p.changes)

	e.mu.Lock()
	defer e.mu.Unlock()
	t := p.tracker
	if err != nil {
		e.ports.Metrics.PatchFailed(err)
		t.writes.failed(p, err, e.ports.Now())
		return fmt.Errorf("patch HelmRelease %s: %w", p.on.Key, err)
	}
	written := resourceVersion != ""
	old := t.rel
	if written && old.ResourceVersion == p.on.ResourceVersion {
		// The next reconcile must not wait for the watch to bring our own write back.
		t.rel = old.With(p.changes, resourceVersion)
		t.memory.ObserveRelease(old, t.rel, e.ports.Now())
		t.writes.replaced(old, t.rel)
	}
	t.writes.confirmed()
	e.landed(p, written)
	e.ports.Queues.Reconcile(p.on.Key, 0)
	return nil
}

// landed remembers and reports a patch, once. One that was not written is owed no answer by Flux.
func (e *Engine) landed(p *patch, written bool) {
	if p.landed {
		return
	}
	p.landed = true
	t, now := p.tracker, e.ports.Now()
	m, f, d := &t.memory, p.evaluation.facts, p.evaluation.decision
	m.Stored().Written(p.stored)
	m.Gate().Written(p.changes, p.token != "")
	if p.token == "" {
		return
	}
	_, heardAt := m.Debounce.Take()
	heardAt = memory.Earliest(heardAt, p.evaluation.now)
	m.Triggered(f, d, t.rel, written, heardAt, p.evaluation.now, now)
	m.Throttle().Spend(&e.settings, now)
	m.Order.Checked(p.tick)
	e.scheduler.Forget(p.on.Key)
	action := string(d.Action)
	if !written {
		action = DryRun
	}
	e.announce(t, p.evaluation, written)
	e.ports.Metrics.Triggered(p.on.Key, d.Reason, action, now.Sub(heardAt))
}
