package inspect

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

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
	api metadata.ResourceInterface

	mu     sync.Mutex
	known  map[string]namespaceRead
	since  time.Time
	listed bool
}

type namespaceRead struct {
	settings *release.Namespace // nil if it has none
	err      error
}

func newNamespaces(ctx context.Context, client *kube.Client) *namespaces {
	return &namespaces{ctx: ctx, api: client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))}
}

func (n *namespaces) read(name string) namespaceRead {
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
			n.known[name] = namespaceRead{err: err}
		}
	}
	return n.known[name]
}

func settingsOf(m *metav1.PartialObjectMetadata) (read namespaceRead) {
	if settings := release.NewNamespace(m.Name, m.Labels, m.Annotations); settings.HasSettings() {
		read.settings = settings
	}
	return read
}

// unread reports whether a Namespace may have settings that could not be read.
func (n *namespaces) unread(name string) bool { return n.read(name).err != nil }
