package standin

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/go-logr/logr"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	defaultWorkers = 16
	// fluxWatchSelector picks the sources that Flux's own watcher follows.
	fluxWatchSelector = "reconcile.fluxcd.io/watch=Enabled"
)

// Options set up the stand-in.
type Options struct {
	// Selector is a label selector of the HelmReleases that it handles.
	Selector string
	// Version is the HelmRelease API version, by default v2. On v2beta1 it
	// knows no force, and its status has no Stalled condition and no digest.
	Version string
	// Old makes it behave as helm-controller 1.0, which leaves a stale UpgradeFailed
	// after values that broke the template are reverted, and has the older merge.
	Old bool
	// Workers is how many releases it reconciles at once, by default 16.
	Workers int
	// CancelOnRequest is the feature CancelHealthCheckOnNewRevision: whatever queues
	// a release fails the action that is running on it.
	CancelOnRequest bool
	// RequeueDependency is how often it polls a dependency, by default 30s.
	RequeueDependency time.Duration
}

func (o Options) v2beta1() bool { return o.Version == "v2beta1" }

// Controller is the stand-in on an API server.
type Controller struct {
	options  Options
	selector labels.Selector
	core     client.Client
	dynamic  dynamic.Interface
	resource schema.GroupVersionResource
	queue    workqueue.TypedRateLimitingInterface[types.NamespacedName]
	memories sync.Map // of *memory, by release
	running  sync.Map // of underWay, by release
}

// underWay is a reconcile: the release that it has read, and how to tell it that the release is queued again.
type underWay struct {
	hr      *HelmRelease
	requeue context.CancelFunc
}

// Run runs the stand-in until ctx ends. It logs nothing, and waits for a
// cluster or a CRD that is not there.
func (c *Controller) Run(ctx context.Context) {
	ctx = logr.NewContext(ctx, logr.New(ctrllog.NullLogSink{}))
	var running sync.WaitGroup
	releases, informer := c.inform(c.resource, c.options.Selector, c.releaseChanged)
	running.Go(func() { informer.RunWithContext(ctx) })
	for kind, resource := range map[string]string{"ConfigMap": "configmaps", "Secret": "secrets"} {
		_, informer := c.inform(corev1.SchemeGroupVersion.WithResource(resource), fluxWatchSelector,
			func(old, now *unstructured.Unstructured) { c.sourceChanged(releases, kind, cmp.Or(now, old)) })
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	for _, resource := range chartResources {
		_, informer := c.inform(resource, "", func(old, now *unstructured.Unstructured) { c.chartChanged(releases, old, now) })
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	for range cmp.Or(c.options.Workers, defaultWorkers) {
		running.Go(func() { c.work(ctx) })
	}
	<-ctx.Done()
	c.queue.ShutDown()
	running.Wait()
}

// New returns a stand-in that has yet to Run.
func New(config *rest.Config, options Options) (*Controller, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter, config.WarningHandlerWithContext = -1, nil, rest.NoWarnings{}
	config.UserAgent = "helm-controller-stand-in"
	c := &Controller{options: options, resource: schema.GroupVersionResource{
		Group: "helm.toolkit.fluxcd.io", Version: cmp.Or(options.Version, "v2"), Resource: "helmreleases",
	}}
	var err error
	if c.selector, err = labels.Parse(options.Selector); err != nil {
		return nil, err
	}
	mapper := apimeta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("ConfigMap"), apimeta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Secret"), apimeta.RESTScopeNamespace)
	mapper.Add(authorizationv1.SchemeGroupVersion.WithKind("SubjectAccessReview"), apimeta.RESTScopeRoot)
	if c.core, err = client.New(config, client.Options{Mapper: mapper}); err != nil {
		return nil, err
	}
	if c.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	c.queue = workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](MinBackOff, MaxBackOff))
	return c, nil
}

// inform calls changed with nil for the missing side of an addition or a deletion.
func (c *Controller) inform(resource schema.GroupVersionResource, selector string,
	changed func(old, now *unstructured.Unstructured),
) (cache.Store, cache.Controller) {
	object := func(obj any) *unstructured.Unstructured {
		if gone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = gone.Obj
		}
		u, _ := obj.(*unstructured.Unstructured)
		return u
	}
	return cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.LabelSelector = selector
				return c.dynamic.Resource(resource).List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.LabelSelector = selector
				return c.dynamic.Resource(resource).Watch(ctx, options)
			},
		},
		ObjectType: &unstructured.Unstructured{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(obj any) { changed(nil, object(obj)) },
			DeleteFunc: func(obj any) { changed(object(obj), nil) },
			UpdateFunc: func(old, obj any) {
				if object(old).GetResourceVersion() != object(obj).GetResourceVersion() {
					changed(object(old), object(obj))
				}
			},
		},
	})
}

