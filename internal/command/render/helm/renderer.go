// Package helm renders releases with Helm's library, as helm-controller would. The Renderer gathers
// what a comparison needs from the cluster and the repositories. The comparison itself runs in a worker
// process, which is given no credentials, and whose time and memory are limited.
package helm

import (
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"runtime"
	"sync"
	"time"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/command/once"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/command/render/charts"
	"github.com/values-watcher/values-watcher/internal/command/render/objects"
	"github.com/values-watcher/values-watcher/internal/command/render/templates"
	"github.com/values-watcher/values-watcher/internal/command/worker"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

const (
	maxWorkers = 4
	maxMessage = 600
	// gcPercent is Go's default. A loaded chart takes tens of megabytes, and a worker twice that.
	gcPercent = 100
	// maxOverruns is how many releases of one chart may pass the limits before the rest are not tried.
	maxOverruns = 2
)

// limits are those of one release's renderings together.
var limits = worker.Limits{Time: 20 * time.Second, Memory: 1 << 30}

// ServeIfWorker must be the first call of a program that has a Renderer. In a worker process it never returns.
func ServeIfWorker() {
	registerValueTypes()
	cache := sync.OnceValue(func() *chartCache { return &chartCache{engine: templates.New()} })
	worker.Serve(func(j *job) answer { return cache().do(j) }, gcPercent)
}

// registerValueTypes lets values reach a worker with their Go types. JSON would make floats of the integers, which templates print otherwise.
func registerValueTypes() {
	gob.Register(map[string]any{})
	gob.Register([]any{})
	gob.Register(json.Number(""))
}

// Renderer implements render.Renderer.
type Renderer struct {
	options render.Options
	charts  *charts.Finder
	workers *worker.Pool[job, answer]
	limits  worker.Limits

	// descriptions are by the chart's key.
	descriptions once.Map[string, description]
	schemas      once.Map[runtimeschema.GroupVersion, map[runtimeschema.GroupVersionKind]map[string]any]

	discovered once.Map[*kube.Client, capabilities]

	mu sync.Mutex
	// overruns holds, by chart, the errors of the releases that have passed the limits.
	overruns map[string][]error
}

// New returns a Renderer, without sending a request or starting a process.
func New(options render.Options) *Renderer { return newWithin(options, limits) }

func newWithin(options render.Options, limits worker.Limits) *Renderer {
	return &Renderer{
		options: options, charts: &charts.Finder{Cluster: options.Cluster, CacheDir: options.CacheDir}, limits: limits, overruns: map[string][]error{},
		workers: worker.NewPool[job, answer](min(runtime.GOMAXPROCS(0), maxWorkers), limits),
	}
}

// Close implements render.Renderer.
func (r *Renderer) Close() { r.workers.Close() }

// Compare implements render.Renderer.
func (r *Renderer) Compare(ctx context.Context, before, after render.ReleaseInput) preview.Rendering {
	subject := cmp.Or(after.Release, before.Release)
	old := r.find(ctx, before, nil)
	next := r.find(ctx, after, old.chart)
	var a answer
	switch {
	case after.Release == nil:
		a = r.uninstall(ctx, before, old)
	case next.err != nil:
		a = judgeAbsence(old.err, next.err)
	default:
		next.adoptRevision(old)
		a = r.compare(ctx, before, after, old, next)
	}
	result := a.Rendering
	result.ChartBefore, result.ChartAfter = old.described, next.described
	if result.Invalid != "" && after.Values.Partial && !a.WhateverTheValues {
		result.NotChecked, result.Invalid = append(result.NotChecked, "whether the values that were not read mend this: "+result.Invalid), ""
	}
	safe := func(message string) string {
		return text.ShortenMiddle(text.Line(r.withoutSecretVersions(message, before, after)), maxMessage)
	}
	result.Invalid = safe(result.Invalid)
	for i, note := range result.NotChecked {
		result.NotChecked[i] = safe(subject.Key().String() + ", " + note)
	}
	for i, assumption := range result.Assumed {
		result.Assumed[i] = safe(assumption)
	}
	return result
}

// compare renders a release whose chart after the change is at hand.
func (r *Renderer) compare(ctx context.Context, before, after render.ReleaseInput, old, next foundChart) answer {
	spec := &after.Release.Spec
	j := &job{ProbeTime: r.limits.Time / 2, RunsTests: spec.Test.Enable, ShowSecrets: r.options.ShowSecrets, AllowedFields: r.options.AllowedFields}
	j.Keys = values.KeysSet(before.Values, after.Values, r.options.ShowSecrets)
	j.After = r.actionInputOf(after, next, before.Release == nil)
	var notes []string
	j.Cluster, notes = r.clusterOf(ctx, after.Release)
	past := &history{ctx: ctx, options: r.options, release: before.Release}
	if before.Release != nil {
		if old.err != nil {
			notes = append(notes, "the objects that change, for want of the chart before the change: "+old.err.Error())
		} else {
			j.Before = r.actionInputOf(before, old, false)
			j.Before.Name = before.Release.StoredAs().Name
		}
		j.Exists, j.Moved, j.RenameUninstalls = true, moves(before.Release, after.Release), spec.Upgrade.ChartNameChangeStrategy != "InPlaceUpdate"
		past.amend(j, before.Values, spec.Upgrade.PreserveValues)
	}
	isNewChart := old.described.Digest != next.described.Digest
	if isNewChart && j.Before != nil {
		j.KeptKeys = values.KeysBesides(j.Keys, after.Values, r.options.ShowSecrets)
	}
	j.InstallCRDs = crdPolicyOf(spec.Install.CRDs, func() (bool, bool) { return chosen(spec.Install.ServerSideApply) })
	j.UpgradeCRDs = crdPolicyOf(spec.Upgrade.CRDs, func() (bool, bool) {
		if !isNewChart { // then none can differ, and Helm's storage need not be read
			return false, false
		}
		return past.upgradesServerSide(after.Release)
	})
	a, err := r.run(ctx, j.After.Chart, j)
	if err != nil {
		a.note("the chart: " + err.Error())
	}
	r.judgeDoubted(ctx, &a, j.Cluster.APIs)
	a.NotChecked = append(notes, a.NotChecked...)
	return a
}

// run gives a job to a worker, unless its chart has passed the limits too often.
func (r *Renderer) run(ctx context.Context, chart *charts.Content, j *job) (answer, error) {
	key := chart.Key()
	r.mu.Lock()
	overruns := r.overruns[key]
	r.mu.Unlock()
	if len(overruns) >= maxOverruns {
		return answer{}, overruns[0]
	}
	a, err := r.workers.Do(ctx, j)
	if errors.Is(err, worker.ErrLimit) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.overruns[key] = append(r.overruns[key], err)
	}
	return a, err
}

func (r *Renderer) actionInputOf(given render.ReleaseInput, with foundChart, install bool) *actionInput {
	spec := &given.Release.Spec
	action := spec.Upgrade
	if install {
		action = spec.Install
	}
	s := &actionInput{
		Chart: &with.chart.Content, Version: with.described.Version,
		Name: given.Release.HelmName().Name, Namespace: given.Release.TargetNamespace(), Revision: 1, Install: install,
		Values: given.Values.ForChart(r.options.ShowSecrets), SkipSchema: action.DisableSchemaValidation, SkipHooks: action.DisableHooks,
	}
	s.PostRendering.Renderers, s.PostRendering.CommonMetadata = spec.PostRenderers, spec.CommonMetadata
	s.PostRendering.Strategy = objects.PostRenderStrategy(spec.PostRenderStrategy)
	s.SecretRenderers = !r.options.ShowSecrets && hasSecretRenderers(given)
	return s
}

// moves reports whether a release gets another name or namespace, for which Flux uninstalls it.
// Flux compares with what it has installed, so the revert of an edit that it has yet to act on moves nothing.
func moves(before, after *release.HelmRelease) bool {
	return before.StoredAs() != after.HelmName() || before.TargetNamespace() != after.TargetNamespace()
}
