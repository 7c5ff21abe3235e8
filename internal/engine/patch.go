package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/tally"
	"github.com/values-watcher/values-watcher/internal/values"
)

// maxUnsure bounds the unconfirmed patches remembered for one release.
const maxUnsure = 8

// patch is one write of annotations, with what to remember once it has landed.
type patch struct {
	*look
	changes release.Annotations
	// token is "" for a patch of the state annotation alone.
	token  string
	stored storedState
	landed bool
}

func (l *look) stateOnly() *patch {
	p := &patch{look: l, changes: release.Annotations{}, stored: l.t.stored}
	p.stored.addTo(p.changes, l.rel)
	return p
}

func (l *look) trigger() *patch {
	rel, d := l.rel, l.decision
	token := l.now.UTC().Format(time.RFC3339Nano)
	if token == rel.Tokens.Requested {
		token = l.now.Add(time.Nanosecond).UTC().Format(time.RFC3339Nano)
	}
	p := &patch{look: l, changes: release.Annotations{release.RequestedAt: &token}, token: token, stored: l.t.stored}
	// A new requestedAt would silently drop someone's force or reset, so they move with it.
	if d.Action == decide.Force || rel.ForcePending() {
		p.changes[release.ForceAt] = &token
	}
	if rel.ResetPending() {
		p.changes[release.ResetAt] = &token
	}
	p.stored.noteTrigger(l)
	p.stored.addTo(p.changes, rel)
	l.t.unsure = append(l.t.unsure[max(len(l.t.unsure)+1-maxUnsure, 0):], p)
	return p
}

func (e *Engine) send(ctx context.Context, p *patch) error {
	var resourceVersion string
	var err error
	if !e.settings.DryRun {
		resourceVersion, err = e.ports.Cluster.Annotate(ctx, p.rel, p.changes)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	t := p.t
	if err != nil {
		e.ports.Metrics.PatchFailed(err)
		if apierrors.IsConflict(err) {
			t.unsure = slices.DeleteFunc(t.unsure, func(other *patch) bool { return other == p })
		}
		return fmt.Errorf("patch HelmRelease %s: %w", p.rel.Key, err)
	}
	if !e.settings.DryRun && t.rel.ResourceVersion == p.rel.ResourceVersion {
		// The next look must not wait for the watch to bring our own write back.
		t.setRelease(p.rel.With(p.changes, resourceVersion), e.ports.Now())
		if resourceVersion != p.rel.ResourceVersion { // a webhook can undo the whole patch
			t.superseded = append(t.superseded, p.rel.ResourceVersion)
		}
	}
	t.unsure = nil
	e.landed(p)
	e.ports.Queues.Look(p.rel.Key, 0)
	return nil
}

// resolveUnsure finds a trigger that has landed although its reply is lost or
// still to come, so that it is counted and not sent twice.
func (e *Engine) resolveUnsure(t *tracker) {
	for _, p := range t.unsure {
		if p.shownBy(t.rel) {
			e.landed(p)
		}
	}
	// The precondition means that none of them can land on a later version.
	t.unsure = slices.DeleteFunc(t.unsure, func(p *patch) bool { return p.rel.ResourceVersion != t.rel.ResourceVersion })
}

// shownBy reports whether the release holds something that only this trigger can
// have written. A retry's time outlasts the tokens, which anybody may replace.
func (p *patch) shownBy(rel *release.Release) bool {
	return p.token == rel.Tokens.Requested || p.token == rel.Tokens.Force ||
		p.decision.Rule == decide.RuleRetry && p.stored.synced == rel.State
}

func (e *Engine) landed(p *patch) {
	if p.landed {
		return
	}
	p.landed = true
	t, d, now := p.t, p.decision, e.ports.Now()
	t.stored.written(p.stored)
	if p.token == "" {
		return
	}
	if t.rel.Generation == p.rel.Generation {
		t.conclude(p.view, p.facts.Values.Want)
		t.unblocked = p.facts.Values.Fault != values.Invalid
		if d.Rule == decide.RuleMissed {
			t.missed++
		}
	}
	heardAt := earliest(t.heardAt, p.now)
	t.changes, t.heardAt = 0, time.Time{}
	t.flap.spend(&e.settings, now)
	t.order.triggered(p.look, e.settings.DryRun)

	action := string(d.Action)
	if e.settings.DryRun {
		action = tally.DryRun
		// Flux was not asked, so its silence is no news.
		t.missed, t.progress.force = decide.MaxMissed, nil
	} else {
		t.progress.start(p.look, heardAt, now)
	}
	e.announce(p.look)
	e.ports.Metrics.Triggered(p.rel.Key, d.Reason, action, now.Sub(heardAt))
}
