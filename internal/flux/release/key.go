package release

import (
	"cmp"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Key names a release.
type Key = types.NamespacedName

// CompareKeys orders releases by namespace, and then by name.
func CompareKeys(a, b Key) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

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
