package rollouts

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/command/shell"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

func record(t *testing.T, status string) *api.RolloutGroup {
	t.Helper()
	g := &api.RolloutGroup{}
	if err := yaml.UnmarshalStrict([]byte("{metadata: {namespace: apps}, spec: {group: shop}, status: "+status+"}"), g); err != nil {
		t.Fatal(err)
	}
	return g
}

func TestAGroupsChangesSayWhatEachMemberHasMadeOfThem(t *testing.T) {
	g := describeGroup([]*api.RolloutGroup{record(t, `{phase: Halted,
		members: [
			{releases: [apps/a], stage: failed, gate: whole, hold: action, for: Helm},
			{releases: [apps/b], wave: 1, stage: pending, gate: sources, hold: window, for: the night, until: "2026-03-01T22:00:00Z"},
			{releases: [apps/c, apps/d], wave: 1, stage: pending, gate: whole, hold: halted, for: a, until: "2026-03-01T23:00:00Z"}],
		changes: [
			{paths: [color], steps: [{releases: [apps/a], state: soaking, until: "2026-03-01T12:10:00Z", timeOnly: true}]},
			{paths: [image, tag, image], commit: 1a2b3c4, haltedBy: apps/a, steps: [
				{releases: [apps/a], state: failed, message: crash}, {releases: [apps/b, apps/c, apps/d], state: waiting}]}]}`)}, shell.Shell{})

	got := fmt.Sprintln(g.Phase, g.Enforced, g.Members)
	for _, c := range g.Changes {
		got += fmt.Sprintln(c.Paths, c.Commit, c.Halted, c.Commands)
		for _, step := range c.Steps {
			until := "-"
			if step.Until != nil {
				until = step.Until.Format("15:04")
			}
			got += fmt.Sprintf("  %s %s %q %q %s %t\n", step.Release, step.State, step.Hold, step.Message, until, step.TimeOnly)
		}
	}
	const want = `Halted true [{apps/a 0 failed whole} {apps/b 1 pending sources} {apps/c 1 pending whole} {apps/d 1 pending whole}]
[image tag] 1a2b3c4 true [values-watcher explain a -n apps values-watcher approve c -n apps]
  apps/a failed "" "crash" - false
  apps/b waiting "window" "for the night" 22:00 false
  apps/c waiting "halted" "for a" - false
  apps/d waiting "halted" "for a" - false
[color]  false []
  apps/a soaking "" "" 12:10 true
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTheRecordsOfSeveralShardsMakeOneGroup(t *testing.T) {
	records := []*api.RolloutGroup{
		record(t, `{phase: Idle, members: [{releases: [apps/a], stage: done, gate: whole}]}`),
		record(t, `{phase: Stuck, members: [{releases: [apps/a, apps/b, other/c], stage: pending, gate: none}]}`),
	}
	g := describeGroup(records, shell.Shell{})
	if g.Phase != "Stuck" || g.Enforced || len(g.Members) != 3 || g.Members[0].Stage != "done" {
		t.Errorf("the group is %+v", g)
	}
	places := api.Places(records)
	if len(places) != 2 || places[release.Key{Namespace: "apps", Name: "a"}].Stage != "done" {
		t.Errorf("want the first record's word on a, and none on a release of another namespace: %+v", places)
	}
}

func TestTheTextOfARecordStaysText(t *testing.T) {
	g := record(t, strings.ReplaceAll(`{phase: X, members: [{releases: ["apps/-\e"], stage: X, gate: X, hold: X, for: X}],
		changes: [{paths: [X], commit: X, haltedBy: "apps/--\e", steps: [{releases: ["apps/-\e"], state: waiting}, {releases: [X], state: X, message: X}]}, {}]}`,
		"X", `"\e[2J\n\u202e"`))
	g.Spec.Group = "\x1b"
	described := describeGroup([]*api.RolloutGroup{g}, shell.Shell{})
	if all := fmt.Sprintf("%+v", described); strings.ContainsAny(all, "\x1b\n\u202e") || len(described.Changes[0].Commands) > 0 {
		t.Errorf("the group is %q", all)
	}
	encoded, _ := json.Marshal(described)
	if lists := strings.NewReplacer(`"since":null`, "", `"until":null`, "").Replace(string(encoded)); strings.Contains(lists, "null") {
		t.Errorf("a list is null in %s", encoded)
	}
}
