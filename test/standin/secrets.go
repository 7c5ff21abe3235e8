package standin

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// A soak reads Helm's storage. So for a release that has one, the stand-in writes its revisions into Secrets as Helm does.
const soakAnnotation = "valueswatcher.dev/soak"

// store applies the objects in the test chart's value manifest, and records the revision as deployed.
func (c *cluster) store(ctx context.Context, revision int, values map[string]any) error {
	if c.hr.Annotations[soakAnnotation] == "" {
		return nil
	}
	began := c.Now()
	given, _ := values["manifest"].(string)
	manifest, err := c.applyObjects(ctx, strings.ReplaceAll(given, "$A", fmt.Sprint(values["a"])))
	if err != nil {
		return err
	}
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	record := map[string]any{"namespace": c.hr.Namespace, "version": revision, "manifest": manifest, "config": values,
		"info": map[string]any{"last_deployed": began, "status": "deployed"}}
	if err := json.NewEncoder(zipper).Encode(record); err != nil {
		return err
	}
	_ = zipper.Close() // a buffer takes any write
	return c.putSecret(ctx, revision, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.hr.Namespace, Labels: map[string]string{"name": c.hr.releaseName()}},
		Data:       map[string][]byte{"release": base64.StdEncoding.AppendEncode(nil, zipped.Bytes())},
	})
}

// applyObjects returns the manifest as Flux leaves it, with the release's labels on each object.
func (c *cluster) applyObjects(ctx context.Context, documents string) (manifest string, err error) {
	for document := range strings.SplitSeq(documents, "\n---\n") {
		if strings.TrimSpace(document) == "" {
			continue
		}
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), obj); err != nil {
			return "", err
		}
		obj.SetLabels(map[string]string{"helm.toolkit.fluxcd.io/name": c.hr.Name, "helm.toolkit.fluxcd.io/namespace": c.hr.Namespace})
		resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
		options := metav1.ApplyOptions{FieldManager: "helm-controller", Force: true}
		if _, err := c.dynamic.Resource(resource).Namespace(c.hr.Namespace).Apply(ctx, obj.GetName(), obj, options); err != nil {
			return "", err
		}
		labelled, _ := yaml.Marshal(obj) // it was decoded from YAML
		manifest += "---\n" + string(labelled)
	}
	return manifest, nil
}

// putSecret makes a revision the deployed one, with the content of another.
func (c *cluster) putSecret(ctx context.Context, revision int, like *corev1.Secret) error {
	name := like.Labels["name"]
	secret := &corev1.Secret{Type: "helm.sh/release.v1", Data: like.Data, ObjectMeta: metav1.ObjectMeta{
		Namespace: like.Namespace, Name: fmt.Sprintf("sh.helm.release.v1.%s.v%d", name, revision),
		Labels: map[string]string{"owner": "helm", "name": name, "status": "deployed", "version": strconv.Itoa(revision)},
	}}
	for _, earlier := range c.stored {
		earlier.Labels["status"] = "superseded"
		if err := c.core.Update(ctx, earlier); err != nil {
			return err
		}
	}
	c.stored[revision] = secret
	return c.core.Create(ctx, secret)
}

// storeRollback leaves the objects of the value manifest as they are.
func (c *cluster) storeRollback(ctx context.Context, revision, earlier int) {
	if like := c.stored[earlier]; like != nil {
		_ = c.putSecret(ctx, revision, like) // its namespace may have gone
	}
}

func (c *cluster) dropStored(ctx context.Context) {
	for _, secret := range c.stored {
		_ = c.core.Delete(ctx, secret) // it may have gone with its namespace
	}
	clear(c.stored)
}
