package standin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// remediate follows a failed revision with a rollback, an uninstall or a stall.
func (r *Reconcile) remediate() step {
	s := &r.hr.Status
	action := s.LastAttemptedReleaseAction
	policy := r.hr.Spec.action(action).Remediation
	last := action == upgrade && policy.Retries > 0
	if policy.RemediateLastFailure != nil {
		last = *policy.RemediateLastFailure
	}
	if r.exhausted(action) && !last {
		return r.stall("RetriesExceeded")
	}
	r.truncateHistory()
	target := s.History.previous(r.ignoresTests())
	switch {
	case action == install || policy.Strategy == uninstall:
		r.announce(uninstall)
		return r.publish(r.uninstall)
	case target < 0:
		return r.stall("MissingRollbackTarget")
	}
	r.announce(rollback)
	return r.publish(func(ctx context.Context) step { return r.rollBack(ctx, s.History[target]) })
}

func (r *Reconcile) rollBack(ctx context.Context, target Revision) step {
	revision := r.newRevision(rollback, target)
	r.world.RollBack(ctx, revision.Version, target.Version)
	return r.await(rollback, target.Rollout, func(err error) step {
		if err == nil {
			r.store(deployed, revision)
			r.mark(remediated, metav1.ConditionTrue, "RollbackSucceeded", "Helm rollback to previous "+target.describe()+" succeeded")
		} else {
			r.store(failed, revision)
			r.hr.Status.Failures++
			r.mark(remediated, metav1.ConditionFalse, "RollbackFailed", "Helm rollback failed (stand-in): "+err.Error())
		}
		r.summarize()
		return r.remediated(false)
	})
}

func (r *Reconcile) uninstall(ctx context.Context) step {
	s := &r.hr.Status
	r.world.Uninstall(ctx)
	s.History[0].Status = uninstalled
	r.mark(remediated, metav1.ConditionTrue, "UninstallSucceeded", "Helm uninstall succeeded (stand-in)")
	return r.remediated(s.LastAttemptedReleaseAction == upgrade && !r.options.Old)
}

func (r *Reconcile) remediated(reinstall bool) step {
	s := &r.hr.Status
	if r.exhausted(s.LastAttemptedReleaseAction) && !reinstall {
		return r.stall("RetriesExceeded")
	}
	r.markReconciling(meta.ProgressingWithRetryReason, s.condition(meta.ReadyCondition).Message)
	return r.abort(Result{BackOff: true})
}

// stall ends the reconcile with no requeue, whatever the interval.
func (r *Reconcile) stall(reason string) step {
	action := r.hr.Status.LastAttemptedReleaseAction
	r.stalled = true
	r.hr.Status.remove(meta.ReconcilingCondition)
	r.mark(meta.StalledCondition, metav1.ConditionTrue, reason, fmt.Sprintf("Failed to %s after %d attempt(s)", action, r.failures(action)))
	return r.abort(Result{})
}

func (r *Reconcile) retriesOnFailure() bool {
	action := r.hr.Status.LastAttemptedReleaseAction
	return action != "" && r.hr.Spec.action(action).Strategy.Name == "RetryOnFailure"
}

func (r *Reconcile) retryAfterInterval() step {
	interval := cmp.Or(r.hr.Spec.action(r.hr.Status.LastAttemptedReleaseAction).Strategy.RetryInterval.Duration, defaultRetryInterval)
	r.markReconciling(meta.ProgressingWithRetryReason, "retrying after "+interval.String())
	return r.abort(Result{After: interval})
}

// abort ends a reconcile in which Helm has not brought the release to its values.
func (r *Reconcile) abort(result Result) step {
	switch {
	case r.options.CancelOnRequest && r.world.Requeued():
		r.mark(meta.ReadyCondition, metav1.ConditionFalse, "HealthCheckCanceled", "New reconciliation triggered")
		return r.leave(Result{BackOff: true})
	case result.BackOff:
		return r.leave(result)
	}
	return r.finish(result)
}

func (r *Reconcile) failures(action string) int64 {
	if action == install {
		return r.hr.Status.InstallFailures
	}
	return r.hr.Status.UpgradeFailures
}

func (r *Reconcile) exhausted(action string) bool {
	retries := r.hr.Spec.action(action).Remediation.Retries
	return retries >= 0 && r.failures(action) > retries
}
