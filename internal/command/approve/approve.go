// Package approve works out what an approval would let through, and the token that names it. Only package watcher writes one.
package approve

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Approval is the approval of a release's present change, with what that change is. Both come from one read of the sources.
type Approval struct {
	Consent
	Release *release.Release
	// Changes is how the values differ from those that Helm has deployed. Paths names the rest of the change, as far as it is known.
	Changes []preview.PathReport
	Paths   []string
}

// Read finds out what approving each chosen release would do. They are sorted by namespace and name.
func Read(in *inspect.Inspector, chosen inspect.Selection) ([]Approval, error) {
	objects, err := in.Choose(chosen)
	if err != nil {
		return nil, err
	}
	approvals := make([]Approval, len(objects))
	differ := &preview.Differ{Settings: in.Options.Settings, Now: time.Now()}
	in.Assess(objects, func(i int, found *assess.Assessment) {
		a := &approvals[i]
		a.Consent, a.Release = consentTo(found, diagnose.Unusable(found, in, in.Options)), objects[i].Release()
		if a.Token == "" {
			return
		}
		now := preview.Side{Object: found.Object, Sources: found.View, Substituted: in.Substituted(found.Object, found.View)}
		a.Paths = a.Brings
		valuesKnown := addValues(in, a, now, differ)
		if !valuesKnown {
			a.Paths = slices.Concat(slices.DeleteFunc(a.Recorded, func(path string) bool { return slices.Contains(a.Brings, path) }), a.Brings)
		}
		if chart := chartChange(in, now.Object); chart != "" {
			a.Paths = slices.DeleteFunc(a.Paths, func(path string) bool { return path == change.ChartVersionPath })
			a.Paths = append(a.Paths, change.ChartVersionPath+": "+chart)
		}
	})
	return approvals, in.Err()
}

// Recheck is Read without what each approval would change. A release that is no longer chosen has none.
func Recheck(in *inspect.Inspector, chosen inspect.Selection) (map[release.Key]Consent, error) {
	objects, err := in.Choose(chosen)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	consents := make(map[release.Key]Consent, len(objects))
	in.Assess(objects, func(_ int, found *assess.Assessment) {
		consent := consentTo(found, diagnose.Unusable(found, in, in.Options))
		mu.Lock()
		defer mu.Unlock()
		consents[found.Rel.Key] = consent
	})
	return consents, in.Err()
}

// addValues compares the values with Helm's storage. It reports whether it is known how they change.
func addValues(in *inspect.Inspector, a *Approval, now preview.Side, differ *preview.Differ) (known bool) {
	const what = "its values, "
	switch {
	case a.SameValues:
		return true
	case a.Unseen:
		a.NotChecked = append([]string{what + "since a source could not be read"}, a.NotChecked...)
		return false
	}
	stored, notes := in.StoredDeployed(now.Object)
	if !slices.ContainsFunc(stored, func(s preview.StoredRevision) bool { return s.Status == "deployed" }) {
		a.NotChecked = slices.Concat([]string{what + "since no deployed revision could be read from Helm's storage"}, notes, a.NotChecked)
		return false
	}
	pending := differ.Pending(now, stored, notes, nil)
	a.Changes, a.NotChecked = pending.Changes, append(a.NotChecked, pending.NotChecked...)
	known = len(a.Changes) > 0 || pending.Effect != preview.Unknown
	if !known {
		a.NotChecked = append(a.NotChecked, what+"which could not be compared with those that Helm has")
	}
	return known
}

// chartChange says which chart would replace the deployed one, or returns "" if none is known to.
func chartChange(in *inspect.Inspector, obj *release.HelmRelease) string {
	rel, name, version := obj.Release(), "", ""
	for _, revision := range slices.Backward(obj.Status.History) { // the newest is first
		if revision.Status == "deployed" {
			name, version = revision.ChartName, revision.ChartVersion
		}
	}
	from := cmp.Or(strings.TrimSpace(name+" "+version), "none")
	attempted := obj.Status.LastAttemptedRevision
	switch {
	case rel.HasNewChart():
		return text.Line(from + " -> " + cmp.Or(rel.Artifact.Name, name) + " " + versionOf(in, rel))
	case version != "" && attempted != "" && attempted != version: // Flux has tried that chart, and would again
		return text.Line(from + " -> " + rel.Status.ChartName + " " + attempted)
	}
	return ""
}

// versionOf returns the version of a release's new chart. One that Flux knows by its digest has the start of that, after its tag if it has one.
func versionOf(in *inspect.Inspector, rel *release.Release) string {
	const digits = 12 // as in the version that Flux gives such a chart
	revision := rel.Artifact.Revision
	_, digest, byDigest := strings.Cut(revision, ":")
	if !byDigest {
		return revision
	}
	version := "(digest " + digest[:min(len(digest), digits)] + ")"
	obj, _ := in.Object("", gitops.Ref{Kind: rel.Chart.Kind, Key: rel.Chart.Key}) // the digest alone will do
	if obj == nil {
		return version
	}
	if tag, same := strings.CutSuffix(obj.Status.Artifact.Revision, "@"+revision); same {
		return tag + " " + version
	}
	return version
}
