package standin

import (
	"cmp"
	"context"
	"fmt"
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
	defaultChartName         = "stand-in"
)

// World is all that one reconcile of one release touches. It may also be Charts and Storage.
type World interface {
	Now() time.Time
	// Dependency returns a release as it is now, or nil. Before each write it is asked for the reconcile's own.
	Dependency(ctx context.Context, key types.NamespacedName) *HelmRelease
	Values(ctx context.Context) (Values, error)
	Download(ctx context.Context) (chartVersion string, err error)
	// ReadStorage fails if Helm's storage cannot be read, as when the release's service account has lost its rights.
	ReadStorage(ctx context.Context) error
	// Apply installs or upgrades the test chart as this revision. After ErrTemplate it has changed nothing.
	Apply(ctx context.Context, revision int, values Values) error
	// RollBack brings back the objects of an earlier revision, as a new one.
	RollBack(ctx context.Context, revision, earlier int)
	// Drifted reports whether the objects differ from those of a revision, and CorrectDrift makes them the same.
	Drifted(ctx context.Context, revision int) bool
	CorrectDrift(ctx context.Context, revision int)
	Uninstall(ctx context.Context)
	// Requeued reports whether the release has been queued again since this reconcile began.
	Requeued() bool
	// WriteConditions writes the conditions of a status, and WriteRest the other fields. Either may be refused.
	WriteConditions(ctx context.Context, status Status) error
	WriteRest(ctx context.Context, status Status) error
}

// Result is when to reconcile again if nothing else happens. Zero is never.
type Result struct {
	BackOff bool
	After   time.Duration
	// Exact means that helm-controller adds no jitter to After. It does to its intervals, by 5 % either way.
	Exact bool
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
	// written is the status as it was read, or as the last patch that succeeded has left it.
	written Status
	values  Values
	// corrected means that it has corrected drift, which it does only once.
	corrected bool
	stalled   bool
	next      step
}

// step does one thing in the world and returns the next, or nil at the end.
type step func(context.Context) step

// NewReconcile starts a reconcile. Of the options, it ignores Selector and Workers.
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

func (r *Reconcile) begin(ctx context.Context) step {
	s := &r.hr.Status
	switch {
	case r.hr.DeletionTimestamp != nil, r.hr.Spec.Suspend && r.options.v2beta1():
		return nil
	case r.hr.Spec.Suspend:
		return r.finish(Result{})
	case r.applyChart(ctx) != nil:
		return r.leave(Result{BackOff: true})
	case r.options.v2beta1(): // its first write, as Helm starts, says that it has handled the request
		s.ObservedGeneration, s.LastHandledReconcileAt = r.hr.Generation, r.hr.Annotations[meta.ReconcileRequestAnnotation]
		return r.checkDependencies
	}
	r.markReconciling(meta.ProgressingReason, "Fulfilling prerequisites")
	return r.patch(r.checkDependencies, func() step { return r.leave(Result{BackOff: true}) })
}

func (r *Reconcile) checkDependencies(ctx context.Context) step {
	for _, ref := range r.hr.Spec.DependsOn {
		key := types.NamespacedName{Namespace: cmp.Or(ref.Namespace, r.hr.Namespace), Name: ref.Name}
		if why := unmet(r.world.Dependency(ctx, key)); why != "" {
			r.mark(meta.ReadyCondition, metav1.ConditionFalse, "DependencyNotReady", fmt.Sprintf(why, key))
			return r.leave(Result{After: cmp.Or(r.options.RequeueDependency, defaultRequeueDependency), Exact: true})
		}
	}
	r.passed("DependencyNotReady")
	return r.findArtifact
}

// unmet says why an entry of dependsOn holds the release, as a format for the dependency's name.
func unmet(dependency *HelmRelease) string {
	switch {
	case dependency == nil:
		return "unable to get '%s' dependency: not found"
	case !dependency.Ready():
		return "dependency '%s' is not ready"
	}
	return ""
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
	if r.targetChanged() {
		return r.uninstallOldTarget
	}

	s := &r.hr.Status
	reset := r.take(resetAnnotation, &s.LastHandledResetAt)
	if reset || s.LastAttemptedGeneration != r.hr.Generation || s.LastAttemptedRevision != chart ||
		s.LastAttemptedConfigDigest != r.values.Digest {
		s.Failures, s.InstallFailures, s.UpgradeFailures = 0, 0, 0
	}
	s.LastAttemptedGeneration, s.LastAttemptedRevision, s.LastAttemptedConfigDigest = r.hr.Generation, chart, r.values.Digest
	_, s.LastAttemptedRevisionDigest = r.downloaded()
	// The values now show as attempted, though Helm may never get them.
	if err := r.world.ReadStorage(ctx); err != nil {
		r.mark(meta.ReadyCondition, metav1.ConditionFalse, "StateError", "Could not determine release state: "+err.Error())
		return r.abort(Result{BackOff: true})
	}
	r.Forced = r.take(meta.ForceRequestAnnotation, &s.LastHandledForceAt)
	return r.choose(ctx, r.Forced)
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

// leave ends a reconcile with a last patch. However early that is, and even after a refusal, it says that the request has been handled.
func (r *Reconcile) leave(result Result) step {
	r.Result = result
	if token, set := r.hr.Annotations[meta.ReconcileRequestAnnotation]; set {
		r.hr.Status.LastHandledReconcileAt = token
	}
	return r.patch(nil, func() step {
		// A release that this reconcile has stalled is not tried again, whatever else has gone wrong.
		if !r.stalled {
			r.Result = Result{BackOff: true}
		}
		return nil
	})
}
