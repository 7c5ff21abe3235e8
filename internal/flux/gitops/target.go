package gitops

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Target follows a commit that a user has named. One commit can come by several
// ways at once: through a GitRepository, and in each OCI artifact that was pushed from it.
type Target struct {
	catalog *Catalog
	digits  string
	// seen has the commit as each line of revisions has brought it.
	seen map[string]Commit
}

// NewTarget follows the commit that starts with these digits.
func NewTarget(catalog *Catalog, digits string) *Target {
	return &Target{catalog: catalog, digits: digits, seen: map[string]Commit{}}
}

// Notice is called after each change of an object in the catalog, so that no revision passes unseen.
func (t *Target) Notice(changed Ref) {
	for ref, e := range t.catalog.entries {
		if ref.Kind != KindKustomization || ref != changed && e.source != changed {
			continue
		}
		shown := []Commit{{ID: e.attempted, Git: e.attemptedPushedAt}, {ID: e.revision, Git: e.pushedAt}}
		// During its health checks, only the source tells which commit a Kustomization's artifact is of.
		from := t.catalog.entries[e.source]
		if from != nil && from.revision == e.attempted {
			shown = append(shown, Commit{ID: e.attempted, Git: from.pushedAt})
		}
		line := t.catalog.originOf(e.source)
		for _, commit := range shown {
			named := t.names(commit.ID) || t.names(commit.Git)
			_, known := t.seen[line]
			if named && !known {
				commit.By = ref.Key
				t.seen[line] = commit
			}
		}
	}
}

func (t *Target) commits() []Commit {
	return slices.SortedFunc(maps.Values(t.seen), func(a, b Commit) int { return release.CompareKeys(a.By, b.By) })
}

// Obstacle is what a commit has yet to reach of a release, and why it cannot. Each is safe text, or "".
type Obstacle struct{ For, Blocked string }

// Awaited follows the commit to a release. Appliers are further Kustomizations that it passes, as that of a ResourceSet.
func (t *Target) Awaited(rel *release.Release, sources source.View, appliers []Ref) Obstacle {
	parts, route := slices.Concat(PartsOf(rel, sources), appliers), t.catalog.Route(rel, sources)
	awaited, waits := t.catalog.Awaited(t.commits(), rel, sources)
	for _, ref := range appliers {
		applied := &release.Release{AppliedBy: &ref.Key} // stands for the object that it applies
		route = append(route, t.catalog.Route(applied, nil)...)
		if !waits {
			awaited, waits = t.catalog.AwaitedPart(t.commits(), applied, nil)
		}
	}
	if why := t.blockedOn(route); why != "" {
		return Obstacle{Blocked: why}
	}
	unreached := slices.IndexFunc(parts, t.unreached)
	lacksSource := slices.ContainsFunc(sources, func(r source.Reading) bool { return r.Last.Presence == source.ObjectMissing })
	switch {
	case waits && len(t.seen) > 0:
		return Obstacle{For: awaited.For}
	case unreached >= 0:
		return Obstacle{For: t.catalog.toReach(parts[unreached], t.digits).For}
	case lacksSource || len(t.seen) == 0 || len(parts) == 0:
		// Any Kustomization may bring the source, or adopt the release. One that fails is somebody else's, as far as can be told.
		return Obstacle{For: t.awaitedAmong(func(e *Entry) bool { return !t.failsWithIt(e) })}
	}
	return Obstacle{}
}

func (t *Target) names(commit string) bool { return strings.HasPrefix(digitsOf(commit), t.digits) }

// AwaitedAnywhere is Awaited for an object that any Kustomization of the repository may be about to bring.
func (t *Target) AwaitedAnywhere() string { return t.awaitedAmong(func(*Entry) bool { return true }) }

func (t *Target) awaitedAmong(counts func(*Entry) bool) string {
	if len(t.seen) == 0 {
		return "a Kustomization to apply the commit " + Short(t.digits)
	}
	commits, refs := t.commits(), t.catalog.Refs(KindKustomization, "")
	slices.SortFunc(refs, func(a, b Ref) int { return release.CompareKeys(a.Key, b.Key) })
	for _, ref := range refs {
		if counts(t.catalog.entries[ref]) && slices.ContainsFunc(commits, func(commit Commit) bool { return t.catalog.Awaits(ref, commit) }) {
			return t.catalog.toReach(ref, t.digits).For
		}
	}
	return ""
}

// unreached reports whether a Kustomization's own source has yet to bring a commit that has come by another way.
func (t *Target) unreached(ref Ref) bool {
	e := t.catalog.entries[ref]
	if e == nil || ref.Kind != KindKustomization || e.suspended {
		return false
	}
	if _, reached := t.seen[t.catalog.originOf(e.source)]; reached {
		return false
	}
	own := t.upstreamOf(e)
	for _, commit := range t.seen {
		by := t.catalog.kustomization(commit.By)
		cameFromGit := by != nil && by.source.Kind == KindRepository
		if commit.Git == "" && !cameFromGit {
			continue // the user has named an artifact's digest, which no other source can have
		}
		theirs := t.upstreamOf(by)
		if e.source.Kind == KindRepository && own != "" && own == theirs {
			return true
		}
		// An artifact counts as pushed from the commit's repository, unless both are known and differ.
		ownRepository, _, _ := strings.Cut(own, " ")
		theirRepository, _, _ := strings.Cut(theirs, " ")
		mayBeSame := own == "" || theirs == "" || ownRepository == theirRepository
		if cmp.Or(e.pushedAt, e.attemptedPushedAt) != "" && mayBeSame {
			return true
		}
	}
	return false
}

// upstreamOf returns the Git repository and ref behind a Kustomization's source, or "".
func (t *Target) upstreamOf(e *Entry) string {
	if e == nil || t.catalog.entries[e.source] == nil {
		return ""
	}
	return t.catalog.entries[e.source].origin
}
