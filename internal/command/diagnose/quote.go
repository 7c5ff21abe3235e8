package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

const (
	reasonArtifactFailed = "ArtifactFailed"
	// reasonInitFailed is what v2beta1 calls a ValuesError.
	reasonInitFailed = "InitFailed"

	// valuesErrorMark is in every ValuesError message, under whatever reason it is copied.
	valuesErrorMark = " chart values reference "

	maxMessage = 1000
)

var (
	// earlyReasons end a reconcile before the values are used, so their messages cannot quote them.
	earlyReasons = []string{reasonArtifactFailed, release.ReasonSourceNotReady, "AccessDenied", meta.InvalidCELExpressionReason}
	// attemptReasons are the failures of an attempt with the values that the status has the digest of.
	attemptReasons = []string{release.ReasonInstallFailed, release.ReasonUpgradeFailed, release.ReasonTestFailed}
)

// quote gives a finding Flux's message, or says why not and how to see it.
func (s *subject) quote(f *Finding, c release.ObjectCondition) {
	if c.Message == "" {
		return
	}
	message, whyNot := s.quotable(c)
	if f.FluxMessage = text.ShortenMiddle(message, maxMessage); whyNot != "" {
		path := `jsonpath={.status.conditions[?(@.type=="` + c.Type + `")].message}`
		f.Detail += " Flux's message is withheld, because " + whyNot + "; kubectl shows it, and so does --show-secrets."
		f.Commands = slices.Insert(f.Commands, 0, s.commandOn("kubectl get helmrelease", s.rel.Key, "-o", path))
	}
}

// quotable returns as much of a condition's message as may be shown, or why none may.
// It is the only way for one to reach a report.
func (s *subject) quotable(c release.ObjectCondition) (message, whyNot string) {
	switch whyNot = s.whyWithheld(c); {
	case s.ShowSecrets || whyNot == "" && slices.Contains(earlyReasons, c.Reason):
		return c.Message, ""
	case whyNot != "":
		return "", whyNot
	}
	secrets, whole := s.secrets()
	if !whole {
		return "", "its Secrets are too large to search it for, or have just changed"
	}
	return redact(c.Message, secrets, s.publicNames()...), ""
}

// whyWithheld returns "" if we hold every Secret's content that the message may quote.
func (s *subject) whyWithheld(c release.ObjectCondition) string {
	const changed = "the values have changed since, and it may quote the old ones"
	secrets := slices.DeleteFunc(slices.Clone(s.view), func(r source.Reading) bool { return r.Kind != source.Secret })
	attempt := slices.Contains(attemptReasons, c.Reason)
	if s.isValuesError(c) {
		return "it can quote a Secret"
	} else if slices.Contains(earlyReasons, c.Reason) {
		return ""
	}
	substituted, unknown := s.substituted()
	if len(substituted) > 0 {
		secrets = append(secrets, source.Reading{Last: source.Key{Presence: source.Found}}) // they are among the values
	}
	switch {
	case unknown != "":
		return "it may quote a value that came from a Secret by a way that cannot be followed (" + unknown + ")"
	case s.rel.Excess().Unlisted != nil || s.rel.Excess().Settings.Key == release.AlsoWatchAnnotation,
		slices.ContainsFunc(secrets, func(r source.Reading) bool { return r.Last.Presence == source.Unread }):
		return "it may quote a Secret that could not be read from here"
	case s.comparison == values.Different || attempt && !s.failedLastAttempt():
		return changed
	case s.predatesSpec(c):
		return "the spec has changed since, and it may quote a Secret that is no longer referenced"
	case len(secrets) == 0:
		return ""
	case s.mayQuoteOlder(secrets, c, attempt):
		return "it may quote an earlier version of a Secret"
	}
	return ""
}

func (s *subject) isValuesError(c release.ObjectCondition) bool {
	return strings.Contains(c.Message, valuesErrorMark) || slices.ContainsFunc(s.obj.Status.Conditions, func(other release.ObjectCondition) bool {
		about := other.Reason == release.ReasonValuesError || other.Reason == reasonInitFailed
		return about && other.Message != "" && strings.Contains(c.Message, other.Message)
	})
}

// failedLastAttempt reports whether a failure belongs to the recorded digest.
// New values clear the counts, but the old message stays until Helm has run.
func (s *subject) failedLastAttempt() bool {
	status := &s.rel.Status
	return outOfRetries(s.obj, s.rel) || status.Failures+status.InstallFailures+status.UpgradeFailures > 0
}

// predatesSpec reports whether a condition is about an older generation. A
// deletion bumps the generation too, but leaves the spec alone.
func (s *subject) predatesSpec(c release.ObjectCondition) bool {
	if c.ObservedGeneration == 0 {
		return !s.rel.Deleting && s.generationUnseen()
	}
	return c.ObservedGeneration != s.rel.Generation
}

// mayQuoteOlder reports whether a Secret may have held something else when the
// message was made. The digest vouches for values; for the rest there are only times.
func (s *subject) mayQuoteOlder(secrets source.View, c release.ObjectCondition, attempt bool) bool {
	// A rollback or an uninstall works on an earlier revision, as may anything after a failed upgrade.
	deployed := s.rel.Status.Latest.Deployed && !s.failedLastAttempt()
	vouched := s.comparison == values.Equal && (attempt || deployed)
	return slices.ContainsFunc(secrets, func(r source.Reading) bool {
		if r.Role == source.Values {
			return !vouched
		}
		return mayBeNewer(r, release.ParseTime(c.LastTransitionTime))
	})
}

// SubstitutionFinder says which Secrets may have been substituted into a release and its ConfigMaps.
type SubstitutionFinder interface {
	Substituted(*release.Object, source.View) values.Substitutions
}

// substituted returns the texts that Kustomizations may have put into the values from Secrets, and why there may be others.
func (s *subject) substituted() (texts []source.Content, unknown string) {
	finder := s.cluster.Substitutions
	if finder == nil {
		if s.rel.AppliedBy != nil || slices.ContainsFunc(s.view, func(r source.Reading) bool { return r.Last.AppliedBy != nil }) {
			unknown = "its Kustomization was not read"
		}
		return nil, unknown
	}
	all, seen := finder.Substituted(s.obj, s.view), map[*values.Substituted]bool{nil: true}
	for _, origin := range slices.Sorted(maps.Keys(all)) {
		if found := all[origin]; !seen[found] {
			seen[found], texts, unknown = true, append(texts, found.Texts...), cmp.Or(unknown, found.Unknown)
		}
	}
	return texts, unknown
}

// secrets returns every key of every Secret that the release refers to or has a variable from, unless that is too much.
func (s *subject) secrets() (contents []secret, whole bool) {
	seen := map[source.ID]bool{}
	all, _ := s.substituted()
	for _, variable := range all {
		contents = append(contents, secret{content: variable, single: true})
	}
	for _, r := range s.view {
		if seen[r.ID] || r.Kind != source.Secret {
			continue
		}
		seen[r.ID] = true
		keys, known := s.cluster.Secret(r.ID)
		if all = slices.AppendSeq(all, maps.Values(keys)); !known || values.Unwieldy(all) {
			return nil, false
		}
		for key, content := range keys {
			next := secret{content: content}
			for _, ref := range s.rel.ValuesFrom {
				if ref.Kind == r.Kind && ref.Name == r.Name && ref.GetValuesKey() == key {
					next.single = next.single || ref.TargetPath != ""
					next.parsed = append(next.parsed, values.Parsed(ref, content)...)
				}
			}
			contents = append(contents, next)
		}
	}
	return contents, true
}
