package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// around is what status reads of a scene's cluster.
type around struct {
	// sources holds "KIND NAMESPACE NAME", and charts the JSON of each by the same.
	sources      []string
	charts       map[string]string
	uninstalling int
	noLiteral    bool
	deployed     map[string]any
	leases       []Lease
	crd          metav1.ObjectMeta
	err, crdErr  error
}

// trail is what explain and wait read besides.
type trail struct {
	// objects holds the YAML of each object by "KIND NAME". That of a ConfigMap or a Secret is its metadata.
	objects   map[string]string
	maker     metav1.OwnerReference
	parent    values.Comparison
	revisions []RevisionMetadata
	// manifests holds each revision's.
	manifests map[int]*workload.RevisionManifest
	workloads []workload.Workload
	refusal   error
}

// cluster is the Cluster of a scene.
type cluster struct {
	around
	trail
	releases map[release.Key]ReleaseResult
	secrets  map[source.ID]map[string]source.Content
}

func (c *cluster) CRD() (*metav1.PartialObjectMetadata, error) {
	return &metav1.PartialObjectMetadata{ObjectMeta: c.crd}, c.crdErr
}

func (c *cluster) Release(key release.Key) ReleaseResult { return c.releases[key] }

func (c *cluster) Comparison(release.Key) values.Comparison { return c.parent }

func (c *cluster) Fleet(...string) (*Fleet, error) {
	var all []ReleaseResult
	for _, found := range c.releases {
		if found.Object != nil {
			all = append(all, found)
		}
	}
	return NewFleet(all, now), c.err
}

func (c *cluster) NamesOf(kind string, _ ...string) (map[string][]string, error) {
	names := map[string][]string{}
	for _, id := range slices.AppendSeq(slices.Clone(c.sources), maps.Keys(c.charts)) {
		if f := strings.Fields(id); f[0] == kind {
			names[f[1]] = append(names[f[1]], f[2])
		}
	}
	return names, c.err
}

func (c *cluster) Leases(...string) ([]Lease, error) { return c.leases, nil }

func (c *cluster) LastHeld(*release.Release) (HeldEvent, error) { return HeldEvent{}, nil }

func (c *cluster) Uninstalling(release.Key) (int, error) { return c.uninstalling, c.err }

func (c *cluster) Namespaces() (map[string]metav1.Object, error) {
	return map[string]metav1.Object{"apps": &metav1.ObjectMeta{}, "flux-system": &metav1.ObjectMeta{}}, c.err
}

func (c *cluster) LacksLiteral() bool { return c.noLiteral }

func (c *cluster) Deployed(*release.HelmRelease) (*values.Tree, []string) {
	if c.deployed == nil {
		return nil, list("the storage is forbidden")
	}
	return values.Stored(c.deployed), nil
}

func objectOf[T any](c *cluster, kind string, key release.Key) (*T, error) {
	manifest := cmp.Or(c.objects[kind+" "+key.Name], c.charts[kind+" "+key.Namespace+" "+key.Name])
	switch manifest {
	case "", gone:
		return nil, cmp.Or(c.refusal, c.err)
	case forbidden:
		return nil, errForbidden
	}
	obj := new(T)
	return obj, yaml.Unmarshal([]byte(manifest), obj)
}

func (c *cluster) Object(_ string, ref gitops.Ref) (*gitops.Resource, error) {
	obj, err := objectOf[gitops.Resource](c, ref.Kind, ref.Key)
	if obj != nil {
		obj.Metadata.Namespace, obj.Metadata.Name, obj.Metadata.ResourceVersion = ref.Key.Namespace, ref.Key.Name, "100"
	}
	return obj, err
}

func (c *cluster) Metadata(id source.ID) (*metav1.ObjectMeta, error) {
	m, err := objectOf[metav1.ObjectMeta](c, id.Kind, release.Key{Namespace: id.Namespace, Name: id.Name})
	if m != nil {
		m.Namespace = id.Namespace
	}
	return m, err
}

func (c *cluster) MakerOf(source.ID) (metav1.OwnerReference, error) { return c.maker, nil }

func (c *cluster) Revisions(*release.HelmRelease) ([]RevisionMetadata, error) {
	return c.revisions, c.refusal
}

func (c *cluster) Manifest(_ *release.HelmRelease, revision int, kinds ...string) (*workload.RevisionManifest, error) {
	switch m := c.manifests[revision]; {
	case c.refusal != nil:
		return nil, c.refusal
	case m != nil:
		objects := slices.DeleteFunc(slices.Clone(m.Objects), func(o workload.ManifestObject) bool { return !slices.Contains(kinds, o.Kind) })
		return &workload.RevisionManifest{DeployedAt: m.DeployedAt, Objects: objects}, nil
	case c.manifests == nil:
		return &workload.RevisionManifest{}, nil
	}
	return nil, text.OutOfReach("it has been pruned")
}

func (c *cluster) Workloads(*release.HelmRelease, bool) (workload.Snapshot, error) {
	return workload.Snapshot{Workloads: c.workloads}, c.refusal
}

func (c *cluster) Secret(id source.ID) (map[string]source.Content, bool) { return c.secrets[id], true }

// Substituted has the Kustomization of a scene with a trail put a Secret's text into the values. Any other cannot be read.
func (c *cluster) Substituted(obj *release.HelmRelease, _ source.View) values.Substitutions {
	switch {
	case source.AppliedBy(obj.Metadata.Labels) == nil:
		return nil
	case c.objects == nil:
		return values.Substitutions{values.Inline: {Unknown: "its Kustomization was not read"}}
	}
	return values.Substitutions{values.Inline: {Texts: []source.Content{source.NewContent("hunter2")}}}
}
