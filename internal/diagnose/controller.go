package diagnose

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/text"
)

// generationUnseen reports whether helm-controller has written nothing about
// this generation. observedGeneration alone also lags while it waits or retries.
func (s *subject) generationUnseen() bool {
	status, generation := &s.obj.Status, s.rel.Generation
	return status.ObservedGeneration != generation && status.LastAttemptedGeneration != generation &&
		!slices.ContainsFunc(status.Conditions, func(c release.ObjectCondition) bool { return c.ObservedGeneration == generation })
}

// checkAnswering reports work that helm-controller has not taken up, or not finished.
func (s *subject) checkAnswering() {
	f := Finding{
		Code: RequestNotHandled, Commands: []string{s.controllerPods()},
		Detail: "If this lasts, helm-controller is down, busy with other releases, or watching only another shard or namespace.",
	}
	switch timeout := s.rel.ActionTimeout; {
	case s.rel.Phase() == release.Running || s.rel.Phase() == release.Preparing && s.rel.Status.Ready.Status == "Unknown":
		// A request has to wait for that.
		since := s.rel.Status.Reconciling.Since
		if !s.longerThan(since.Add(timeout), max(timeout, patience)) || since.IsZero() {
			return
		}
		f.Stuck, f.Summary = true, fmt.Sprintf("helm-controller has been at one action%s, long past its timeout", s.lasting(since))
		f.Detail = "It has probably stopped in the middle of it."
	case s.rel.Outstanding():
		since := s.requestedAt()
		f.Stuck, f.Summary = s.longerThan(since, patience), "helm-controller has not answered a request"+s.lasting(since)
	case s.generationUnseen():
		since := s.editedAt()
		f.Stuck = s.longerThan(since, patience)
		f.Summary = fmt.Sprintf("helm-controller has not seen generation %d%s", s.rel.Generation, s.lasting(since))
	default:
		return
	}
	if shard, ok := s.obj.Metadata.Labels[release.ShardLabel]; ok {
		f.Detail += fmt.Sprintf(" The release belongs to the shard %s: check that a helm-controller selects %s with that value.", text.Name(shard), release.ShardLabel)
	}
	s.add(f)
}

// requestedAt reads the time from the token, which may be any text. The flux
// command writes RFC 3339, and Flux's manual suggests seconds since 1970.
func (s *subject) requestedAt() time.Time {
	token := s.rel.Tokens.Requested
	at := release.ParseTime(token)
	if seconds, err := strconv.ParseInt(token, 10, 64); err == nil && len(token) == len("1700000000") {
		at = time.Unix(seconds, 0)
	}
	if at.IsZero() || at.After(s.cluster.Now) {
		return s.editedAt()
	}
	return at
}

// editedAt returns the time of the last write to anything but the status.
func (s *subject) editedAt() time.Time {
	last := release.ParseTime(s.obj.Metadata.CreationTimestamp)
	for _, write := range s.obj.Metadata.ManagedFields {
		if at := release.ParseTime(write.Time); write.Subresource == "" && at.After(last) {
			last = at
		}
	}
	return last
}

func (s *subject) checkSuspended() {
	if s.rel.Status.ObservedGeneration == s.rel.Generation {
		return
	}
	f := Finding{
		Code: SuspendedStale, Stuck: true, Commands: []string{s.resume()},
		Summary: fmt.Sprintf("suspended, and Flux has not observed generation %d", s.rel.Generation),
		Detail: "While status.observedGeneration lags, the release counts as InProgress, so the health check of a " +
			"parent Kustomization times out. Resuming the release brings its status up to date.",
	}
	if owner := s.rel.AppliedBy; owner != nil {
		f.Detail += fmt.Sprintf(" The Kustomization %s owns it, so suspend may be set in Git; if so, remove it there, or it will come back.", keyName(*owner))
	}
	s.add(f)
}

func keyName(key release.Key) string {
	if key.Namespace == "" {
		return text.Name(key.Name)
	}
	return text.Name(key.Namespace) + "/" + text.Name(key.Name)
}
