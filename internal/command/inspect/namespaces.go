package inspect

import (
	"cmp"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/values-watcher/values-watcher/internal/command/apply"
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

// settingsAfter returns the settings that a Namespace has once the input is applied.
func (in *Inspector) settingsAfter(name string, plan *apply.Plan) *release.Namespace {
	m := plan.Namespace(name)
	switch {
	case in.Reader == nil:
		m = cmp.Or(m, &manifest.Metadata{})
		return release.NewNamespace(name, m.Labels, m.Annotations)
	case m == nil:
		return in.settingsOf(name)
	}
	live, unread := in.Namespace(name)
	if live != nil { // Flux leaves alone what others have set, such as a freeze by hand
		m = &manifest.Metadata{Labels: labels.Merge(live.GetLabels(), m.Labels), Annotations: labels.Merge(live.GetAnnotations(), m.Annotations)}
	}
	settings := release.NewNamespace(name, m.Labels, m.Annotations)
	settings.Unread = unread
	return settings
}
