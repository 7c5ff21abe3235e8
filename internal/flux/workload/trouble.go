package workload

import (
	"fmt"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Trouble is what one look shows to be wrong with a workload.
type Trouble struct {
	// Cause is safe text that names the workload.
	Cause string
	// Pod is "" if no pod shows why. Crashed names its container that has stopped, if one has.
	Pod, Crashed string
}

// Trouble returns the first thing that is wrong. It has no history to go by, as a Monitor has, and so goes by the times in the status.
func (w *Workload) Trouble(now time.Time) (Trouble, bool) {
	pods := w.current()
	for _, pod := range pods {
		for _, c := range pod.Containers {
			switch {
			case c.Waiting == CrashLoop:
				return Trouble{w.describe(&pod, &c, c.fault()), pod.Name, c.Name}, true
			case c.Waiting != "" && c.fault() != "":
				return Trouble{Cause: w.describe(&pod, &c, c.fault()), Pod: pod.Name}, true
			case c.Restarts >= maxCrashes && now.Sub(c.LastExit) < recovery:
				return Trouble{w.describe(&pod, &c, fmt.Sprintf("has restarted %d times, once in the last minute", c.Restarts)), pod.Name, c.Name}, true
			}
		}
	}
	for _, pod := range pods {
		if unreadyFor := min(now.Sub(pod.Created), now.Sub(pod.ReadyChanged)); !pod.Ready && unreadyFor >= patience {
			return Trouble{Cause: fmt.Sprintf("%s: pod %s has not been ready for %d minutes", w, text.Name(pod.Name), int(unreadyFor.Minutes())), Pod: pod.Name}, true
		}
	}
	if w.down() && len(pods) == 0 {
		return Trouble{Cause: w.String() + " has no pods"}, true
	}
	return Trouble{}, false
}

// Input is a key that a container reads once, when it starts: into its environment, or as a file mounted with subPath.
type Input struct {
	source.ID
	// Key may be source.AllKeys.
	Key string
}

// Inputs returns each of them once, with the start of the oldest running container that has read it.
func (w *Workload) Inputs() (inputs []Input, readAt map[Input]time.Time) {
	readAt = map[Input]time.Time{}
	for _, pod := range w.current() {
		for _, c := range slices.DeleteFunc(slices.Clone(pod.Containers), func(c Container) bool { return c.Started.IsZero() }) {
			for _, input := range c.Inputs {
				input.Namespace = w.Namespace
				at, known := readAt[input]
				if !known {
					inputs = append(inputs, input)
				}
				if !known || c.Started.Before(at) {
					readAt[input] = c.Started
				}
			}
		}
	}
	return inputs, readAt
}
