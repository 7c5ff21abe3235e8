package standin

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"reflect"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"
)

// This file makes a cluster a Charts.

const (
	helmChartKind = "HelmChart"
	ociKind       = "OCIRepository"
)

var chartResources = map[string]schema.GroupVersionResource{
	helmChartKind: {Group: "source.toolkit.fluxcd.io", Version: "v1", Resource: "helmcharts"},
	ociKind:       {Group: "source.toolkit.fluxcd.io", Version: "v1", Resource: "ocirepositories"},
}

// chartObject is a HelmChart or an OCIRepository.
type chartObject struct {
	Kind              string `json:"kind"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              ChartSpec `json:"spec"`
	Status            struct {
		ObservedGeneration int64              `json:"observedGeneration"`
		Conditions         []metav1.Condition `json:"conditions"`
		Artifact           struct {
			URL      string `json:"url"`
			Revision string `json:"revision"`
		} `json:"artifact"`
	} `json:"status"`
}

// digest returns that of an OCIRepository's artifact, whose revision is TAG@DIGEST.
func (o *chartObject) digest() string {
	if o.Kind != ociKind {
		return ""
	}
	revision := o.Status.Artifact.Revision
	return revision[strings.LastIndex(revision, "@")+1:]
}

// chart is what the stand-in reads of a chart's archive. It has the templates of the test chart built in.
type chart struct {
	Name     string `json:"name"`
	Version  string `json:"version"`
	defaults map[string]any
}

// chartReference names the object that holds the release's chart.
func (hr *HelmRelease) chartReference() Reference {
	if ref := hr.Spec.ChartRef; ref.Name != "" {
		return Reference{ref.Kind, ref.Name, cmp.Or(ref.Namespace, hr.Namespace)}
	}
	return Reference{helmChartKind, hr.Namespace + "-" + hr.Name, cmp.Or(hr.Spec.Chart.Spec.SourceRef.Namespace, hr.Namespace)}
}

func (c *Controller) charts(ref Reference) dynamic.ResourceInterface {
	return c.dynamic.Resource(chartResources[ref.Kind]).Namespace(ref.Namespace)
}

func (c *Controller) getChart(ctx context.Context, ref Reference) (*chartObject, error) {
	u, err := c.charts(ref).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return decode[chartObject](u)
}

// deleteChart deletes the HelmChart that a status names, if any.
func (c *Controller) deleteChart(ctx context.Context, helmChart string) {
	if namespace, name, found := strings.Cut(helmChart, "/"); found {
		_ = c.charts(Reference{helmChartKind, name, namespace}).Delete(ctx, name, metav1.DeleteOptions{}) // it may have gone
	}
}

func (c *cluster) ApplyChart(ctx context.Context) (_ string, err error) {
	ref, wanted := c.hr.chartReference(), ""
	if c.hr.Spec.ChartRef.Name == "" {
		wanted = ref.Namespace + "/" + ref.Name
	}
	if c.helmChart != wanted {
		c.deleteChart(ctx, c.helmChart)
	}
	c.helmChart = wanted
	if wanted == "" {
		return "", nil
	}
	spec := c.hr.Spec.Chart.Spec
	spec.SourceRef.Namespace, spec.Interval = "", cmp.Or(spec.Interval, c.hr.Spec.Interval)
	c.source, err = c.getChart(ctx, ref)
	if err == nil && reflect.DeepEqual(c.source.Spec, spec) || err != nil && !apierrors.IsNotFound(err) {
		return wanted, err
	}
	manifest, err := json.Marshal(map[string]any{
		"apiVersion": chartResources[ref.Kind].GroupVersion().String(), "kind": ref.Kind, "spec": spec,
		"metadata": map[string]any{"name": ref.Name, "labels": map[string]string{
			"helm.toolkit.fluxcd.io/name": c.hr.Name, "helm.toolkit.fluxcd.io/namespace": c.hr.Namespace,
		}},
	})
	if err != nil {
		return "", err
	}
	applied, err := c.charts(ref).Patch(ctx, ref.Name, types.ApplyPatchType, manifest, metav1.PatchOptions{FieldManager: "helm-controller", Force: new(true)})
	if err != nil {
		return "", err
	}
	c.source, err = decode[chartObject](applied)
	return wanted, err
}

// FindArtifact takes the release's own HelmChart as ApplyChart has left it. So one that has just changed is never ready yet.
func (c *cluster) FindArtifact(ctx context.Context) (err error) {
	if c.source == nil {
		c.source, err = c.getChart(ctx, c.hr.chartReference())
		if err != nil {
			return err
		}
	}
	o, s := c.source, &c.source.Status
	if s.ObservedGeneration != o.Generation || apimeta.IsStatusConditionTrue(s.Conditions, meta.StalledCondition) || s.Artifact.Revision == "" {
		return fmt.Errorf("%s '%s/%s' %w", o.Kind, o.Namespace, o.Name, ErrSourceNotReady)
	}
	return nil
}

func (c *cluster) Download(ctx context.Context) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.source.Status.Artifact.URL, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	c.chart, err = readChart(response.Body)
	if err != nil {
		return "", err
	}
	if _, digits, found := strings.Cut(c.source.digest(), ":"); found { // so that a tag which has moved is a new version
		return fmt.Sprintf("%s+%.12s", c.chart.Version, digits), nil
	}
	return c.chart.Version, nil
}

func (c *cluster) Downloaded() (name, digest string) { return c.chart.Name, c.source.digest() }

func readChart(archive io.Reader) (read chart, err error) {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return read, err
	}
	wanted := map[string]any{"Chart.yaml": &read, "values.yaml": &read.defaults}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return read, nil
		}
		if err != nil {
			return read, err
		}
		if into := wanted[path.Base(header.Name)]; into != nil {
			content, err := io.ReadAll(files)
			if err := errors.Join(err, yaml.Unmarshal(content, into)); err != nil {
				return read, err
			}
		}
	}
}

// chartChanged queues the releases of an object that has been built anew, or has an artifact that they have not attempted.
func (c *Controller) chartChanged(releases cache.Store, old, now *unstructured.Unstructured) {
	if now == nil {
		return
	}
	is, err := decode[chartObject](now)
	was, oldErr := decode[chartObject](cmp.Or(old, &unstructured.Unstructured{}))
	if err != nil || oldErr != nil || is.Status.Artifact.Revision == "" {
		return
	}
	built := was.Status.ObservedGeneration != is.Status.ObservedGeneration
	if !built && was.Status.Artifact.Revision == is.Status.Artifact.Revision {
		return
	}
	ref, revision := Reference{is.Kind, is.Name, is.Namespace}, cmp.Or(is.digest(), is.Status.Artifact.Revision)
	mayUse := func(u *unstructured.Unstructured) bool {
		named, _, _ := unstructured.NestedString(u.Object, "spec", "chartRef", "name")
		return cmp.Or(named, u.GetNamespace()+"-"+u.GetName()) == is.Name
	}
	c.enqueueWhere(releases, mayUse, func(hr *HelmRelease) bool {
		attempted := cmp.Or(hr.Status.LastAttemptedRevisionDigest, hr.Status.LastAttemptedRevision)
		return hr.chartReference() == ref && (built || revision != attempted)
	})
}
