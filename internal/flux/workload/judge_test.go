package workload

import (
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"
)

// object reads a workload called web, which has these fields besides.
func object(t *testing.T, kind, fields string, pods ...Pod) Workload {
	t.Helper()
	var o Decoded
	if err := yaml.Unmarshal([]byte(fields), &o); err != nil {
		t.Fatal(err)
	}
	o.Metadata.Name = "web"
	w := o.Workload(kind)
	w.Pods = pods
	return w
}

// chart is a manifest from the start, with one workload called web.
func chart(t *testing.T, kind, fields string) *RevisionManifest {
	t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(fields))
	if err != nil {
		t.Fatal(err)
	}
	version := "apps/v1"
	if kind == Rollout {
		version = "argoproj.io/v1alpha1"
	}
	return &RevisionManifest{DeployedAt: start, Objects: []ManifestObject{{APIVersion: version, Kind: kind, Name: "web", JSON: encoded}}}
}

// of returns the pod as one of a template.
func of(template string, p Pod) Pod {
	p.Template = template
	return p
}

func expect(t *testing.T, all []Judgement, state Wellness, says string) {
	t.Helper()
	if len(all) != 1 {
		t.Fatalf("got %+v, want one judgement", all)
	}
	if j := all[0]; j.Wellness != state || !strings.Contains(j.Cause+"; "+j.Remedy, says) || (j.Cause == "") != (state == Well) {
		t.Errorf("got state %d, %q, %q; want state %d, %q", j.Wellness, j.Cause, j.Remedy, state, says)
	}
}

func TestOneLookCallsAWorkloadWellOnlyForPodsOfItsTemplate(t *testing.T) {
	const (
		rolling  = "status: {replicas: 2, updatedReplicas: 1}"
		onDelete = "spec: {replicas: 2, updateStrategy: {type: OnDelete}}\n"
		set      = "status: {replicas: 2, updateRevision: new}"
	)
	old, fresh := of("old", well()), of("new", well())
	crashing := of("new", pod("b", Container{Waiting: CrashLoop}))
	recreated := Pod{Name: "c", Template: "old", Created: at(50), Ready: true}
	for name, tc := range map[string]struct {
		kind, fields, revision string
		pods                   []Pod
		second                 int
		state                  Wellness
		says                   string
	}{
		"well":                {pods: []Pod{fresh}, state: Well},
		"a crash loop":        {pods: []Pod{fresh, crashing}, state: Broken, says: "Deployment/web: container app of pod b is in CrashLoopBackOff"},
		"a missing image":     {pods: []Pod{pod("b", Container{Waiting: "ErrImagePull"})}, state: Broken, says: "is in ErrImagePull"},
		"restarting":          {pods: []Pod{pod("b", Container{Restarts: 4, LastExit: at(590)})}, second: 600, state: Broken, says: "has restarted 4 times"},
		"restarted long ago":  {pods: []Pod{pod("b", Container{Restarts: 4, LastExit: at(0)})}, second: 600, state: Well},
		"starting":            {pods: []Pod{{Name: "b", Created: at(590)}}, second: 600, state: Progressing},
		"just turned unready": {pods: []Pod{{Name: "b", Created: at(0), ReadyChanged: at(590)}}, second: 600, state: Progressing},
		"pending for long":    {pods: []Pod{{Name: "b", Created: at(0)}}, second: 600, state: Stalled, says: "pod b has not been ready for over 5 minutes"},
		"no pods yet":         {state: Progressing, says: "has no pods"},
		"no pods for long":    {second: 600, state: Stalled, says: "Deployment/web has no pods"},
		"between an eviction and the next pod": {
			fields: `metadata: {managedFields: [{time: "2026-01-01T00:09:59Z"}]}`, second: 600, state: Progressing,
		},
		"a status of the last spec": {fields: "metadata: {generation: 2}\nstatus: {observedGeneration: 1}", pods: []Pod{old}, state: Progressing},
		"pods that are refused": {
			fields: `status: {replicas: 1, conditions: [{type: ReplicaFailure, status: "True"}]}`, pods: []Pod{old}, state: Stalled, says: "cannot create",
		},
		"a recreated old pod beside a crashing new one": {fields: rolling, revision: "new", pods: []Pod{crashing, recreated}, state: Broken},
		"a crashing old pod beside a new one":           {fields: rolling, revision: "old", pods: []Pod{crashing, old}, state: Progressing},
		"a rollout whose ReplicaSets may not be read":   {fields: rolling, pods: []Pod{crashing, recreated}, state: Progressing, says: "grant list"},
		"paused":                                {fields: "spec: {paused: true}\nstatus: {replicas: 1}", pods: []Pod{old}, state: NotRun, says: "resume it"},
		"paused, with the template that it had": {fields: "spec: {paused: true}\nstatus: {replicas: 1, updatedReplicas: 1}", pods: []Pod{old}, state: Well},
		"OnDelete":                              {kind: StatefulSet, fields: onDelete + set, pods: []Pod{old, old}, state: NotRun, says: "delete one of its pods"},
		"OnDelete, with a pod on its way":       {kind: StatefulSet, fields: onDelete + set, pods: []Pod{old}, state: Progressing},
		"OnDelete, with one pod replaced":       {kind: StatefulSet, fields: onDelete + set, pods: []Pod{old, fresh}, state: Well},
		"a partition above all pods": {
			kind: StatefulSet, fields: "spec: {replicas: 2, updateStrategy: {rollingUpdate: {partition: 2}}}\n" + set, pods: []Pod{old, old}, state: NotRun, says: "lower",
		},
		"a partition that lets one pod go": {
			kind: StatefulSet, fields: "spec: {replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}}\n" + set, pods: []Pod{old, fresh}, state: Well,
		},
		"a DaemonSet with OnDelete": {
			kind: DaemonSet, fields: onDelete + "status: {desiredNumberScheduled: 1, currentNumberScheduled: 1}", pods: []Pod{old}, state: NotRun,
		},
		"a DaemonSet for no node": {kind: DaemonSet, state: Off},
		"scaled to zero":          {fields: "spec: {replicas: 0}", state: ScaledToZero, says: "scale it up"},
	} {
		t.Run(name, func(t *testing.T) {
			if tc.kind == "" {
				tc.kind = Deployment
			}
			w := object(t, tc.kind, tc.fields, tc.pods...)
			if tc.revision != "" {
				w.Revision = tc.revision
			}
			expect(t, Judge(Snapshot{Workloads: []Workload{w}}, chart(t, tc.kind, "{}"), at(tc.second)), tc.state, tc.says)
		})
	}
}

