package flux

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing/fstest"

	"github.com/Masterminds/semver/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
)

// This file does source-controller's part: it builds the test chart for HelmCharts and OCIRepositories, and serves it on loopback.

const sourceGroup = "source.toolkit.fluxcd.io"

var (
	helmCharts      = schema.GroupVersionResource{Group: sourceGroup, Version: "v1", Resource: "helmcharts"}
	ociRepositories = schema.GroupVersionResource{Group: sourceGroup, Version: "v1", Resource: "ocirepositories"}
)

//go:embed chart
var testChart embed.FS

// Chart is one edition of the test chart. The zero value is that in the directory chart: echo 1.0.0.
type Chart struct {
	Name, Version string
	// Defaults is its values.yaml, which can make it a bad chart just as a release's values can.
	Defaults string
}

func (c Chart) name() string    { return cmp.Or(c.Name, "echo") }
func (c Chart) version() string { return cmp.Or(c.Version, "1.0.0") }

// sum stands for the commit or the manifest that has the chart.
func (c Chart) sum() [sha256.Size]byte { return sha256.Sum256(fmt.Append(nil, c)) }

func (c Chart) archive() ([]byte, error) {
	files := fstest.MapFS{"chart/values.yaml": {Data: []byte(c.Defaults)}}
	err := fs.WalkDir(testChart, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := testChart.ReadFile(name)
		if path.Base(name) == "Chart.yaml" {
			content = []byte(strings.NewReplacer("name: echo", "name: "+c.name(), "version: 1.0.0", "version: "+c.version()).Replace(string(content)))
		}
		files[name] = &fstest.MapFile{Data: content}
		return err
	})
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	packed := tar.NewWriter(zipped)
	err = errors.Join(err, packed.AddFS(files), packed.Close(), zipped.Close())
	return archive.Bytes(), err
}

// Repository names a HelmRepository or a GitRepository. No such object need exist.
type Repository struct{ Kind, Namespace, Name string }

type sources struct {
	api dynamic.Interface
	url string
	// archives has the bytes of each chart by their digest, and digests has that by the Chart.
	archives, digests sync.Map

	mu        sync.Mutex
	published map[Repository][]Chart
}

func (f *Flux) serveCharts(ctx context.Context) (err error) {
	if err := errors.Join(installOtherCRD(ctx, f.cluster, sourceGroup, "HelmChart", helmCharts.Resource),
		installOtherCRD(ctx, f.cluster, sourceGroup, "OCIRepository", ociRepositories.Resource)); err != nil {
		return err
	}
	s := &f.sources
	routes := http.NewServeMux()
	routes.HandleFunc("/{namespace}/{release}/{digest}", func(w http.ResponseWriter, r *http.Request) {
		archive, found := s.archives.Load(r.PathValue("digest"))
		if found && f.download(ctx, types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("release")}) == nil {
			_, _ = w.Write(archive.([]byte))
		}
	})
	server := httptest.NewServer(routes)
	f.running.Go(func() { <-ctx.Done(); server.Close() })

	s.url, s.published = server.URL, map[Repository][]Chart{}
	s.api, err = dynamic.NewForConfig(f.cluster.Config)
	if err != nil {
		return err
	}
	build := func(obj any) { s.build(ctx, obj.(*unstructured.Unstructured)) }
	informer := dynamicinformer.NewFilteredDynamicInformer(s.api, helmCharts, metav1.NamespaceAll, 0, nil, nil).Informer()
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: build, UpdateFunc: func(_, obj any) { build(obj) }})
	f.running.Go(func() { informer.RunWithContext(ctx) })
	return err
}

