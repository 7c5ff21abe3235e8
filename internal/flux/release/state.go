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

// State is what we keep on a release, because Flux's status does not hold it.
type State struct {
	Retry Retry `json:"retry,omitzero"`
	// Lookups holds the HMAC of each also-watch entry as last delivered.
	Lookups map[string]string `json:"lookups,omitempty"`
	// ForcedAfter is the AttemptMark at our last force for a lookup. While the
	// release still has that mark, no Helm attempt has followed the force.
	ForcedAfter string `json:"forcedAfter,omitempty"`
}

// Retry counts our forces of one stalled attempt.
type Retry struct {
	Scope string    `json:"scope"` // see RetryScope
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

type versionedState struct {
	Version int `json:"version"`
	State
}

var errCorruptState = errors.New("it is not JSON as values-watcher writes it")

// ParseState reads the state annotation. No annotation is an empty state.
func ParseState(annotation string) (State, error) {
	if annotation == "" {
		return State{}, nil
	}
	// The version is read by itself, since a later one may give any field another type.
	var format struct {
		Version int `json:"version"`
	}
	if json.Unmarshal([]byte(annotation), &format) == nil && format.Version > stateVersion {
		return State{}, fmt.Errorf("it has format version %d, from a later values-watcher", format.Version)
	}
	var stored versionedState
	err := json.Unmarshal([]byte(annotation), &stored)
	if err != nil || stored.Version != stateVersion || stored.Retry.Count < 0 {
		return State{}, errCorruptState
	}
	stored.Retry.Last = stored.Retry.Last.UTC()
	if year := stored.Retry.Last.Year(); year < 0 || year > 9999 {
		return State{}, errCorruptState
	}
	return stored.State, nil
}

// StateProblem describes an error of ParseState and what follows from it.
func StateProblem(err error) string {
	return fmt.Sprintf("cannot read the annotation %s: %v. It is left as it is; until you remove it there are "+
		"no retries, and also-watch misses changes made while the watcher is down", StateAnnotation, err)
}

// Encode returns the annotation, or "" if there is nothing to keep.
func (s State) Encode() string {
	if s.Retry == (Retry{}) && len(s.Lookups) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(versionedState{stateVersion, s}) // only a year past 9999 can fail
	return string(encoded)
}

// RetryScope names the attempt that retries are counted for: one generation,
// chart revision and config digest. It is keyed so as not to be a plain hash of the values.
func (r *Release) RetryScope() string {
	mac := hmac.New(sha256.New, []byte(r.UID))
	_, _ = fmt.Fprintf(mac, "%d\x00%s\x00%s", r.Generation, r.Status.AttemptedChart, r.Status.AttemptedDigest)
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

// Retried returns how often we have retried the release's present attempt.
func (s State) Retried(r *Release) int {
	if s.Retry.Count == 0 || s.Retry.Scope != r.RetryScope() {
		return 0
	}
	return s.Retry.Count
}
