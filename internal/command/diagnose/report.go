package diagnose

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/command/shell"
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Code names a kind of finding. Scripts depend on the codes.
type Code string

// The codes.
const (
	CRDTerminating      Code = "CRDTerminating"
	Deleting            Code = "Deleting"
	SuspendedStale      Code = "SuspendedStale"
	RequestNotHandled   Code = "RequestNotHandled"
	UninstallUnfinished Code = "UninstallUnfinished"
	ReleaseShared       Code = "ReleaseShared"
	ChartUnavailable    Code = "ChartUnavailable"
	MakerFailed         Code = "MakerFailed"
	SourceMissing       Code = "SourceMissing"
	ValuesInvalid       Code = "ValuesInvalid"
	DependencyNotReady  Code = "DependencyNotReady"
	SoakFailed          Code = "SoakFailed"
	SoakWaiting         Code = "SoakWaiting"
	WatcherDown         Code = "WatcherDown"
	Held                Code = "Held"
	ValuesNotApplied    Code = "ValuesNotApplied"
	StalledInProgress   Code = "StalledInProgress"
	RetriesExhausted    Code = "RetriesExhausted"
	StaleStatus         Code = "StaleStatus"
	Drifting            Code = "Drifting"
	NotReady            Code = "NotReady"
	UpgradeUndone       Code = "UpgradeUndone"
	ChangedByHand       Code = "ChangedByHand"
	CommitsBlocked      Code = "CommitsBlocked"
	VariablesNotApplied Code = "VariablesNotApplied"
	ValuesFilesStale    Code = "ValuesFilesStale"
	WorkloadMissing     Code = "WorkloadMissing"
	WorkloadUnhealthy   Code = "WorkloadUnhealthy"
	PodsOutdated        Code = "PodsOutdated"
	ValuesPreserved     Code = "ValuesPreserved"
	SourceMisplaced     Code = "SourceMisplaced"
	LiteralUnsupported  Code = "LiteralUnsupported"
	ValueCut            Code = "ValueCut"
	ValueOverridden     Code = "ValueOverridden"
	ValuesEncrypted     Code = "ValuesEncrypted"
	BadSetting          Code = "BadSetting"
	NoGate              Code = "NoGate"
	PartialGate         Code = "PartialGate"
	RolloutNotShared    Code = "RolloutNotShared"
	NotWatched          Code = "NotWatched"
)

// Codes lists every Code. Where one finding can cause another, the cause comes first.
func Codes() []Code {
	return []Code{
		CRDTerminating, Deleting, SuspendedStale, RequestNotHandled, UninstallUnfinished, ReleaseShared, ChartUnavailable,
		MakerFailed, SourceMissing, ValuesInvalid, DependencyNotReady, SoakFailed, SoakWaiting, WatcherDown, Held,
		ValuesNotApplied, StalledInProgress, RetriesExhausted, StaleStatus, Drifting, NotReady,
		UpgradeUndone, ChangedByHand, CommitsBlocked, VariablesNotApplied, ValuesFilesStale, WorkloadMissing, WorkloadUnhealthy, PodsOutdated,
		ValuesPreserved, SourceMisplaced, LiteralUnsupported, ValueCut, ValueOverridden, ValuesEncrypted, BadSetting,
		NoGate, PartialGate, RolloutNotShared, NotWatched,
	}
}

// ValuesState is how the values in the sources stand to those that Flux last attempted.
type ValuesState string

// The states of a release's values.
const (
	ValuesCurrent ValuesState = "current"
	ValuesPending ValuesState = "pending"
	ValuesMissing ValuesState = "missing"
	ValuesBroken  ValuesState = "invalid"
	ValuesUnknown ValuesState = "unknown"
)

// Report is all that is said about one release. Its JSON is a promised
// interface: every field is always there, and no list is null. Each string is
// one line of printable text.
type Report struct {
	Namespace string      `json:"namespace"`
	Name      string      `json:"name"`
	Watched   bool        `json:"watched"`
	Suspended bool        `json:"suspended"`
	Ready     string      `json:"ready"`
	Values    ValuesState `json:"values"`
	Stuck     bool        `json:"stuck"`
	// Findings has the main finding first.
	Findings []Finding `json:"findings"`
	// Links is empty for status, and for a release that is being deleted.
	Links      []Link        `json:"links"`
	Sources    []UsedKey     `json:"sources"`
	Watcher    assess.Intent `json:"watcher"`
	Rollout    RolloutReport `json:"rollout"`
	NotChecked []string      `json:"notChecked"`
}

// Finding is one thing that is wrong, or worth knowing.
type Finding struct {
	Code Code `json:"code"`
	// Stuck means that Flux is not going to get past this by itself.
	Stuck   bool   `json:"stuck"`
	Summary string `json:"summary"`
	Detail  string `json:"detail"`
	// FluxMessage is helm-controller's own account, redacted, where it may be shown.
	FluxMessage string `json:"fluxMessage"`
	// Commands can be pasted into a POSIX shell. None of them deletes anything.
	Commands []string `json:"commands"`
}

// UsedKey is one key that the release uses.
type UsedKey struct {
	Kind      string     `json:"kind"`
	Name      string     `json:"name"`
	Key       string     `json:"key"`
	UsedFor   string     `json:"usedFor"`
	Optional  bool       `json:"optional"`
	State     string     `json:"state"`
	Writer    string     `json:"writer"`
	WrittenAt *time.Time `json:"writtenAt"`
}

// RolloutReport is a release's place in a staged rollout. The group is "" if it has none.
type RolloutReport struct {
	Group string `json:"group"`
	Wave  int    `json:"wave"`
	// Gated means that it is behind the gate, and Held that the annotation which closes it stands.
	Gated bool `json:"gated"`
	Held  bool `json:"held"`
}

// WatchUnknown reports whether Watched is false only for want of a read of the Namespace.
func (r Report) WatchUnknown() bool {
	return r.Watcher.Rule == string(decide.RuleNotWatched) && r.Watcher.Action == assess.ActionUnknown
}

// printable is the last step of every finding, so that no check can forget it.
func (f Finding) printable() Finding {
	f.Summary, f.Detail, f.FluxMessage = text.Line(f.Summary), text.Line(f.Detail), text.Line(f.FluxMessage)
	f.Commands = shell.Runnable(f.Commands...)
	return f
}

// account is the finding in one line.
func (f Finding) account() string {
	if f.FluxMessage == "" {
		return f.Summary
	}
	return f.Summary + ": " + f.FluxMessage
}
