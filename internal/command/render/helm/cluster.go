package helm

import (
	"context"
	"time"

	"k8s.io/client-go/discovery"

	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// readTime bounds one request to the API server.
const readTime = 30 * time.Second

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
		client := r.options.Cluster.Client
		found, err := r.discovered.Try(client, func() (capabilities, error) { return discover(ctx, client) })
		if err != nil {
			notes = append(notes, "the cluster's version and APIs: "+err.Error())
		} else {
			known = found
		}
	}
	if given, err := parseKubeVersion(r.options.KubeVersion); err == nil {
		known.Version = given
	}
	return known, notes
}

func discover(ctx context.Context, cluster *kube.Client) (capabilities, error) {
	ctx, cancel := context.WithTimeout(ctx, readTime)
	defer cancel()
	client, err := discovery.NewDiscoveryClientForConfigAndClient(cluster.Config, cluster.HTTP)
	if err != nil {
		return capabilities{}, err
	}
	version, err := client.ServerVersionWithContext(ctx)
	if err != nil {
		return capabilities{}, err
	}
	_, lists, err := client.ServerGroupsAndResourcesWithContext(ctx)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) { // Helm too goes on without an API that is down
		return capabilities{}, err
	}
	found := capabilities{Version: kubeVersion{Full: version.GitVersion, Major: version.Major, Minor: version.Minor}}
	for _, list := range lists {
		found.APIs = append(found.APIs, list.GroupVersion)
		for _, resource := range list.APIResources {
			found.APIs = append(found.APIs, list.GroupVersion+"/"+resource.Kind)
		}
	}
	return found, nil
}
