// Package redact keeps what may have come from a Secret out of the messages of Flux that the commands show.
package redact

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// reasonInitFailed is what v2beta1 calls a ValuesError.
const reasonInitFailed = "InitFailed"

// Secrets reads what a message may quote.
type Secrets interface {
	// Substituted says which Secrets may have been substituted into a release and its ConfigMaps.
	Substituted(*release.HelmRelease, source.View) values.Substitutions
	// Secret returns a Secret by key, as it was when the release's sources were read, if that is still known.
	Secret(source.ID) (contents map[string]source.Content, known bool)
}

// Quoter is the only way for a message of Flux's about a release to reach a report.
type Quoter struct {
	*assess.Assessment
	Secrets Secrets
	// ShowSecrets turns it off.
	ShowSecrets bool
}

// Kustomization returns the message of one that fails, or "" if it may not be shown. A failed build or
// apply can quote any of its objects, and only the release's own Secrets and its variables can be redacted.
func (q Quoter) Kustomization(k *gitops.Resource) string {
	ready := k.Ready()
	beforeBuild := ready.Reason == meta.ArtifactFailedReason || ready.Reason == meta.DependencyNotReadyReason
	if q.ShowSecrets || beforeBuild {
		return ready.Message
	}
	_, unknownVariables := q.substituted()
	handlesSecrets := k.Spec.Decryption.Provider != "" || strings.Contains(ready.Message, source.Secret) || unknownVariables != ""
	secrets, whole := q.secrets()
	if whole && !handlesSecrets {
		return redact(ready.Message, secrets, q.publicNames()...)
	}
	return ""
}

// Release returns as much of the message of one of the release's conditions as may be shown, or why none may.
func (q Quoter) Release(c release.WrittenCondition) (message, whyNot string) {
	whyNot = q.whyWithheld(c)
	switch {
	case q.ShowSecrets || whyNot == "" && assess.EndsEarly(c.Reason):
		return c.Message, ""
	case whyNot != "":
		return "", whyNot
	}
	secrets, whole := q.secrets()
	if !whole {
		return "", "its Secrets are too large to search it for, or have just changed"
	}
	return redact(c.Message, secrets, q.publicNames()...), ""
}

// whyWithheld returns "" if we hold every Secret's content that the message may quote.
func (q Quoter) whyWithheld(c release.WrittenCondition) string {
	const changed = "the values have changed since, and it may quote the old ones"
	secrets := slices.DeleteFunc(slices.Clone(q.View), func(r source.Reading) bool { return r.Kind != source.Secret })
	attempt := assess.OfAttempt(c.Reason)
	if q.isValuesError(c) {
		return "it can quote a Secret"
	} else if assess.EndsEarly(c.Reason) {
		return ""
	}
	substituted, unknown := q.substituted()
	if len(substituted) > 0 {
		secrets = append(secrets, source.Reading{Last: source.KeyContent{Presence: source.Found}}) // they are among the values
	}
	switch {
	case unknown != "":
		return "it may quote a value that came from a Secret by a way that cannot be followed (" + unknown + ")"
	case q.Rel.Excess().Unlisted != nil || q.Rel.Excess().Settings.Key == release.AlsoWatchAnnotation,
		slices.ContainsFunc(secrets, func(r source.Reading) bool { return r.Last.Presence == source.Unread }):
		return "it may quote a Secret that could not be read from here"
	case q.Comparison == values.Different || attempt && !q.failedLastAttempt():
		return changed
	case q.predatesSpec(c):
		return "the spec has changed since, and it may quote a Secret that is no longer referenced"
	case len(secrets) == 0:
		return ""
	case q.mayQuoteOlder(secrets, c, attempt):
		return "it may quote an earlier version of a Secret"
	}
	return ""
}

func (q Quoter) isValuesError(c release.WrittenCondition) bool {
	return strings.Contains(c.Message, assess.ValuesErrorMark) || slices.ContainsFunc(q.Object.Status.Conditions, func(other release.WrittenCondition) bool {
		about := other.Reason == release.ReasonValuesError || other.Reason == reasonInitFailed
		return about && other.Message != "" && strings.Contains(c.Message, other.Message)
	})
}

// failedLastAttempt reports whether a failure belongs to the recorded digest.
// New values clear the counts, but the old message stays until Helm has run.
func (q Quoter) failedLastAttempt() bool {
	status := &q.Rel.Status
	return assess.OutOfRetries(q.Object, q.Rel) || status.Failures+status.InstallFailures+status.UpgradeFailures > 0
}

// predatesSpec reports whether a condition is about an older generation. A
// deletion bumps the generation too, but leaves the spec alone.
func (q Quoter) predatesSpec(c release.WrittenCondition) bool {
	if c.ObservedGeneration == 0 {
		return !q.Rel.Deleting && q.GenerationUnseen()
	}
	return c.ObservedGeneration != q.Rel.Generation
}

// mayQuoteOlder reports whether a Secret may have held something else when the
// message was made. The digest vouches for values; for the rest there are only times.
func (q Quoter) mayQuoteOlder(secrets source.View, c release.WrittenCondition, attempt bool) bool {
	// A rollback or an uninstall works on an earlier revision, as may anything after a failed upgrade.
	deployed := q.Rel.Status.Latest.Deployed && !q.failedLastAttempt()
	vouched := q.Comparison == values.Equal && (attempt || deployed)
	return slices.ContainsFunc(secrets, func(r source.Reading) bool {
		if r.Role == source.Values {
			return !vouched
		}
		return assess.MayBeNewer(r, release.ParseTime(c.LastTransitionTime))
	})
}

// substituted returns the texts that Kustomizations may have put into the values from Secrets, and why there may be others.
func (q Quoter) substituted() (texts []source.Content, unknown string) {
	all, seen := q.Secrets.Substituted(q.Object, q.View), map[*values.Substituted]bool{nil: true}
	for _, origin := range slices.Sorted(maps.Keys(all)) {
		if found := all[origin]; !seen[found] {
			seen[found], texts, unknown = true, append(texts, found.Texts...), cmp.Or(unknown, found.Unknown)
		}
	}
	return texts, unknown
}

// secrets returns every key of every Secret that the release refers to or has a variable from, unless that is too much.
func (q Quoter) secrets() (contents []secret, whole bool) {
	seen := map[source.ID]bool{}
	all, _ := q.substituted()
	for _, variable := range all {
		contents = append(contents, secret{content: variable, single: true})
	}
	for _, r := range q.View {
		if seen[r.ID] || r.Kind != source.Secret {
			continue
		}
		seen[r.ID] = true
		keys, known := q.Secrets.Secret(r.ID)
		all = slices.AppendSeq(all, maps.Values(keys))
		if !known || values.Unwieldy(all) {
			return nil, false
		}
		for key, content := range keys {
			next := secret{content: content}
			for _, ref := range q.Rel.ValuesFrom {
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
