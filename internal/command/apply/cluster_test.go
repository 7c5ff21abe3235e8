package apply

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/schema"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// This file has a cluster in memory, and the rows of this package's tables. Repositories and --base are in test/repository.

// cluster is a Store. A Kustomization's inventory is the objects that have its labels.
type cluster struct {
	objects map[manifest.Ref]*manifest.Manifest
	// forbidden is the name of an object that may not be read, or of a namespace whose releases may not be listed.
	forbidden string
}

var errForbidden = apierrors.NewForbidden(runtimeschema.GroupResource{}, "", errors.New("no role allows it"))

func (c cluster) get(ref manifest.Ref) (*manifest.Manifest, error) {
	if c.forbidden != "" && ref.Key.Name == c.forbidden {
		return nil, errForbidden
	}
	return c.objects[ref], nil
}

func (c cluster) list(kind, namespace string) []*manifest.Manifest {
	return slices.DeleteFunc(slices.Collect(maps.Values(c.objects)), func(o *manifest.Manifest) bool {
		return o.Kind != kind || namespace != "" && o.Key.Namespace != namespace
	})
}

func (c cluster) Source(id source.ID) (*StoredSource, error) {
	o, err := c.get(manifest.RefOf(id))
	if o == nil {
		return nil, err
	}
	var header metav1.PartialObjectMetadata
	err = json.Unmarshal(o.JSON, &header)
	return &StoredSource{header.ObjectMeta, manifest.SourceData{Data: o.Source.Data, Immutable: o.Source.Immutable}}, err
}

func (c cluster) Object(_ string, ref manifest.Ref) (json.RawMessage, error) {
	o, err := c.get(ref)
	if o == nil {
		return nil, err
	}
	return o.JSON, nil
}

func (c cluster) Kustomization(key release.Key) (*gitops.Resource, error) {
	o, err := c.get(refOfKustomization(key))
	if o == nil {
		return nil, err
	}
	return o.Kustomization, nil
}

func (c cluster) Kustomizations(namespace string) (all []*gitops.Resource, _ error) {
	for _, o := range c.list(manifest.KindKustomization, namespace) {
		all = append(all, o.Kustomization)
	}
	return all, nil
}

func (c cluster) Releases(namespace string) (all []*release.HelmRelease, _ error) {
	if c.forbidden != "" && c.forbidden == namespace {
		return nil, errForbidden
	}
	for _, o := range c.list(release.Kind, namespace) {
		all = append(all, o.Release.HelmRelease)
	}
	return all, nil
}

func (c cluster) Inventory(key release.Key) (entries []InventoryEntry, complete bool) {
	for _, ref := range sortedRefs(c.objects) {
		o := c.objects[ref]
		ref.Key.Namespace = o.Metadata.Namespace // one that names none is of the whole cluster
		by := source.AppliedBy(o.Metadata.Labels)
		if by != nil && *by == key {
			entries = append(entries, InventoryEntry{ref, o.APIVersion})
		}
	}
	return entries, c.objects[refOfKustomization(key)] != nil
}

// object returns a manifest. Its name is NAMESPACE/NAME, or a bare one in the namespace apps.
func object(apiVersion, kind, name, rest string) string {
	namespace, name, qualified := strings.Cut(name, "/")
	if !qualified {
		namespace, name = "apps", namespace
	}
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %s}\n%s\n", apiVersion, kind, name, namespace, rest)
}

// with adds fields to the metadata of each of some manifests.
func with(metadata, manifests string) string {
	return strings.ReplaceAll(manifests, "\nmetadata: {", "\nmetadata: {"+metadata+", ")
}

func appliedBy(name, manifests string) string {
	return with("labels: {"+manifest.KustomizeGroup+"/name: "+name+", "+manifest.KustomizeGroup+"/namespace: flux-system}", manifests)
}

// saying gives manifests an annotation of kustomize-controller's, such as "prune: disabled".
func saying(setting, manifests string) string {
	return with("annotations: {"+manifest.KustomizeGroup+"/"+setting+"}", manifests)
}

// kustomization is in flux-system, and prunes unless the spec says otherwise.
func kustomization(name, spec string) string {
	if !strings.Contains(spec, "prune:") {
		spec = "prune: true, " + spec
	}
	return object(kustomizeVersion, "Kustomization", "flux-system/"+name, "spec: {interval: 1h, sourceRef: {kind: GitRepository, name: fleet}, "+spec+"}")
}

func helmRelease(name, spec string) string {
	return object(release.Group+"/v2", release.Kind, name, "spec: {interval: 1h, chartRef: {kind: OCIRepository, name: chart}, "+spec+"}")
}

func configMap(name, data string) string { return object("v1", "ConfigMap", name, "data: {"+data+"}") }

func externalSecret(name, spec string) string {
	return object("external-secrets.io/v1", "ExternalSecret", name, "spec: {"+spec+"}")
}

func read(t *testing.T, manifests string) *manifest.Set {
	t.Helper()
	set, err := manifest.Read([]string{"-"}, strings.NewReader(manifests), "apps")
	if err != nil && !errors.Is(err, manifest.ErrEmpty) {
		t.Fatal(err)
	}
	return set
}

// row is manifests that are laid over a cluster.
type row struct {
	live, input, forbidden string
	// kustomization and variables are the flags --kustomization and --var.
	kustomization string
	variables     map[string]string
	// want has a part of each line of the report, in order.
	want []string
}

// report returns a line for each failure and note, and for each thing that is known of an edited release.
func (r row) report(t *testing.T) (lines []string) {
	t.Helper()
	options := Options{Kustomization: r.kustomization, Namespace: "apps", Variables: r.variables, Schema: &schema.Checker{Unknown: manifest.IsUnknown}}
	plan, err := New(cluster{read(t, r.live).Objects, r.forbidden}, Input{Manifests: read(t, r.input)}, options)
	if err != nil {
		return []string{"error: " + err.Error()}
	}
	changes, err := plan.Changes()
	if err != nil {
		return []string{"error: " + err.Error()}
	}
	add := func(label string, texts ...string) {
		for _, text := range texts {
			if text != "" {
				lines = append(lines, label+": "+text)
			}
		}
	}
	add("fails", plan.Failures...)
	add("not checked", plan.Notes...)
	for _, c := range changes {
		name := c.After.Key().String()
		if !c.Untouched && c.Pruned == "" {
			lines = append(lines, fmt.Sprintf("%s is edited, with the values %s", name, c.After.Spec.Values))
		}
		add(name+" is pruned", c.Pruned)
		add(name+" is refused", c.Refused)
		add(name+" lacks", c.Lacks)
		add(name+" is in doubt", c.Doubt)
		add(name+" warns", c.Warnings...)
		add(name+" is not checked", c.NotChecked...)
	}
	return lines
}

func check(t *testing.T, rows map[string]row) {
	for name, r := range rows {
		t.Run(name, func(t *testing.T) {
			got := r.report(t)
			if !slices.EqualFunc(got, r.want, strings.Contains) {
				t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(r.want, "\n"))
			}
		})
	}
}

func lines(parts ...string) []string { return parts }
