// Package maker knows the kinds whose controllers make Secrets, and which Secrets an object of one asks for.
// That is needed where no owner reference says it: in a manifest, or while the Secret does not exist.
package maker

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// maker is a kind whose controller makes Secrets.
type maker struct {
	// names are the fields that name a Secret. The first that is set counts.
	names []string
	// suffixes follow the name, if the controller makes several.
	suffixes []string
	// anywhere means that the Secret need not be in the maker's namespace.
	anywhere bool
}

const ownName = "metadata.name"

var (
	vaultSecret = maker{names: []string{"spec.destination.name"}}

	makers = map[string]maker{
		"external-secrets.io/ExternalSecret":             {names: []string{"spec.target.name", ownName}},
		"external-secrets.io/ClusterExternalSecret":      {names: []string{"spec.externalSecretSpec.target.name", "spec.externalSecretName", ownName}, anywhere: true},
		"bitnami.com/SealedSecret":                       {names: []string{ownName}},
		"cert-manager.io/Certificate":                    {names: []string{"spec.secretName"}},
		"isindir.github.com/SopsSecret":                  {names: []string{"spec.secretTemplates.name"}},
		"secrets.hashicorp.com/VaultStaticSecret":        vaultSecret,
		"secrets.hashicorp.com/VaultDynamicSecret":       vaultSecret,
		"secrets.hashicorp.com/VaultPKISecret":           vaultSecret,
		"ricoberger.de/VaultSecret":                      {names: []string{ownName}},
		"onepassword.com/OnePasswordItem":                {names: []string{ownName}},
		"k8s.bitwarden.com/BitwardenSecret":              {names: []string{"spec.secretName"}},
		"secrets.doppler.com/DopplerSecret":              {names: []string{"spec.managedSecret.name"}, anywhere: true},
		"secrets.infisical.com/InfisicalSecret":          {names: []string{"spec.managedKubeSecretReferences.secretName", "spec.managedSecretReference.secretName"}, anywhere: true},
		"secrets-store.csi.x-k8s.io/SecretProviderClass": {names: []string{"spec.secretObjects.secretName"}},
		"postgresql.cnpg.io/Cluster":                     {names: []string{ownName}, suffixes: []string{"-app", "-superuser", "-ca"}},
	}
)

// Kinds lists them, sorted.
func Kinds() (kinds []schema.GroupKind) {
	for _, name := range slices.Sorted(maps.Keys(makers)) {
		group, kind, _ := strings.Cut(name, "/")
		kinds = append(kinds, schema.GroupKind{Group: group, Kind: kind})
	}
	return kinds
}

// GroupOf returns the API group of a kind that Makes knows, or "". No two have the same name.
func GroupOf(kind string) string {
	for name := range makers {
		if group, found := strings.CutSuffix(name, "/"+kind); found {
			return group
		}
	}
	return ""
}

// Is reports whether a kind, in an API version or group, is one that Makes knows.
func Is(apiVersion, kind string) bool { return makerOf(apiVersion, kind).names != nil }

func makerOf(apiVersion, kind string) maker {
	return makers[strings.Split(apiVersion, "/")[0]+"/"+kind]
}

// Makes returns the Secrets that an object in a namespace asks for. One with no namespace may be in any.
func Makes(apiVersion, kind, namespace string, manifest json.RawMessage) (made []source.ID) {
	m := makerOf(apiVersion, kind)
	if m.names == nil {
		return nil
	}
	var object any
	_ = json.Unmarshal(manifest, &object) // what is not JSON names no Secret
	if m.anywhere {
		namespace = ""
	}
	if m.suffixes == nil {
		m.suffixes = []string{""}
	}
	for i := 0; i < len(m.names) && len(made) == 0; i++ {
		for _, name := range textsAt(object, strings.Split(m.names[i], ".")) {
			for _, suffix := range m.suffixes {
				made = append(made, source.ID{Kind: source.Secret, Namespace: namespace, Name: name + suffix})
			}
		}
	}
	return made
}

// textsAt returns the texts at a path of fields, in every item of each list on the way.
func textsAt(node any, fields []string) (texts []string) {
	switch node := node.(type) {
	case string:
		if len(fields) == 0 && node != "" {
			return []string{node}
		}
	case []any:
		for _, item := range node {
			texts = append(texts, textsAt(item, fields)...)
		}
	case map[string]any:
		if len(fields) > 0 {
			return textsAt(node[fields[0]], fields[1:])
		}
	}
	return texts
}
