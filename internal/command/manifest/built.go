package manifest

import (
	"bytes"
	"encoding/json"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Document is one object that kustomize has built. Only a HelmRelease has its YAML.
type Document struct {
	JSON []byte
	YAML string
}

// Built returns the set of a build's objects. One with no namespace is in the one given. The error is a BuiltError.
func Built(documents []Document, namespace string) (*Set, error) {
	s := &Set{Objects: map[Ref]*Manifest{}, namespace: namespace}
	for _, document := range documents {
		if err := s.add(document.JSON, "", position{YAML: []string{document.YAML}}); err != nil {
			var header metav1.PartialObjectMetadata
			_ = json.Unmarshal(document.JSON, &header) // kustomize has checked the kind and the name
			return nil, BuiltError{header.Kind, header.Name, err}
		}
	}
	return s, nil
}

// BuiltError is a fault of one object of a build.
type BuiltError struct {
	Kind, Name string
	Err        error
}

func (e BuiltError) Error() string { return e.Err.Error() }

// FileAmong returns the first of some files that seems to define the object, or "". A build does not keep that.
func (e BuiltError) FileAmong(names []string, read func(name string) []byte) string {
	field := func(key, value string) *regexp.Regexp {
		return regexp.MustCompile(key + `"?:\s*["']?` + regexp.QuoteMeta(value) + `([^\w.-]|$)`)
	}
	kind, name := field("kind", e.Kind), field("name", e.Name)
	for _, file := range names {
		// An object names its kind before any that it refers to.
		content := read(file)
		for document := range bytes.SplitSeq(content, []byte("\n---")) {
			at := kind.FindIndex(document)
			if at != nil && bytes.Index(document, []byte("kind")) == at[0] && name.Match(document) {
				return file
			}
		}
	}
	return ""
}
