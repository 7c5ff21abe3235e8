package inspect

import (
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/values-watcher/values-watcher/internal/command/apply"
	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const (
	// namespaceTTL is how long a read of a Namespace is trusted. Only wait runs for longer.
	namespaceTTL = 10 * time.Second
	// fewNamespaces is how many are read one by one, before one list of all takes over.
	fewNamespaces = 3
)

// namespaces reads the settings of Namespaces, each when it is first asked for. It is safe for concurrent use.
type namespaces struct {
	ctx context.Context
	// api is nil without a cluster.
	api metadata.ResourceInterface

	mu     sync.Mutex
	known  map[string]namespaceRead
	since  time.Time
	listed bool
}

type namespaceRead struct {
	settings *release.Namespace // nil if it has none
	// labels and annotations are kept if there are settings.
	labels, annotations map[string]string
}

func newNamespaces(ctx context.Context, client *kube.Client) *namespaces {
	return &namespaces{ctx: ctx, api: client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))}
}

// namespacesOf returns the Namespaces among manifests that stand in for a cluster.
func namespacesOf(manifests *manifest.Set) *namespaces {
	n := &namespaces{known: map[string]namespaceRead{}}
	for name, m := range manifests.Namespaces {
		n.known[name] = namespaceRead{settings: release.NewNamespace(name, m.Labels, m.Annotations)}
	}
	return n
}

func (n *namespaces) read(name string) namespaceRead {
	if n.api == nil {
		return n.known[name]
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.since) > namespaceTTL {
		n.known, n.since, n.listed = map[string]namespaceRead{}, time.Now(), false
	}
	if _, known := n.known[name]; !known && len(n.known) >= fewNamespaces && !n.listed {
		n.listed = true
		if all, err := n.api.List(n.ctx, metav1.ListOptions{}); err == nil { // if not, each is still asked for by name
			for i := range all.Items {
				n.known[all.Items[i].Name] = settingsOf(&all.Items[i])
			}
		}
	}
	if _, known := n.known[name]; !known {
		if found, err := n.api.Get(n.ctx, name, metav1.GetOptions{}); err == nil {
			n.known[name] = settingsOf(found)
		} else if n.known[name] = (namespaceRead{}); !kube.IsAbsent(err) {
			n.known[name] = namespaceRead{settings: &release.Namespace{Name: name, Unread: err}}
		}
	}
	return n.known[name]
}

func settingsOf(m *metav1.PartialObjectMetadata) (read namespaceRead) {
	if settings := release.NewNamespace(m.Name, m.Labels, m.Annotations); settings.HasSettings() {
		read = namespaceRead{settings: settings, labels: m.Labels, annotations: m.Annotations}
	}
	return read
}

// layOver puts both sides of each change under the settings that their Namespace has once the input is applied.
func (n *namespaces) layOver(changes []apply.Change, input *manifest.Set) {
	within := func(obj *release.Object) *release.Object {
		if obj == nil {
			return nil
		}
		name, next := obj.Metadata.Namespace, *obj
		read := n.read(name)
		if m, edited := input.Namespaces[name]; edited {
			if n.api != nil { // Flux leaves alone what others have set, such as a freeze by hand
				m.Labels, m.Annotations = merged(read.labels, m.Labels), merged(read.annotations, m.Annotations)
			}
			settings := release.NewNamespace(name, m.Labels, m.Annotations)
			if read.settings != nil {
				settings.Unread = read.settings.Unread
			}
			read.settings = settings
		}
		next.Namespace = read.settings
		return &next
	}
	for i := range changes {
		changes[i].Before, changes[i].After = within(changes[i].Before), within(changes[i].After)
	}
}

func merged(under, over map[string]string) map[string]string {
	both := map[string]string{}
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}
