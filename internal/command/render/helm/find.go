package helm

import (
	"context"
	"errors"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/command/render/charts"
)

// foundChart is the chart of a release. It is zero if there is no release.
type foundChart struct {
	chart *charts.Chart
	// described is set if the chart could be loaded, even if Flux refuses it then.
	described preview.LoadedChart
	// err says why the chart cannot be rendered.
	err error
}

// find gets a release's chart, and has a worker load it. The previous chart is that before the change, or nil.
func (r *Renderer) find(ctx context.Context, of render.ReleaseInput, previous *charts.Chart) foundChart {
	if of.Release == nil {
		return foundChart{}
	}
	chart, err := r.charts.Find(ctx, of)
	if err != nil {
		return foundChart{err: err}
	}
	own, err := r.describe(ctx, &chart.Content)
	if err != nil && chart.Provisional {
		return foundChart{err: charts.Doubt(err, charts.LaterCommit)}
	} else if err != nil {
		return foundChart{err: err}
	}
	if previous != nil {
		chart.Follow(previous)
	}
	version, err := chart.Version(own.Version, own.Digest)
	return foundChart{chart, preview.LoadedChart{Name: own.Name, Version: version, Digest: own.Digest.String()}, err}
}

// describe asks a worker once about each chart.
func (r *Renderer) describe(ctx context.Context, content *charts.Content) (description, error) {
	return r.descriptions.Try(content.Key(), func() (description, error) {
		a, err := r.workers.Do(ctx, &job{Describe: content})
		own := a.Description
		switch {
		case err != nil:
			return own, err
		case own.Refused:
			return own, charts.Refuse(own.Fault)
		case own.Fault != "":
			return own, errors.New(own.Fault)
		}
		return own, nil
	})
}

// adoptRevision keeps our stand-in for a revision from being a change, where the chart has the same files as the one that Flux has built.
func (f *foundChart) adoptRevision(old foundChart) {
	onlyOneIsKnown := old.chart != nil && old.chart.RevisionUnknown != f.chart.RevisionUnknown
	if onlyOneIsKnown && f.described.Digest == old.described.Digest {
		f.described.Version = old.described.Version
	}
}

// judgeAbsence holds it against a change that its chart cannot be had, if Flux would get none either, and the cause is new.
func judgeAbsence(before, after error) (a answer) {
	cause, refused := errors.AsType[charts.Refusal](after)
	switch {
	case !refused:
		a.note("the chart: " + after.Error())
	case errors.Is(before, cause):
		a.note("the chart, which Flux cannot get before the change either: " + after.Error())
	default:
		a.Invalid, a.WhateverTheValues = "Flux cannot get the chart: "+after.Error(), true
	}
	return a
}
