package harness

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/flux"
)

// Patches for Release and Patch.
const (
	Unlabelled   = "metadata: {labels: {" + release.WatchLabel + ": null}}"
	NoController = "metadata: {labels: {" + flux.IgnoreLabel + ": 'true'}}"
)

// From is a patch that sets valuesFrom. A reference is KIND/NAME[:KEY][@TARGETPATH], and ? at its end makes it optional.
func From(references ...string) string {
	entries := make([]string, len(references))
	for i, reference := range references {
		reference, optional := strings.CutSuffix(reference, "?")
		reference, path, _ := strings.Cut(reference, "@")
		reference, key, _ := strings.Cut(reference, ":")
		kind, name, _ := strings.Cut(reference, "/")
		entries[i] = fmt.Sprintf("kind: %s, name: %q, optional: %t", kind, name, optional)
		if key != "" {
			entries[i] += fmt.Sprintf(", valuesKey: %q", key)
		}
		if path != "" {
			entries[i] += fmt.Sprintf(", targetPath: %q", path)
		}
	}
	return "spec: {valuesFrom: [{" + strings.Join(entries, "}, {") + "}]}"
}

// Setting is a patch that sets one of the watcher's annotations.
func Setting(name, value string) string {
	return fmt.Sprintf("metadata: {annotations: {valueswatcher.dev/%s: %q}}", name, value)
}

// Release creates a HelmRelease of the test chart that has opted in, and then has these YAML merge patches.
func (w *World) Release(name string, patches ...string) {
	w.T.Helper()
	w.send(w.api().Post().SetHeader("Content-Type", "application/json").Body(w.manifest(name, patches)))
}

// Replace does what kubectl replace does with the manifest that Release would create.
func (w *World) Replace(name string, patches ...string) {
	w.T.Helper()
	w.Must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		version := fmt.Sprintf("metadata: {resourceVersion: %q}", w.Get(name).ResourceVersion)
		return w.do(w.api().Put().Name(name).SetHeader("Content-Type", "application/json").Body(w.manifest(name, append(patches, version)))).Error()
	}))
}

// Export returns a patch with all of a release's annotations, as flux export or a backup would keep them.
func (w *World) Export(name string) string {
	w.T.Helper()
	encoded, err := w.do(w.api().Get().Name(name)).Raw()
	w.Must(err)
	var exported struct {
		Metadata struct {
			Annotations map[string]string `json:"annotations"`
		} `json:"metadata"`
	}
	w.Must(json.Unmarshal(encoded, &exported))
	encoded, err = json.Marshal(exported)
	w.Must(err)
	return string(encoded)
}

func (w *World) manifest(name string, patches []string) []byte {
	w.T.Helper()
	manifest := w.toJSON(fmt.Sprintf(`
apiVersion: %s/%s
kind: HelmRelease
metadata: {name: %q, labels: {%s: enabled, %s: %s}}
spec:
  interval: 1h
  chart: {spec: {chart: echo, sourceRef: {kind: HelmRepository, name: charts}}}
`, release.Group, w.Version, name, release.WatchLabel, worldLabel, w.label))
	for _, patch := range patches {
		var err error
		manifest, err = jsonpatch.MergePatch(manifest, w.toJSON(patch))
		w.Must(err)
	}
	return manifest
}

// Patch sends a release a merge patch, written in YAML.
func (w *World) Patch(name, patch string) {
	w.T.Helper()
	w.send(w.api().Patch(types.MergePatchType).Name(name).Body(w.toJSON(patch)))
}

// PatchStatus is Patch for the status, which a test writes only for a release with NoController.
func (w *World) PatchStatus(name, patch string) {
	w.T.Helper()
	w.send(w.api().Patch(types.MergePatchType).Name(name).SubResource("status").Body(w.toJSON(patch)))
}

// Delete deletes a release, and does not wait for its finalizers.
func (w *World) Delete(name string) {
	w.T.Helper()
	w.send(w.api().Delete().Name(name))
}

// Reconcile does what flux reconcile does, with further annotations such as release.ForceAt. It returns the token.
func (w *World) Reconcile(name string, also ...string) string {
	w.T.Helper()
	token := time.Now().Format(time.RFC3339Nano)
	annotations := ""
	for _, key := range append(also, release.RequestedAt) {
		annotations += fmt.Sprintf("%s: %q, ", key, token)
	}
	w.Patch(name, "metadata: {annotations: {"+annotations+"}}")
	return token
}

