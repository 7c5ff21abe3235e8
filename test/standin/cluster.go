package standin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const chartVersion = "0.1.0"

// memory is what Helm's storage would hold of a release, and its status does not.
type memory struct {
	uid      types.UID
	rendered *corev1.ConfigMap
	// manifests has the ConfigMap of each revision that was applied.
	manifests map[int]*corev1.ConfigMap
	// status is the whole of it, of which v2beta1 shows a part.
	status Status
}

// cluster is the World of one release on an API server.
type cluster struct {
	*controller
	*memory
	hr *HelmRelease
	// requeued ends when the release is queued again.
	requeued context.Context
}

// clusterFor also gives a v2beta1 release back the status that its API cannot hold.
func (c *controller) clusterFor(requeued context.Context, hr *HelmRelease) *cluster {
	key := types.NamespacedName{Namespace: hr.Namespace, Name: hr.Name}
	known, _ := c.memories.LoadOrStore(key, &memory{})
	m := known.(*memory)
	if m.uid != hr.UID {
		m.uid, m.status, m.manifests = hr.UID, Status{}, map[int]*corev1.ConfigMap{}
	}
	if c.options.v2beta1() {
		hr.Status = m.status
	}
	return &cluster{c, m, hr, requeued}
}

func (c *cluster) Now() time.Time { return time.Now() }

func (c *cluster) Requeued() bool { return c.requeued.Err() != nil }

func (c *cluster) Dependency(ctx context.Context, key types.NamespacedName) *HelmRelease {
	dependency, err := c.get(ctx, key)
	if err != nil {
		return nil
	}
	return dependency
}

// ReadStorage asks whether the release's service account, if it names one, may list Secrets.
func (c *cluster) ReadStorage(ctx context.Context) error {
	if c.hr.Spec.ServiceAccountName == "" {
		return nil
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + c.hr.Namespace + ":" + c.hr.Spec.ServiceAccountName,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: c.hr.Namespace, Verb: "list", Resource: "secrets"},
	}}
	if err := c.core.Create(ctx, review); err != nil || review.Status.Allowed {
		return err
	}
	return fmt.Errorf("failed to retrieve last release from storage: secrets is forbidden: User %q cannot list them", review.Spec.User)
}

func (c *cluster) Values(ctx context.Context) (Values, error) {
	return c.hr.MergeValues(ctx, c.core, c.options.Old)
}

func (c *cluster) Download(ctx context.Context) (string, error) {
	if c.options.Download == nil {
		return chartVersion, nil
	}
	return chartVersion, c.options.Download(ctx, types.NamespacedName{Namespace: c.hr.Namespace, Name: c.hr.Name})
}

func (c *cluster) Apply(ctx context.Context, revision int, values Values) error {
	out, err := c.render(ctx, values.Merged)
	if err != nil {
		return err
	}
	c.manifests[revision] = out
	return c.apply(ctx, out)
}

func (c *cluster) RollBack(ctx context.Context, revision, earlier int) {
	c.manifests[revision] = c.manifests[earlier]
	c.CorrectDrift(ctx, revision)
}

func (c *cluster) Drifted(ctx context.Context, revision int) bool {
	want := c.manifests[revision]
	if want == nil {
		return false
	}
	var got corev1.ConfigMap
	err := c.core.Get(ctx, client.ObjectKeyFromObject(want), &got)
	return apierrors.IsNotFound(err) || err == nil && !maps.Equal(got.Data, want.Data)
}

func (c *cluster) CorrectDrift(ctx context.Context, revision int) {
	if want := c.manifests[revision]; want != nil {
		_ = c.apply(ctx, want) // its namespace may have gone
	}
}

func (c *cluster) apply(ctx context.Context, out *corev1.ConfigMap) error {
	err := c.core.Create(ctx, out.DeepCopy())
	if apierrors.IsAlreadyExists(err) {
		err = c.core.Update(ctx, out.DeepCopy())
	}
	if err != nil {
		return err
	}
	if c.rendered != nil && client.ObjectKeyFromObject(c.rendered) != client.ObjectKeyFromObject(out) {
		c.Uninstall(ctx)
	}
	c.rendered = &corev1.ConfigMap{ObjectMeta: out.ObjectMeta}
	return nil
}

// render makes the test chart's one ConfigMap.
func (c *cluster) render(ctx context.Context, values map[string]any) (*corev1.ConfigMap, error) {
	text := func(name string) string {
		if values[name] == nil {
			return ""
		}
		return fmt.Sprint(values[name])
	}
	data := map[string]any{"values": values}
	if name := text("lookup"); name != "" {
		var secret corev1.Secret
		if err := c.core.Get(ctx, client.ObjectKey{Namespace: c.hr.Namespace, Name: name}, &secret); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		data["lookup"] = secret.Data
	}
	out := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(text("name"), c.hr.Name+"-out"), Namespace: cmp.Or(text("namespace"), c.hr.Namespace)},
		Data:       map[string]string{},
	}
	for key, value := range data {
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		out.Data[key] = string(encoded)
	}
	return out, nil
}

func (c *cluster) Uninstall(ctx context.Context) {
	if c.rendered != nil {
		_ = c.core.Delete(ctx, c.rendered) // it may have gone with its namespace
		c.rendered = nil
	}
}

func (c *cluster) WriteConditions(ctx context.Context, status Status) error {
	return c.patchStatus(ctx, map[string]any{"conditions": c.shown(status).Conditions})
}

func (c *cluster) WriteRest(ctx context.Context, status Status) error {
	status = c.shown(status)
	status.Conditions = nil
	return c.patchStatus(ctx, status)
}

// shown remembers a status, and returns what the API version shows of it.
func (c *cluster) shown(status Status) Status {
	if !c.options.v2beta1() {
		return status
	}
	c.status = status
	return status.V2beta1()
}

func (c *cluster) patchStatus(ctx context.Context, status any) error {
	patch, err := json.Marshal(map[string]any{"status": status})
	if err != nil {
		return err
	}
	_, err = c.dynamic.Resource(c.resource).Namespace(c.hr.Namespace).
		Patch(ctx, c.hr.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
