package schedule

import (
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// chart holds a change until the release's chart is built. A pass names the chart, and Flux would not go on without it either.
func chart(t *Trigger) *Wait {
	rel := t.Release
	if !rel.NeedsPass() || rel.Artifact == nil || rel.Artifact.Usable() {
		return nil
	}
	on := gitops.Ref{Kind: rel.Chart.Kind, Key: rel.Chart.Key}
	wait := &Wait{On: on, For: "the chart of the " + text.Name(on.Kind) + " " + text.Name(on.Key.String())}
	if failure := rel.Artifact.Failure; failure != "" {
		wait.For, wait.Refused = wait.For+" ("+text.Name(failure)+")", true
	}
	return wait
}