func TestAWorkloadMayBeAtZeroByItsChart(t *testing.T) {
	const zero = "spec: {replicas: 0}"
	expect(t, Judge(Snapshot{Workloads: []Workload{object(t, Deployment, zero)}}, chart(t, Deployment, zero), start), Off, "")
}

func TestAnAbsentWorkloadIsMissingOnlyWhereItWasLookedFor(t *testing.T) {
	expect(t, Judge(Snapshot{}, chart(t, Deployment, "{}"), start), Missing, "Deployment/web has been deleted")
	expect(t, Judge(Snapshot{Namespace: "other"}, chart(t, Deployment, "{}"), start), Unseen, "not read")
	expect(t, Judge(Snapshot{RolloutsForbidden: true}, chart(t, Rollout, "{}"), start), Unseen, "grant list")
	if all := Judge(Snapshot{}, chart(t, "CronJob", "{}"), start); len(all) > 0 {
		t.Errorf("a CronJob is judged: %+v", all)
	}
}

func TestFlaggersVerdictCountsOnceItIsAboutTheChange(t *testing.T) {
	const (
		target = "spec: {replicas: 0, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: new}]}}}"
		copied = "spec: {template: {metadata: {labels: {app: web-primary}, annotations: {flagger-id: x}}, spec: {containers: [{name: app, image: new}]}}}"
	)
	earlier := strings.Replace(copied, "image: new", "image: old", 1)
	for name, tc := range map[string]struct {
		flagger Flagger
		primary string
		second  int
		state   Wellness
	}{
		"analysing":                          {Flagger{Phase: "Progressing", Since: at(5)}, earlier, 900, Progressing},
		"promoted":                           {Flagger{Phase: "Succeeded", Since: at(5)}, copied, 10, Well},
		"rolled back":                        {Flagger{Phase: "Failed", Since: at(5)}, earlier, 10, Rejected},
		"the last change's success":          {Flagger{Phase: "Succeeded", Since: at(-5)}, copied, 10, Progressing},
		"the last change's failure":          {Flagger{Phase: "Failed", Since: at(-5)}, earlier, 10, Progressing},
		"a change that leaves the template":  {Flagger{Phase: "Succeeded", Since: at(-5), Interval: 10 * time.Second}, copied, 20, Well},
		"a revert to what the primary runs":  {Flagger{Phase: "Failed", Since: at(-5)}, copied, 120, Well},
		"Flagger is down":                    {Flagger{Phase: "Succeeded", Since: at(-5)}, earlier, 120, NotRun},
		"promoted, by the primary alone":     {Flagger{Forbidden: true}, copied, 120, Well},
		"not promoted, by the primary alone": {Flagger{Forbidden: true}, earlier, 120, NotRun},
	} {
		t.Run(name, func(t *testing.T) {
			w := object(t, Deployment, target)
			w.Flagger, tc.flagger.Primary = &tc.flagger, new(object(t, Deployment, tc.primary, well()))
			expect(t, Judge(Snapshot{Workloads: []Workload{w}}, chart(t, Deployment, target), at(tc.second)), tc.state, "")
		})
	}
}

func TestArgosVerdictCounts(t *testing.T) {
	for status, want := range map[string]Wellness{
		`observedGeneration: "2", phase: Healthy, stableRS: new`:               Well,
		`observedGeneration: "2", phase: Progressing, stableRS: new`:           Well,
		`observedGeneration: "1", phase: Healthy, stableRS: new`:               Progressing,
		`observedGeneration: "2", phase: Paused, stableRS: old`:                Progressing,
		`observedGeneration: "2", phase: Degraded, abort: true, stableRS: old`: Rejected,
		`observedGeneration: "1", phase: Degraded, abort: true, stableRS: old`: Progressing,
	} {
		t.Run(status, func(t *testing.T) {
			w := object(t, Rollout, "metadata: {generation: 2}\nstatus: {currentPodHash: new, "+status+"}", of("new", well()), of("old", well()))
			expect(t, Judge(Snapshot{Workloads: []Workload{w}}, chart(t, Rollout, "{}"), at(10)), want, "")
		})
	}
}
