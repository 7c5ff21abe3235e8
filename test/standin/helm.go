package standin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	install = "install"
	upgrade = "upgrade"

	deployed    = "deployed"
	superseded  = "superseded"
	failed      = "failed"
	uninstalled = "uninstalled"

	maxHistory = 5
)

var (
	errTemplate = errors.New("execution error in the template: breakTemplate is set")
	titles      = map[string]string{install: "Install", upgrade: "Upgrade"}
)

// choose picks the Helm action that the newest revision calls for.
func (r *Reconcile) choose(force bool) step {
	s := &r.hr.Status
	action := upgrade
	switch {
	case len(s.History) == 0 || s.History[0].Status == uninstalled:
		action = install
	case s.History[0].Status == failed:
		if !force && r.failures(s.LastAttemptedReleaseAction) > 0 {
			return r.remediate()
		}
		return r.start(upgrade)
	case !force && s.History[0].ConfigDigest == r.values.Digest && s.History[0].ChartVersion == s.LastAttemptedRevision:
		return r.inSync()
	}
	if r.exhausted(action) && !force {
		return r.stall("RetriesExceeded")
	}
	return r.start(action)
}

func (r *Reconcile) inSync() step {
	s := &r.hr.Status
	// Before 1.5 only a rollback is cleared here, not the failure of a template.
	if s.condition(remediated).Type != "" || !r.options.Old && s.condition(released).Status == metav1.ConditionFalse {
		s.remove(remediated)
		r.mark(released, metav1.ConditionTrue, "UpgradeSucceeded", "Helm upgrade succeeded (stand-in)")
	}
	s.remove(meta.ReconcilingCondition)
	r.summarize()
	return r.finish(Result{After: r.hr.Spec.Interval.Duration})
}

func (r *Reconcile) start(action string) step {
	message := fmt.Sprintf("Running '%s' action", action)
	r.markReconciling(meta.ProgressingReason, message)
	r.mark(meta.ReadyCondition, metav1.ConditionUnknown, meta.ProgressingReason, message)
	return r.publish(func(ctx context.Context) step { return r.release(ctx, action) })
}

// release installs or upgrades.
func (r *Reconcile) release(ctx context.Context, action string) step {
	s := &r.hr.Status
	r.Attempted, s.LastAttemptedReleaseAction = true, action
	s.remove(remediated)
	if action == install {
		s.History = nil
	}
	if broken, _ := r.values.Merged["breakTemplate"].(bool); broken {
		r.fail(action, errTemplate) // no revision is stored, so no retry is used up
		return r.leave(Result{BackOff: true})
	}
	if err := r.world.Apply(ctx, r.values); err != nil {
		r.store(failed, r.values.Digest, s.LastAttemptedRevision)
		r.fail(action, err)
		if action == install {
			s.InstallFailures++
		} else {
			s.UpgradeFailures++
		}
	} else {
		r.store(deployed, r.values.Digest, s.LastAttemptedRevision)
		r.mark(released, metav1.ConditionTrue, titles[action]+"Succeeded", "Helm "+action+" succeeded (stand-in)")
		r.summarize()
	}
	return r.publish(func(context.Context) step { return r.choose(false) })
}

func (r *Reconcile) fail(action string, err error) {
	r.hr.Status.Failures++
	r.mark(released, metav1.ConditionFalse, titles[action]+"Failed", fmt.Sprintf("Helm %s failed (stand-in): %v", action, err))
	r.summarize()
}

func (r *Reconcile) remediate() step {
	s := &r.hr.Status
	action := s.LastAttemptedReleaseAction
	policy := r.remediation(action)
	last := action == upgrade && policy.Retries > 0
	if policy.RemediateLastFailure != nil {
		last = *policy.RemediateLastFailure
	}
	rollBack := action == upgrade && policy.Strategy != "uninstall"
	target := slices.IndexFunc(s.History, func(h Revision) bool { return h.Status == deployed })
	switch {
	case r.exhausted(action) && !last:
		return r.stall("RetriesExceeded")
	case rollBack && target < 0:
		return r.stall("MissingRollbackTarget")
	}
	r.markReconciling(meta.ProgressingReason, "Running remediation")
	return r.publish(func(ctx context.Context) step {
		if rollBack { // the failed upgrade has left the chart's one object as it was
			r.store(deployed, s.History[target].ConfigDigest, s.History[target].ChartVersion)
			r.mark(remediated, metav1.ConditionTrue, "RollbackSucceeded", "Helm rollback succeeded (stand-in)")
			r.summarize()
		} else {
			r.world.Uninstall(ctx)
			s.History[0].Status = uninstalled
			r.mark(remediated, metav1.ConditionTrue, "UninstallSucceeded", "Helm uninstall succeeded (stand-in)")
		}
		reinstall := action == upgrade && !rollBack && !r.options.Old
		if r.exhausted(action) && !reinstall {
			return r.stall("RetriesExceeded")
		}
		r.markReconciling(meta.ProgressingWithRetryReason, s.condition(meta.ReadyCondition).Message)
		return r.leave(Result{BackOff: true})
	})
}

// stall ends the reconcile with no requeue, whatever the interval.
func (r *Reconcile) stall(reason string) step {
	action := r.hr.Status.LastAttemptedReleaseAction
	r.hr.Status.remove(meta.ReconcilingCondition)
	r.mark(meta.StalledCondition, metav1.ConditionTrue, reason, fmt.Sprintf("Failed to %s after %d attempt(s)", action, r.failures(action)))
	return r.finish(Result{})
}

func (r *Reconcile) remediation(action string) Remediation {
	if action == install {
		return r.hr.Spec.Install.Remediation
	}
	return r.hr.Spec.Upgrade.Remediation
}

func (r *Reconcile) failures(action string) int64 {
	if action == install {
		return r.hr.Status.InstallFailures
	}
	return r.hr.Status.UpgradeFailures
}

func (r *Reconcile) exhausted(action string) bool {
	retries := r.remediation(action).Retries
	return retries >= 0 && r.failures(action) > retries
}

// store adds a revision. The history is cut short, but keeps the deployed one.
func (r *Reconcile) store(status, configDigest, chartVersion string) {
	s, now := &r.hr.Status, metav1.NewTime(r.world.Now())
	history := []Revision{{
		Version: 1, Status: status, ConfigDigest: configDigest, ChartVersion: chartVersion, ChartName: "stand-in",
		Name: r.hr.Name, Namespace: r.hr.Namespace, Digest: configDigest, FirstDeployed: now, LastDeployed: now,
	}}
	if len(s.History) > 0 {
		history[0].Version, history[0].FirstDeployed = s.History[0].Version+1, s.History[0].FirstDeployed
	}
	for _, old := range s.History {
		if old.Status == deployed && status == deployed {
			old.Status = superseded
		}
		if len(history) < maxHistory || old.Status == deployed {
			history = append(history, old)
		}
	}
	s.History = history
}
