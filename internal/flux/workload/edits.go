package workload

import (
	"slices"
	"strings"
	"time"
)

// A workload's template differs from Helm's manifest for harmless reasons: defaults, and mutating webhooks. The API server
// books those to whoever sent the request, in managedFields. So a difference counts only if that shows another writer.

// undoWriter is the field manager of kubectl rollout undo. That of a restart is kubectl-rollout.
const undoWriter = "kubectl"

// restartMark is what kubectl rollout restart writes. Whoever writes it, as an undo of a restart does, the pods run the same thing.
const restartMark = "metadata.annotations.kubectl.kubernetes.io/restartedAt"

// editedField returns a field that somebody has changed, added or removed since Helm applied a template, or "".
// With no template to compare, a removal does not show.
func (t Template) editedField(applied Template, appliedAt time.Time) string {
	if t == nil || appliedAt.IsZero() {
		return ""
	}
	since := appliedAt.Truncate(time.Second) // as in managedFields
	var edited []string
	for path, f := range t {
		want, isInChart := applied[path]
		addedToRestart := !isInChart && onlyRestarts(path) && f.editor.Manager != undoWriter
		isRestart := path == restartMark || addedToRestart
		if !f.editor.Time.Before(since) && f.value != want.value && !isRestart {
			edited = append(edited, path)
		}
	}
	for path := range applied {
		if !t.accountsFor(path, since) {
			edited = append(edited, path)
		}
	}
	if len(edited) == 0 {
		return ""
	}
	return slices.Max(edited) // the spec before the metadata
}

// onlyRestarts reports whether a field is of the sort that is added to have pods replaced, as by kubectl rollout restart or Reloader.
func onlyRestarts(path string) bool {
	return strings.HasPrefix(path, "metadata.") || strings.Contains(path, ".env[STAKATER_")
}

// accountsFor reports whether a field has a value or an owner. One that a webhook has removed keeps its owner, and one that a person has removed does not.
func (t Template) accountsFor(path string, since time.Time) bool {
	if _, has := t[path]; has {
		return true
	}
	for parent := range withParents(path) {
		f, has := t[parent]
		ownedAsOne := strings.HasSuffix(parent, "Selector") || strings.HasSuffix(parent, "Ref")
		if has && ownedAsOne && f.editor.Time.Before(since) {
			return true
		}
	}
	return false
}
