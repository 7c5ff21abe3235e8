package kube

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Item carries a value of ours through client-go's lists, watches and caches. It
// holds no ObjectMeta, which would be most of the size of a cached release.
type Item[T any] struct {
	Key             types.NamespacedName
	ResourceVersion string
	// Value is never changed.
	Value *T
}

// GetObjectKind implements runtime.Object.
func (*Item[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject shares the Value.
func (i *Item[T]) DeepCopyObject() runtime.Object { return new(*i) }

// GetObjectMeta gives client-go the key and the resourceVersion.
func (i *Item[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: i.Key.Namespace, Name: i.Key.Name, ResourceVersion: i.ResourceVersion}
}
