package helm

import (
	"maps"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/render/objects"
)

// runsNow reports whether an event of hooks is part of the install or upgrade that the change causes.
func (c *comparison) runsNow(event string) bool {
	if c.after.SkipHooks {
		return false
	} else if c.installs() {
		return strings.HasSuffix(event, "-install")
	}
	return strings.HasSuffix(event, "-upgrade")
}

// hooksThatRun leaves out the hooks that the new revision will never run.
func (c *comparison) hooksThatRun(hooks objects.Set) objects.Set {
	mayRun := func(event string) bool {
		isLater := strings.HasSuffix(event, "-rollback") || strings.HasSuffix(event, "-delete")
		isEnabledTest := strings.HasPrefix(event, "test") && c.RunsTests
		return c.runsNow(event) || isLater || isEnabledTest
	}
	hooks = maps.Clone(hooks)
	maps.DeleteFunc(hooks, func(_ objects.ID, hook *objects.Object) bool { return !slices.ContainsFunc(hook.Hooks(), mayRun) })
	return hooks
}

// Without a postRenderStrategy, hooks meet the post-renderers only if Flux has Helm 4 and its defaults. Nothing tells us which it has.

// withoutHooks returns what Helm 3 makes of an outcome that has failed for its hooks alone. It returns nil for any other.
func (o *outcome) withoutHooks() *outcome {
	older := o.asHelm3()
	if older != nil && older.failure == nil {
		return older
	}
	return nil
}

// asHelm3 renders once more, and keeps hooks from kustomize. It returns nil unless that may mend a failure.
func (o *outcome) asHelm3() *outcome {
	failsAfterTemplates := o != nil && o.failure != nil && len(o.files) > 0
	if !failsAfterTemplates || o.PostRendering.Strategy != objects.Unset {
		return nil
	}
	older := o.action
	older.PostRendering.Strategy = objects.NoHooks
	return older.outcome()
}

// allowForHelm3 takes a release that only Helm 3 accepts before the change for a sign that the cluster has that.
func (c *comparison) allowForHelm3() {
	before := c.before.withoutHooks()
	if before == nil {
		return
	}
	c.before = before
	if after := c.after.asHelm3(); after != nil {
		c.after = after
		c.Assumed = append(c.Assumed, "that Flux keeps hooks from post-renderers, as with Helm 3: otherwise the release fails before the change too, unless it sets postRenderStrategy: nohooks")
	}
}