// releaseChanged reconciles for a new spec or a new request, and for nothing else.
func (c *Controller) releaseChanged(old, now *unstructured.Unstructured) {
	if old != nil && now != nil && old.GetUID() == now.GetUID() && old.GetGeneration() == now.GetGeneration() {
		token, set := now.GetAnnotations()[meta.ReconcileRequestAnnotation]
		if !set || token == old.GetAnnotations()[meta.ReconcileRequestAnnotation] {
			return
		}
	}
	key := client.ObjectKeyFromObject(cmp.Or(now, old))
	// The real one reads a release from the cache that its events come from. Ours reads from the API
	// server, so an event can come late, for a request that the running reconcile is already acting on.
	if r, running := c.running.Load(key); running && now != nil {
		if order, _ := resourceversion.CompareResourceVersion(now.GetResourceVersion(), r.(underWay).hr.ResourceVersion); order <= 0 {
			c.queue.Add(key)
			return
		}
	}
	c.enqueue(key)
}

func (c *Controller) enqueue(key types.NamespacedName) {
	if r, running := c.running.Load(key); running {
		r.(underWay).requeue()
	}
	c.queue.Add(key)
}

func (c *Controller) sourceChanged(releases cache.Store, kind string, source *unstructured.Unstructured) {
	c.enqueueWhere(releases, func(u *unstructured.Unstructured) bool { return u.GetNamespace() == source.GetNamespace() },
		func(hr *HelmRelease) bool { return hr.Refers(kind, source.GetName()) })
}

// enqueueWhere queues the releases that fit. It decodes only those that may.
func (c *Controller) enqueueWhere(releases cache.Store, may func(*unstructured.Unstructured) bool, fits func(*HelmRelease) bool) {
	for _, obj := range releases.List() {
		if u, ok := obj.(*unstructured.Unstructured); ok && may(u) {
			if hr, err := decode[HelmRelease](u); err == nil && fits(hr) {
				c.enqueue(hr.key())
			}
		}
	}
}

func (c *Controller) work(ctx context.Context) {
	for {
		key, shutDown := c.queue.Get()
		if shutDown {
			return
		}
		if result := c.reconcile(ctx, key); result.BackOff {
			c.queue.AddRateLimited(key)
		} else if c.queue.Forget(key); result.After > 0 {
			c.queue.AddAfter(key, result.After)
		}
		c.queue.Done(key)
	}
}

func (c *Controller) reconcile(ctx context.Context, key types.NamespacedName) Result {
	world := &cluster{Controller: c, memory: c.memoryOf(key)}
	world.Lock()
	defer world.Unlock()
	hr, err := c.get(ctx, key)
	switch {
	case apierrors.IsNotFound(err):
		world.finalize(ctx)
		return Result{}
	case err != nil:
		return Result{BackOff: true}
	case !c.selector.Matches(labels.Set(hr.Labels)):
		return Result{}
	}
	requeued, requeue := context.WithCancel(ctx)
	defer requeue()
	world.requeued = requeued
	world.read(ctx, hr)
	c.running.Store(key, underWay{hr, requeue})
	defer c.running.Delete(key)
	r := NewReconcile(hr, world, c.options)
	wake := ctx
	if c.options.CancelOnRequest {
		wake = requeued
	}
	for r.Step(ctx) && ctx.Err() == nil {
		select {
		case <-wake.Done():
		case <-time.After(r.Sleep):
		}
	}
	return r.Result
}

func (c *Controller) get(ctx context.Context, key types.NamespacedName) (*HelmRelease, error) {
	u, err := c.dynamic.Resource(c.resource).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return decode[HelmRelease](u)
}

func decode[T any](u *unstructured.Unstructured) (*T, error) {
	encoded, err := json.Marshal(u.Object)
	if err != nil {
		return nil, err
	}
	decoded := new(T)
	return decoded, json.Unmarshal(encoded, decoded)
}