// Publish adds a version to a HelmRepository, or commits to a GitRepository. A HelmChart gets the last chart that fits its version.
// Until then, a HelmRepository has the zero Chart for any version, and the status of any other HelmChart is the test's to write.
func (f *Flux) Publish(ctx context.Context, to Repository, chart Chart) error {
	s := &f.sources
	s.mu.Lock()
	s.published[to] = append(s.published[to], chart)
	s.mu.Unlock()
	list, err := s.api.Resource(helmCharts).Namespace(to.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for i := range list.Items {
		s.build(ctx, &list.Items[i])
	}
	return nil
}

func text(obj *unstructured.Unstructured, path string) string {
	found, _, _ := unstructured.NestedString(obj.Object, strings.Split(path, ".")...)
	return found
}

// choose returns the chart that a HelmChart is to have, or nil if no version fits.
func (s *sources) choose(helmChart *unstructured.Unstructured) (_ *Chart, ours bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	from := Repository{text(helmChart, "spec.sourceRef.kind"), helmChart.GetNamespace(), text(helmChart, "spec.sourceRef.name")}
	if len(s.published[from]) == 0 {
		return &Chart{}, from.Kind == "HelmRepository"
	}
	wanted, err := semver.NewConstraint(cmp.Or(text(helmChart, "spec.version"), "*"))
	for _, chart := range slices.Backward(s.published[from]) {
		if err != nil || !wanted.Check(semver.MustParse(chart.version())) {
			continue
		}
		if text(helmChart, "spec.reconcileStrategy") == "Revision" {
			chart.Version = fmt.Sprintf("%s+%.6x", chart.version(), chart.sum())
		}
		return &chart, true
	}
	return nil, true
}

// build takes a HelmChart's status one step on. Each write comes back as an event, and so does any other that it conflicts with.
func (s *sources) build(ctx context.Context, helmChart *unstructured.Unstructured) {
	chart, ours := s.choose(helmChart)
	observed, _, _ := unstructured.NestedInt64(helmChart.Object, "status", "observedGeneration")
	current := observed == helmChart.GetGeneration()
	conditions, _, _ := unstructured.NestedSlice(helmChart.Object, "status", "conditions")
	switch {
	case !ours, current && (chart == nil || text(helmChart, "status.artifact.revision") == chart.version()):
	case !current && observed > 0 && !strings.Contains(fmt.Sprint(conditions), "Progressing"): // helm-controller wakes when Ready comes back
		_ = s.report(ctx, helmCharts, helmChart, `"conditions": [`+condition(helmChart, "Ready", "Unknown", "Progressing")+`]`)
	case chart == nil:
		_ = s.report(ctx, helmCharts, helmChart, fmt.Sprintf(`"observedGeneration": %d, "conditions": [%s, %s]`, helmChart.GetGeneration(),
			condition(helmChart, "Stalled", "True", "InvalidChartReference"), condition(helmChart, "Ready", "False", "InvalidChartReference")))
	default:
		_ = s.offer(ctx, helmCharts, helmChart, *chart, chart.version())
	}
}

// Push creates or edits an OCIRepository, so that it has the chart's version for its tag, and then the chart for its artifact.
func (f *Flux) Push(ctx context.Context, key types.NamespacedName, chart Chart) error {
	manifest := fmt.Appendf(nil, `{"apiVersion": %q, "kind": "OCIRepository", "metadata": {"name": %q},
		"spec": {"interval": "1h", "url": "oci://registry.example/%s", "ref": {"tag": %q}}}`, ociRepositories.GroupVersion(), key.Name, chart.name(), chart.version())
	repository, err := f.sources.api.Resource(ociRepositories).Namespace(key.Namespace).
		Patch(ctx, key.Name, types.ApplyPatchType, manifest, metav1.PatchOptions{FieldManager: "editor", Force: new(true)})
	if err != nil {
		return err
	}
	return f.sources.offer(ctx, ociRepositories, repository, chart, fmt.Sprintf("%s@sha256:%x", chart.version(), chart.sum()))
}

// offer makes a chart the artifact of an object.
func (s *sources) offer(ctx context.Context, resource schema.GroupVersionResource, obj *unstructured.Unstructured, chart Chart, revision string) error {
	digest, found := s.digests.Load(chart)
	if !found {
		archive, err := chart.archive()
		if err != nil {
			return err
		}
		digest = fmt.Sprintf("sha256:%x", sha256.Sum256(archive))
		s.archives.Store(digest, archive)
		s.digests.Store(chart, digest)
	}
	url := fmt.Sprintf("%s/%s/%s/%s", s.url, obj.GetNamespace(), strings.TrimPrefix(obj.GetName(), obj.GetNamespace()+"-"), digest)
	return s.report(ctx, resource, obj, fmt.Sprintf(`"observedGeneration": %d, "conditions": [%s], "artifact": {"url": %q, "digest": %q, "revision": %q, "path": "chart.tgz"}`,
		obj.GetGeneration(), condition(obj, "Ready", "True", "Succeeded"), url, digest, revision))
}

func condition(obj *unstructured.Unstructured, conditionType, status, reason string) string {
	return fmt.Sprintf(`{"type": %q, "status": %q, "reason": %q, "message": "as the test has it", "observedGeneration": %d, "lastTransitionTime": "2026-01-01T00:00:00Z"}`,
		conditionType, status, reason, obj.GetGeneration())
}

// report writes fields of the status, unless the object has changed.
func (s *sources) report(ctx context.Context, resource schema.GroupVersionResource, obj *unstructured.Unstructured, fields string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q}, "status": {%s}}`, obj.GetResourceVersion(), fields)
	_, err := s.api.Resource(resource).Namespace(obj.GetNamespace()).Patch(ctx, obj.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
