package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// A snapshot holds at most this many workloads of one release, and pods of one workload.
const (
	maxWorkloads = 50
	maxPods      = 200
)

var workloadKinds = []struct{ kind, resource string }{
	{"Deployment", "deployments"}, {"StatefulSet", "statefulsets"}, {"DaemonSet", "daemonsets"},
}

// Workloads lists the workloads that helm-controller has labelled as a release's,
// with their pods. A chart can put them anywhere, so it looks in all namespaces,
// and in namespace alone if that is forbidden. It needs only the verb list.
func (c *Client) Workloads(ctx context.Context, of release.Key, namespace string) (workload.Snapshot, error) {
	snapshot, err := c.workloadsIn(ctx, of, metav1.NamespaceAll)
	if apierrors.IsForbidden(err) {
		return c.workloadsIn(ctx, of, namespace)
	}
	return snapshot, err
}

func (c *Client) workloadsIn(ctx context.Context, of release.Key, namespace string) (workload.Snapshot, error) {
	var s workload.Snapshot
	var selectors []*metav1.LabelSelector
	own := labels.Set{release.Group + "/name": of.Name, release.Group + "/namespace": of.Namespace}
	for _, k := range workloadKinds {
		resource := schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: k.resource}
		_, err := List(ctx, c, resource, namespace, metav1.ListOptions{LabelSelector: own.String()}, func(o *workload.Object) {
			switch {
			case o.Metadata.DeletionTimestamp != "":
			case len(s.Workloads) == maxWorkloads:
				s.Truncated = true
			default:
				s.Workloads, selectors = append(s.Workloads, o.Workload(k.kind)), append(selectors, o.Spec.Selector)
			}
		})
		if err != nil {
			return workload.Snapshot{}, fmt.Errorf("list %s: %w", k.resource, err)
		}
	}
	for i, selector := range selectors {
		w := &s.Workloads[i]
		options := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)}
		_, err := List(ctx, c, corev1.SchemeGroupVersion.WithResource("pods"), w.Namespace, options, func(o *workload.PodObject) {
			switch pod := o.Pod(); {
			case !w.Owns(o) || pod.Leaving: // evicted pods can pile up by the hundred
			case len(w.Pods) == maxPods:
				s.Truncated = true
			default:
				w.Pods = append(w.Pods, pod)
			}
		})
		if err != nil {
			return workload.Snapshot{}, fmt.Errorf("list the pods of %s: %w", w, err)
		}
	}
	return s, nil
}
