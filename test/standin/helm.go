package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	install   = "install"
	upgrade   = "upgrade"
	rollback  = "rollback"
	uninstall = "uninstall"

	deployed    = "deployed"
	superseded  = "superseded"
	failed      = "failed"
	uninstalled = "uninstalled"

	maxHistory           = 5
	defaultRetryInterval = 5 * time.Minute
)

// Why an action can fail, besides the errors of World.Apply.
var (
	ErrCanceled = errors.New("context canceled")
	errTimeout  = errors.New("timeout waiting for the rollout")
	errTemplate = errors.New("execution error in the template: breakTemplate is set")
)

var titles = map[string]string{install: "Install", upgrade: "Upgrade"}

// choose picks the Helm action that the newest revision calls for.
func (r *Reconcile) choose(force bool) step {
	s := &r.hr.Status
	action := upgrade
	switch {
	case len(s.History) == 0 || s.History[0].Status == uninstalled:
		action = install
	case s.History[0].Status == failed && r.retriesOnFailure() && r.Attempted:
		return r.retryAfterInterval()
	case s.History[0].Status == failed:
		if !force && !r.retriesOnFailure() && r.failures(s.LastAttemptedReleaseAction) > 0 {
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

// announce says that an action is running, and returns the message.
func (r *Reconcile) announce(action string) string {
	message := fmt.Sprintf("Running '%s' action with timeout of %s", action, r.hr.Spec.timeoutOf(action))
	r.markReconciling(meta.ProgressingReason, message)
	return message
}

func (r *Reconcile) start(action string) step {
	r.mark(meta.ReadyCondition, metav1.ConditionUnknown, meta.ProgressingReason, r.announce(action))
	return r.publish(func(ctx context.Context) step { return r.release(ctx, action) })
}

// release installs or upgrades.
func (r *Reconcile) release(ctx context.Context, action string) step {
	s := &r.hr.Status
	r.Attempted, s.LastAttemptedReleaseAction = true, action
	if s.remove(remediated); !r.options.Old {
		s.LastAttemptedReleaseActionDuration = "1s"
	}
	if action == install {
		s.History = nil
	}
	if broken, _ := r.values.Merged["breakTemplate"].(bool); broken {
		if r.fail(action, errTemplate); r.retriesOnFailure() { // no revision is stored, so no retry is used up
			return r.retryAfterInterval()
		}
		return r.abort(Result{BackOff: true})
	}
	revision := Revision{ConfigDigest: r.values.Digest, ChartVersion: s.LastAttemptedRevision}
	if rollout := r.values.Merged["rollout"]; rollout != nil {
		revision.Rollout = fmt.Sprint(rollout)
	}
	done := func(err error) step { return r.released(action, revision, err) }
	if err := r.world.Apply(ctx, r.values); err != nil {
		return done(err)
	}
	return r.await(action, revision.Rollout, done)
}

// await waits for a rollout of so many seconds. One that is no number never ends.
func (r *Reconcile) await(action, rollout string, done func(error) step) step {
	began, timeout := r.world.Now(), r.hr.Spec.timeoutOf(action)
	takes, outcome := timeout, errTimeout
	if seconds, err := strconv.Atoi(cmp.Or(rollout, "0")); err == nil && time.Duration(seconds)*time.Second < timeout {
		takes, outcome = time.Duration(seconds)*time.Second, nil
	}
	var poll step
	poll = func(context.Context) step {
		if r.options.CancelOnRequest && r.world.Requeued() {
			return done(ErrCanceled)
		}
		if left := takes - r.world.Now().Sub(began); left > 0 {
			r.Sleep = left
			return poll
		}
		return done(outcome)
	}
	return poll
}

func (r *Reconcile) released(action string, revision Revision, err error) step {
	s := &r.hr.Status
	if err == nil {
		r.store(deployed, revision)
		r.mark(released, metav1.ConditionTrue, titles[action]+"Succeeded", "Helm "+action+" succeeded (stand-in)")
		if r.summarize(); r.retriesOnFailure() {
			s.Failures, s.InstallFailures, s.UpgradeFailures = 0, 0, 0
		}
	} else {
		r.store(failed, revision)
		if r.fail(action, err); action == install {
			s.InstallFailures++
		} else {
			s.UpgradeFailures++
		}
	}
	return r.publish(func(context.Context) step { return r.choose(false) })
}

func (r *Reconcile) fail(action string, err error) {
	r.Failure = err
	r.hr.Status.Failures++
	r.mark(released, metav1.ConditionFalse, titles[action]+"Failed", fmt.Sprintf("Helm %s failed (stand-in): %v", action, err))
	r.summarize()
}

// store adds a revision. The history is cut short, but keeps the deployed one.
func (r *Reconcile) store(status string, revision Revision) {
	s, now := &r.hr.Status, metav1.NewTime(r.world.Now())
	revision.Version, revision.Status, revision.ChartName, revision.Digest = 1, status, "stand-in", revision.ConfigDigest
	revision.Name, revision.Namespace, revision.FirstDeployed, revision.LastDeployed = r.hr.Name, r.hr.Namespace, now, now
	if len(s.History) > 0 {
		revision.Version, revision.FirstDeployed = s.History[0].Version+1, s.History[0].FirstDeployed
	}
	history := []Revision{revision}
	for _, old := range s.History {
		if old.Status == deployed && status == deployed {
			old.Status = superseded
		}
		if len(history) < maxHistory || old.Status == deployed {
			history = append(history, old)
		}
	}
	s.History = slices.Clip(history)
}
