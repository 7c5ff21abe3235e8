package helm

import (
	"context"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// maxRevision bounds what one revision in Helm's storage may unpack to.
const maxRevision = 32 << 20

// history is what Helm has done with a release. Its storage is read only where the status leaves a doubt.
type history struct {
	ctx     context.Context
	options render.Options
	// release is nil for a new one.
	release *release.HelmRelease
}

// revision is the part of a record in Helm's storage that we decode.
type revision struct {
	Config      map[string]any `json:"config"`
	Manifest    string         `json:"manifest"`
	ApplyMethod string         `json:"apply_method"`
}

// latest returns the number of the newest revision, or 0 if the status has none.
func (h *history) latest() int {
	if h.release == nil || len(h.release.Status.History) == 0 {
		return 0
	}
	return h.release.Status.History[0].Version
}

// pending reports whether the newest revision is known not to have some values.
func (h *history) pending(given *values.Tree) bool {
	return given.Fault != values.NoFault || h.latest() > 0 && given.Digest().Compare(h.release.Status.History[0].ConfigDigest) == values.Different
}

func (h *history) failing() bool { return h.release.Condition(meta.ReadyCondition).Status == "False" }

// amend makes a job start from what Helm last did, where that is not what the release's sources hold.
func (h *history) amend(j *job, before *values.Tree, preserveValues bool) {
	latest, deployed, pending := max(h.latest(), 1), h.release.DeployedRevision(), h.pending(before)
	j.After.Revision = latest + 1
	if j.Before == nil {
		return
	}
	j.Before.Revision = latest
	if h.options.Cluster == nil {
		j.Before.Revision = j.After.Revision // the numbers are not known, so they are no change
	}
	j.Unsettled = pending || h.failing()
	j.NeverDeployed = j.Unsettled && deployed == 0
	if j.Unsettled {
		if stored := h.read(deployed); stored != nil {
			j.Deployed = &stored.Manifest
		}
	}
	if pending || preserveValues {
		if stored := h.read(latest); stored != nil {
			j.Before.Values = values.Stored(stored.Config).ForChart(h.options.ShowSecrets)
		} else if before.Fault != values.NoFault {
			j.Before.Values, j.BeforeUnknown = j.After.Values, true
		}
	}
	j.PreserveValues = preserveValues
}

// chosen reads a setting serverSideApply. If that leaves the choice to helm-controller, it is not known.
func chosen(setting any) (serverSide, known bool) {
	serverSide = setting == true || setting == "enabled"
	return serverSide, serverSide || setting == false || setting == "disabled"
}

// upgradesServerSide reports whether Helm will use server-side apply, and whether that is known. By default it does as it did last.
func (h *history) upgradesServerSide(after *release.HelmRelease) (serverSide, known bool) {
	serverSide, known = chosen(after.Spec.Upgrade.ServerSideApply)
	if known || h.latest() == 0 {
		return serverSide, known
	}
	stored := h.read(h.latest())
	return stored != nil && stored.ApplyMethod == "ssa", stored != nil
}

// read returns a revision, or nil if it cannot be had.
func (h *history) read(number int) *revision {
	if h.options.Cluster == nil || h.release.Remote() || number == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(h.ctx, readTime)
	defer cancel()
	stored := &revision{}
	if err := h.options.Cluster.Client.GetRevision(ctx, h.release.StoredAs(), number, maxRevision, stored); err != nil {
		return nil
	}
	return stored
}
