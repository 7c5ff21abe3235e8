package inspect

import (
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file reads the traces of the running watcher.

// leasePrefix begins the name of each lease of the watcher's. A shard's has a suffix.
const leasePrefix = "values-watcher-leader-election"

// Leases returns those of the watchers' elections.
func (in *Inspector) Leases(near ...string) ([]diagnose.Lease, error) {
	list := func(namespace string) (ours []diagnose.Lease, err error) {
		resource := coordinationv1.SchemeGroupVersion.WithResource("leases")
		_, err = kube.List(in.Ctx, in.Client, resource, namespace, metav1.ListOptions{}, func(lease *coordinationv1.Lease) {
			if strings.HasPrefix(lease.Name, leasePrefix) {
				ours = append(ours, diagnose.Lease{Key: reader.KeyOf(lease), Until: endOf(lease)})
			}
		})
		return ours, err
	}
	return reader.Everywhere(in.Reader, "leases", near, list, func(ours []diagnose.Lease) []diagnose.Lease { return ours })
}

// endOf returns when a lease runs out. One that is given up has no holder.
func endOf(lease *coordinationv1.Lease) time.Time {
	spec := &lease.Spec
	held := spec.HolderIdentity != nil && *spec.HolderIdentity != ""
	switch {
	case spec.RenewTime == nil:
		return lease.CreationTimestamp.Time
	case !held || spec.LeaseDurationSeconds == nil:
		return spec.RenewTime.Time
	}
	return spec.RenewTime.Add(time.Duration(*spec.LeaseDurationSeconds) * time.Second)
}

// LastHeld returns the newest Held event of a release. It is zero if there is none.
func (in *Inspector) LastHeld(rel *release.Release) (last diagnose.HeldEvent, err error) {
	options := metav1.ListOptions{FieldSelector: fields.Set{"involvedObject.uid": string(rel.UID), "source": "values-watcher", "reason": "Held"}.String()}
	_, err = kube.List(in.Ctx, in.Client, corev1.SchemeGroupVersion.WithResource("events"), rel.Key.Namespace, options, func(event *corev1.Event) {
		if !event.LastTimestamp.Time.Before(last.At) {
			last = diagnose.HeldEvent{At: event.LastTimestamp.Time, Message: event.Message}
		}
	})
	return last, err
}
