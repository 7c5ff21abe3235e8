package preview

import (
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Pending compares what a release has deployed with what its sources hold. Stored is what could be
// read of Helm's storage, and notChecked says why that is not all. The renderer may be nil.
func (d *Differ) Pending(now Side, stored []StoredRevision, notChecked []string, renderer Renderer) ReleaseReport {
	rel, tree := now.Object.Release(), now.tree(&d.tracer)
	r := d.newReport(rel, now.Sources)
	r.NotChecked = append(r.NotChecked, notChecked...)
	digest := tree.Digest()
	attempted := digest.Compare(rel.Status.AttemptedDigest)
	r.Effect, r.Message = faultOf(tree, attempted == values.Different)
	if r.Effect != "" {
		return r
	}
	var deployed *values.Tree
	for _, revision := range stored {
		if revision.Status == "deployed" {
			deployed = revision.Values
		}
	}
	// Flux's history stands in for a storage that is unread, or is not kept in Secrets.
	helmHas := deployedByHistory(now.Object, digest)
	compared := !tree.Partial && (deployed != nil || len(notChecked) == 0)
	if compared && deployed == nil {
		r.Changes = changesOf(values.Changes(values.Stored(nil), tree, d.ShowSecrets))
	} else if compared {
		r.Changes = changesOf(values.Changes(deployed, tree, d.ShowSecrets))
		helmHas = len(r.Changes) == 0
	}
	r.Effect, r.Message = d.pendingEffect(now.Object, attempted, compared, helmHas)
	if attempted != values.Equal && !rel.NeverAttempted() && !rel.Upgrading() {
		d.addPlannedWait(&r, rel)
	}
	if r.Effect == None && helmHas && deployed == nil {
		r.Changes = []PathReport{}
	}
	if renderer != nil && compared && len(r.Changes) > 0 {
		rendering := renderer(deployed, tree)
		c := change{before: now, after: now, showSecrets: d.ShowSecrets}
		c.outlook.ChartBefore.rendered, c.outlook.ChartAfter.rendered = rendering.ChartBefore, rendering.ChartAfter
		r.Chart = c.chartVersions()
		r.addRendering(rendering)
	}
	d.limit(&r)
	return r
}

// deployedByHistory reports whether the revision that Flux last saw deployed has these values.
func deployedByHistory(obj *release.HelmRelease, digest *values.Digest) bool {
	for _, revision := range obj.Status.History { // the newest is first
		if revision.Status == "deployed" {
			return digest.Compare(revision.ConfigDigest) == values.Equal
		}
	}
	return false
}

// pendingEffect goes by what Helm has. Flux records a digest as attempted before it gets as far as Helm.
func (d *Differ) pendingEffect(obj *release.HelmRelease, attempted values.Comparison, compared, helmHas bool) (Effect, string) {
	rel := obj.Release()
	ready := rel.Status.Ready
	helmFailed := ready.FalseBecause(release.ReasonInstallFailed) || ready.FalseBecause(release.ReasonUpgradeFailed) || ready.FalseBecause(release.ReasonTestFailed)
	attemptFailed := rel.Failed() && (rel.OutOfRetries() || rel.Status.LastActionFailed)
	switch {
	case attempted == values.Incomparable && !compared:
		return Unknown, ""
	case attempted == values.Incomparable && helmHas:
		return None, ""
	case attempted != values.Equal:
		return delivery(rel, &d.Settings, false)
	case rel.Phase() == release.Running:
		return Upgrade, "Flux is applying them now"
	case helmFailed || attemptFailed:
		return None, "Flux has attempted these values, and failed"
	case helmHas:
		return None, ""
	case rel.Suspended:
		return delivery(rel, &d.Settings, false)
	case ready.Status == "False":
		return Upgrade, "Helm does not have these values, and gets them once Flux is past " + text.Name(ready.Reason)
	}
	return Upgrade, "Helm does not have these values, as after a helm rollback, and gets them when Flux next reconciles"
}
