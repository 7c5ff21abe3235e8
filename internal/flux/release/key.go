package release

import (
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// ValidKey reports whether an object can have this namespace and name. The names in a spec are not validated.
func ValidKey(key Key) bool {
	return len(validation.IsDNS1123Label(key.Namespace)) == 0 && len(validation.IsDNS1123Subdomain(key.Name)) == 0
}

// NameOf returns a key as safe text.
func NameOf(key Key) string {
	if key.Namespace == "" {
		return text.Name(key.Name)
	}
	return text.Name(key.Namespace) + "/" + text.Name(key.Name)
}
