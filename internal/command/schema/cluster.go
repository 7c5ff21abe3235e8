package schema

import "encoding/json"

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
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, asked := c.answers[apiVersion]; asked {
		return known
	}
	var a answer
	if document, err := c.Cluster(apiVersion); err == nil {
		a = answer{unserved: document == nil, kinds: kindsIn(document, apiVersion)}
	}
	if c.answers == nil {
		c.answers = map[string]answer{}
	}
	c.answers[apiVersion] = a
	return a
}

// kindsIn returns the schemas of Flux's kinds in an OpenAPI v3 document. One that cannot be read has none.
func kindsIn(document []byte, apiVersion string) map[string]*node {
	var decoded struct {
		Components struct{ Schemas map[string]map[string]any }
	}
	if err := json.Unmarshal(document, &decoded); err != nil {
		return nil
	}
	kinds := map[string]*node{}
	for _, schema := range decoded.Components.Schemas {
		for _, item := range as[[]any](schema[kindsKeyword]) {
			id := as[map[string]any](item)
			kind := as[string](id["kind"])
			sameVersion := as[string](id["group"])+"/"+as[string](id["version"]) == apiVersion
			if sameVersion && Knows(apiVersion, kind) {
				kinds[kind] = withEnvelope(fromOpenAPI(schema))
			}
		}
	}
	return kinds
}
