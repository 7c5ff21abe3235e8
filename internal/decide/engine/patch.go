package engine

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/decide/tally"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// patch is one write of annotations, with what to remember once it has landed.
type patch struct {
	tracker *tracker
	verdict *verdict
	// on is the version of the release that the patch is conditional on.
	on      *release.Release
	changes release.Annotations
	// token is the new requestedAt, or "" for a patch that is no trigger.
	token  string
	stored memory.Stored
	tick   memory.Tick
	// denied means that the API server has refused it for good, as for annotations that are too long.
	landed, denied bool
}

// prepare returns the patch that a verdict calls for, or nil.
func (e *Engine) prepare(t *tracker, v *verdict) *patch {
	rel, stored := t.rel, &t.memory.Stored
	triggers := v.decision.Triggers() && v.wait == nil
	storesState := t.watched && !rel.Suspended && stored.NeedsWrite(rel)
	closes, opens := false, rel.Held // a trigger opens the gate in the same patch
	if !triggers {
		closes, opens = t.memory.GateChange(v.facts, v.decision)
	}
	if !triggers && !storesState && !closes && !opens {
		return nil
	}
	p := &patch{tracker: t, verdict: v, on: rel, changes: release.Annotations{}, stored: *stored, tick: e.tick}
	if closes {
		p.changes[release.HeldAnnotation] = new("true")
		t.memory.Gate.Closing()
	} else if opens {
		p.changes[release.HeldAnnotation] = nil
	}
	if triggers {
		p.token = addTokens(p.changes, rel, v.decision.Action, v.now)
		p.stored = stored.WithTrigger(v.facts, v.decision, v.now)
		t.writes.begin(p)
	}
	if triggers || storesState {
		p.stored = p.stored.AddTo(p.changes, rel)
	}
	return p
}

// addTokens adds Flux's annotations for a request or a force, and returns their value.
func addTokens(changes release.Annotations, rel *release.Release, action decide.Action, now time.Time) string {
	token := now.UTC().Format(time.RFC3339Nano)
	if token == rel.Tokens.Requested {
		token = now.Add(time.Nanosecond).UTC().Format(time.RFC3339Nano)
	}
	changes[release.RequestedAt] = &token
	// A new requestedAt would silently drop someone's force or reset, so they move with it.
	if action == decide.Force || rel.ForcePending() {
		changes[release.ForceAt] = &token
	}
	if rel.ResetPending() {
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
		p.denied = apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsRequestEntityTooLargeError(err)
		if apierrors.IsConflict(err) {
			t.writes.refused(p, err, e.ports.Now())
		}
		return fmt.Errorf("patch HelmRelease %s: %w", p.on.Key, err)
	}
	written := resourceVersion != ""
	if old := t.rel; written && old.ResourceVersion == p.on.ResourceVersion {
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
	m, f, d := &t.memory, p.verdict.facts, p.verdict.decision
	m.Stored.Written(p.stored)
	if value, changed := p.changes[release.HeldAnnotation]; changed {
		m.Gate.Written(value != nil)
	}
	if p.token == "" {
		return
	}
	if t.rel.Generation == p.on.Generation {
		m.Baseline.Triggered(f, d)
	}
	_, heardAt := m.Debounce.Take()
	heardAt = memory.Earliest(heardAt, p.verdict.now)
	m.Throttle.Spend(&e.settings, now)
	m.Order.Checked(p.tick)
	t.holds.Clear()

	action := string(d.Action)
	if written {
		m.Order.Sent(d)
		m.Delivery.Start(f, d, heardAt, now)
	} else {
		action = tally.DryRun
		m.Baseline.NotAsked()
		m.Delivery.NotAsked()
	}
	e.announce(t, p.verdict, written)
	e.ports.Metrics.Triggered(p.on.Key, d.Reason, action, now.Sub(heardAt))
}
