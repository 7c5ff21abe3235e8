package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/apply"
	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Proposal is a change to be looked at, as that of a pull request.
type Proposal struct {
	Input apply.Input
	apply.Options
	// Chosen narrows the releases by name and labels.
	Chosen Selection
	// Renderer is nil if charts are not rendered.
	Renderer render.Renderer
	// Progress is told how many releases are done, by one goroutine at a time.
	Progress func(done, total int)
}

// Diff lays the input over the cluster, and reports on each chosen release that it touches.
func (in *Inspector) Diff(proposal Proposal) (preview.Diff, error) {
	proposal.Schema.Cluster = store{in}.schemas
	diff, err := in.diff(in.Ctx, store{in}, proposal)
	if err == nil && proposal.Chosen.isUntouched(diff) {
		_, err = in.Choose(proposal.Chosen)
	}
	return diff, err
}

// DiffFromBase is Diff with manifests, or another commit, in place of a cluster.
func DiffFromBase(ctx context.Context, before apply.Input, proposal Proposal, options diagnose.Options) (preview.Diff, error) {
	base, err := apply.NewBase(before, proposal.Options)
	if err != nil {
		return preview.Diff{}, err
	}
	diff, err := (&Inspector{Options: options}).diff(ctx, base, proposal)
	chosen := proposal.Chosen
	if err == nil && chosen.isUntouched(diff) && base.Manifest(release.Kind, chosen.Namespace, chosen.Name) == nil {
		err = fmt.Errorf("HelmRelease %s is neither in the input nor in the base, in the namespace %s", text.Name(chosen.Name), text.Name(chosen.Namespace))
	}
	return diff, err
}

// isUntouched reports whether a diff lacks the one release that was named. That release must then exist, or a misspelt name would pass.
func (s Selection) isUntouched(diff preview.Diff) bool {
	return s.Name != "" && len(diff.Releases) == 0
}

func (in *Inspector) diff(ctx context.Context, store apply.Store, proposal Proposal) (preview.Diff, error) {
	plan, err := apply.New(store, proposal.Input, proposal.Options)
	if err != nil {
		return preview.Diff{}, err
	}
	changes, err := plan.Changes()
	if err != nil {
		return preview.Diff{}, err
	}
	matches := proposal.Chosen.ByNameAndLabels()
	changes = slices.DeleteFunc(changes, func(c apply.Affected) bool { return !matches(c.After) })
	for i := range changes {
		c := &changes[i]
		c.After = new(*c.After)
		c.After.Namespace = in.settingsAfter(c.After.Metadata.Namespace, plan)
		if c.Before != nil {
			c.Before = new(*c.Before)
			c.Before.Namespace = c.After.Namespace
		}
		gate := in.gateOf(c.After, c.After.Release())
		if c.Before != nil && gate.GateUnknown { // the input lacks the watcher's note
			gate.Gated = in.gateOf(c.Before, c.Before.Release()).Gated
		}
		c.After.Gate = gate
	}
	diff := preview.Diff{Releases: in.compare(ctx, store, plan, changes, proposal), Failures: append([]string{}, plan.Failures...), NotChecked: append([]string{}, plan.Notes...)}
	diff.Number()
	return diff, ctx.Err()
}

// compare reads the sources of both sides of each change, and compares them.
func (in *Inspector) compare(ctx context.Context, store apply.Store, plan *apply.Plan, changes []apply.Affected, proposal Proposal) []preview.ReleaseReport {
	var before, after []*release.HelmRelease
	for _, c := range changes {
		after = append(after, c.After)
		if c.Before != nil {
			before = append(before, c.Before)
		}
	}
	sourcesBefore, sourcesAfter := readSources(ctx, sourceReader(store.Source), releasesOf(before...)), readSources(ctx, sourceReader(plan.Source), releasesOf(after...))
	base, isBase := store.(apply.Base)
	substitutions := &substitutions{store: store}
	differ := &preview.Differ{Settings: in.Options.Settings, ShowSecrets: in.Options.ShowSecrets, Now: time.Now()}

	releases := make([]preview.ReleaseReport, len(changes))
	var progress sync.Mutex
	done := 0
	proposal.Progress(done, len(changes))
	eachMerge(ctx, len(changes), func(i int) {
		c, key := changes[i], changes[i].After.Key()
		viewBefore, viewAfter := sourcesBefore.View(key), sourcesAfter.View(key)
		if c.Before != nil && !values.Fits(c.Before.Release(), viewBefore, largeValues) {
			defer in.lockMerge(c.Before.Release(), viewBefore)()
		} else {
			defer in.lockMerge(c.After.Release(), viewAfter)()
		}
		was, will := in.loadForMerge(ctx, c.Before, sourcesBefore, viewBefore), in.loadForMerge(ctx, c.After, sourcesAfter, viewAfter)
		var old render.ReleaseInput
		switch {
		case c.Before == nil:
		case isBase:
			was, old.Manifests, old.Files = base.Before(was.Object, was.Sources, substitutions.by), base.Manifest, base.Files
		default:
			was.Substituted, was.InRepository = substitutions.into(was.Object, was.Sources), substitutions.by(c.ChartBefore.AppliedBy)
		}
		will = plan.After(will.Object, will.Sources, substitutions.by, substitutions.into(will.Object, will.Sources))
		will.InRepository, old.Release = cmp.Or(will.InRepository, substitutions.by(c.ChartAfter.AppliedBy)), was.Object
		next := render.ReleaseInput{Release: will.Object, Manifests: plan.Manifest, Files: plan.Files}
		releases[i] = differ.Compare(was, will, c.Outlook, rendererOf(ctx, proposal.Renderer, old, next))

		progress.Lock()
		defer progress.Unlock()
		done++
		proposal.Progress(done, len(changes))
	})
	return releases
}

// rendererOf returns what renders one release, given its values. It is nil without a renderer.
func rendererOf(ctx context.Context, renderer render.Renderer, before, after render.ReleaseInput) preview.Renderer {
	if renderer == nil {
		return nil
	}
	return func(valuesBefore, valuesAfter *values.Tree) preview.Rendering {
		before.Values, after.Values = valuesBefore, valuesAfter
		if valuesBefore == nil {
			before = render.ReleaseInput{}
		} else if valuesAfter == nil {
			after = render.ReleaseInput{}
		}
		return renderer.Compare(ctx, before, after)
	}
}
