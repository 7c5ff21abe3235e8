package engine_test

import (
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
	"github.com/values-watcher/values-watcher/test/standin"
)

const slow = "rollout: 30"

// rollingOut starts a story, under the gate that cancels, in which web is some seconds into an upgrade to these values.
func rollingOut(t *testing.T, values string, edits ...sim.Edit) *story {
	s := newStory(t)
	s.Flux.CancelOnRequest = true
	s.Put("remote", "one")
	s.deploy("web", good, append(edits, func(hr *standin.HelmRelease) { hr.Spec.KubeConfig.ConfigMapRef.Name = "remote" })...)
	s.start()
	s.edit("web", values)
	return s
}

func TestSecondEditWaitsForARolloutWhoseFailureWouldBeRemediated(t *testing.T) {
	for name, remediation := range map[string]sim.Edit{"uninstall": uninstalls, "rollback": sim.Remediate(1, "")} {
		t.Run(name, func(t *testing.T) {
			s := rollingOut(t, slow, remediation)
			s.Put("web", better)
			s.Run(10 * time.Second)
			expect(s, "hold", s.Holds["web"], schedule.Action)
			s.Run(time.Hour)

			s.wantTriggers("web request changed", "web request changed")
			expect(s, "seconds between them", (s.Triggers[1].At - s.Triggers[0].At).Truncate(time.Second), 30*time.Second)
			expect(s, "revision", s.Release("web").Status.Latest, release.Revision{Number: 3, Deployed: true})
			s.wantEvent("Held", "the running upgrade", "until 2026-01-01T00:01:")
			expect(s, "Held events", s.count("Held"), 1)
		})
	}
}

func TestRotatedKubeConfigWaitsForTheRollout(t *testing.T) {
	s := rollingOut(t, slow)
	s.edit("remote", "two")
	s.wantTriggers("web request changed")
	s.Run(time.Hour)

	s.wantTriggers("web request changed", "web request changed")
	s.wantWebReady()
	expect(s, "attempts", s.Attempts("web"), 2)
}

func TestFixCutsABadRolloutShort(t *testing.T) {
	for name, restart := range map[string]bool{"seen": false, "made while the watcher was down": true} {
		t.Run(name, func(t *testing.T) {
			s := rollingOut(t, neverReady)
			if s.Put("web", better); restart {
				s.Start()
			}
			s.Run(moment)

			s.wantWebReady()
			s.wantOutcomes(decide.OutcomeApplied)
		})
	}
}

func TestHoldForAnActionEndsWithItsTimeout(t *testing.T) {
	s := rollingOut(t, slow, uninstalls)
	s.Weather.ReleaseWatch = time.Hour // the action never seems to end
	s.Put("web", better)
	s.Run(sim.Timeout - moment)
	expect(s, "patches", s.Patches+s.PatchErrors, 1)
	s.Run(2 * moment)
	expect(s, "it has tried to patch", s.PatchErrors > 0, true)
}

func TestReleaseStalledByACancelledActionIsForcedOnce(t *testing.T) {
	s := rollingOut(t, slow)
	s.change("web", sim.Annotate(release.RequestedAt, "mine"))
	s.wantTriggers("web request changed", "web force escalated")
	s.change("web", sim.Annotate(release.RequestedAt, "mine again"))
	s.Run(time.Hour)

	s.wantTriggers("web request changed", "web force escalated")
	s.wantState("web", decide.StateStalled)
}

func TestCancelledActionIsNotForcedWhereTheClusterSaysNever(t *testing.T) {
	s := rollingOut(t, slow)
	s.Settings.Trigger = release.TriggerRequest
	s.start()
	s.change("web", sim.Annotate(release.RequestedAt, "mine"))
	s.Run(time.Hour)

	s.wantTriggers("web request changed")
}

func TestRecoveryIsAnnouncedAndNothingElseIs(t *testing.T) {
	s := newStory(t)
	s.deploy("web", failing)
	s.start()
	s.edit("web", good)
	s.edit("web", better)

	expect(s, "Recovered events", s.count("Recovered"), 1)
	for _, event := range s.Events {
		expect(s, event.Reason+" resolves", event.Resolves, event.Reason == "Recovered")
	}
}
