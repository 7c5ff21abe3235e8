package diagnose

import (
	"fmt"
	"strconv"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// workUnknown is what a user who may not list all releases cannot tell.
const workUnknown = "whether helm-controller is at work in other namespaces"

// explainWait says why helm-controller has not come to the release, as far as the others of its shard show that.
func explainWait(s *subject, f *Finding, since time.Time) {
	f.Stuck = s.longerThan(since, patience)
	fleet := s.fleet(workUnknown)
	running, workedAt := fleet.running[s.Rel.Shard], fleet.workedAt[s.Rel.Shard]
	switch {
	case running > 0:
		f.Stuck, f.Summary, f.Commands = false, "queued: "+f.Summary, nil
		f.Detail = fmt.Sprintf("helm-controller is at work (releases in hand: %d), and has only as many workers as its --concurrent flag says.", running)
	case workedAt.After(since) && !s.longerThan(workedAt, patience):
		f.Detail, f.Commands = "helm-controller has just been at work. This release is still in its queue, or outside what it watches.", nil
	}
}

// checkAnswering reports work that helm-controller has not taken up, or not finished.
func checkAnswering(s *subject) {
	f := Finding{
		Code: RequestNotHandled, Commands: []string{s.controllerPods()},
		Detail: "Nothing shows helm-controller at work. If this lasts, it may be down, or watch only another shard or namespace.",
	}
	lacksChart := s.found(ChartUnavailable) && s.GenerationUnseen()
	switch {
	case s.Rel.Suspended || lacksChart || s.LacksPass():
		return
	case s.Rel.Phase() == release.Running || s.Rel.Phase() == release.Preparing && s.Rel.Status.Ready.Status == "Unknown":
		if !isOverdue(s.Rel, s.Now) { // a request has to wait for that
			return
		}
		f.Stuck, f.Summary = true, fmt.Sprintf("helm-controller has been at one action%s, long past its timeout", s.lasting(s.Rel.Status.Reconciling.Since))
		f.Detail = "Either it has stopped in the middle of it, or the chart has several hooks, each of which may take that long."
	case s.Rel.Outstanding():
		f.Summary = "helm-controller has not answered a request" + s.lasting(requestedAt(s))
		explainWait(s, &f, requestedAt(s))
	case s.GenerationUnseen():
		f.Summary = fmt.Sprintf("helm-controller has not seen generation %d%s", s.Rel.Generation, s.lasting(s.EditedAt()))
		explainWait(s, &f, s.EditedAt())
	default:
		return
	}
	if shard, ok := s.Object.Metadata.Labels[release.ShardLabel]; ok {
		f.Detail += fmt.Sprintf(" The release belongs to the shard %s: check that a helm-controller selects %s with that value.", text.Name(shard), release.ShardLabel)
	}
	s.add(f)
}

// requestedAt reads the time from the token, which may be any text. The flux
// command writes RFC 3339, and Flux's manual suggests seconds since 1970.
func requestedAt(s *subject) time.Time {
	token := s.Rel.Tokens.Requested
	at := release.ParseTime(token)
	seconds, err := strconv.ParseInt(token, 10, 64)
	if err == nil && len(token) == len("1700000000") {
		at = time.Unix(seconds, 0)
	}
	if at.IsZero() || at.After(s.Now) {
		return s.EditedAt()
	}
	return at
}
