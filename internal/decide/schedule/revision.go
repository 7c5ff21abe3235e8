package schedule

import (
	"cmp"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func revisionWait(s *decide.Settings) time.Duration { return s.RevisionWait }

// pinnedCommit is the commit that a change came with. Kept from one check to the
// next, it stops later commits from moving the goal.
type pinnedCommit struct {
	gitops.Commit
	// content stands for what the trigger brings. The pin goes with the next edit of that, and outlasts a comment.
	content uint64
}

// revision holds a change that Flux has applied from Git until the rest of its
// commit has arrived. The commit may also raise the chart, and the new values need not suit the old one.
func revision(t *Trigger) *Wait {
	commits := commitsOf(t)
	if len(commits) == 0 {
		return nil
	}
	if awaited, waits := t.cluster.Git(t.Release, t.Sources).Awaited(unpinned(commits), t.Release, t.Sources); waits {
		return &Wait{On: Object(awaited.On), For: awaited.For, commits: commits}
	}
	return nil
}

// commitsOf returns the commits that brought the trigger's changes.
func commitsOf(t *Trigger) (commits []pinnedCommit) {
	keys := t.pendingKeys()
	content := cmp.Or(t.Values.Desired.Tag("sha256:"), keys.Fingerprint(source.Values)) ^ keys.Fingerprint(source.Lookup)<<1 ^ keys.Fingerprint(source.KubeConfig)<<2
	var bringers []*release.Key
	for _, r := range keys {
		bringers = append(bringers, r.Last.WrittenByFlux())
	}
	if t.Release.SpecHeld() {
		bringers, content = append(bringers, t.Release.AppliedBy), content+uint64(t.Release.Generation) //nolint:gosec // a hash
	}
	if rel := t.Release; t.NewChart {
		bringers, content = append(bringers, t.cluster.Git(rel, t.Sources).BringerOf(rel.Chart)), content+uint64(rel.Artifact.Identity)
	}
	commits = slices.DeleteFunc(slices.Clone(t.last.commits), func(c pinnedCommit) bool { return c.content != content })
	for _, by := range bringers {
		if by == nil || slices.ContainsFunc(commits, func(c pinnedCommit) bool { return c.By == *by }) {
			continue
		}
		if commit, known := t.cluster.Git(t.Release, t.Sources).Attempted(*by); known {
			commits = append(commits, pinnedCommit{commit, content})
		}
	}
	return commits
}

func unpinned(pinned []pinnedCommit) (commits []gitops.Commit) {
	for _, c := range pinned {
		commits = append(commits, c.Commit)
	}
	return commits
}
