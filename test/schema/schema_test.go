// Package schema_test holds what diff says of Flux's objects against a real API server with Flux's CRDs.
package schema_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/command/schema"
	"github.com/values-watcher/values-watcher/test/cluster"
)

func TestAnObjectHasAFaultExactlyIfTheAPIServerRefusesIt(t *testing.T) {
	c := startWithFluxsCRDs(t)
	checkers := map[string]*schema.Checker{
		"offline":          {},
		"with the cluster": {Cluster: func(apiVersion string) ([]byte, error) { return awaitDocument(t, c, apiVersion), nil }},
	}
	for _, group := range cases {
		for _, e := range group.edits {
			object := edited(t, group.object, e.change)
			encoded, err := object.MarshalJSON()
			must(t, err)
			name := fmt.Sprintf("%s with %.120s", object.GetKind(), e.change)
			refusal := dryRun(t, c, object)
			if (refusal != nil) != e.refused {
				t.Errorf("%s: want refused=%t, and the API server says: %.300v", name, e.refused, refusal)
			}
			for origin, checker := range checkers {
				faults, unchecked := checker.Check(object.GetAPIVersion(), object.GetKind(), encoded)
				if (len(faults) > 0) != (refusal != nil) || len(unchecked) > 0 {
					t.Errorf("%s, %s: faults %q and unchecked %q, but the API server says: %.300v", name, origin, faults, unchecked, refusal)
				}
				fellBack := checker.Cluster != nil && strings.Contains(fmt.Sprint(faults), "is no field") && !strings.Contains(fmt.Sprint(faults), "in this cluster")
				if fellBack {
					t.Errorf("%s: the cluster's document was not used: %q", name, faults)
				}
			}
		}
	}
}

// edited merges a change into an object. In a change, null stays a null, and DELETE takes the field away.
func edited(t *testing.T, object, change string) *unstructured.Unstructured {
	t.Helper()
	original, err := yaml.YAMLToJSON([]byte("{metadata: {name: o, namespace: default}, " + object + "}"))
	must(t, err)
	patch, err := yaml.YAMLToJSON([]byte("{" + strings.NewReplacer("null", "KEEP", "DELETE", "null").Replace(change) + "}"))
	must(t, err)
	merged, err := jsonpatch.MergePatch(original, patch)
	must(t, err)
	result := &unstructured.Unstructured{}
	must(t, json.Unmarshal([]byte(strings.ReplaceAll(string(merged), `"KEEP"`, "null")), &result.Object))
	return result
}

// dryRun applies an object as kustomize-controller does, and returns the refusal.
func dryRun(t *testing.T, c *cluster.Cluster, object *unstructured.Unstructured) error {
	return c.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object.DeepCopy()),
		client.FieldOwner("kustomize-controller"), client.ForceOwnership, client.DryRunAll)
}

func startWithFluxsCRDs(t *testing.T) *cluster.Cluster {
	t.Helper()
	file, err := cluster.Tool("flux-crds.yaml")
	must(t, err)
	crds, err := os.ReadFile(file)
	must(t, err)
	c, err := cluster.Start(t.Context())
	must(t, err)
	t.Cleanup(c.Stop)
	must(t, c.Apply(t.Context(), crds))
	for _, group := range cases {
		await(t, func() bool { return dryRun(t, c, edited(t, group.object, "")) == nil })
	}
	return c
}

// awaitDocument returns the OpenAPI document of an apiVersion, once it has all the kinds of the cases.
func awaitDocument(t *testing.T, c *cluster.Cluster, apiVersion string) (document []byte) {
	await(t, func() bool {
		var err error
		document, err = c.Clientset.RESTClient().Get().AbsPath("/openapi/v3/apis", apiVersion).DoRaw(t.Context())
		if apierrors.IsNotFound(err) {
			return false
		}
		must(t, err)
		for _, group := range cases {
			object := edited(t, group.object, "")
			if object.GetAPIVersion() == apiVersion && !strings.Contains(string(document), `"kind":"`+object.GetKind()+`"`) {
				return false
			}
		}
		return true
	})
	return document
}

func await(t *testing.T, done func() bool) {
	t.Helper()
	must(t, wait.PollUntilContextTimeout(t.Context(), 25*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
