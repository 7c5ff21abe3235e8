package gitops

import (
	"maps"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Catalog holds the entries, and the order of the commits that they have shown. It is not safe for concurrent use.
type Catalog struct {
	entries   map[Ref]*Entry
	histories map[string]history // by origin
	artifacts map[Ref]*release.Artifact
	complete  map[place]bool
	makers    makers
	// applied has the commits that each Kustomization was seen to have applied, and when. The first has no time.
	applied map[Ref]history

	// Now tells when a change is seen. Only the wait for a Secret's maker needs it.
	Now func() time.Time
}

// NewCatalog returns an empty one, in which nothing is behind.
func NewCatalog() *Catalog {
	return &Catalog{
		entries: map[Ref]*Entry{}, histories: map[string]history{}, artifacts: map[Ref]*release.Artifact{}, complete: map[place]bool{},
		makers: newMakers(), applied: map[Ref]history{}, Now: func() time.Time { return time.Time{} },
	}
}

// Set takes an entry that was added or changed.
func (c *Catalog) Set(entry *Entry) {
	if slices.Contains(MakerKinds(), entry.Kind) {
		c.setMaker(entry)
		return
	}
	if slices.Contains(ChartKinds(), entry.Kind) && !c.hasArtifact(entry) {
		c.artifacts[entry.Ref] = entry.Artifact()
	}
	if entry.onlyArtifact {
		delete(c.entries, entry.Ref)
		return
	}
	e, old := *entry, c.entries[entry.Ref]
	hadApplied := old != nil && old.pastApply && old.source == e.source
	if hadApplied && !e.pastApply && e.attempted != e.revision {
		// The Kustomization is trying again, and has only lastAppliedRevision to show. What it had applied still is.
		e.revision, e.pushedAt, e.pastApply = old.revision, old.pushedAt, true
	}
	c.entries[e.Ref] = &e
	c.noteMove(old, &e)
}

// noteMove records a move to another commit. Old is nil for an object that is new.
func (c *Catalog) noteMove(old, e *Entry) {
	moved := old == nil || old.revision != e.revision
	switch {
	case e.Kind == KindRepository && e.revision != "" && moved:
		c.note(e.origin, sighting{e.revision, e.fetchedAt, e.Ref})
	case e.Kind != KindKustomization:
	case old == nil:
		c.applied[e.Ref] = history{{commit: e.revision}}
	default:
		if moved {
			c.applied[e.Ref] = c.applied[e.Ref].with(sighting{commit: e.revision, at: c.Now()})
		}
		// Its source may be of a kind that we do not watch, or that watch may lag.
		origin := c.originOf(e.source)
		if old.attempted != e.attempted && c.histories[origin].index(e.attempted) < 0 {
			c.note(origin, sighting{commit: e.attempted, by: e.source})
		}
	}
}

func (c *Catalog) note(origin string, s sighting) {
	c.histories[origin] = c.histories[origin].with(s)
	if len(c.histories) <= 2*len(c.entries) {
		return
	}
	used := map[string]bool{}
	for _, e := range c.entries {
		used[e.origin], used[c.originOf(e.source)] = true, true
	}
	maps.DeleteFunc(c.histories, func(origin string, _ history) bool { return !used[origin] })
}

// Has reports whether the catalog holds this very entry already.
func (c *Catalog) Has(entry *Entry) bool {
	if old := c.makers.byRef[entry.Ref]; old != nil {
		return old.making == entry.making && old.parent == entry.parent && old.failure == entry.failure
	}
	if old := c.entries[entry.Ref]; old != nil {
		return *old == *entry
	}
	return entry.onlyArtifact && c.hasArtifact(entry)
}

func (c *Catalog) hasArtifact(entry *Entry) bool {
	old := c.artifacts[entry.Ref]
	return old != nil && *old == entry.artifact
}

// Remove forgets an object.
func (c *Catalog) Remove(ref Ref) {
	delete(c.entries, ref)
	delete(c.artifacts, ref)
	delete(c.applied, ref)
	c.makers.remove(ref)
}

// Refs lists the objects of a kind in a namespace; "" is all namespaces.
func (c *Catalog) Refs(kind, namespace string) (refs []Ref) {
	all := maps.Keys(c.entries)
	if slices.Contains(ChartKinds(), kind) {
		all = maps.Keys(c.artifacts)
	} else if slices.Contains(MakerKinds(), kind) {
		all = maps.Keys(c.makers.byRef)
	}
	for ref := range all {
		if ref.Kind == kind && (namespace == "" || ref.Key.Namespace == namespace) {
			refs = append(refs, ref)
		}
	}
	return refs
}

// kustomization returns the entry of one, or nil.
func (c *Catalog) kustomization(key release.Key) *Entry {
	return c.entries[Ref{KindKustomization, key}]
}

// sharedOrigin returns the originOf an entry's source, if that is the line on which a commit has come. The entry may be nil.
func (c *Catalog) sharedOrigin(e *Entry, commit Commit) (origin string, shared bool) {
	by := c.kustomization(commit.By)
	if e == nil || by == nil {
		return "", false
	}
	origin = c.originOf(e.source)
	return origin, origin == c.originOf(by.source)
}

// originOf names the line of commits that a source follows. Two GitRepositories can follow the same one.
func (c *Catalog) originOf(source Ref) string {
	if repository := c.entries[source]; repository != nil && repository.Kind == KindRepository {
		return repository.origin
	}
	return source.Kind + " " + source.Key.String()
}

// LastResult returns how a Kustomization's last reconcile has ended.
func (c *Catalog) LastResult(kustomization release.Key) LastResult {
	if e := c.kustomization(kustomization); e != nil {
		return e.health
	}
	return Other
}

// Commit is a commit, and the Kustomization that has brought it.
type Commit struct {
	// ID is the digest of an OCI artifact, where that is what the Kustomization applies. Git is then the commit, if a Target has found it.
	ID, Git string
	By      release.Key
}

// Attempted returns the commit that a Kustomization is applying or has applied, if it is known.
func (c *Catalog) Attempted(kustomization release.Key) (Commit, bool) {
	e := c.kustomization(kustomization)
	if e == nil || e.attempted == "" {
		return Commit{}, false
	}
	return Commit{ID: e.attempted, By: kustomization}, true
}

// FirstSince returns the earliest commit that a Kustomization can have brought between a time and one of its own.
// It may have skipped some, or applied several within one debounce.
func (c *Catalog) FirstSince(at time.Time, commit Commit) Commit {
	by := Ref{KindKustomization, commit.By}
	before := c.applied[by].asOf(at)
	if before == "" {
		return commit
	}
	fetched := c.histories[c.originOf(c.entries[by].source)]
	next := fetched.index(before) + 1
	if next < fetched.index(commit.ID) {
		commit.ID = fetched[next].commit
	}
	return commit
}

// Awaits reports whether a commit has yet to reach a Kustomization or a HelmChart,
// and can. It cannot reach one that is suspended, or follows another repository or ref.
func (c *Catalog) Awaits(ref Ref, commit Commit) bool {
	e := c.entries[ref]
	origin, shared := c.sharedOrigin(e, commit)
	if !shared || e.suspended || e.source.Kind == "" {
		return false
	}
	attempted := c.kustomization(commit.By).attempted
	includes := func(have string) bool { return have == attempted || c.histories[origin].includes(have, commit.ID) }
	source := c.entries[e.source]
	if source != nil && source.suspended && !includes(source.revision) {
		return false
	}
	return !includes(e.revision) || e.building
}
