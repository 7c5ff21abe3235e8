package diagnose

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// generationUnseen reports whether helm-controller has written nothing about
// this generation. observedGeneration alone also lags while it waits or retries.
func (s *subject) generationUnseen() bool {
	status, generation := &s.obj.Status, s.rel.Generation
	return status.ObservedGeneration != generation && status.LastAttemptedGeneration != generation &&
		!slices.ContainsFunc(status.Conditions, func(c release.ObjectCondition) bool { return c.ObservedGeneration == generation })
}

// workUnknown is what a user who may not list all releases cannot tell.
const workUnknown = "whether helm-controller is at work in other namespaces"

// explainWait says why helm-controller has not come to the release, as far as the others of its shard show that.
func (s *subject) explainWait(f *Finding, since time.Time) {
	f.Stuck = s.longerThan(since, patience)
	fleet := s.fleet(workUnknown)
	switch running, workedAt := fleet.running[s.rel.Shard], fleet.workedAt[s.rel.Shard]; {
	case running > 0:
		f.Stuck, f.Summary, f.Commands = false, "queued: "+f.Summary, nil
		f.Detail = fmt.Sprintf("helm-controller is at work (releases in hand: %d), and has only as many workers as its --concurrent flag says.", running)
	case workedAt.After(since) && !s.longerThan(workedAt, patience):
		f.Detail, f.Commands = "helm-controller has just been at work. This release is still in its queue, or outside what it watches.", nil
	}
}

// checkAnswering reports work that helm-controller has not taken up, or not finished.
func (s *subject) checkAnswering() {
	f := Finding{
		Code: RequestNotHandled, Commands: []string{s.controllerPods()},
		Detail: "Nothing shows helm-controller at work. If this lasts, it may be down, or watch only another shard or namespace.",
	}
	switch {
	case s.found(ChartUnavailable) && s.generationUnseen(), s.lacksPass():
		return
	case s.rel.Phase() == release.Running || s.rel.Phase() == release.Preparing && s.rel.Status.Ready.Status == "Unknown":
		if !isOverdue(s.rel, s.cluster.Now) { // a request has to wait for that
			return
		}
		f.Stuck, f.Summary = true, fmt.Sprintf("helm-controller has been at one action%s, long past its timeout", s.lasting(s.rel.Status.Reconciling.Since))
		f.Detail = "Either it has stopped in the middle of it, or the chart has several hooks, each of which may take that long."
	case s.rel.Outstanding():
		f.Summary = "helm-controller has not answered a request" + s.lasting(s.requestedAt())
		s.explainWait(&f, s.requestedAt())
	case s.generationUnseen():
		f.Summary = fmt.Sprintf("helm-controller has not seen generation %d%s", s.rel.Generation, s.lasting(s.editedAt()))
		s.explainWait(&f, s.editedAt())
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

func keyName(key release.Key) string {
	if key.Namespace == "" {
		return text.Name(key.Name)
	}
	return text.Name(key.Namespace) + "/" + text.Name(key.Name)
}
