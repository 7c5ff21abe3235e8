package standin

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file has what a spec can add to an install or an upgrade: post-renderers, tests and the correction of drift.

// PostRenderer is an entry of spec.postRenderers. Its fields are in Flux's order, on which their digest depends.
type PostRenderer struct {
	Kustomize struct {
		Patches []Patch `json:"patches,omitempty"`
		Images  []struct {
			Name    string `json:"name"`
			NewName string `json:"newName,omitempty"`
			NewTag  string `json:"newTag,omitempty"`
			Digest  string `json:"digest,omitempty"`
		} `json:"images,omitempty"`
	} `json:"kustomize"`
}

// Patch is a patch of a post-renderer. The stand-in applies none, and fails on one that names the path /missing.
type Patch struct {
	Patch  string `json:"patch"`
	Target struct {
		Group   string `json:"group,omitempty"`
		Version string `json:"version,omitempty"`
		Kind    string `json:"kind,omitempty"`
		Name    string `json:"name,omitempty"`
	} `json:"target,omitzero"`
}

func (s *Spec) postRenderersDigest() string {
	if s.PostRenderers == nil {
		return ""
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(s.PostRenderers) // it holds only strings
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

func (s *Spec) postRender() error {
	for _, renderer := range s.PostRenderers {
		for _, patch := range renderer.Kustomize.Patches {
			if strings.Contains(patch.Patch, "/missing") {
				return fmt.Errorf("%w: a post-renderer patches a path that is missing", ErrTemplate)
			}
		}
	}
	return nil
}

// TestHook is how one of the chart's tests has ended.
type TestHook struct {
	Phase string `json:"phase"`
}

// The test chart has one test if the value failTest is set, and otherwise none.
var (
	failedHooks = &map[string]TestHook{"Not_A_Test": {Phase: "Failed"}}
	noHooks     = &map[string]TestHook{}
)

func (h Revision) failedTest() bool { return h.TestHooks != nil && len(*h.TestHooks) > 0 }

func (r *Reconcile) ignoresTests() bool {
	if action := r.hr.Spec.action(r.hr.Status.LastAttemptedReleaseAction); action != nil && action.Remediation.IgnoreTestFailures != nil {
		return *action.Remediation.IgnoreTestFailures
	}
	return r.hr.Spec.Test.IgnoreFailures
}

// test runs the chart's tests. A failure is counted even if it is ignored.
func (r *Reconcile) test(context.Context) step {
	s := &r.hr.Status
	latest := &s.History[0]
	if fails, _ := r.values.Merged["failTest"].(bool); fails {
		latest.TestHooks = failedHooks
		r.mark(testSuccess, metav1.ConditionFalse, "TestFailed", "Helm test failed for "+latest.describe()+": failTest is set")
		if s.Failures++; !r.ignoresTests() {
			r.useUpRetry()
		}
	} else {
		latest.TestHooks = noHooks
		r.mark(testSuccess, metav1.ConditionTrue, "TestSucceeded", "Helm test succeeded for "+latest.describe()+": no test hooks")
	}
	r.summarize()
	return r.publish(r.chooseAgain)
}

func (s *Spec) detectsDrift() bool {
	return s.DriftDetection.Mode == "enabled" || s.DriftDetection.Mode == "warn"
}

// drifted reports drift, and corrects it if the spec says so. That takes Ready through Unknown, and makes no revision.
func (r *Reconcile) drifted() step {
	latest := r.hr.Status.History[0]
	if !r.options.Old {
		r.mark(drifted, metav1.ConditionTrue, "DriftDetected", "Cluster state of "+latest.describe()+" has drifted from the desired state")
	}
	switch {
	case r.hr.Spec.DriftDetection.Mode == "warn":
		return r.rest()
	case r.corrected:
		return r.remediated(false)
	}
	r.corrected = true
	r.announce(correctDrift)
	return r.publish(func(ctx context.Context) step {
		r.mark(meta.ReadyCondition, metav1.ConditionUnknown, meta.ProgressingReason, "correcting cluster drift")
		r.world.CorrectDrift(ctx, latest.Version)
		return r.publish(r.chooseAgain)
	})
}
