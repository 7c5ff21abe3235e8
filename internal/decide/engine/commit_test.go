package engine_test

import (
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

// fromGit starts a story in which config has applied web's source, and apps the release.
func fromGit(t *testing.T, values string) *story {
	s := newStory(t)
	s.Commit("web", values, false)
	s.ApplyApps()
	s.Create("web", sim.AppliedBy(sim.Apps))
	s.Run(moment)
	s.start()
	return s
}

func (s *story) editApps(edit func(*gitops.Resource)) {
	s.GitObject(gitops.KindKustomization, sim.Apps, edit)
}

func condition(conditionType, status, reason, message string) func(*gitops.Resource) {
	return func(o *gitops.Resource) {
		o.Status.LastHandledReconcileAt = o.Metadata.Annotations[release.RequestedAt]
		o.Status.Conditions = []release.WrittenCondition{{Type: conditionType, Status: status, Reason: reason, Message: message}}
	}
}

var failedHealthCheck = condition("Ready", "False", "HealthCheckFailed", "")

func TestNewValuesWaitForTheChartOfTheirCommit(t *testing.T) {
	for name, restart := range map[string]bool{"running": false, "restarted": true} {
		t.Run(name, func(t *testing.T) {
			s := fromGit(t, good)
			s.Commit("web", better, true)
			if s.Run(moment); restart {
				s.Start()
			}
			s.Run(15 * time.Second)
			s.wantEvent("Held", "the commit 0000002 to reach the Kustomization apps/apps")
			s.ApplyApps()
			s.Run(time.Hour)

			s.wantTriggers()
			s.wantWebReady()
			expect(s, "attempts", s.Attempts("web"), 2)
		})
	}
}

func TestWaitForACommitEndsWhenItHasArrivedOrCannot(t *testing.T) {
	for name, end := range map[string]func(*story){
		"applied": func(s *story) { s.ApplyApps() },
		"a later one is applied, and a third begun": func(s *story) {
			s.Commit("other", "a: 1", false)
			s.editApps(func(o *gitops.Resource) { o.Status.LastAttemptedRevision = s.Revision() })
			applied := s.Revision()
			s.Commit("other", "a: 2", false)
			s.editApps(func(o *gitops.Resource) { o.Status.LastAppliedRevision = applied })
		},
		"its health checks are running": func(s *story) {
			s.editApps(func(o *gitops.Resource) { o.Status.LastAttemptedRevision = s.Revision() })
			s.editApps(condition("Reconciling", "True", "Progressing", "Running health checks for revision"))
		},
		"its health checks have failed": func(s *story) {
			s.editApps(func(o *gitops.Resource) { o.Status.LastAttemptedRevision = s.Revision() })
			s.editApps(failedHealthCheck)
		},
		"suspended":          func(s *story) { s.editApps(func(o *gitops.Resource) { o.Spec.Suspend = true }) },
		"another repository": func(s *story) { s.editApps(func(o *gitops.Resource) { o.Spec.SourceRef.Name = "other" }) },
		"edited by hand":     func(s *story) { s.Writer = "kubectl-edit"; s.Put("web", best) },
	} {
		t.Run(name, func(t *testing.T) {
			s := fromGit(t, good)
			s.Commit("web", better, false)
			s.Run(moment)
			expect(s, "hold", s.Holds["web"], schedule.Revision)
			end(s)
			s.Run(moment)

			s.wantTriggers("web request changed")
		})
	}
}

func TestCommitThatHasArrivedIsNotWaitedFor(t *testing.T) {
	s := fromGit(t, good)
	at := s.Elapsed()
	s.Commit("web", better, false)
	s.ApplyApps()
	s.Run(moment)

	s.wantTriggerAt(0, at+2*time.Second)
}

func TestWaitForACommitIsBoundedAndSaysSo(t *testing.T) {
	s := fromGit(t, good)
	at := s.Elapsed()
	s.Commit("web", better, false)
	s.Run(time.Hour)

	s.wantTriggerAt(0, at+2*time.Second+5*time.Minute)
	s.wantEvent("ReconcileRequested", "gave up waiting for the commit 0000002")
}

func TestRevisionWaitOfZeroWaitsForNoCommit(t *testing.T) {
	s := fromGit(t, good)
	s.Settings.RevisionWait = 0
	s.start()
	s.Commit("web", better, false)
	s.Run(moment)

	s.wantTriggers("web request changed")
}

func TestRecoveryWakesAKustomizationThatFailedOnItsHealthCheckOnce(t *testing.T) {
	for name, c := range map[string]struct {
		flag   bool
		writer string
		parent func(*gitops.Resource)
		wakes  int
	}{
		"failed":                   {true, "", failedHealthCheck, 1},
		"without the flag":         {false, "", failedHealthCheck, 0},
		"failed on something else": {true, "", condition("Ready", "False", "BuildFailed", ""), 0},
		"Ready":                    {true, "", condition("Ready", "True", "", ""), 0},
		"still checking":           {true, "", condition("Ready", "Unknown", "Progressing", ""), 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := fromGit(t, failing)
			s.Settings.WakeKustomizations = c.flag
			s.start()
			s.Commit("web", good, false)
			s.ApplyApps()
			s.editApps(c.parent)
			s.Run(moment)
			for range 3 { // it goes on failing, on another release
				s.editApps(failedHealthCheck)
				s.Run(time.Minute)
			}

			s.wantWebReady()
			expect(s, "wakes", s.Wakes, c.wakes)
		})
	}
}

func TestFixByHandDoesNotWakeTheKustomizationThatWouldUndoIt(t *testing.T) {
	s := fromGit(t, failing)
	s.Settings.WakeKustomizations = true
	s.Change("web", sim.AppliedBy(sim.Config))
	s.GitObject(gitops.KindKustomization, sim.Config, failedHealthCheck)
	s.start()
	s.Writer = "kubectl-edit"
	s.edit("web", good)

	s.wantWebReady()
	expect(s, "wakes", s.Wakes, 0)
}
