package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	sim "github.com/values-watcher/values-watcher/test/simulation"
)

func (s *story) lastMessage() string { return s.Events[len(s.Events)-1].Message }

func TestEventNamesThePathsOfAllEditsSinceTheLastTrigger(t *testing.T) {
	s := newStory(t)
	s.deploy("web", "log: {level: info}\nkept: 1")
	s.start()
	s.Put("web", "log: {level: debug}\nkept: 1")
	s.Run(time.Second)
	s.edit("web", "log: {level: debug}\nkept: 1\nhosts: [a]")
	expect(s, "event", s.lastMessage(), "Requested a reconcile (changed): ConfigMap/web key values.yaml changed (hosts[0], log.level)")

	s.edit("web", "large: "+strings.Repeat("x", 70<<10))
	expect(s, "event for values that are not kept", s.lastMessage(), "Requested a reconcile (changed): ConfigMap/web key values.yaml changed")
}

func TestEventNamesTheCommitThatBroughtTheChange(t *testing.T) {
	s := fromGit(t, "a: 1")
	s.Commit("web", "a: 2", false)
	s.Run(moment)
	s.Commit("other", "b: 1", false)
	s.ApplyApps()
	s.Run(time.Hour)
	s.wantEvent("ReconcileRequested", "ConfigMap/web key values.yaml changed (a) at 0000002")
}

func TestOverriddenEditGetsOneEventAndACommentNone(t *testing.T) {
	s := newStory(t)
	s.Put("shared", "level: info")
	s.deploy("web", "level: warn", sim.ValuesFrom("shared", "web"))
	s.start()
	s.edit("shared", "level: info # as before")
	expect(s, "events for a comment", len(s.Events), 0)
	s.edit("shared", "level: debug")
	s.Run(time.Hour)

	s.wantTriggers()
	expect(s, "events", len(s.Events), 1)
	s.wantEvent("ValuesOverridden", "ConfigMap/shared key values.yaml changed, with no effect: level is overridden by ConfigMap/web key values.yaml")

	for i := range 50 {
		s.Put("shared", fmt.Sprint("level: ", i))
		s.Run(3 * time.Second)
	}
	expect(s, "a flapping source has few events", len(s.Events) < 20, true)
}
