package objects

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// fixedField is a field that the API server does not let an update change.
type fixedField struct {
	path string
	// allows reports whether the field may go from one value to another.
	allows func(from, to any) bool
}

var (
	selector = fixedField{"spec.selector", sameAs[metav1.LabelSelector]}
	roleRef  = fixedField{"roleRef", func(from, to any) bool { return sameAs[rbacv1.RoleRef](withGroup(from), withGroup(to)) }}

	// fixedFields are by group and kind.
	fixedFields = map[string][]fixedField{
		"apps/Deployment": {selector},
		"apps/DaemonSet":  {selector},
		"apps/ReplicaSet": {selector},
		"apps/StatefulSet": {
			selector, {"spec.serviceName", sameAs[string]}, {"spec.podManagementPolicy", sameOr("OrderedReady")},
			{"spec.volumeClaimTemplates", sameClaims},
		},
		"batch/Job": {{"spec.template", sameAs[corev1.PodTemplateSpec]}},
		"/Service":  {{"spec.clusterIP", sameClusterIP}},
		"/Secret":   {{"type", sameOr("Opaque")}},
		"/PersistentVolumeClaim": {
			{"spec.accessModes", sameAs[[]string]}, {"spec.storageClassName", sameIfSet}, {"spec.volumeName", sameIfSet},
			{"spec.volumeMode", sameOr("Filesystem")}, {"spec.resources.requests.storage", noSmaller},
		},
		"rbac.authorization.k8s.io/RoleBinding":        {roleRef},
		"rbac.authorization.k8s.io/ClusterRoleBinding": {roleRef},
		"storage.k8s.io/StorageClass": {
			{"provisioner", sameAs[string]}, {"parameters", sameAs[map[string]string]},
			{"reclaimPolicy", sameOr("Delete")}, {"volumeBindingMode", sameOr("Immediate")},
		},
		"networking.k8s.io/IngressClass":  {{"spec.controller", sameAs[string]}},
		"scheduling.k8s.io/PriorityClass": {{"value", sameAs[int64]}},
	}
	// frozenFields are those of a ConfigMap or Secret that is marked immutable.
	frozenFields = []fixedField{
		{"data", sameAs[map[string]string]}, {"stringData", sameAs[map[string]string]}, {"binaryData", sameAs[map[string]string]}, {"immutable", sameAs[bool]},
	}
)

// Immutable returns the fields for which the API server would refuse to update one object to another.
func Immutable(old, next *Object) (paths []string) {
	kind := next.GroupVersionKind().Group + "/" + next.GetKind()
	fields := fixedFields[kind]
	switch {
	case (kind == "/ConfigMap" || kind == "/Secret") && old.field("immutable") == true:
		fields = slices.Concat(fields, frozenFields)
	case kind == "batch/Job" && (old.field("spec", "ttlSecondsAfterFinished") != nil || old.field("spec", "suspend") == true):
		return nil // the Job may be gone by now, and a suspended one takes some changes
	case kind == "/Service" && (old.text("spec", "type") == "ExternalName" || next.text("spec", "type") == "ExternalName"):
		return nil
	}
	for _, f := range fields {
		steps := strings.Split(f.path, ".")
		if !f.allows(old.field(steps...), next.field(steps...)) {
			paths = append(paths, f.path)
		}
	}
	return paths
}

func unset(field any) bool { return field == nil || field == "" }

// sameOr compares a field that has a default.
func sameOr(fallback string) func(from, to any) bool {
	isDefault := func(field any) bool { return unset(field) || field == fallback }
	return func(from, to any) bool { return reflect.DeepEqual(from, to) || isDefault(from) && isDefault(to) }
}

// sameIfSet compares a field that the cluster fills in, with a value that is not known here.
func sameIfSet(from, to any) bool { return unset(from) || unset(to) || reflect.DeepEqual(from, to) }

// sameClusterIP knows that a Service which names no address has been given one, and so cannot become headless.
func sameClusterIP(from, to any) bool {
	return sameIfSet(from, to) && (!unset(from) || to != corev1.ClusterIPNone)
}

func noSmaller(from, to any) bool {
	sizeFrom, _ := from.(string)
	sizeTo, _ := to.(string)
	old, errOld := resource.ParseQuantity(sizeFrom)
	next, errNext := resource.ParseQuantity(sizeTo)
	return errOld != nil || errNext != nil || next.Cmp(old) >= 0
}

// sameClaims compares the claim templates of a StatefulSet, without what the API server fills in.
func sameClaims(from, to any) bool {
	old, _ := from.([]any)
	next, _ := to.([]any)
	return slices.EqualFunc(old, next, func(a, b any) bool {
		claimA, _ := a.(map[string]any)
		claimB, _ := b.(map[string]any)
		return sameAs[metav1.ObjectMeta](claimA["metadata"], claimB["metadata"]) &&
			sameAs[corev1.PersistentVolumeClaimSpec](withDefault(claimA["spec"], "volumeMode", "Filesystem"), withDefault(claimB["spec"], "volumeMode", "Filesystem"))
	})
}

func withGroup(ref any) any { return withDefault(ref, "apiGroup", rbacv1.GroupName) }

func withDefault(node any, key, fallback string) any {
	filled := map[string]any{key: fallback}
	table, _ := node.(map[string]any)
	for k, value := range table {
		if k != key || !unset(value) {
			filled[k] = value
		}
	}
	return filled
}
