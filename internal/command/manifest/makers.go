package manifest

import (
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/maker"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// fillers are the annotations by which an empty source asks a controller to fill it.
var fillers = []string{
	"reflector.v1.k8s.emberstack.com/reflects", "replicator.v1.mittwald.de/replicate-from",
	"secret-generator.v1.mittwald.de/autogenerate", "secret-generator.v1.mittwald.de/type", "kubernetes.io/service-account.name",
}

// Makes returns the sources that a controller makes or fills for the object. One with no namespace may be in any.
func (o *Manifest) Makes() []source.ID {
	if o.Source != nil && slices.ContainsFunc(fillers, func(key string) bool { return o.Metadata.Annotations[key] != "" }) {
		return []source.ID{o.ID()}
	}
	return maker.Makes(o.APIVersion, o.Kind, o.Key.Namespace, o.JSON)
}
