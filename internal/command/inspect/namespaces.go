package inspect

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// settingsOf returns the settings of a Namespace in the cluster, or nil if it has none.
func (in *Inspector) settingsOf(name string) *release.Namespace {
	settings, _ := reader.Once(in.Reader, "settings of "+name, func() (*release.Namespace, error) {
		m, err := in.Namespace(name)
		if err != nil {
			return &release.Namespace{Name: name, Unread: err}, nil
		} else if m == nil {
			return nil, nil
		}
		if settings := release.NewNamespace(name, m.GetLabels(), m.GetAnnotations()); settings.HasSettings() {
			return settings, nil
		}
		return nil, nil
	})
	return settings
}

// settingsAfter returns the settings that a Namespace has once the input is applied. Base stands in for a cluster, or is nil.
func (in *Inspector) settingsAfter(name string, base, input *manifest.Set) *release.Namespace {
	m, edited := input.Namespaces[name]
	switch {
	case base != nil && !edited:
		m = base.Namespaces[name]
	case !edited:
		return in.settingsOf(name)
	}
	var unread error
	if base == nil { // Flux leaves alone what others have set, such as a freeze by hand
		var live metav1.Object
		live, unread = in.Namespace(name)
		if live != nil {
			m.Labels, m.Annotations = labels.Merge(live.GetLabels(), m.Labels), labels.Merge(live.GetAnnotations(), m.Annotations)
		}
	}
	settings := release.NewNamespace(name, m.Labels, m.Annotations)
	settings.Unread = unread
	return settings
}
