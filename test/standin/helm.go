package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	install      = "install"
	upgrade      = "upgrade"
	rollback     = "rollback"
	uninstall    = "uninstall"
	test         = "test"
	correctDrift = "correct cluster drift"

	defaultRetryInterval = 5 * time.Minute
)

// Why an action can fail, besides the errors of World.Apply.
var (
	ErrCanceled = errors.New("context canceled")
	errTimeout  = errors.New("timeout waiting for the rollout")
	// ErrTemplate is a failure before Helm has stored a revision or changed an object.
	ErrTemplate = errors.New("execution error in the template")
)

var titles = map[string]string{install: "Install", upgrade: "Upgrade"}

// choose picks the Helm action that the newest revision calls for. A force counts for nothing where that is a test or a correction.
func (r *Reconcile) choose(ctx context.Context, force bool) step {
	s, spec := &r.hr.Status, &r.hr.Spec
	switch number, known := r.newest(); {
	case number == 0:
		return r.startUnlessExhausted(install, force)
	case !known:
		s.History = nil
		return r.start(upgrade)
	}
	latest := s.History[0]
	switch {
	case latest.Status == failed:
		return r.afterFailure(force)
	case r.outOfSync(latest):
		return r.startUnlessExhausted(upgrade, force)
	case spec.Test.Enable && latest.TestHooks == nil:
		r.forgetRemediation()
		r.announce(test)
		return r.publish(r.test)
	case spec.Test.Enable && latest.failedTest() && !r.ignoresTests():
		return r.afterFailure(force)
	case spec.detectsDrift() && r.world.Drifted(ctx, latest.Version):
		return r.drifted()
	}
	if r.truncateHistory(); force {
		return r.start(upgrade)
	}
	return r.inSync()
}

func (r *Reconcile) outOfSync(latest Revision) bool {
	s := &r.hr.Status
	newPostRenderers := s.ObservedGeneration != r.hr.Generation && s.ObservedPostRenderersDigest != r.hr.Spec.postRenderersDigest()
	return latest.ConfigDigest != r.values.Digest || latest.ChartVersion != s.LastAttemptedRevision || newPostRenderers
}

func (r *Reconcile) startUnlessExhausted(action string, force bool) step {
	if r.exhausted(action) && !force {
		return r.stall("RetriesExceeded")
	}
	return r.start(action)
}

func (r *Reconcile) afterFailure(force bool) step {
	switch {
	case r.retriesOnFailure():
		if r.truncateHistory(); r.Attempted {
			return r.retryAfterInterval()
		}
	case !force && r.failures(r.hr.Status.LastAttemptedReleaseAction) > 0:
		return r.remediate()
	}
	return r.start(upgrade)
}

// inSync ends Ready, even where the last action has failed: what runs has the values and the chart that are wanted.
func (r *Reconcile) inSync() step {
	s := &r.hr.Status
	r.forgetRemediation()
	// Before 1.5 only a rollback is cleared here, not the failure of a template.
	if c := s.condition(released); c.Status == metav1.ConditionFalse && !r.options.Old {
		r.markReleased(strings.ToLower(strings.TrimSuffix(c.Reason, "Failed")))
	}
	if r.hr.Spec.detectsDrift() && !r.options.Old {
		r.mark(drifted, metav1.ConditionFalse, "NoDriftDetected", "No drift detected against the cluster state")
	}
	return r.rest()
}

func (r *Reconcile) rest() step {
	r.hr.Status.remove(meta.ReconcilingCondition)
	r.summarize()
	return r.finish(Result{After: r.hr.Spec.Interval.Duration})
}

// forgetRemediation calls a rollback an upgrade that has succeeded, once the values that it brought back are wanted.
func (r *Reconcile) forgetRemediation() {
	s := &r.hr.Status
	if c := s.condition(remediated); c.Status == metav1.ConditionTrue {
		s.remove(remediated)
		r.markReleased(upgrade)
		apimeta.FindStatusCondition(s.Conditions, released).LastTransitionTime = c.LastTransitionTime
	}
}

func (r *Reconcile) markReleased(action string) {
	r.mark(released, metav1.ConditionTrue, titles[action]+"Succeeded", "Helm "+action+" succeeded for "+r.hr.Status.History[0].describe())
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
	s.remove(testSuccess)
	s.remove(remediated)
	began := r.world.Now()
	noteDuration := func() {
		if !r.options.Old {
			s.LastAttemptedReleaseActionDuration = r.world.Now().Sub(began).String()
		}
	}
	if action == install {
		s.History = nil
	}
	revision := r.newRevision(action, Revision{ConfigDigest: r.values.Digest, ChartVersion: s.LastAttemptedRevision})
	if rollout := r.values.Merged["rollout"]; rollout != nil {
		revision.Rollout = fmt.Sprint(rollout)
	}
	err := r.render()
	if err == nil {
		err = r.world.Apply(ctx, revision.Version, r.values)
	}
	noteDuration()
	done := func(err error) step {
		noteDuration()
		return r.released(action, revision, err)
	}
	switch {
	case err == nil:
		return r.await(action, revision.Rollout, done)
	case !errors.Is(err, ErrTemplate):
		return done(err)
	}
	if r.fail(action, err); r.retriesOnFailure() { // no revision is stored, so no retry is used up
		return r.retryAfterInterval()
	}
	return r.abort(Result{BackOff: true})
}

func (r *Reconcile) render() error {
	if broken, _ := r.values.Merged["breakTemplate"].(bool); broken {
		return fmt.Errorf("%w: breakTemplate is set", ErrTemplate)
	}
	return r.hr.Spec.postRender()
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
		if r.markReleased(action); r.hr.Spec.Test.Enable {
			r.mark(testSuccess, metav1.ConditionUnknown, "AwaitingTests", "Helm "+revision.describe()+" is awaiting tests")
		}
		if r.summarize(); r.retriesOnFailure() {
			s.Failures, s.InstallFailures, s.UpgradeFailures = 0, 0, 0
		}
	} else {
		r.store(failed, revision)
		r.fail(action, err)
		r.useUpRetry()
	}
	return r.publish(r.chooseAgain)
}

func (r *Reconcile) chooseAgain(ctx context.Context) step { return r.choose(ctx, false) }

func (r *Reconcile) fail(action string, err error) {
	r.Failure = err
	r.hr.Status.Failures++
	r.mark(released, metav1.ConditionFalse, titles[action]+"Failed", fmt.Sprintf("Helm %s failed (stand-in): %v", action, err))
	r.summarize()
}

func (r *Reconcile) useUpRetry() {
	if s := &r.hr.Status; s.LastAttemptedReleaseAction == install {
		s.InstallFailures++
	} else {
		s.UpgradeFailures++
	}
}
