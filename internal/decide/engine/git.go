package engine

import (
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// SetGitObject takes a Kustomization, a source of Flux's or a Secret's maker that was added or changed.
// A nil entry stands for one that is gone.
func (e *Engine) SetGitObject(ref gitops.Ref, entry *gitops.Entry) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.setGitObject(ref, entry)
}

// ReplaceGitObjects takes a full list of one kind in one namespace; "" is all namespaces.
func (e *Engine) ReplaceGitObjects(kind, namespace string, entries []*gitops.Entry) {
	e.replaceGitObjects(kind, namespace, entries, true)
}

// LoseGitObjects takes the news that they are not served, or may not be read.
func (e *Engine) LoseGitObjects(kind, namespace string) {
	e.replaceGitObjects(kind, namespace, nil, false)
}

func (e *Engine) replaceGitObjects(kind, namespace string, entries []*gitops.Entry, complete bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.git.SetComplete(kind, namespace, false) // until all are in, one that is lacking may still exist
	listed := make(map[gitops.Ref]bool, len(entries))
	for _, entry := range entries {
		listed[entry.Ref] = true
		e.setGitObject(entry.Ref, entry)
	}
	for _, ref := range e.git.Refs(kind, namespace) {
		if !listed[ref] {
			e.setGitObject(ref, nil)
		}
	}
	e.git.SetComplete(kind, namespace, complete)
	e.setAgain(func(rel *release.Release) bool { return rel.Gated && rel.Chart.Kind == kind && !rel.Artifact.Usable() })
}

func (e *Engine) setGitObject(ref gitops.Ref, entry *gitops.Entry) {
	switch {
	case entry == nil:
		e.git.Remove(ref)
	case e.git.Has(entry):
		return
	default:
		e.git.Set(entry)
	}
	for _, key := range e.chartUsers[ref] {
		e.setRelease(e.trackers[key].rel, false)
	}
	e.scheduler.GitChanged(ref)
	e.queuePlansThatReadOthers()
	if ref.Kind == gitops.KindKustomization {
		e.checkParent(ref.Key)
	}
}
