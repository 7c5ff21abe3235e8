package schema

import (
	"reflect"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// withEnvelope gives a kind's schema the fields that are alike in all kinds, and returns it.
func withEnvelope(root *node) *node {
	metadata := fromType(reflect.TypeFor[metav1.ObjectMeta]())
	// The API server reads metadata into its Go type, where a null is the same as nothing.
	metadata.each(func(n *node) { n.Nullable = true })
	if root.Fields == nil {
		root.Fields = map[string]*node{}
	}
	root.Fields["apiVersion"] = &node{Type: "string"}
	root.Fields["kind"] = &node{Type: "string"}
	root.Fields["metadata"] = metadata
	root.Fields["status"] = &node{Free: true} // an apply does not write it
	root.Fields["sops"] = &node{Free: true}   // decryption takes it away
	return root
}

// metadata judges what the API server demands of every object's metadata, beyond its fields and types.
func (w *walk) metadata(value any) {
	if w.isUnknown(value) {
		return
	}
	const (
		nameForm = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
		keyForm  = "an optional DNS name and '/', then " + nameForm
	)
	metadata, at := as[map[string]any](value), path{}.field("metadata")
	if name := metadata["name"]; name == nil || name == "" {
		w.fault(at.field("name"), "is required")
	} else {
		w.demand(at.field("name"), name, validation.IsDNS1123Subdomain,
			"must be at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end and around each dot")
	}
	if namespace := metadata["namespace"]; namespace != "" {
		w.demand(at.field("namespace"), namespace, validation.IsDNS1123Label,
			"must be at most 63 lower-case letters, digits and '-', with a letter or digit at each end")
	}
	for key, label := range as[map[string]any](metadata["labels"]) {
		at := at.field("labels").field(key)
		w.demand(at, key, validation.IsQualifiedName, "is no valid key, which is "+keyForm)
		w.demand(at, label, validation.IsValidLabelValue, "must be "+nameForm)
	}
	size := 0
	for key, annotation := range as[map[string]any](metadata["annotations"]) {
		w.demand(at.field("annotations").field(key), key, isAnnotationKey, "is no valid key, which is "+keyForm)
		if !w.isUnknown(annotation) {
			size += len(key) + len(as[string](annotation))
		}
	}
	if size > apivalidation.TotalAnnotationSizeLimitB {
		w.fault(at.field("annotations"), "must have at most 256 KiB in all")
	}
	for i, finalizer := range as[[]any](metadata["finalizers"]) {
		w.demand(at.field("finalizers").item(i), finalizer, validation.IsQualifiedName, "must be "+keyForm)
	}
	if len(as[[]any](metadata["managedFields"])) > 0 {
		w.fault(at.field("managedFields"), "must be left out of an object that is applied")
	}
}

// demand holds a text to one of Kubernetes' validations. A value of another type is a fault already.
func (w *walk) demand(at path, value any, validate func(string) []string, cause string) {
	s, isText := value.(string)
	if isText && !w.isUnknown(s) && len(validate(s)) > 0 {
		w.fault(at, cause)
	}
}

// isAnnotationKey differs from the validation of a label's key: upper case may also be in the prefix.
func isAnnotationKey(key string) []string { return validation.IsQualifiedName(strings.ToLower(key)) }
