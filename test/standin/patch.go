package standin

import (
	"context"
	"errors"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file has how the status is written. An admission policy can refuse any write, so what each one holds matters, and their order.

// conflictTries is how often the conditions are sent to a release that others keep writing.
const conflictTries = 5

var errGone = errors.New("the release has gone")

// publish patches the status in the middle of a Helm action. If that fails, the reconcile ends.
func (r *Reconcile) publish(next step) step {
	return r.patch(next, func() step { return r.abort(Result{BackOff: true}) })
}

// patch sends how the status differs from the last one that was accepted in full: first the conditions, and then, whatever
// became of those, the other fields. So after a failure the next patch sends both differences again.
func (r *Reconcile) patch(next step, failed func() step) step {
	before, after := r.written, r.hr.Status.clone()
	var writes []func(context.Context, Status, Status) error
	if !sameConditions(before.Conditions, after.Conditions) {
		writes = append(writes, r.writeConditions)
	}
	if after.Progress != before.Progress || !slices.Equal(after.History, before.History) {
		writes = append(writes, r.writeRest)
	}
	if len(writes) == 0 {
		return next
	}
	var (
		err   error
		write step
	)
	write = func(ctx context.Context) step {
		err, writes = errors.Join(err, writes[0](ctx, before, after)), writes[1:]
		switch {
		case len(writes) > 0:
			return write
		case err != nil:
			return failed()
		}
		r.written = after
		return next
	}
	return write
}

func sameConditions(a, b []metav1.Condition) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(c metav1.Condition) bool { return !slices.Contains(b, c) })
}

func (r *Reconcile) latest(ctx context.Context) *HelmRelease {
	return r.world.Dependency(ctx, r.hr.key())
}

// writeConditions sets those that have changed on the release as it is now. They get its present generation, which this reconcile may never have read.
func (r *Reconcile) writeConditions(ctx context.Context, before, after Status) (err error) {
	for range conflictTries {
		latest := r.latest(ctx)
		if latest == nil {
			return errGone
		}
		status := latest.Status.clone()
		for _, c := range after.Conditions {
			if c == before.condition(c.Type) {
				continue
			}
			c.ObservedGeneration = latest.Generation
			if status.condition(c.Type).Type != "" {
				c.LastTransitionTime = r.now()
			}
			status.set(c)
		}
		for _, c := range before.Conditions {
			if after.condition(c.Type).Type == "" {
				status.remove(c.Type)
			}
		}
		err = r.world.WriteConditions(ctx, status)
		if !apierrors.IsConflict(err) {
			break
		}
	}
	return err
}

// writeRest sets the other fields that have changed.
func (r *Reconcile) writeRest(ctx context.Context, before, after Status) error {
	latest := r.latest(ctx)
	if latest == nil {
		return errGone
	}
	status := latest.Status.clone()
	if !slices.Equal(after.History, before.History) {
		status.History = after.History
	}
	from, to, sent := reflect.ValueOf(before.Progress), reflect.ValueOf(after.Progress), reflect.ValueOf(&status.Progress).Elem()
	for i := range sent.NumField() {
		if !to.Field(i).Equal(from.Field(i)) {
			sent.Field(i).Set(to.Field(i))
		}
	}
	return r.world.WriteRest(ctx, status)
}
