package release

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// stateVersion is the format that this release writes. Every later release
// must go on reading it whole: see the stored examples in state_test.go.
const stateVersion = 1

// StoredState is what we keep on a release, because Flux's status does not hold it.
type StoredState struct {
	Retry Retry `json:"retry,omitzero"`
	// Lookups holds the HMAC of each also-watch entry as last delivered.
	Lookups map[string]string `json:"lookups,omitempty"`
	// ForcedAfter is the AttemptMark at our last force for a lookup. While the
	// release still has that mark, no Helm attempt has followed the force.
	// It stays until Helm has deployed an upgrade after it.
	ForcedAfter string `json:"forcedAfter,omitempty"`
	// Undeployed means that the newest revision has failed or been uninstalled since. A new install starts counting again.
	Undeployed bool `json:"undeployed,omitempty"`
	// ForcedWith stands for the values that the last of those forces has met. A force with others is no repeat.
	ForcedWith string `json:"forcedWith,omitempty"`
	// ForcedAgain stands for the values with which that force has had its one repeat.
	ForcedAgain string `json:"forcedAgain,omitempty"`
	// MissingSince is when an optional source was found deleted. Its grace counts from then.
	MissingSince time.Time `json:"missingSince,omitzero"`
	// Incident means that an error event has been forwarded, and not yet resolved.
	Incident bool `json:"incident,omitempty"`
	// Wait is a hold that the release alone does not show.
	Wait NotedWait `json:"wait,omitzero"`
	// Approval is the token that would approve the change that waits, for those who may not read its sources.
	Approval string `json:"approval,omitempty"`
	// Brings names all of that change which is not among the values: the chart, fields of the spec, and also-watch sources.
	Brings []string `json:"brings,omitempty"`
	// Crash is set while the release runs the Helm revision whose pods have failed their soak.
	Crash Crash `json:"crash,omitzero"`
	// SoakWait is set while the soak of its change waits for pods.
	SoakWait SoakWait `json:"soakWait,omitzero"`
	// Gated means that the gate is in force for the release, for those who may not read the policy.
	Gated bool `json:"gated,omitempty"`
	// Bypassed means that Flux has made an attempt without a pass, since our last trigger.
	Bypassed bool `json:"bypassed,omitempty"`
	// History is a staged release's change.History, sealed with the watcher's key.
	History string `json:"history,omitempty"`
	// Changes is what an earlier version has stored in place of that. It is migrated, and never written.
	Changes string `json:"changes,omitempty"`
}

// NotedWait is what a trigger waits for, in the watcher's words.
type NotedWait struct {
	Hold  string    `json:"hold"`
	For   string    `json:"for"`
	Until time.Time `json:"until,omitzero"`
	// Kind, Namespace and Name are those of the object that it waits on, if any.
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// Refused and Stuck are as in schedule.Wait.
	Refused bool `json:"refused,omitempty"`
	Stuck   bool `json:"stuck,omitempty"`
}

// Crash is what was wrong with the pods of one Helm revision.
type Crash struct {
	Revision int    `json:"revision"`
	Cause    string `json:"cause"`
	// Asked is the AskMark at that time.
	Asked string `json:"asked,omitempty"`
}

// SoakWait is why a soak's clock stands still, or why the soak cannot end.
type SoakWait struct {
	// Cause names the workload, as in "Deployment/web is scaled to zero". Remedy is what would end the wait, as in "scale it up", or "".
	Cause  string `json:"cause"`
	Remedy string `json:"remedy,omitempty"`
	// Stuck means that it is not expected to end by itself.
	Stuck bool `json:"stuck,omitempty"`
}

// String returns the cause and the remedy, or "" if there is no wait.
func (w SoakWait) String() string {
	if w.Remedy == "" {
		return w.Cause
	}
	return w.Cause + "; " + w.Remedy
}

// Retry counts our forces of one stalled attempt.
type Retry struct {
	Scope string    `json:"scope"` // see RetryScope
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

type versionedState struct {
	Version int `json:"version"`
	StoredState
}

var errCorruptState = errors.New("it is not JSON as values-watcher writes it")

// ParseState reads the state annotation. No annotation is an empty state.
func ParseState(annotation string) (StoredState, error) {
	if annotation == "" {
		return StoredState{}, nil
	}
	// The version is read by itself, since a later one may give any field another type.
	var format struct {
		Version int `json:"version"`
	}
	err := json.Unmarshal([]byte(annotation), &format)
	if err == nil && format.Version > stateVersion {
		return StoredState{}, fmt.Errorf("it has format version %d, from a later values-watcher", format.Version)
	}
	var stored versionedState
	err = json.Unmarshal([]byte(annotation), &stored)
	if err != nil || stored.Version != stateVersion || stored.Retry.Count < 0 {
		return StoredState{}, errCorruptState
	}
	stored.Retry.Last = stored.Retry.Last.UTC()
	if year := stored.Retry.Last.Year(); year < 0 || year > 9999 {
		return StoredState{}, errCorruptState
	}
	return stored.StoredState, nil
}

// StateProblem describes the error of ParseState on the release's annotation, or returns "" if there is none to report.
func (r *Release) StateProblem(err error) string {
	if err == nil || r.State == stateNotKept { // Policy.Problems tells of that
		return ""
	}
	return fmt.Sprintf("cannot read the annotation %s: %v. It is left as it is; until you remove it there are "+
		"no retries, and a restart forgets what also-watch and a rollout have seen", StateAnnotation, err)
}

// Encode returns the annotation, or "" if there is nothing to keep.
func (s StoredState) Encode() string {
	if !s.hasContent() {
		return ""
	}
	encoded, _ := json.Marshal(versionedState{stateVersion, s}) // only a year past 9999 can fail
	return string(encoded)
}

// hasContent reports whether there is something to keep. Each field that it leaves out only says more about another.
func (s StoredState) hasContent() bool {
	delivers := len(s.Lookups) > 0 || s.Retry != (Retry{}) || s.Incident
	waits := !s.MissingSince.IsZero() || s.Wait != (NotedWait{}) || s.Approval != ""
	soaks := s.SoakWait != (SoakWait{}) || s.Crash != (Crash{})
	hasHistory := s.History != "" || s.Changes != ""
	staged := s.Gated || hasHistory || soaks
	return delivers || waits || staged
}

// RetryScope names the attempt that retries are counted for: one generation,
// chart revision and config digest. It is keyed so as not to be a plain hash of the values.
func (r *Release) RetryScope() string {
	return r.Keyed(fmt.Sprintf("%d\x00%s\x00%s", r.Generation, r.Status.AttemptedChart, r.Status.AttemptedDigest))
}

// AskMark changes whenever Flux is asked for another Helm revision: by a new spec, chart or values, or by a force.
// A revision that comes under the same mark is Flux's answer to a rollback or an uninstall by hand.
// It is "" until Flux has answered a force.
func (r *Release) AskMark() string {
	if force, _ := r.Attached(); force {
		return ""
	}
	return r.Keyed(r.RetryScope() + r.Status.ChartRevision + r.Tokens.Force)
}

// Keyed returns a short hash that is keyed with the release's UID.
func (r *Release) Keyed(text string) string {
	mac := hmac.New(sha256.New, []byte(r.UID))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

// Retried returns how often we have retried the release's present attempt.
func (s StoredState) Retried(r *Release) int {
	if s.Retry.Count == 0 || s.Retry.Scope != r.RetryScope() {
		return 0
	}
	return s.Retry.Count
}
