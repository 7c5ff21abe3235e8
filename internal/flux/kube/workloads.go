package kube

import (
	"context"
	"fmt"
	"slices"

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

var workloadResources = map[string]schema.GroupVersionResource{
	workload.Deployment:  {Group: "apps", Version: "v1", Resource: "deployments"},
	workload.StatefulSet: {Group: "apps", Version: "v1", Resource: "statefulsets"},
	workload.DaemonSet:   {Group: "apps", Version: "v1", Resource: "daemonsets"},
	workload.Rollout:     {Group: "argoproj.io", Version: "v1alpha1", Resource: "rollouts"},
}

// LabelledRelease returns the HelmRelease that an object's labels name, or zero.
func LabelledRelease(labels map[string]string) release.Key {
	return release.Key{Namespace: labels[release.ParentNamespaceLabel], Name: labels[release.ParentNameLabel]}
}

// Workloads lists the workloads that helm-controller has labelled as a release's, with their pods. A chart can put them anywhere,
// so it looks in all namespaces, and in namespace alone if that is forbidden. It needs only the verb list,
// and does without that on ReplicaSets, ControllerRevisions, Flagger's Canaries and Argo's Rollouts.
func (c *Client) Workloads(ctx context.Context, of release.Key, namespace string) (workload.Snapshot, error) {
	own := labels.Set{release.ParentNameLabel: of.Name, release.ParentNamespaceLabel: of.Namespace}.String()
	all, err := (&survey{client: c, labels: own, narrow: true}).read(ctx)
	if apierrors.IsForbidden(err) {
		all, err = (&survey{client: c, labels: own, narrow: true, namespace: namespace}).read(ctx)
	}
	return all.Of(of), err
}

// AllWorkloads is Workloads for every release that has some in a namespace, or in all if that is "". It takes at most a dozen lists.
func (c *Client) AllWorkloads(ctx context.Context, namespace string) (Snapshots, error) {
	return (&survey{client: c, labels: release.ParentNameLabel, namespace: namespace}).read(ctx)
}

// Snapshots is what many releases run.
type Snapshots struct {
	byRelease map[release.Key]workload.Snapshot
	// empty says what was read, which a release without workloads needs too.
	empty workload.Snapshot
}

// Of returns the snapshot of any release.
func (s Snapshots) Of(key release.Key) workload.Snapshot {
	snapshot := s.byRelease[key]
	snapshot.Namespace, snapshot.RolloutsForbidden = s.empty.Namespace, s.empty.RolloutsForbidden
	return snapshot
}

// survey is one read of workloads.
type survey struct {
	client            *Client
	namespace, labels string
	// narrow has each further list ask for one workload's objects. Otherwise one list serves all the workloads.
	narrow bool

	found             []*surveyed
	byID              map[workload.ID]*surveyed
	counts            map[release.Key]int
	truncated         map[release.Key]bool
	rolloutsForbidden bool
}

// surveyed is a workload that is being read.
type surveyed struct {
	workload.Workload
	// of is its release. A Rollout is also in the snapshot of the release whose template it runs.
	of, alsoOf release.Key
	selector   string
	// isPrimary means that it is in its snapshot only through Flagger's target.
	isPrimary bool
	// revision is the number of Workload.Revision.
	revision int64
}

func (s *survey) read(ctx context.Context) (Snapshots, error) {
	s.byID, s.counts, s.truncated = map[workload.ID]*surveyed{}, map[release.Key]int{}, map[release.Key]bool{}
	for _, step := range []func(context.Context) error{s.readWorkloads, s.readWorkloadRefs, s.readCanaries, s.readPods, s.readRevisions} {
		if err := step(ctx); err != nil {
			return Snapshots{}, err
		}
	}
	all := Snapshots{map[release.Key]workload.Snapshot{}, workload.Snapshot{Namespace: s.namespace, RolloutsForbidden: s.rolloutsForbidden}}
	for _, f := range s.found {
		if f.isPrimary {
			continue
		}
		for _, of := range slices.Compact([]release.Key{f.of, f.alsoOf}) {
			all.byRelease[of] = workload.Snapshot{Workloads: append(all.byRelease[of].Workloads, f.Workload), Truncated: s.truncated[of]}
		}
	}
	return all, nil
}

func (s *survey) readWorkloads(ctx context.Context) error {
	for _, kind := range workload.Kinds() {
		resource := workloadResources[kind]
		_, err := List(ctx, s.client, resource, s.namespace, metav1.ListOptions{LabelSelector: s.labels}, func(o *workload.Decoded) {
			if !o.IsPrimary() {
				s.add(o, kind, LabelledRelease(o.Metadata.Labels))
			}
		})
		if kind == workload.Rollout {
			s.rolloutsForbidden, err = optional(err)
		}
		if err != nil {
			return fmt.Errorf("list %s: %w", resource.Resource, err)
		}
	}
	return nil
}

// add returns nil for a workload that is being deleted, or is one too many.
func (s *survey) add(o *workload.Decoded, kind string, of release.Key) *surveyed {
	switch {
	case o.Metadata.DeletionTimestamp != "":
		return nil
	case s.counts[of] == maxWorkloads:
		s.truncated[of] = true
		return nil
	}
	f := &surveyed{Workload: o.Workload(kind), of: of, alsoOf: of}
	if selector, err := metav1.LabelSelectorAsSelector(o.Spec.Selector); err == nil {
		f.selector = selector.String()
	}
	s.found, s.byID[f.ID()] = append(s.found, f), f
	s.counts[of]++
	return f
}

func (s *survey) readPods(ctx context.Context) error {
	seen := map[string]bool{} // two selectors may match one pod
	pods := schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	return listFor(ctx, s, pods, s.found, bySelector, func(o *workload.PodObject) {
		f := s.byID[o.Owner()]
		if f == nil || seen[o.Metadata.UID] {
			return
		}
		pod := o.Pod()
		switch {
		case pod.Leaving: // evicted pods can pile up by the hundred
		case len(f.Pods) == maxPods:
			s.truncated[f.of], f.Truncated = true, true
		default:
			f.Pods, seen[pod.UID] = append(f.Pods, pod), true
		}
	})
}

// readRevisions finds out which pods have the present template, for the workloads that are in a rollout.
func (s *survey) readRevisions(ctx context.Context) error {
	for kind, resource := range map[string]string{workload.Deployment: "replicasets", workload.DaemonSet: "controllerrevisions"} {
		mixed := s.where(func(f *surveyed) bool { return f.Kind == kind && f.NeedsRevision() })
		err := listFor(ctx, s, schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: resource}, mixed, bySelector,
			func(o *workload.RevisionObject) {
				f := s.byID[o.Owner()]
				if slices.Contains(mixed, f) && o.Number() > f.revision {
					f.Revision, f.revision = o.Hash(), o.Number()
				}
			})
		if _, err := optional(err); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) where(keep func(*surveyed) bool) []*surveyed {
	return slices.DeleteFunc(slices.Clone(s.found), func(f *surveyed) bool { return !keep(f) })
}

// filter narrows a list within a workload's namespace.
type filter struct{ labels, fields string }

func bySelector(f *surveyed) filter { return filter{labels: f.selector} }

func byNamespace(*surveyed) filter { return filter{} }

// listFor lists the objects that go with some workloads, and maybe others. For no workload it sends no request.
func listFor[T any](ctx context.Context, s *survey, resource schema.GroupVersionResource, workloads []*surveyed, narrow func(*surveyed) filter, each func(*T)) error {
	type request struct {
		namespace string
		filter
	}
	sent := map[request]bool{}
	for _, f := range workloads {
		r := request{namespace: s.namespace}
		if s.narrow {
			r = request{f.Namespace, narrow(f)}
		}
		if sent[r] {
			continue
		}
		sent[r] = true
		if _, err := List(ctx, s.client, resource, r.namespace, metav1.ListOptions{LabelSelector: r.labels, FieldSelector: r.fields}, each); err != nil {
			return fmt.Errorf("list %s: %w", resource.Resource, err)
		}
	}
	return nil
}

// optional takes the error of a list that we can do without: the cluster may lack the kind, or we the right.
func optional(err error) (forbidden bool, _ error) {
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return apierrors.IsForbidden(err), nil
	}
	return false, err
}
