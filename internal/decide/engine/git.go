package engine

import (
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
)

// SetGitObject takes a Kustomization, GitRepository or HelmChart that was added
// or changed. A nil entry stands for one that is gone, or does not matter.
func (e *Engine) SetGitObject(ref gitops.Ref, entry *gitops.Entry) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.setGitObject(ref, entry)
}

// ReplaceGitObjects takes a full list of one kind in one namespace; "" is all namespaces.
func (e *Engine) ReplaceGitObjects(kind, namespace string, entries []*gitops.Entry) {
	e.mu.Lock()
	defer e.mu.Unlock()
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
	e.scheduler.GitChanged(ref, e.git)
	if ref.Kind == gitops.KindKustomization {
		e.checkParent(ref.Key)
	}
}
