package helm

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/command/render/objects"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// comparison is a job under one assumption about the cluster.
type comparison struct {
	*job
	// before is nil if there is nothing to compare with.
	before, after *outcome
	// reinstall means that Flux uninstalls the release first.
	reinstall bool
	// deployed has the objects of the job's Deployed manifest, or is nil.
	deployed objects.Set
	changes  []objects.Pair
	// again is nil until nextUpgrade has made it.
	again *rendering
	answer
}

// compare renders both sides of a job. It runs in a worker.
func (cache *chartCache) compare(j *job) answer {
	probeUntil := time.Now().Add(j.ProbeTime)
	before, after, reinstall, err := cache.actionsOf(j)
	if err != nil {
		return answer{Result: render.Result{NotChecked: []string{"the chart: " + err.Error()}}}
	}
	c := newComparison(j, before, *after, reinstall)
	if asked := unstable(after.chart.asked); j.Cluster.APIs == nil && len(asked) > 0 {
		if after.assumed = asked; before != nil {
			before.assumed = asked
		}
		if other := newComparison(j, before, *after, reinstall); !other.agreesWith(c) {
			if c.Invalid != "" || other.Invalid == "" && len(other.changes) > len(c.changes) {
				c = other
			}
			c.note("which of these APIs the cluster serves, on which the result depends: " + text.List(asked))
		}
	}
	c.admitAssumedVersion(before, *after, probeUntil)
	if c.after.failure == nil {
		c.describeChanges()
		c.compareDefinitions()
		c.doubtCustomFields()
		c.warnOfOutdatedPods()
	}
	c.findIgnored(probeUntil)
	c.NotChecked = append(c.NotChecked, c.after.skipped...)
	return c.answer
}

// agreesWith reports whether two comparisons of one job have found the same.
func (c *comparison) agreesWith(other *comparison) bool {
	return reflect.DeepEqual(c.answer, other.answer) && slices.EqualFunc(c.changes, other.changes, func(a, b objects.Pair) bool {
		return a.Object().ID("") == b.Object().ID("") && a.Type() == b.Type() && reflect.DeepEqual(a.Fields, b.Fields)
	})
}

// installs reports whether Helm installs the release, and does not upgrade it.
func (c *comparison) installs() bool { return !c.Exists || c.reinstall }

// unstable returns those of some APIs that a cluster may or may not serve. Kubernetes' own old betas are gone from all.
func unstable(apis []string) []string {
	apis = slices.DeleteFunc(slices.Clone(apis), func(api string) bool {
		group, _, _ := strings.Cut(api, "/")
		return objects.BuiltInGroup(group) || slices.Contains(stableAPIs(), api)
	})
	slices.Sort(apis)
	return slices.Compact(apis)
}

// actionsOf loads a job's charts. Each has been described, so an error is not to be expected.
func (cache *chartCache) actionsOf(j *job) (before, after *action, reinstall bool, err error) {
	next, err := cache.load(j.After.Chart)
	if err != nil {
		return nil, nil, false, err
	}
	after = &action{side: *j.After, chart: next, cluster: j.Cluster}
	if j.Before == nil {
		return nil, after, false, nil
	}
	old, err := cache.load(j.Before.Chart)
	if err != nil {
		return nil, nil, false, err
	}
	before = &action{side: *j.Before, chart: old, cluster: j.Cluster}
	before.SkipSchema = true // only the objects matter, whichever switch they were deployed under
	if reinstall = j.Moved || j.RenameUninstalls && old.Name() != next.Name(); reinstall {
		after.Install, after.Revision = true, 1
	} else if j.PreserveValues {
		after.Values, after.defaults = preserving(after.Values, before.Values), old.Values
	}
	return before, after, reinstall, nil
}

func (a *answer) note(what string) { a.NotChecked = append(a.NotChecked, what) }

func newComparison(j *job, before *action, after action, reinstall bool) *comparison {
	c := &comparison{job: j, reinstall: reinstall}
	if j.Deployed != nil {
		if set, err := after.chart.parser.Deployed(*j.Deployed, after.Namespace); err == nil {
			c.deployed = set
		}
	}
	c.render(before, after)
	if c.after.failure != nil {
		c.judgeFailure()
		return c
	}
	c.findChanges()
	c.findRefusals()
	return c
}

// render renders both sides. On an upgrade, some charts insist on finding their own Secret with lookup; those are rendered as installs.
func (c *comparison) render(before *action, after action) {
	both := func(asInstall bool) {
		after.Install = after.Install || asInstall
		if c.after = after.outcome(); before != nil {
			old := *before
			old.Install = asInstall
			c.before = old.outcome()
		}
	}
	needsLookup := func(o *outcome) bool {
		if o == nil || o.failure == nil || len(o.lookups) == 0 || o.Install {
			return false
		}
		installed := o.action
		installed.Install = true
		return !installed.templates().failsLike(o.rendering)
	}
	if both(false); needsLookup(c.after) || needsLookup(c.before) {
		both(true)
	}
	c.allowForHelm3()
}

// judgeFailure holds a failure against the change, unless it may come of what a rendering here cannot see.
func (c *comparison) judgeFailure() {
	if c.before != nil && !c.Unsettled && c.after.failsLike(c.before.rendering) {
		c.note("the chart, which fails here before the change too: " + c.after.why())
		return
	}
	if beforeUnknown := c.Exists && (c.before == nil || len(c.before.files) == 0); beforeUnknown && c.after.withoutHooks() != nil {
		c.note("whether Flux post-renders hooks, as it does with Helm 4; if it does, " + c.after.why())
		return
	}
	if len(c.after.lookups) > 0 {
		finding := c.after.action
		finding.finds = func(call string) bool { return c.before == nil || !slices.Contains(c.before.lookups, call) }
		if !finding.run().failsLike(c.after.rendering) {
			c.note("the chart, which looks into the cluster with lookup; if that finds nothing, " + c.after.why())
			return
		}
	}
	c.Invalid, c.WhateverTheValues = c.after.why(), c.after.failure.ofVersion
}

// findChanges compares the objects and the hooks. It forgets the side before the change if that cannot be compared with.
func (c *comparison) findChanges() {
	hooks := c.hooksThatRun(c.after.hooks)
	switch rendered := c.before != nil && c.before.failure == nil && !c.BeforeUnknown; {
	case rendered && c.reinstall:
		c.changes = slices.Concat(objects.Reinstall(c.before.set, c.after.set), objects.Changes(nil, hooks))
	case rendered:
		c.changes = slices.Concat(objects.Changes(c.standing(), c.after.set), objects.Changes(c.hooksThatRun(c.before.hooks), hooks))
	case !c.Exists || c.NeverDeployed:
		c.before, c.changes = nil, slices.Concat(objects.Changes(nil, c.after.set), objects.Changes(nil, hooks))
	case c.before != nil:
		c.before = nil
		c.note("the objects that change: the release does not render before the change")
	}
}
