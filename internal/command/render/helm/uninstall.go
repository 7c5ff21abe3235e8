package helm

import (
	"context"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/command/render/objects"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const whatIsRemoved = "the objects that are removed: "

// uninstall lists what Helm deletes of a pruned release. Helm's storage is read only where a rendering leaves a doubt.
func (r *Renderer) uninstall(ctx context.Context, before render.ReleaseInput, old foundChart) answer {
	past := &history{ctx: ctx, options: r.options, release: before.Release}
	neverInstalled := past.latest() == 0 && past.failing()
	if neverInstalled {
		return answer{}
	}
	j := &job{}
	var rendered answer
	if old.err != nil {
		rendered.note(whatIsRemoved + old.err.Error())
	} else {
		j.Before = r.actionInputOf(before, old, false)
		j.Before.Name, j.Before.Revision = before.Release.StoredAs().Name, max(past.latest(), 1)
		j.Cluster, _ = r.clusterOf(ctx, before.Release) // the answer says what is assumed in its place
		var err error
		rendered, err = r.run(ctx, j.Before.Chart, j)
		if err != nil {
			j.Before = nil
			rendered.note(whatIsRemoved + err.Error())
		}
	}
	otherValues := before.Values.Partial || past.pending(before.Values)
	if len(rendered.NotChecked) == 0 && !otherValues && !past.failing() {
		return rendered
	}
	if stored := past.read(past.latest()); stored != nil {
		if stored.Manifest == "" {
			return answer{}
		}
		j.Deployed, j.DeployedIsPublic = &stored.Manifest, r.options.ShowSecrets || !otherValues && !hasSecrets(before)
		if deployed, err := r.workers.Do(ctx, j); err == nil {
			return deployed
		}
	}
	if len(rendered.NotChecked) == 0 && otherValues {
		rendered.note("whether further objects are removed: the values with which the release is deployed are not all known")
	}
	return rendered
}

// hasSecrets reports whether a Secret may have gone into the objects of a release.
func hasSecrets(s render.ReleaseInput) bool {
	// With preserveValues, a revision holds values of earlier ones.
	return s.Values.ForChart(false).Secret || s.Release.Spec.Upgrade.PreserveValues || hasSecretRenderers(s)
}

// uninstall lists the objects of a job's Deployed manifest, or else of its side Before. It runs in a worker.
func (cache *chartCache) uninstall(j *job) (a answer) {
	var before *outcome
	if j.Before != nil {
		installed, err := cache.actionOf(j.Before, j.Cluster)
		if err != nil {
			a.note(whatIsRemoved + err.Error())
			return a
		}
		before = asInstalled(*installed)
	}
	var set objects.Set
	switch {
	case j.Deployed != nil:
		var err error
		set, err = cache.parser.Deployed(*j.Deployed, "")
		if err != nil {
			a.note(whatIsRemoved + "the manifest in Helm's storage is malformed")
			return a
		}
	case before.failure != nil:
		a.note(whatIsRemoved + "the release does not render here: " + before.why())
	default:
		set, a.Assumed = before.set, before.assumption()
	}
	for _, change := range objects.Uninstall(set) {
		kind, name := text.Name(change.Before.GetKind()), text.Name(change.Before.Name())
		if !j.DeployedIsPublic {
			kind, name = nameOf(change.Before, before)
		}
		a.Objects = append(a.Objects, preview.ObjectReport{Kind: kind, Name: name, Type: change.Type()})
	}
	return a
}

// asInstalled renders a release that exists. It has rendered once, so what we cannot know is taken to be as the chart needs it.
func asInstalled(a action) *outcome {
	a.Install, a.SkipSchema = true, true // on an upgrade, some charts insist on finding their own Secret
	if a.cluster.APIs == nil {
		a.assumed = unstable(a.chart.asked)
	}
	o := a.outcome()
	if older := o.withoutHooks(); older != nil {
		return older
	}
	return o
}
