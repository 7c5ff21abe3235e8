package diagnose

import (
	"regexp"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const immutable = "field is immutable"

// invalidObject matches how Kubernetes names an object that it refuses, as in Job.batch "migrate" is invalid.
var invalidObject = regexp.MustCompile(`([A-Z]\w+)(?:\.[a-z0-9.]+)? "([^"]+)" is invalid`)

// explainFailure gives a finding Flux's message, what is running now, and the cause where the message buries it.
func explainFailure(s *subject, f *Finding, failure release.WrittenCondition) {
	s.leftRunning = whatRuns(s, failure)
	f.Detail += s.leftRunning
	if strings.Contains(failure.Message, immutable) {
		object := "an object"
		message, _ := s.quoter.Release(failure)
		before, _, _ := strings.Cut(message, immutable)
		if named := invalidObject.FindAllStringSubmatch(before, -1); named != nil {
			object = "the " + text.Name(named[len(named)-1][1]) + " " + text.Name(named[len(named)-1][2])
		}
		f.Summary += `: Kubernetes refuses to change ` + object + ` ("` + immutable + `")`
		f.Detail += " No retry can change that field. Revert the change; or delete " + object + ", if it can be spared, and force an upgrade; " +
			"or have the chart give it a new name with each change, or make it a Helm hook."
	}
	if blamesCRD(s, failure) {
		explainCRD(s, f)
	}
	s.quote(f, failure)
}
