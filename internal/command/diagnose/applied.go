package diagnose

import (
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// checkApplied reports values that Flux has not attempted, and whether it ever will.
func checkApplied(s *subject) {
	mended := s.Values.Desired != nil && s.Rel.Status.Ready.FalseBecause(release.ReasonValuesError) && !s.found(ValuesInvalid)
	unattempted := s.Comparison == values.Different || mended && s.NeverAttempted()
	if !unattempted {
		if mended {
			s.add(Finding{
				Code: StaleStatus, Summary: "Ready still says ValuesError, but the values can be read again",
				Detail: "Flux is backing off after the error, for up to 15 minutes. A request ends the wait.", Commands: []string{s.reconcile()},
			})
		}
		return
	}
	if s.Wait != nil { // the watcher will deliver them
		s.add(Finding{Code: ValuesNotApplied, Summary: "Flux has not attempted the current values", Detail: valuesOrigin(s)})
		return
	}
	f := nextAttempt(s)
	f.Code, f.Summary = ValuesNotApplied, "Flux has not attempted the current values, and "+f.Summary
	if s.found(DependencyNotReady) {
		f.Detail += " It reads no values until every dependency is Ready."
	}
	f.Detail += " " + valuesOrigin(s)
	s.add(f)
}

func valuesOrigin(s *subject) string {
	if keys := s.View.With(source.Values).Names(); len(keys) > 0 {
		return text.Line("The values come from " + text.List(keys) + ".")
	}
	return ""
}

// nextAttempt says when Flux will next read the values.
func nextAttempt(s *subject) Finding {
	rel, ready, phase := s.Rel, s.Rel.Status.Ready, s.Rel.Phase()
	request := []string{s.reconcile()}
	switch {
	case rel.Suspended:
		return Finding{Summary: "will not while the release is suspended", Detail: "It reads them when the release is resumed.", Commands: []string{s.resume()}}
	case s.LacksPass():
		return Finding{Summary: "will once its gate is open", Detail: "The watcher opens it when the release has its turn."}
	case ready.FalseBecause(release.ReasonDependencyNotReady):
		return Finding{Summary: "will once its dependencies are Ready", Detail: "Flux keeps checking."}
	case rel.Outstanding():
		return Finding{Summary: "will when it answers the pending request", Detail: "A reconcile has been requested."}
	case s.GenerationUnseen():
		return Finding{Summary: "will when it sees the edited spec", Detail: "An edit of the spec starts a reconcile."}
	case phase == release.Exhausted:
		return Finding{
			Stuck: true, Summary: "never will: the release is Stalled", Commands: request,
			Detail: "Flux does not requeue a release that has run out of retries, whatever its interval. " +
				"A plain request is enough, because new values clear the failure count.",
		}
	case phase == release.Stalled:
		return Finding{Summary: "cannot while the release is Stalled", Detail: "The cause is " + text.Name(rel.Status.Stalled.Reason) + ", not the values."}
	case ready.FalseBecause(release.ReasonValuesError):
		return Finding{Summary: "will within 15 minutes", Detail: "Flux is backing off after an earlier error. A request ends the wait.", Commands: request}
	case ready.Status == "False" && assess.EndsEarly(ready.Reason):
		return Finding{Summary: "will once it gets past " + ready.Reason, Detail: "Each reconcile ends before the values are used."}
	case phase.AtWork():
		return Finding{Summary: "will at its next reconcile", Detail: "Flux is at work on the release. A request now could cancel its action, which counts as a failure."}
	case !phase.AtRest():
		return Finding{Summary: "will at its next reconcile", Detail: "Flux is about to retry.", Commands: request}
	}
	return Finding{Summary: "will at its next interval" + s.interval(), Detail: "Flux reads the sources only when it reconciles.", Commands: request}
}

// interval returns spec.interval in brackets, or "".
func (s *subject) interval() string { return inBrackets(s.Object.Spec.Interval) }

func inBrackets(interval string) string {
	d, err := time.ParseDuration(interval)
	if err != nil || d <= 0 {
		return ""
	}
	return " (" + strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String()) + ")"
}

// writtenSince reports whether a key in the role may have been written at or after a time.
func writtenSince(s *subject, role source.Role, since time.Time) bool {
	return slices.ContainsFunc(s.View.With(role), func(r source.Reading) bool { return assess.MayBeNewer(r, since) })
}
