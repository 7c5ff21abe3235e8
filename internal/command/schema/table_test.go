package schema

import (
	"encoding/json"
	"os"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/values-watcher/values-watcher/test/cluster"
)

// After an update of Flux's modules, update tools/kube too, and delete .cache/bin/flux-crds.yaml.
func TestTheTypesAndTheTableSayAllThatFluxsCRDsSay(t *testing.T) {
	crds := generatedCRDs(t)
	if len(crds) != len(fluxKinds()) {
		t.Errorf("Flux has %d CRDs, and %d kinds are known", len(crds), len(fluxKinds()))
	}
	alike := cmp.Options{
		cmpopts.EquateEmpty(),
		cmpopts.SortSlices(func(a, b string) bool { return a < b }),
		cmp.Comparer(func(a, b *regexp.Regexp) bool { return a == b || a != nil && b != nil && a.String() == b.String() }),
		cmp.Transformer("expression", func(r rule) string { return r.Expression }),
	}
	for _, crd := range crds {
		kind := crd.Spec.Names.Kind
		known := fluxKinds()[kind]
		if len(crd.Spec.Versions) != 1 || crd.Spec.Versions[0].Name != known.current || crd.Spec.Group != known.group {
			t.Fatalf("the CRD of %s does not serve just %s/%s", kind, known.group, known.current)
		}
		want := withEnvelope(fromOpenAPI(crd.Spec.Versions[0].Schema.OpenAPIV3Schema))
		got := known.versions[known.current]()
		if diff := cmp.Diff(want, got, alike); diff != "" {
			t.Errorf("%s (-CRD +table):\n%s", kind, diff)
		}
		got.each(func(n *node) {
			if n.Pattern != nil && demands[n.Pattern.String()] == "" {
				t.Errorf("%s: the pattern %s has no words", kind, n.Pattern)
			}
			for _, r := range n.Rules {
				if r.evaluate == nil {
					t.Errorf("%s: the rule %s is not understood", kind, r.Expression)
				}
			}
		})
	}
}

type crd struct {
	Spec struct {
		Group    string
		Names    struct{ Kind string }
		Versions []struct {
			Name   string
			Schema struct{ OpenAPIV3Schema any }
		}
	}
}

func generatedCRDs(t *testing.T) []crd {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	file, err := cluster.Tool("flux-crds.yaml")
	must(err)
	manifests, err := os.ReadFile(file)
	must(err)
	objects, err := cluster.Parse(manifests)
	must(err)
	encoded, err := json.Marshal(objects)
	must(err)
	var crds []crd
	must(json.Unmarshal(encoded, &crds))
	return crds
}
