package standin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/fluxcd/pkg/chartutil"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// cluster is the World of one release on an API server.
type cluster struct {
	*Controller
	*memory
	// hr is the release as the reconcile has read it, and latest as the API server has last shown it.
	hr, latest *HelmRelease
	// requeued ends when the release is queued again.
	requeued context.Context
	// source is the object that holds the chart.
	source *chartObject
	chart  chart
}

// read begins a reconcile of this version of the release.
func (c *cluster) read(ctx context.Context, hr *HelmRelease) {
	if c.uid != "" && c.uid != hr.UID {
		c.finalize(ctx)
	}
	c.hr, c.uid, c.suspended = hr, hr.UID, hr.Spec.Suspend
	c.see(hr)
}

func (c *cluster) Now() time.Time { return time.Now() }

func (c *cluster) Requeued() bool { return c.requeued.Err() != nil }

func (c *cluster) Dependency(ctx context.Context, key types.NamespacedName) *HelmRelease {
	if key == c.hr.key() {
		return c.latest
	}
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

func (c *cluster) Apply(ctx context.Context, revision int, values Values) error {
	c.newest.Store(int64(revision))
	out, err := c.render(ctx, chartutil.MergeMaps(c.chart.defaults, values.Merged))
	if err != nil {
		return err
	}
	c.manifests[revision] = out
	if err := c.apply(ctx, out); err != nil {
		return err
	}
	return c.store(ctx, revision, values.Merged)
}

func (c *cluster) RollBack(ctx context.Context, revision, earlier int) {
	c.newest.Store(int64(revision))
	c.manifests[revision] = c.manifests[earlier]
	c.storeRollback(ctx, revision, earlier)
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
		c.deleteRendered(ctx)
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
		ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(text("name"), c.hr.releaseName()+"-out"), Namespace: cmp.Or(text("namespace"), c.hr.Namespace)},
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
	c.newest.Store(0)
	clear(c.manifests)
	c.dropStored(ctx)
	c.deleteRendered(ctx)
}

func (c *cluster) deleteRendered(ctx context.Context) {
	if c.rendered != nil {
		_ = c.core.Delete(ctx, c.rendered) // it may have gone with its namespace
		c.rendered = nil
	}
}

// WriteConditions replaces a list, so it holds only for the release that the list was made from.
func (c *cluster) WriteConditions(ctx context.Context, status Status) error {
	err := c.write(ctx, status, c.latest.ResourceVersion)
	if apierrors.IsConflict(err) {
		if latest, gone := c.get(ctx, c.hr.key()); gone == nil {
			c.see(latest)
		}
	}
	return err
}

func (c *cluster) WriteRest(ctx context.Context, status Status) error {
	return c.write(ctx, status, "")
}

// write sends how a status differs from the latest, as far as the API version shows it.
func (c *cluster) write(ctx context.Context, status Status, resourceVersion string) error {
	from, to := c.latest.Status, status
	if c.options.v2beta1() {
		from, to = from.V2beta1(), to.V2beta1()
	}
	wanted := map[string]any{"status": to}
	if resourceVersion != "" {
		wanted["metadata"] = map[string]string{"resourceVersion": resourceVersion}
	}
	before, beforeErr := json.Marshal(map[string]any{"status": from})
	after, afterErr := json.Marshal(wanted)
	patch, err := jsonpatch.CreateMergePatch(before, after)
	if err := errors.Join(beforeErr, afterErr, err); err != nil {
		return err
	}
	patched, err := c.dynamic.Resource(c.resource).Namespace(c.hr.Namespace).
		Patch(ctx, c.hr.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return err
	}
	latest, err := decode[HelmRelease](patched)
	if err == nil {
		c.status = status
		c.see(latest)
	}
	return err
}

// see notes the latest release, and gives one of v2beta1 back the status that its API cannot hold.
func (c *cluster) see(latest *HelmRelease) {
	c.latest = latest
	if c.options.v2beta1() {
		latest.Status = c.status
	}
}
