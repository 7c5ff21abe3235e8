package release

// The gate is the admission policy in deploy/base/gate.yaml. This file reads a release as that does, so the two must agree.

// The annotations that the watcher and its commands write.
const (
	StateAnnotation = prefix + "state"
	// HeldAnnotation closes a release's gate for as long as it stands.
	HeldAnnotation = prefix + "held"
	// PassAnnotation holds a Pass.
	PassAnnotation = prefix + "pass"
	// ApprovedAnnotation holds a token that stands for one change of one release, and after a space perhaps a note.
	ApprovedAnnotation = prefix + "approved"
	// GenerationAnnotation is only ever removed. A gate in dependsOn, left from an earlier version, holds each new spec while it stands.
	GenerationAnnotation = prefix + "generation"
)

// MaxApprovalNote is how many bytes of an approval's note are kept.
const MaxApprovalNote = 600

var ownAnnotations = []string{StateAnnotation, HeldAnnotation, PassAnnotation, ApprovedAnnotation, GenerationAnnotation}

// The values of HeldAnnotation.
const (
	// HeldQuietly keeps Flux from beginning a reconcile, so the status stays as it is.
	HeldQuietly = "true"
	// HeldForChart lets Flux say Reconciling, so that whatever waits for the new chart goes on waiting.
	HeldForChart = "chart"
	// HeldForBadSetting is HeldQuietly, also where the policy sees no setting because its key is misspelt.
	HeldForBadSetting = "bad-setting"
)

// The labels that helm-controller puts on each object of a release.
const (
	ParentNameLabel      = Group + "/name"
	ParentNamespaceLabel = Group + "/namespace"
)

// Staged reports whether the release's changes wait for a turn or a time, so that it should have a gate.
func (r *Release) Staged() bool {
	ns := r.Policy.Namespace
	hasCalendar := r.Policy.Calendar != nil || ns != nil && ns.Calendar != nil
	return r.Policy.Rollout != nil || hasCalendar
}

// Gate is what the reader of a release has found out about its gate.
type Gate struct {
	// Gated means that the policy is in force for the release.
	Gated bool
	// GateUnknown means that a command could not find that out. Scope is that of the gate, if a command has.
	GateUnknown bool
	Scope       *Scope
	// Artifact is the chart that Flux would take now. It is nil if that is not known, and without a gate.
	Artifact *Artifact
}

// GateExtent says how much of the release's changes its gate can hold: "whole", "sources" or "none".
func (r *Release) GateExtent() string {
	switch {
	case r.Gated && r.HasParentChart:
		return "sources"
	case r.Gated:
		return "whole"
	}
	return "none"
}

// CanHaveGate reports whether a policy that covers the release would hold its changes.
func (r *Release) CanHaveGate() bool { return r.Staged() && r.Version != V2beta1 }

// WithGate returns the release behind this gate.
func (r *Release) WithGate(gate Gate) *Release {
	if r.Gate == gate {
		return r
	}
	next := *r
	next.Gate = gate
	return &next
}

// NeedsPass reports whether the gate refuses any new attempt that has no pass. Flux begins none on a release that is being deleted.
func (r *Release) NeedsPass() bool {
	exempt := r.Deleting || r.Status.LastActionFailed || r.NeverAttempted()
	newSpecFromChart := r.HasParentChart && !r.AttemptedSpec()
	return r.Gated && !exempt && !newSpecFromChart
}

// HasPass reports whether a pass stands for the present generation and revision.
func (r *Release) HasPass() bool {
	p := r.Pass
	if p == nil || r.Held {
		return false
	}
	revisionsLeft := p.Revision - r.Status.Latest.Number
	forThisSpec := p.Generation == AnyGeneration || p.Generation == r.Generation
	return forThisSpec && (revisionsLeft == 0 || revisionsLeft == 1)
}

// SpecHeld reports whether the gate keeps the present spec from Flux.
func (r *Release) SpecHeld() bool { return r.NeedsPass() && !r.AttemptedSpec() && !r.HasPass() }

// GateClosed reports whether the gate refuses every attempt, and every answer to a request.
func (r *Release) GateClosed() bool { return r.NeedsPass() && r.Held || r.SpecHeld() }

// Restored reports whether the release is in Helm's storage and has lost its status, as after a restore from a backup.
// Flux then announces an upgrade, where it would announce an install for a new release.
func (r *Release) Restored() bool {
	return r.Gated && r.Status.AnnouncesUpgrade && r.Status.hasNoRecord()
}

// UpgradeRefused reports whether the status says that an upgrade runs, though the gate has refused its attempt.
// That is so when the values move on between a pass and Flux's read.
func (r *Release) UpgradeRefused() bool {
	s := &r.Status
	forceRuns := r.Unanswered() && r.Tokens.Force == r.Tokens.Requested && s.Handled.Force == r.Tokens.Force
	nothingToDeploy := s.Helm.HasAttempt && s.ObservedGeneration >= s.AttemptedGeneration
	onlyAnnounced := s.AnnouncesUpgrade && nothingToDeploy && !forceRuns
	return r.Restored() || onlyAnnounced && r.NeedsPass()
}

// testRefused reports whether the status says that a test runs, though its attempt is not recorded. When values go back to those of a
// rollback, Flux only has to test that revision. It clears the failure as it announces the test, and from then on needs a pass.
func (r *Release) testRefused() bool {
	s := &r.Status
	unrecorded := s.Helm.OfOtherAttempt || !r.AttemptedSpec()
	return s.Step == StepTest && s.Ready.FalseBecause(reasonRolledBack) && unrecorded
}

// waitsAtGate reports whether Flux has work that the gate keeps it from. Shown is the phase that the conditions show.
func (r *Release) waitsAtGate(shown Phase) bool {
	inAction := shown.AtWork() && r.Status.Step.IsAction() && !r.testRefused()
	hasWork := r.Status.Reconciling.True() || !r.AttemptedSpec()
	keptFromWork := r.GateClosed() && hasWork && !inAction
	return r.UpgradeRefused() || keptFromWork
}

// BypassedGate reports whether this version of a release shows an attempt that the gate should have refused,
// given the version just before. A Flux that respects the gate records an attempt before any revision of it.
func (r *Release) BypassedGate(before *Release) bool {
	was, is := &before.Status, &r.Status
	newValues := differsInSameAlgorithm(was.AttemptedDigest, is.AttemptedDigest)
	newAttempt := newValues || was.ChartRevision != is.ChartRevision || was.AttemptedGeneration != is.AttemptedGeneration
	installs := was.Latest.Number == 0 && !before.Restored() || was.Step == StepInstall
	if !before.Gated || !newAttempt || installs {
		return false
	}
	passed := before.HasPass() && before.Pass.AdmitsChart(is.ChartRevision) && before.Pass.AdmitsDigest(is.AttemptedDigest)
	recordedLate := is.Latest.Number > was.Latest.Number && was.Latest.Number > 0
	return !passed && (before.NeedsPass() || recordedLate)
}

func (o *HelmRelease) readGate(r *Release) {
	annotations := o.Metadata.Annotations
	for _, key := range []string{HeldAnnotation, PassAnnotation, ApprovedAnnotation, GenerationAnnotation} {
		if value, set := annotations[key]; set {
			r.setAnnotation(key, &value)
		}
	}
	_, r.HasParentChart = o.Metadata.Labels[ParentNameLabel]
	r.Gate = o.Gate
}
