package flux

import (
	"context"
	"fmt"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// runPods does the part of the Deployment controller and the kubelet for the real
// helm-controller: each Deployment of the test chart is available once its rollout has taken its time.
func (f *Flux) runPods(ctx context.Context) {
	api := f.cluster.Clientset.AppsV1()
	report := func(d *appsv1.Deployment, available int32) {
		status := fmt.Appendf(nil, `[{"op": "test", "path": "/metadata/generation", "value": %[1]d}, {"op": "replace", "path": "/status", "value": {
			"observedGeneration": %[1]d, "replicas": 1, "updatedReplicas": 1, "readyReplicas": %[2]d, "availableReplicas": %[2]d, "conditions": [
				{"type": "Available", "status": %[3]q}, {"type": "Progressing", "status": "True", "reason": %[4]q}]}}]`,
			d.Generation, available, []string{"False", "True"}[available], []string{"ReplicaSetUpdated", "NewReplicaSetAvailable"}[available])
		_, err := api.Deployments(d.Namespace).Patch(ctx, d.Name, types.JSONPatchType, status, metav1.PatchOptions{}, "status") // fails if a later rollout has begun
		if err == nil {
			f.reportReplicaSet(ctx, d, available)
		}
	}
	rollOut := func(obj any) {
		d, _ := obj.(*appsv1.Deployment)
		rollout, ours := d.Spec.Template.Annotations["rollout"]
		if !ours || d.Status.ObservedGeneration == d.Generation {
			return
		}
		report(d, 0)
		if seconds, err := strconv.Atoi(rollout); err == nil {
			time.AfterFunc(time.Duration(seconds)*time.Second, func() { report(d, 1) })
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(api.RESTClient(), "deployments", metav1.NamespaceAll, func(*metav1.ListOptions) {}),
		ObjectType:    &appsv1.Deployment{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: rollOut, UpdateFunc: func(_, obj any) { rollOut(obj) }},
	})
	f.running.Go(func() { informer.RunWithContext(ctx) })
}

// reportReplicaSet keeps one ReplicaSet like the Deployment, since that is where Helm 3 looks.
func (f *Flux) reportReplicaSet(ctx context.Context, d *appsv1.Deployment, ready int32) {
	api := f.cluster.Clientset.AppsV1().ReplicaSets(d.Namespace)
	owner := metav1.NewControllerRef(d, appsv1.SchemeGroupVersion.WithKind("Deployment"))
	desired := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: d.Name, Labels: d.Spec.Template.Labels, OwnerReferences: []metav1.OwnerReference{*owner}},
		Spec:       appsv1.ReplicaSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template},
	}
	// Helm 3.13 would take the old one's ready pods for the new one's.
	_ = api.Delete(ctx, d.Name, metav1.DeleteOptions{})
	set, err := api.Create(ctx, desired, metav1.CreateOptions{})
	if err == nil {
		set.Status = appsv1.ReplicaSetStatus{ObservedGeneration: set.Generation, Replicas: 1, ReadyReplicas: ready, AvailableReplicas: ready}
		_, _ = api.UpdateStatus(ctx, set, metav1.UpdateOptions{})
	}
}
