package schedule

import (
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// chart holds a change until the release's chart is built. A pass names the chart, and Flux would not go on without it either.
func chart(t *Trigger) *Wait {
	rel := t.Release
	if !rel.NeedsPass() || rel.Artifact == nil || rel.Artifact.Usable() {
		return nil
	}
	wait := &Wait{On: Awaited{rel.Chart.Kind, rel.Chart.Key}, For: "the chart of the " + text.Name(rel.Chart.Kind) + " " + text.Name(rel.Chart.Key.String())}
	if failure := rel.Artifact.Failure; failure != "" {
		wait.For, wait.Refused = wait.For+" ("+text.Name(failure)+")", true
	}
	return wait
}
