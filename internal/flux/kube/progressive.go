package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// This file finds the workloads whose pods Argo Rollouts or Flagger runs. Their objects need not be a part of the release.

var canaries = schema.GroupVersionResource{Group: "flagger.app", Version: "v1beta1", Resource: "canaries"}

// readWorkloadRefs adds each Rollout that runs the template of a release's Deployment to that release.
func (s *survey) readWorkloadRefs(ctx context.Context) error {
	deployments := s.where(func(f *surveyed) bool { return f.Kind == workload.Deployment })
	_, err := optional(listFor(ctx, s, workloadResources[workload.Rollout], deployments, byNamespace, func(o *workload.Decoded) {
		lender := s.byID[o.WorkloadRef()]
		if lender == nil {
			return
		}
		rollout := s.byID[workload.ID{Kind: workload.Rollout, Namespace: o.Metadata.Namespace, Name: o.Metadata.Name}]
		if rollout == nil {
			rollout = s.add(o, workload.Rollout, lender.of)
		}
		if rollout != nil {
			rollout.alsoOf = lender.of
			lender.HasRollout, rollout.Stale = true, rollout.Stale || !o.HasSeen(&lender.Workload)
		}
	}))
	return err
}

// readCanaries gives each of Flagger's targets its verdict and its primary.
func (s *survey) readCanaries(ctx context.Context) error {
	mayBeTarget := func(f *surveyed) bool { return f.Kind == workload.Deployment || f.Kind == workload.DaemonSet }
	forbidden, err := optional(listFor(ctx, s, canaries, s.where(mayBeTarget), byNamespace, func(o *workload.CanaryObject) {
		if target := s.byID[o.Target()]; target != nil {
			target.Flagger = o.Flagger()
		}
	}))
	for _, kind := range []string{workload.Deployment, workload.DaemonSet} {
		if err == nil {
			err = s.readPrimaries(ctx, kind, s.where(func(f *surveyed) bool { return f.Kind == kind && (f.Flagger != nil || forbidden) }))
		}
	}
	return err
}

func (s *survey) readPrimaries(ctx context.Context, kind string, targets []*surveyed) error {
	byPrimary := map[workload.ID]*surveyed{}
	for _, f := range targets {
		byPrimary[f.ID().Primary()] = f
	}
	byName := func(f *surveyed) filter { return filter{fields: "metadata.name=" + f.ID().Primary().Name} }
	return listFor(ctx, s, workloadResources[kind], targets, byName, func(o *workload.Decoded) {
		target := byPrimary[workload.ID{Kind: kind, Namespace: o.Metadata.Namespace, Name: o.Metadata.Name}]
		if target == nil || target.Flagger == nil && !o.IsPrimary() {
			return
		}
		if target.Flagger == nil {
			target.Flagger = &workload.Flagger{Forbidden: true}
		}
		if primary := s.add(o, kind, target.of); primary != nil {
			primary.isPrimary, target.Flagger.Primary = true, &primary.Workload
		}
	})
}
