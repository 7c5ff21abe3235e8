package standin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The delay after a failed reconcile doubles between these.
const (
	MinBackOff = 750 * time.Millisecond
	MaxBackOff = 15 * time.Minute
)

const (
	resetAnnotation          = "reconcile.fluxcd.io/resetAt"
	defaultRequeueDependency = 30 * time.Second
)

// World is all that one reconcile of one release touches.
type World interface {
	Now() time.Time
	Ready(ctx context.Context, dependency types.NamespacedName) bool
	Values(ctx context.Context) (Values, error)
	Download(ctx context.Context) (chartVersion string, err error)
	// Apply installs or upgrades the test chart, whose template has rendered.
	Apply(ctx context.Context, values Values) error
	Uninstall(ctx context.Context)
	// Requeued reports whether the release has been queued again since this reconcile began.
	Requeued() bool
	// WriteConditions writes the conditions of a status, and WriteRest the other fields.
	WriteConditions(ctx context.Context, status Status) error
	WriteRest(ctx context.Context, status Status) error
}

// Result is when to reconcile again if nothing else happens. Zero is never.
type Result struct {
	BackOff bool
	After   time.Duration
}

// Reconcile is one reconcile of one release. Like the real one, it works on
// the copy that it read at the start, whatever is written meanwhile.
type Reconcile struct {
	// Result is set once Step has returned false.
	Result Result
	// Forced and Attempted say that it has taken up a force, and run an install or an upgrade.
	Forced, Attempted bool
	// Failure is why that has failed.
	Failure error
	// Sleep is how long to wait before the next Step, unless the release is queued again sooner.
	Sleep time.Duration

	options Options
	world   World
	hr      HelmRelease
	written Status
	values  Values
	next    step
}

// step does one thing in the world and returns the next, or nil at the end.
type step func(context.Context) step

// NewReconcile starts a reconcile. Of the options, it ignores Selector, Workers and Download.
func NewReconcile(hr *HelmRelease, world World, options Options) *Reconcile {
	r := &Reconcile{options: options, world: world, hr: *hr, written: hr.Status}
	r.hr.Status = hr.Status.clone()
	r.next = r.begin
	return r
}

// Step takes the next step, and reports whether there is another.
func (r *Reconcile) Step(ctx context.Context) bool {
	r.Sleep = 0
	r.next = r.next(ctx)
	return r.next != nil
}

func (r *Reconcile) begin(context.Context) step {
	s := &r.hr.Status
	switch {
	case r.hr.DeletionTimestamp != nil, r.hr.Spec.Suspend && r.options.v2beta1():
		return nil
	case r.hr.Spec.Suspend:
		return r.finish(Result{})
	case r.options.v2beta1(): // its first write, as Helm starts, says that it has handled the request
		s.ObservedGeneration, s.LastHandledReconcileAt = r.hr.Generation, r.hr.Annotations[meta.ReconcileRequestAnnotation]
		return r.checkDependencies
	}
	r.markReconciling(meta.ProgressingReason, "Fulfilling prerequisites")
	return r.publish(r.checkDependencies)
}

func (r *Reconcile) checkDependencies(ctx context.Context) step {
	for _, ref := range r.hr.Spec.DependsOn {
		key := types.NamespacedName{Namespace: cmp.Or(ref.Namespace, r.hr.Namespace), Name: ref.Name}
		_, held := r.hr.Annotations["valueswatcher.dev/held"]
		if gate := ref.ReadyExpr != ""; gate && held || !gate && !r.world.Ready(ctx, key) {
			r.mark(meta.ReadyCondition, metav1.ConditionFalse, "DependencyNotReady", "dependency '"+key.String()+"' is not ready")
			return r.leave(Result{After: cmp.Or(r.options.RequeueDependency, defaultRequeueDependency)})
		}
	}
	r.passed("DependencyNotReady")
	return r.readValues
}

func (r *Reconcile) readValues(ctx context.Context) step {
	var err error
	if r.values, err = r.world.Values(ctx); err != nil {
		r.mark(meta.ReadyCondition, metav1.ConditionFalse, "ValuesError", err.Error())
		return r.leave(Result{BackOff: true})
	}
	r.passed("ValuesError")
	return r.download
}

func (r *Reconcile) download(ctx context.Context) step {
	chart, err := r.world.Download(ctx)
	if err != nil {
		r.mark(meta.ReadyCondition, metav1.ConditionFalse, "ArtifactFailed", "Could not load chart: "+err.Error())
		return r.leave(Result{BackOff: true})
	}
	r.passed("ArtifactFailed")

	s := &r.hr.Status
	reset := r.take(resetAnnotation, &s.LastHandledResetAt)
	if reset || s.LastAttemptedGeneration != r.hr.Generation || s.LastAttemptedRevision != chart ||
		s.LastAttemptedConfigDigest != r.values.Digest {
		s.Failures, s.InstallFailures, s.UpgradeFailures = 0, 0, 0
	}
	s.LastAttemptedGeneration, s.LastAttemptedRevision, s.LastAttemptedConfigDigest = r.hr.Generation, chart, r.values.Digest
	r.Forced = r.take(meta.ForceRequestAnnotation, &s.LastHandledForceAt)
	return r.choose(r.Forced)
}

// take reports whether a force or a reset is to be acted on. Its token counts
// as handled either way, so one whose request has been handled is swallowed.
func (r *Reconcile) take(annotation string, lastHandled *string) bool {
	token, set := r.hr.Annotations[annotation]
	if !set || r.options.v2beta1() {
		return false
	}
	fresh := token != *lastHandled && token != r.hr.Status.LastHandledReconcileAt
	*lastHandled = token
	return fresh && token == r.hr.Annotations[meta.ReconcileRequestAnnotation]
}

// finish ends a reconcile that has done all there is to do for this generation.
func (r *Reconcile) finish(result Result) step {
	r.hr.Status.ObservedGeneration = r.hr.Generation
	return r.leave(result)
}

// leave ends a reconcile. However early that is, its request has been handled.
func (r *Reconcile) leave(result Result) step {
	r.Result = result
	if token, set := r.hr.Annotations[meta.ReconcileRequestAnnotation]; set {
		r.hr.Status.LastHandledReconcileAt = token
	}
	return r.publish(nil)
}

// publish writes what has changed of the status, conditions first, and then goes on to next.
func (r *Reconcile) publish(next step) step {
	status, old := r.hr.Status.clone(), r.written
	r.written = status
	write := func(to func(context.Context, Status) error, then step) step {
		return func(ctx context.Context) step {
			if to(ctx, status) != nil {
				r.Result = Result{BackOff: true}
				return nil
			}
			return then
		}
	}
	if status.Progress != old.Progress || !slices.Equal(status.History, old.History) {
		next = write(r.world.WriteRest, next)
	}
	if !slices.Equal(status.Conditions, old.Conditions) {
		next = write(r.world.WriteConditions, next)
	}
	return next
}
