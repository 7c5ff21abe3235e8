package standin

import (
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	released    = "Released"
	remediated  = "Remediated"
	testSuccess = "TestSuccess"
	drifted     = "Drifted"

	// maxMessage keeps a message that quotes the values within the CRD's limit.
	maxMessage = 1024
)

func (s *Status) condition(conditionType string) metav1.Condition {
	for _, c := range s.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return metav1.Condition{}
}

func (s *Status) remove(conditionType string) {
	s.Conditions = slices.DeleteFunc(s.Conditions, func(c metav1.Condition) bool { return c.Type == conditionType })
}

// set adds or replaces a condition. As in Flux, a new reason or message is a transition too.
func (s *Status) set(c metav1.Condition) {
	if old := s.condition(c.Type); old.Status == c.Status && old.Reason == c.Reason && old.Message == c.Message {
		c.LastTransitionTime = old.LastTransitionTime
	}
	s.remove(c.Type)
	s.Conditions = append(s.Conditions, c)
	slices.SortFunc(s.Conditions, func(a, b metav1.Condition) int { return strings.Compare(a.Type, b.Type) })
}

func (r *Reconcile) now() metav1.Time { return metav1.NewTime(r.world.Now().Truncate(time.Second)) }

func (r *Reconcile) mark(conditionType string, status metav1.ConditionStatus, reason, message string) {
	r.hr.Status.set(metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message[:min(len(message), maxMessage)],
		ObservedGeneration: r.hr.Generation, LastTransitionTime: r.now(),
	})
}

func (r *Reconcile) markReconciling(reason, message string) {
	r.hr.Status.remove(meta.StalledCondition)
	r.mark(meta.ReconcilingCondition, metav1.ConditionTrue, reason, message)
}

// passed clears the Ready reason of a prerequisite that is now met. Nothing
// restores Ready if the release then turns out to be Stalled.
func (r *Reconcile) passed(reason string) {
	if r.hr.Status.condition(meta.ReadyCondition).Reason == reason {
		r.mark(meta.ReadyCondition, metav1.ConditionUnknown, meta.ProgressingReason, "reconciliation in progress")
	}
}

// summarize makes Ready say how the last Helm action ended. It notes the post-renderers as observed
// even if they have just failed, so the next reconcile finds nothing to do for them.
func (r *Reconcile) summarize() {
	s, tests := &r.hr.Status, r.hr.Spec.Test
	if !tests.Enable {
		s.remove(testSuccess)
	}
	var last metav1.Condition
	for _, conditionType := range []string{remediated, testSuccess, released} {
		ignored := conditionType == testSuccess && tests.IgnoreFailures
		if c := s.condition(conditionType); !ignored && c.ObservedGeneration > last.ObservedGeneration {
			last = c
		}
	}
	if last.Type == remediated {
		last.Status = metav1.ConditionFalse
	}
	if last.Type != "" {
		r.mark(meta.ReadyCondition, last.Status, last.Reason, last.Message)
	}
	s.ObservedPostRenderersDigest = r.hr.Spec.postRenderersDigest()
}
