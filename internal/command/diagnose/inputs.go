package diagnose

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// maxEarlier bounds how many revisions are searched for the one that a pod started under. Flux keeps five by default.
const maxEarlier = 10

const keepsOldContent = "No upgrade restarts a pod whose template stays the same, not even a forced one."

// inputHistory finds out whether pods have the present content of what they read only at their start.
type inputHistory struct {
	s *subject
	// manifests has the ConfigMaps and Secrets of each revision that has been read.
	manifests map[int]*workload.RevisionManifest
}

// judge returns a workload's judgement, or a worse one if its pods lack what the chart has since written for them.
func (h *inputHistory) judge(w *workload.Workload, j LinkResult) LinkResult {
	s := h.s
	var changed, written []string
	inputs, readAt := w.Inputs()
	for _, input := range inputs {
		isChanged, isWritten, err := h.since(input, readAt[input])
		switch {
		case err != nil:
			j = worst(j, s.unseen(fmt.Sprintf("whether %s has changed since the pods started", input.ID), err))
		case isChanged && !slices.Contains(changed, input.String()):
			changed = append(changed, input.String())
		case isWritten && !slices.Contains(written, input.String()):
			written = append(written, input.String())
		}
	}
	restart := []string{s.CommandOn("kubectl rollout restart "+strings.ToLower(w.Kind), release.Key{Namespace: w.Namespace, Name: w.Name})}
	if len(written) > 0 { // that is none of the release's values, and the write may have changed nothing
		s.add(Finding{
			Code: PodsOutdated, Summary: fmt.Sprintf("pods of %s started before the last write to %s", w, text.List(written)), Commands: restart,
			Detail: "They read it only when they start, so they keep the old content of whatever that write has changed. " + keepsOldContent,
		})
	}
	if len(changed) == 0 || j.State == Pending { // a rollout may be about to replace them
		return j
	}
	return worst(j, s.wrong(Finding{
		Code: PodsOutdated, Stuck: true, Summary: fmt.Sprintf("pods of %s still have the old content of the chart's %s", w, text.List(changed)), Commands: restart,
		Detail: "They read it only when they start, into their environment or as a file with subPath. " + keepsOldContent +
			" A checksum of the content in the pods' annotations has each upgrade do that.",
	}))
}

// since reports whether the chart has changed an input after a time, or else whether another has written it.
func (h *inputHistory) since(input workload.StartupKey, readAt time.Time) (changed, written bool, err error) {
	m, err := h.s.cluster.Metadata(input.ID)
	if m == nil {
		return false, false, err
	}
	// Kubernetes dates the writes of a manager and not those of a key, so a new label looks the same as an edit.
	at, _ := lastWrite(m, source.AllKeys)
	by := source.RenderedBy(m.Labels)
	if by != nil && *by == h.s.Rel.Key && !at.Before(readAt) {
		changed, err = h.changedByChart(input, readAt)
	}
	at, writer := lastWrite(m, input.Key)
	return changed, !changed && at.After(readAt) && writer != source.HelmWriter, err
}

// changedByChart compares an input in the deployed revision with that in the one which was deployed at a time.
func (h *inputHistory) changedByChart(input workload.StartupKey, readAt time.Time) (bool, error) {
	latest := h.s.Rel.Status.Latest.Number
	now, err := h.manifest(latest)
	if err != nil {
		return false, err
	}
	then := now
	for number := latest - 1; then.DeployedAt.Truncate(time.Second).After(readAt); number-- {
		if number < max(1, latest-maxEarlier) {
			err = text.OutOfReach("they are older than the revisions in Helm's storage")
			break
		}
		var earlier *workload.RevisionManifest
		earlier, err = h.manifest(number)
		if err != nil {
			break
		}
		then = earlier
	}
	if !maps.Equal(contentIn(then, input), contentIn(now, input)) { // the oldest revision that is left can show a change too
		return true, nil
	}
	return false, err
}

func (h *inputHistory) manifest(revision int) (m *workload.RevisionManifest, err error) {
	if h.manifests[revision] == nil {
		h.manifests[revision], err = h.s.cluster.Manifest(h.s.Object, revision, source.ConfigMap, source.Secret)
	}
	return h.manifests[revision], err
}

// contentIn returns an input's keys as a manifest has them.
func contentIn(m *workload.RevisionManifest, input workload.StartupKey) map[string]string {
	content := map[string]string{}
	for _, o := range m.Objects {
		if (source.ID{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}) != input.ID {
			continue
		}
		var object struct{ Data, BinaryData, StringData map[string]string }
		_ = json.Unmarshal(o.JSON, &object) // Kubernetes has accepted it
		maps.Copy(content, object.Data)
		maps.Copy(content, object.BinaryData)
		for key, plain := range object.StringData {
			content[key] = base64.StdEncoding.EncodeToString([]byte(plain))
		}
	}
	maps.DeleteFunc(content, func(key, _ string) bool { return input.Key != source.AllKeys && key != input.Key })
	return content
}
