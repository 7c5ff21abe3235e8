package approve

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func TestAnApprovalNamesOnlyWhatWasNotedOfThePresentChange(t *testing.T) {
	notes := release.StoredState{Wait: release.NotedWait{Hold: "rollout", For: "its turn"}, Approval: "noted", Brings: []string{"[spec.test.enable]\x1b"}}
	consent := func(generation int, key source.KeyContent) Consent {
		obj := &release.HelmRelease{}
		if err := yaml.Unmarshal(fmt.Appendf(nil, `
apiVersion: helm.toolkit.fluxcd.io/v2
metadata: {name: web, namespace: apps, generation: %d, labels: {%s: enabled}, annotations: {%s: shop, %s: %q}}
spec: {valuesFrom: [{kind: ConfigMap, name: cfg}]}
status: {lastAttemptedGeneration: 2, lastAttemptedRevision: 1.0.0, lastAttemptedConfigDigest: "sha256:00", conditions: [{type: Ready, status: "True"}]}`,
			generation, release.WatchLabel, release.RolloutAnnotation, release.StateAnnotation, notes.Encode()), obj); err != nil {
			t.Fatal(err)
		}
		obj.Gate = release.Gate{Gated: true, Artifact: &release.Artifact{Revision: "1.0.0"}}
		return consentTo(assess.New(assess.Input{
			Object: obj, View: source.View{{Use: obj.Release().Uses()[0], Last: key}}, Settings: &decide.Settings{}, Now: time.Now(),
			PlaceOf: func(*release.Release) api.Place { return api.Place{Awaited: []*api.Change{{Paths: []string{"a"}}}} },
		}), nil)
	}
	if c := consent(2, source.KeyContent{}); c.Token != notes.Approval || !c.Unseen || fmt.Sprint(c.Brings, c.Recorded) != `[[spec.test.enable]\x1b] [a]` {
		t.Errorf("with the sources unread: %+v", c)
	}
	c := consent(3, source.KeyContent{Presence: source.Found, Content: source.NewContent("a: 2")})
	if c.Token == notes.Approval || len(c.Brings)+len(c.Recorded) > 0 || !strings.Contains(fmt.Sprint(c.NotChecked), "which fields of its spec") {
		t.Errorf("after an edit of the spec: %+v", c)
	}
}
