package helm

import (
	"reflect"
	"slices"
	"strings"
	"time"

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
	answer
}

// actions are the two sides of a job, with their charts loaded.
type actions struct {
	// before is nil if there is nothing to compare with.
	before, after *action
	// reinstall means that Flux uninstalls the release first.
	reinstall bool
}

// with returns a copy in which both actions have an edit.
func (both actions) with(edit func(*action)) actions {
	both.after = new(*both.after)
	edit(both.after)
	if both.before != nil {
		both.before = new(*both.before)
		edit(both.before)
	}
	return both
}

// compare renders both sides of a job. It runs in a worker.
func (cache *chartCache) compare(j *job) (a answer) {
	probeUntil := time.Now().Add(j.ProbeTime)
	both, err := cache.actionsOf(j)
	if err != nil {
		a.note("the chart: " + err.Error())
		return a
	}
	c := compareUnderAssumedAPIs(j, both)
	c.admitAssumedVersion(both, probeUntil)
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

// compareUnderAssumedAPIs compares both without and with the APIs that a chart asks about, if it is not known which the cluster serves.
// Where the results differ, it prefers one that is valid, and then that with more changes.
func compareUnderAssumedAPIs(j *job, both actions) *comparison {
	c, asked := newComparison(j, both), unstable(both.after.chart.asked)
	if j.Cluster.APIs != nil || len(asked) == 0 {
		return c
	}
	served := newComparison(j, both.with(func(a *action) { a.assumed = asked }))
	if served.agreesWith(c) {
		return c
	}
	if c.Invalid != "" || served.Invalid == "" && len(served.changes) > len(c.changes) {
		c = served
	}
	c.note("which of these APIs the cluster serves, on which the result depends: " + text.List(asked))
	return c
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
func (cache *chartCache) actionsOf(j *job) (actions, error) {
	after, err := cache.actionOf(j.After, j.Cluster)
	if err != nil || j.Before == nil {
		return actions{after: after}, err
	}
	before, err := cache.actionOf(j.Before, j.Cluster)
	if err != nil {
		return actions{}, err
	}
	before.SkipSchema = true // only the objects matter, whichever switch they were deployed under
	reinstall := j.Moved || j.RenameUninstalls && before.chart.Name() != after.chart.Name()
	if reinstall {
		after.Install, after.Revision = true, 1
	} else if j.PreserveValues {
		after.Values, after.defaults = preserving(after.Values, before.Values), before.chart.Values
	}
	return actions{before, after, reinstall}, nil
}

func (cache *chartCache) actionOf(input *actionInput, cluster capabilities) (*action, error) {
	chart, err := cache.load(input.Chart)
	return &action{actionInput: *input, chart: chart, cluster: cluster}, err
}

func newComparison(j *job, both actions) *comparison {
	c := &comparison{job: j, reinstall: both.reinstall}
	if j.Deployed != nil {
		if set, err := both.after.chart.parser.Deployed(*j.Deployed, both.after.Namespace); err == nil {
			c.deployed = set
		}
	}
	c.render(both)
	if c.after.needsInstall() || c.before.needsInstall() {
		c.render(both.with(func(a *action) { a.Install = true }))
	}
	c.allowForHelm3()
	if c.after.failure != nil {
		c.judgeFailure()
		return c
	}
	c.findChanges()
	c.findRefusals()
	return c
}

func (c *comparison) render(both actions) {
	c.after = both.after.outcome()
	if both.before != nil {
		c.before = both.before.outcome()
	}
}

// needsInstall reports whether a failure may come of rendering an upgrade, on which some charts insist on finding their own Secret with lookup.
// The outcome may be nil.
func (o *outcome) needsInstall() bool {
	failsAfterLookup := o != nil && o.failure != nil && len(o.lookups) > 0
	if !failsAfterLookup || o.Install {
		return false
	}
	installed := o.action
	installed.Install = true
	return !installed.templates().failsLike(o.rendering)
}

// judgeFailure holds a failure against the change, unless it may come of what a rendering here cannot see.
func (c *comparison) judgeFailure() {
	if c.before != nil && !c.Unsettled && c.after.failsLike(c.before.rendering) {
		c.note("the chart, which fails here before the change too: " + c.after.why())
		return
	}
	beforeUnknown := c.Exists && (c.before == nil || len(c.before.files) == 0)
	if beforeUnknown && c.after.withoutHooks() != nil {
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
	rendered := c.before != nil && c.before.failure == nil && !c.BeforeUnknown
	switch {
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
