package schema

import (
	"encoding/json"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
)

// kindsKeyword names the kinds that a schema in an OpenAPI document describes.
const kindsKeyword = "x-kubernetes-group-version-kind"

// An answer is what the cluster says of one apiVersion. It is empty if the cluster could not tell.
type answer struct {
	unserved bool
	kinds    map[string]*node
}

// ask returns the cluster's answer, which it remembers.
func (c *Checker) ask(apiVersion string) answer {
	if c.Cluster == nil {
		return answer{}
	}
	return c.answers.Get(apiVersion, func() answer {
		document, err := c.Cluster(apiVersion)
		if err != nil {
			return answer{}
		}
		return answer{unserved: document == nil, kinds: fluxKindsIn(document, apiVersion)}
	})
}

// fluxKindsIn returns the schemas of Flux's kinds in an OpenAPI v3 document.
func fluxKindsIn(document []byte, apiVersion string) map[string]*node {
	kinds := map[string]*node{}
	for id, schema := range KindsIn(document) {
		if id.GroupVersion().String() == apiVersion && Knows(apiVersion, id.Kind) {
			kinds[id.Kind] = withEnvelope(fromOpenAPI(schema))
		}
	}
	return kinds
}

// KindsIn returns the schema of each kind in an OpenAPI v3 document. One that cannot be read has none.
func KindsIn(document []byte) map[runtimeschema.GroupVersionKind]map[string]any {
	var decoded struct {
		Components struct{ Schemas map[string]map[string]any }
	}
	if err := json.Unmarshal(document, &decoded); err != nil {
		return nil
	}
	kinds := map[runtimeschema.GroupVersionKind]map[string]any{}
	for _, schema := range decoded.Components.Schemas {
		for _, item := range as[[]any](schema[kindsKeyword]) {
			id := as[map[string]any](item)
			kinds[runtimeschema.GroupVersionKind{Group: as[string](id["group"]), Version: as[string](id["version"]), Kind: as[string](id["kind"])}] = schema
		}
	}
	return kinds
}
