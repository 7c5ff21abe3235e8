package flux

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
)

const sourceGroup = "source.toolkit.fluxcd.io"

//go:embed chart
var chart embed.FS

// serveCharts does source-controller's part for the real helm-controller: it
// points every HelmChart at the test chart, on loopback.
func (f *Flux) serveCharts(ctx context.Context) error {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	packed := tar.NewWriter(zipped)
	if err := errors.Join(packed.AddFS(chart), packed.Close(), zipped.Close(),
		installOtherCRD(ctx, f.cluster, sourceGroup, "HelmChart", "helmcharts"),
		installOtherCRD(ctx, f.cluster, sourceGroup, "OCIRepository", "ocirepositories")); err != nil {
		return err
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		namespace, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		if f.download(ctx, types.NamespacedName{Namespace: namespace, Name: name}) == nil {
			_, _ = w.Write(archive.Bytes())
		}
	}))
	f.running.Go(func() { <-ctx.Done(); server.Close() })

	api, err := dynamic.NewForConfig(f.cluster.Config)
	if err != nil {
		return err
	}
	charts := schema.GroupVersionResource{Group: sourceGroup, Version: "v1", Resource: "helmcharts"}
	publish := func(obj any) {
		helmChart, _ := obj.(*unstructured.Unstructured)
		if kind, _, _ := unstructured.NestedString(helmChart.Object, "spec", "sourceRef", "kind"); kind != "HelmRepository" {
			return // a test writes its status
		}
		if observed, _, _ := unstructured.NestedInt64(helmChart.Object, "status", "observedGeneration"); observed == helmChart.GetGeneration() {
			return
		}
		namespace := helmChart.GetNamespace()
		status := fmt.Appendf(nil, `{"status": {"observedGeneration": %[1]d,
			"conditions": [{"type": "Ready", "status": "True", "reason": "Succeeded", "message": "served",
				"observedGeneration": %[1]d, "lastTransitionTime": "2026-01-01T00:00:00Z"}],
			"artifact": {"url": "%[2]s/%[3]s/%[4]s", "digest": "sha256:%[5]x", "revision": "1.0.0", "path": "echo.tgz"}}}`,
			helmChart.GetGeneration(), server.URL, namespace, strings.TrimPrefix(helmChart.GetName(), namespace+"-"), sha256.Sum256(archive.Bytes()))
		_, _ = api.Resource(charts).Namespace(namespace).Patch(ctx, helmChart.GetName(), types.MergePatchType, status, metav1.PatchOptions{}, "status")
	}
	informer := dynamicinformer.NewFilteredDynamicInformer(api, charts, metav1.NamespaceAll, 0, nil, nil).Informer()
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: publish, UpdateFunc: func(_, obj any) { publish(obj) }})
	f.running.Go(func() { informer.RunWithContext(ctx) })
	return err
}
