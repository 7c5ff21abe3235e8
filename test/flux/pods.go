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
	report := func(d *appsv1.Deployment, available int) {
		status := fmt.Appendf(nil, `[{"op": "test", "path": "/metadata/generation", "value": %[1]d}, {"op": "replace", "path": "/status", "value": {
			"observedGeneration": %[1]d, "replicas": 1, "updatedReplicas": 1, "readyReplicas": %[2]d, "availableReplicas": %[2]d, "conditions": [
				{"type": "Available", "status": %[3]q}, {"type": "Progressing", "status": "True", "reason": %[4]q}]}}]`,
			d.Generation, available, []string{"False", "True"}[available], []string{"ReplicaSetUpdated", "NewReplicaSetAvailable"}[available])
		_, _ = api.Deployments(d.Namespace).Patch(ctx, d.Name, types.JSONPatchType, status, metav1.PatchOptions{}, "status") // a later rollout fails the test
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
