package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Approval is the approval of a release's present change, with what that change is. Both come from one read of the sources.
type Approval struct {
	diagnose.Approval
	Release *release.Release
	// Changes is how the values differ from those that Helm has deployed. Paths names the rest of the change, as far as it is known.
	Changes []preview.Change
	Paths   []string
}

// Approvals reads what approving each chosen release would do. They are sorted by namespace and name.
func (in *Inspector) Approvals(ctx context.Context, chosen Selection) ([]Approval, error) {
	objects, err := in.choose(ctx, chosen)
	if err != nil {
		return nil, err
	}
	approvals := make([]Approval, len(objects))
	differ, substitutions := &preview.Differ{Settings: in.options.Settings, Now: time.Now()}, in.newSubstitutions(ctx)
	in.examine(ctx, objects, diagnose.Cluster{}, func(i int, now preview.Side, cluster *diagnose.Cluster) {
		a := &approvals[i]
		a.Approval, a.Release = diagnose.Approve(now.Object, now.Sources, cluster, in.options), objects[i].Release()
		if a.Token == "" {
			return
		}
		now.Substituted = substitutions.into(now.Object, now.Sources)
		a.Paths = a.Brings
		if !in.addValues(ctx, a, now, differ) {
			a.Paths = slices.Concat(slices.DeleteFunc(a.Recorded, func(path string) bool { return slices.Contains(a.Brings, path) }), a.Brings)
		}
		if chart := in.chartChange(ctx, now.Object); chart != "" {
			a.Paths = slices.DeleteFunc(a.Paths, func(path string) bool { return path == change.ChartVersionPath })
			a.Paths = append(a.Paths, change.ChartVersionPath+": "+chart)
		}
	})
	return approvals, ctx.Err()
}

// Recheck reads a release's approval once more, without what it would change.
func (in *Inspector) Recheck(ctx context.Context, key release.Key) (a diagnose.Approval, err error) {
	obj, err := in.one(ctx, key)
	if err != nil {
		return a, err
	}
	in.examine(ctx, []*release.Object{obj}, diagnose.Cluster{}, func(_ int, now preview.Side, cluster *diagnose.Cluster) {
		withoutRecord := *cluster // that says nothing about the token, and may be large
		withoutRecord.Place = nil
		a = diagnose.Approve(now.Object, now.Sources, &withoutRecord, in.options)
	})
	return a, cmp.Or(ctx.Err(), a.Err)
}

// addValues compares the values with Helm's storage. It reports whether it is known how they change.
func (in *Inspector) addValues(ctx context.Context, a *Approval, now preview.Side, differ *preview.Differ) (known bool) {
	const what = "its values, "
	switch {
	case a.SameValues:
		return true
	case a.Unseen:
		a.NotChecked = append([]string{what + "since a source could not be read"}, a.NotChecked...)
		return false
	}
	stored, notes := in.revisions(ctx, now.Object)
	if !slices.ContainsFunc(stored, func(s preview.Stored) bool { return s.Status == "deployed" }) {
		a.NotChecked = slices.Concat([]string{what + "since no deployed revision could be read from Helm's storage"}, notes, a.NotChecked)
		return false
	}
	pending := differ.Pending(now, stored, notes, nil)
	a.Changes, a.NotChecked = pending.Changes, append(a.NotChecked, pending.NotChecked...)
	if known = len(a.Changes) > 0 || pending.Effect != preview.Unknown; !known {
		a.NotChecked = append(a.NotChecked, what+"which could not be compared with those that Helm has")
	}
	return known
}

// chartChange says which chart would replace the deployed one, or returns "" if none is known to.
func (in *Inspector) chartChange(ctx context.Context, obj *release.Object) string {
	rel, name, version := obj.Release(), "", ""
	for _, revision := range slices.Backward(obj.Status.History) { // the newest is first
		if revision.Status == "deployed" {
			name, version = revision.ChartName, revision.ChartVersion
		}
	}
	from := cmp.Or(strings.TrimSpace(name+" "+version), "none")
	switch attempted := obj.Status.LastAttemptedRevision; {
	case rel.HasNewChart():
		return text.Line(from + " -> " + cmp.Or(rel.Artifact.Name, name) + " " + in.versionOf(ctx, rel))
	case version != "" && attempted != "" && attempted != version: // Flux has tried that chart, and would again
		return text.Line(from + " -> " + rel.Status.ChartName + " " + attempted)
	}
	return ""
}

// versionOf returns the version of a release's new chart. One that Flux knows by its digest has the start of that, after its tag if it has one.
func (in *Inspector) versionOf(ctx context.Context, rel *release.Release) string {
	const digits = 12 // as in the version that Flux gives such a chart
	revision := rel.Artifact.Revision
	_, digest, byDigest := strings.Cut(revision, ":")
	if !byDigest {
		return revision
	}
	version := "(digest " + digest[:min(len(digest), digits)] + ")"
	obj, _ := getFlux[gitops.Object](ctx, in.client, gitops.Ref{Kind: rel.Chart.Kind, Key: rel.Chart.Key}) // the digest alone will do
	if obj == nil {
		return version
	}
	if tag, same := strings.CutSuffix(obj.Status.Artifact.Revision, "@"+revision); same {
		return tag + " " + version
	}
	return version
}
