package hold

import (
	"fmt"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// revision holds a change that Flux has applied from Git until the rest of its
// commit has arrived. The commit may also raise the chart, and the new values need not suit the old one.
type revision struct{}

func revisionWait(s *decide.Settings) time.Duration { return s.RevisionWait }

// pinnedCommit is the commit that a change came with. Kept from one check to the
// next, it stops later commits from moving the goal.
type pinnedCommit struct {
	gitops.Commit
	// content stands for the changed keys, so that the pin goes with the next edit.
	content uint64
}

func (revision) check(t *Trigger) *Wait {
	commits := commitsOf(t)
	if len(commits) == 0 {
		return nil
	}
	wait := awaitCommits(t.Cluster.Git(t.Release, t.Sources), commits, t.Release, t.Sources)
	if wait != nil {
		wait.commits = commits
	}
	return wait
}

// commitsOf returns the commits that brought the trigger's changes.
func commitsOf(t *Trigger) (commits []pinnedCommit) {
	keys := t.PendingKeys()
	content := keys.Fingerprint(source.Values) ^ keys.Fingerprint(source.Lookup)<<1 ^ keys.Fingerprint(source.KubeConfig)<<2
	for _, r := range keys {
		by := r.Last.WrittenByFlux()
		if by == nil || slices.ContainsFunc(commits, func(c pinnedCommit) bool { return c.By == *by }) {
			continue
		}
		if i := slices.IndexFunc(t.last.commits, func(c pinnedCommit) bool { return c.By == *by && c.content == content }); i >= 0 {
			commits = append(commits, t.last.commits[i])
		} else if commit, known := t.Cluster.Git(t.Release, t.Sources).Attempted(*by); known {
			commits = append(commits, pinnedCommit{commit, content})
		}
	}
	return commits
}

// AwaitCommit returns what a commit has yet to reach of a release, in words, or "".
func AwaitCommit(git *gitops.Catalog, commit gitops.Commit, rel *release.Release, sources source.View) string {
	if wait := awaitCommits(git, []pinnedCommit{{Commit: commit}}, rel, sources); wait != nil {
		return wait.For
	}
	return ""
}

// awaitCommits returns the wait for the first part of a release that one of the commits has yet to reach, or nil.
func awaitCommits(git *gitops.Catalog, commits []pinnedCommit, rel *release.Release, sources source.View) *Wait {
	if wait := awaitParts(git, commits, PartsOf(rel, sources)); wait != nil {
		return wait
	}
	if rel.Chart == nil {
		return nil
	}
	// A new chart wakes Flux by itself, and a request in that moment could cancel the upgrade.
	phase, version := rel.Phase(), git.ChartVersion(*rel.Chart)
	wakes := phase == release.Idle || phase == release.Exhausted || phase == release.Retrying || phase == release.BackingOff
	if wakes && version != "" && version != rel.Status.AttemptedChart {
		return &Wait{On: Object{gitops.KindChart, *rel.Chart}, For: "Flux to take up the chart's version " + text.Name(version)}
	}
	return nil
}

func awaitParts(git *gitops.Catalog, commits []pinnedCommit, parts []gitops.Ref) *Wait {
	for _, part := range parts {
		for _, commit := range commits {
			if git.Awaits(part, commit.Commit) {
				return &Wait{On: Object(part), For: fmt.Sprintf("the commit %s to reach the %s %s",
					text.Name(gitops.Short(commit.ID)), part.Kind, text.Name(part.Key.String()))}
			}
		}
	}
	return nil
}

// PartsOf returns the objects through which a commit reaches a release: the
// Kustomizations of the release and of its sources, and its HelmChart.
func PartsOf(rel *release.Release, sources source.View) (parts []gitops.Ref) {
	add := func(kind string, key *release.Key) {
		if key != nil && !slices.Contains(parts, gitops.Ref{Kind: kind, Key: *key}) {
			parts = append(parts, gitops.Ref{Kind: kind, Key: *key})
		}
	}
	add(gitops.KindKustomization, rel.AppliedBy)
	for _, r := range sources {
		add(gitops.KindKustomization, r.Last.WrittenByFlux())
	}
	add(gitops.KindChart, rel.Chart)
	return parts
}
