package harness

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/values-watcher/values-watcher/internal/api"
)

// shippedKey is the name of the key's Secret in deploy/base.
const shippedKey = "values-watcher-key"

var rolloutGroupsAPI = "/apis/" + api.RolloutGroups.GroupVersion().String()

// records aims a request at the RolloutGroups of a namespace.
func records(request *rest.Request, namespace string) *rest.Request {
	return request.AbsPath(rolloutGroupsAPI, "namespaces", namespace, api.RolloutGroups.Resource)
}

// RolloutGroups returns the records of the groups in the World's namespace, and of the shared groups of its watcher.
func (w *World) RolloutGroups() []api.RolloutGroup {
	w.T.Helper()
	list := func(namespace, selector string) []api.RolloutGroup {
		body, err := records(w.Cluster.Clientset.RESTClient().Get(), namespace).Param("labelSelector", selector).DoRaw(w.T.Context())
		w.Must(err)
		var list struct {
			Items []api.RolloutGroup `json:"items"`
		}
		w.Must(json.Unmarshal(body, &list))
		return list.Items
	}
	if w.Namespace == fluxNamespace {
		return list(fluxNamespace, "")
	}
	return append(list(w.Namespace, ""), list(fluxNamespace, api.ShardLabel+"="+api.ShardOf(worldLabel+"="+w.label))...)
}

// RolloutGroup returns the one of RolloutGroups that is the record of this group, or nil.
func (w *World) RolloutGroup(group string) *api.RolloutGroup {
	w.T.Helper()
	all := w.RolloutGroups()
	if i := slices.IndexFunc(all, func(g api.RolloutGroup) bool { return g.Spec.Group == group }); i >= 0 {
		return &all[i]
	}
	return nil
}

// AwaitRolloutGroup waits until a group has a record in this phase, and returns it.
func (w *World) AwaitRolloutGroup(group string, phase api.Phase) (record *api.RolloutGroup) {
	w.T.Helper()
	w.Await(func() error {
		if record = w.RolloutGroup(group); record == nil {
			return fmt.Errorf("the group %s has no record", group)
		}
		return Unless(record.Status.Phase == phase, "the group %s is not %s: %+v", group, phase, record.Status)
	})
	return record
}

// DeleteRolloutGroup deletes the record of a group, which must have one.
func (w *World) DeleteRolloutGroup(group string) {
	w.T.Helper()
	record := w.RolloutGroup(group)
	w.Must(Unless(record != nil, "the group %s has no record", group))
	w.Must(records(w.Cluster.Clientset.RESTClient().Delete(), record.Namespace).Suffix(record.Name).Do(w.T.Context()).Error())
}

// PutRolloutGroup creates a record, as the restore of a backup does. It fails on a field that the CRD does not have.
func (w *World) PutRolloutGroup(record api.RolloutGroup) {
	w.T.Helper()
	record.APIVersion, record.Kind = api.RolloutGroups.GroupVersion().String(), api.Kind
	record.ResourceVersion, record.UID = "", ""
	body, err := json.Marshal(record)
	w.Must(err)
	w.Must(records(w.Cluster.Clientset.RESTClient().Post(), record.Namespace).Param("fieldValidation", metav1.FieldValidationStrict).
		SetHeader("Content-Type", "application/json").Body(body).Do(w.T.Context()).Error())
}

// RemoveRolloutGroupCRD deletes the CRD, and with it the records of every World. So use it in a cluster from NewEnv.
func (w *World) RemoveRolloutGroupCRD() {
	w.T.Helper()
	client, ctx := w.Cluster.Clientset.RESTClient(), w.T.Context()
	crd := "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/" + api.RolloutGroups.GroupResource().String()
	w.Await(func() error {
		err := client.Delete().AbsPath(crd).Do(ctx).Error()
		return Unless(apierrors.IsNotFound(err), "the CRD is still there: %v", err)
	})
	w.Await(func() error {
		err := records(client.Get(), fluxNamespace).Do(ctx).Error()
		return Unless(apierrors.IsNotFound(err), "RolloutGroups are still served: %v", err)
	})
}

// InstallRolloutGroupCRD undoes RemoveRolloutGroupCRD, but for the records.
func (w *World) InstallRolloutGroupCRD() {
	w.T.Helper()
	w.Must(w.installRolloutGroupCRD(w.T.Context()))
}

func (e *Env) installRolloutGroupCRD(ctx context.Context) error {
	manifests, err := readBase("crd.yaml")
	if err != nil {
		return err
	}
	if err := e.Cluster.Apply(ctx, manifests); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		client := e.Cluster.Clientset.RESTClient()
		discovered := client.Get().AbsPath(rolloutGroupsAPI).Do(ctx).Error() == nil
		return discovered && records(client.Get(), fluxNamespace).Do(ctx).Error() == nil, nil
	})
}

// KeySecret reads the Secret with the watcher's key. All Worlds of a cluster share it.
func (w *World) KeySecret() *corev1.Secret {
	w.T.Helper()
	secret, err := w.Cluster.Clientset.CoreV1().Secrets(fluxNamespace).Get(w.T.Context(), shippedKey, metav1.GetOptions{})
	w.Must(err)
	return secret
}

// fillKey does what a watcher's very first start does, so that no test depends on being the first.
func (e *Env) fillKey(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"stringData": {"key": %q}}`, rand.Text())
	_, err := e.Cluster.Clientset.CoreV1().Secrets(fluxNamespace).Patch(ctx, shippedKey, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "values-watcher"})
	return err
}

// GrantKeyAndSharedRecords lets a ServiceAccount of the World's namespace use the key and the records in flux-system, where Launch has it run.
func (w *World) GrantKeyAndSharedRecords(account string) {
	w.T.Helper()
	w.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: key-and-records, namespace: %[1]s}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [%[2]s], verbs: [get, patch]}
  - {apiGroups: [valueswatcher.dev], resources: [rolloutgroups], verbs: [get, list, watch, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[3]s-%[4]s, namespace: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: key-and-records}
subjects: [{kind: ServiceAccount, namespace: %[3]s, name: %[4]s}]`, fluxNamespace, shippedKey, w.Namespace, account))
}
