package helm

import (
	"context"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/client-go/discovery"

	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

const (
	// readTime bounds one request to the API server.
	readTime = 30 * time.Second
	// maxRevision bounds what one revision in Helm's storage may unpack to.
	maxRevision = 32 << 20
)

// capabilities are what a chart may ask about a cluster.
type capabilities struct {
	Version kubeVersion
	// APIs has each GROUP/VERSION, and each GROUP/VERSION/KIND. It is nil if they are not known.
	APIs []string
}

// clusterOf returns what is known of the cluster into which a release goes, and a note if it could not be asked.
func (r *Renderer) clusterOf(ctx context.Context, obj *release.HelmRelease) (known capabilities, notes []string) {
	known.Version = assumed(assumedMinor)
	if r.options.Cluster != nil && !obj.Remote() {
		r.discover.Do(func() { r.capabilities, r.discoveryErr = discover(ctx, r.options.Cluster.Client) })
		if r.discoveryErr != nil {
			notes = append(notes, "the cluster's version and APIs: "+r.discoveryErr.Error())
		} else {
			known = *r.capabilities
		}
	}
	if given, err := parseKubeVersion(r.options.KubeVersion); err == nil {
		known.Version = given
	}
	return known, notes
}

func discover(ctx context.Context, cluster *kube.Client) (*capabilities, error) {
	ctx, cancel := context.WithTimeout(ctx, readTime)
	defer cancel()
	client, err := discovery.NewDiscoveryClientForConfigAndClient(cluster.Config, cluster.HTTP)
	if err != nil {
		return nil, err
	}
	version, err := client.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, err
	}
	_, lists, err := client.ServerGroupsAndResourcesWithContext(ctx)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) { // Helm too goes on without an API that is down
		return nil, err
	}
	found := &capabilities{Version: kubeVersion{Full: version.GitVersion, Major: version.Major, Minor: version.Minor}}
	for _, list := range lists {
		found.APIs = append(found.APIs, list.GroupVersion)
		for _, resource := range list.APIResources {
			found.APIs = append(found.APIs, list.GroupVersion+"/"+resource.Kind)
		}
	}
	return found, nil
}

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
	if j.After.Revision = latest + 1; j.Before == nil {
		return
	}
	if j.Before.Revision = latest; h.options.Cluster == nil {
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
	if serverSide, known := chosen(after.Spec.Upgrade.ServerSideApply); known || h.latest() == 0 {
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
	if h.options.Cluster.Client.GetRevision(ctx, h.release.StoredAs(), number, maxRevision, stored) != nil {
		return nil
	}
	return stored
}
