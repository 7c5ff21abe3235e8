package objects

import (
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// restarters are in the annotations by which a controller is asked to restart pods when their ConfigMaps and Secrets change.
var restarters = []string{"reloader.stakater.com/", "wave.pusher.com/"}

// IsContent reports whether a path lies in what a ConfigMap or a Secret holds.
func IsContent(steps []any) bool {
	return steps[0] == "data" || steps[0] == "stringData" || steps[0] == "binaryData"
}

// Outdates returns the workloads whose pods keep running with the old content of a changed ConfigMap or Secret.
func (c Pair) Outdates(before, after Set, namespace string) (outdated []*Object) {
	var keys []any
	for _, d := range c.Fields {
		if IsContent(d.Steps) && len(d.Steps) > 1 {
			keys = append(keys, d.Steps[1])
		}
	}
	if len(keys) == 0 || !c.After.Is("", source.ConfigMap, source.Secret) || c.After.IsHook() {
		return nil
	}
	edited := c.After.ID(namespace)
	isEdited := func(input workload.StartupKey) bool {
		hasEditedKey := input.Key == source.AllKeys || slices.Contains(keys, any(input.Key))
		return input.Kind == edited.Kind && input.Name == edited.Name && hasEditedKey
	}
	for _, id := range after.IDs() {
		old, next := before[id], after[id]
		keepsRunning := old.keepsPods() && next.keepsPods() && !next.hasRestarter()
		if id.Namespace != edited.Namespace || !keepsRunning {
			continue
		}
		if slices.ContainsFunc(workload.InputsOf(old.field("spec", "template", "spec")), isEdited) && !(Pair{Before: old, After: next}).RestartsPods() {
			outdated = append(outdated, next)
		}
	}
	return outdated
}

func (o *Object) hasRestarter() bool {
	own, _ := o.field("metadata", "annotations").(map[string]any)
	ofPods, _ := o.field("spec", "template", "metadata", "annotations").(map[string]any)
	for _, annotations := range []map[string]any{own, ofPods} {
		for key, value := range annotations {
			if value != "false" && slices.ContainsFunc(restarters, func(domain string) bool { return strings.Contains(key, domain) }) {
				return true
			}
		}
	}
	return false
}
