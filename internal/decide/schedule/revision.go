package schedule

import (
	"cmp"
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// pinnedCommit is the commit that a change came with. Kept from one check to the
// next, it stops later commits from moving the goal.
type pinnedCommit struct {
	gitops.Commit
	// content stands for what the trigger brings. The pin goes with the next edit of that, and outlasts a comment.
	content uint64
}

// revision holds a change that Flux has applied from Git until the rest of its
// commit has arrived. The commit may also raise the chart or have a Secret made anew, and the new values need not suit the old one.
func revision(t *Trigger) *Wait {
	rel, git := t.Release, t.cluster.Git()
	if t.settings.RevisionWait == 0 || len(t.entry.commits) == 0 {
		return nil
	}
	awaited, waits := git.Awaited(t.Commits(rel.Key), rel, t.Sources)
	if !waits {
		return secretOfCommit(t)
	}
	// A commit cannot reach a Kustomization that waits for this very release to be Ready.
	unready := rel.Phase() == release.AtGate || rel.Failed()
	if unready && rel.AppliedBy != nil && slices.Contains(git.HealthChecksBefore(awaited.On), *rel.AppliedBy) {
		return nil
	}
	return t.waitForCommit(awaited)
}

func (t *Trigger) waitForCommit(awaited gitops.Awaited) *Wait {
	return &Wait{On: awaited.On, For: awaited.For, bound: t.settings.RevisionWait}
}

// secretOfCommit waits for the Secrets that the trigger's earlier commits have asked for, and then for one debounce.
// A Kustomization, a maker and its Secret come by three watches, so each may show a moment after the next.
func secretOfCommit(t *Trigger) *Wait {
	git := t.cluster.Git()
	if awaited, waits := git.AwaitedSecret(t.entry.firstCommits, t.Sources); waits {
		return t.waitForCommit(awaited)
	}
	awaited, movedAt := git.LastMakerMove(t.Commits(t.Release.Key), t.Sources)
	quietAt := movedAt.Add(t.settings.Debounce)
	if t.Now.Before(quietAt) {
		wait := t.waitForCommit(awaited)
		wait.Recheck = quietAt
		return wait
	}
	return nil
}

// firstCommitsOf goes back from the pinned commits to before the trigger's first change. It allows a debounce for the lag between two watches.
func firstCommitsOf(t *Trigger) (commits []gitops.Commit) {
	debounce := t.settings.Debounce
	began := cmp.Or(t.HeardAt, t.Now.Add(-debounce))
	for _, pinned := range t.entry.commits {
		commits = append(commits, t.cluster.Git().FirstSince(began.Add(-debounce), pinned.Commit))
	}
	return commits
}

// commitsOf returns the commits that brought the trigger's changes.
func commitsOf(t *Trigger) (commits []pinnedCommit) {
	keys := t.pendingKeys()
	content := cmp.Or(t.Values.Desired.Tag("sha256:"), keys.Fingerprint(source.Values)) ^ keys.Fingerprint(source.Lookup)<<1 ^ keys.Fingerprint(source.KubeConfig)<<2
	var bringers []*release.Key
	for _, r := range keys {
		bringers = append(bringers, r.Last.WrittenByFlux(), t.cluster.Git().BringerOfSecret(r, t.settings.Debounce))
	}
	if t.Release.SpecHeld() {
		bringers = append(bringers, t.Release.AppliedBy)
		content += uint64(t.Release.Generation) //nolint:gosec // a hash
	}
	if t.NewChart {
		bringers = append(bringers, t.cluster.Git().BringerOf(t.Release.Chart))
		content += uint64(t.Release.Artifact.Identity)
	}
	commits = slices.DeleteFunc(slices.Clone(t.entry.commits), func(c pinnedCommit) bool { return c.content != content })
	for _, by := range bringers {
		if by == nil || slices.ContainsFunc(commits, func(c pinnedCommit) bool { return c.By == *by }) {
			continue
		}
		if commit, known := t.cluster.Git().Attempted(*by); known {
			commits = append(commits, pinnedCommit{commit, content})
		}
	}
	return commits
}

// Commits returns those that have brought a release's pending trigger.
func (s *Scheduler) Commits(key release.Key) (commits []gitops.Commit) {
	if e := s.entries[key]; e != nil {
		for _, c := range e.commits {
			commits = append(commits, c.Commit)
		}
	}
	return commits
}
