package gitops

import (
	"fmt"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// makers holds the makers that Kustomizations have applied. Several can merge their keys into one Secret.
type makers struct {
	byRef    map[Ref]*knownMaker
	bySecret map[release.Key][]*knownMaker
}

// knownMaker is a maker, and what has been seen of its last edit.
type knownMaker struct {
	Ref
	making
	parent  release.Key
	failure string

	// editedIn is the latest commit as of when the edit was first seen. No object tells which commit has edited it.
	editedIn string
	// fromGit means that kustomize-controller made the edit, and outdated that synced has not changed since.
	fromGit, outdated bool
	// movedAt is when the edit was seen, and then when the Secret was seen to be made.
	movedAt time.Time
}

func newMakers() makers {
	return makers{byRef: map[Ref]*knownMaker{}, bySecret: map[release.Key][]*knownMaker{}}
}

func (ms makers) add(m *knownMaker) {
	ms.byRef[m.Ref], ms.bySecret[m.secretKey()] = m, append(ms.bySecret[m.secretKey()], m)
}

func (ms makers) remove(ref Ref) {
	m := ms.byRef[ref]
	if m == nil {
		return
	}
	delete(ms.byRef, ref)
	key := m.secretKey()
	ms.bySecret[key] = slices.DeleteFunc(ms.bySecret[key], func(other *knownMaker) bool { return other == m })
	if len(ms.bySecret[key]) == 0 {
		delete(ms.bySecret, key)
	}
}

// of returns the makers of those sources that are Secrets.
func (ms makers) of(sources ...source.Reading) (found []*knownMaker) {
	for i := range sources {
		if id := sources[i].ID; id.Kind == source.Secret {
			found = append(found, ms.bySecret[release.Key{Namespace: id.Namespace, Name: id.Name}]...)
		}
	}
	return found
}

func (m *knownMaker) secretKey() release.Key {
	return release.Key{Namespace: m.Key.Namespace, Name: m.secret}
}

func (m *knownMaker) kustomization() Ref { return Ref{KindKustomization, m.parent} }

// finished reports whether the last edit has reached the Secret.
func (m *knownMaker) finished() bool { return m.made && !m.outdated }

// awaited describes the wait for the Secret. Failure is what keeps it from being made, or "".
func (m *knownMaker) awaited(failure string) Awaited {
	name := (&Entry{Ref: m.Ref, failure: failure}).describe()
	return Awaited{m.Ref, fmt.Sprintf("the %s to make the Secret %s", name, text.Name(m.secret))}
}

func (c *Catalog) setMaker(e *Entry) {
	old := c.makers.byRef[e.Ref]
	c.makers.remove(e.Ref)
	if e.parent.Name == "" {
		return
	}
	m := &knownMaker{Ref: e.Ref, making: e.making, parent: e.parent, failure: e.failure}
	edited := old == nil || old.edit != m.edit
	if edited {
		m.editedIn, m.fromGit = c.latestCommit(m.kustomization()), m.byFlux
	} else {
		m.editedIn, m.fromGit, m.movedAt = old.editedIn, old.fromGit, old.movedAt
	}
	sameSync := old != nil && m.synced != 0 && m.synced == old.synced
	m.outdated = sameSync && (edited || old.outdated)
	if edited || m.finished() && !old.finished() {
		m.movedAt = c.Now()
	}
	c.makers.add(m)
}

// latestCommit returns the last commit that a Kustomization's source is known to have. The source shows it well before it is applied.
func (c *Catalog) latestCommit(kustomization Ref) string {
	e := c.entries[kustomization]
	if e == nil {
		return ""
	}
	h, source := c.histories[c.originOf(e.source)], c.entries[e.source]
	isRepository := source != nil && source.Kind == KindRepository
	switch {
	case isRepository && h.includes(source.revision, e.attempted):
		return source.revision // another GitRepository of the same ref may be further
	case !isRepository && len(h) > 0:
		return h[len(h)-1].commit
	}
	return e.attempted
}

// hangsOn reports whether a maker fails while its Kustomization is in its health checks. That applies no commit until they time out.
func (c *Catalog) hangsOn(m *knownMaker) bool {
	parent := c.entries[m.kustomization()]
	checksHealth := parent != nil && parent.pastApply && parent.health == InProgress
	return m.failure != "" && checksHealth
}

// editedSince reports whether a maker's last edit came with a commit, or with a later one of the same repository and ref.
func (c *Catalog) editedSince(m *knownMaker, commit Commit) bool {
	origin, shared := c.sharedOrigin(c.kustomization(m.parent), commit)
	return shared && c.histories[origin].includes(m.editedIn, commit.ID)
}

// AwaitedSecret returns a maker that has been edited since one of the commits, and has yet to make its Secret of that.
// One that has been failing since before them is no part of the change.
func (c *Catalog) AwaitedSecret(commits []Commit, sources source.View) (Awaited, bool) {
	for _, m := range c.makers.of(sources...) {
		if !m.finished() && slices.ContainsFunc(commits, func(commit Commit) bool { return c.editedSince(m, commit) }) {
			return m.awaited(m.failure), true
		}
	}
	return Awaited{}, false
}

// LastMakerMove returns when a maker of the sources was last edited, or made its Secret, or its Kustomization applied
// one of the commits. The time is zero if they have no maker.
func (c *Catalog) LastMakerMove(commits []Commit, sources source.View) (awaited Awaited, at time.Time) {
	for _, m := range c.makers.of(sources...) {
		movedAt, applied := m.movedAt, c.applied[m.kustomization()]
		for _, commit := range commits {
			i := applied.index(commit.ID)
			if i >= 0 && applied[i].at.After(movedAt) {
				movedAt = applied[i].at
			}
		}
		if movedAt.After(at) {
			awaited, at = m.awaited(""), movedAt
		}
	}
	return awaited, at
}

// BringerOfSecret returns the Kustomization whose edit of a maker has changed a key, or nil. A change that
// comes later than lag after the maker has reported that edit has another cause, such as a rotation in the vault.
func (c *Catalog) BringerOfSecret(changed source.Reading, lag time.Duration) *release.Key {
	for _, m := range c.makers.of(changed) {
		if m.fromGit && !changed.Last.ChangedAt.After(m.movedAt.Add(lag)) {
			return &m.parent
		}
	}
	return nil
}