func (w *World) api() rest.Interface { return w.Cluster.Clientset.RESTClient() }

func (w *World) send(request *rest.Request) {
	w.T.Helper()
	w.Must(w.do(request).Error())
}

func (w *World) do(request *rest.Request) rest.Result {
	return request.AbsPath("/apis", release.Group, w.Version).Namespace(w.Namespace).Resource(release.Resource).Do(w.T.Context())
}

// Key returns a release's namespace and name.
func (w *World) Key(name string) release.Key { return release.Key{Namespace: w.Namespace, Name: name} }

// Object reads a release, with the messages of its conditions.
func (w *World) Object(name string) *release.HelmRelease {
	w.T.Helper()
	obj, err := w.reader.GetRelease(w.T.Context(), w.Version, w.Key(name))
	w.Must(err)
	return obj
}

// Get reads a release.
func (w *World) Get(name string) *release.Release {
	w.T.Helper()
	return w.Object(name).Release()
}

// Count returns how many of the World's releases fit.
func (w *World) Count(fits func(*release.Release) bool) (count int) {
	w.T.Helper()
	_, err := w.reader.ListReleases(w.T.Context(), w.Version, w.Namespace, metav1.ListOptions{}, func(obj *release.HelmRelease) {
		if fits(obj.Release()) {
			count++
		}
	})
	w.Must(err)
	return count
}

// AwaitRelease waits until a release fits, and returns it.
func (w *World) AwaitRelease(name, what string, fits func(*release.Release) bool) (rel *release.Release) {
	w.T.Helper()
	w.Await(func() error {
		obj := w.Object(name)
		rel = obj.Release()
		return Unless(fits(rel), "%s is not %s: tokens %+v, status %+v", name, what, rel.Tokens, obj.Status)
	})
	return rel
}

// AwaitReady waits until a release is Ready and Flux has nothing in hand.
func (w *World) AwaitReady(name string) *release.Release {
	w.T.Helper()
	return w.AwaitRelease(name, "Ready", func(r *release.Release) bool { return r.Ready() && r.AtRest() && r.Status.Latest.Deployed })
}

// AwaitStalled waits until a release has run out of retries.
func (w *World) AwaitStalled(name string) *release.Release {
	w.T.Helper()
	return w.AwaitRelease(name, "Stalled", func(r *release.Release) bool { return r.OutOfRetries() && r.AtRest() })
}

// AwaitReason waits until a release is not Ready for this reason.
func (w *World) AwaitReason(name, reason string) *release.Release {
	w.T.Helper()
	return w.AwaitRelease(name, reason, func(r *release.Release) bool { return r.Status.Ready.FalseBecause(reason) && !r.Outstanding() })
}

// Rendered returns a key of the ConfigMap that the test chart made: values or lookup.
func (w *World) Rendered(name, key string) string {
	out, err := w.Cluster.Clientset.CoreV1().ConfigMaps(w.Namespace).Get(w.T.Context(), name+"-out", metav1.GetOptions{})
	if err != nil {
		return err.Error()
	}
	return out.Data[key]
}

// AwaitDeployed waits until a release is Ready with these values, written in YAML.
func (w *World) AwaitDeployed(name, values string) *release.Release {
	w.T.Helper()
	w.Await(func() error {
		deployed := w.Rendered(name, "values")
		return Unless(deployed == string(w.toJSON(values)), "%s has %s, not %s: %+v", name, deployed, values, w.Object(name).Status)
	})
	return w.AwaitReady(name)
}

// AwaitInstalled waits until a new release is Ready. Under the gate that cancels, Flux can fail its own first install, which this mends.
func (w *World) AwaitInstalled(name string) {
	w.T.Helper()
	w.AwaitRelease(name, "idle", (*release.Release).AtRest)
	w.Reconcile(name) // a real one often has one more reconcile queued
	if !w.AwaitRelease(name, "idle again", (*release.Release).AtRest).Ready() {
		w.T.Logf("Flux has cancelled its own install of %s", name)
		w.Reconcile(name, release.ForceAt)
	}
	w.AwaitReady(name)
}
