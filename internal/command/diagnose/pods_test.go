package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

func running(c workload.Container, objects ...string) scene {
	s := with(objects...)
	c.Name, c.Started = "app", now.Add(-time.Hour)
	s.trail.workloads = []workload.Workload{{Kind: "Deployment", Namespace: "shop", Name: "web", Desired: 1, Pods: []workload.Pod{{Name: "web-1", Ready: true, Containers: []workload.Container{c}}}}}
	return s
}

func TestItLooksAtThePodsOfAReleaseThatIsReady(t *testing.T) {
	reads := func(key string) workload.Container {
		return workload.Container{Inputs: []workload.StartupKey{{ID: source.ID{Kind: source.Secret, Name: "db"}, Key: key}}}
	}
	tell(t, map[string]story{
		"crashing": {
			scene: running(workload.Container{Waiting: workload.CrashLoop}), codes: "WorkloadUnhealthy!", says: list("CrashLoopBackOff", "kubectl logs web-1 -n shop --container=app --previous"),
		},
		"a Secret that was written since": {
			scene: running(reads("a"), "Secret db", writtenAgo(time.Minute, "")), codes: "PodsOutdated", says: list("Secret/db", "kubectl rollout restart deployment web -n shop"),
		},
		"one that was only annotated since": {scene: running(reads(source.AllKeys), "Secret db", writtenAgo(2*time.Hour, ""))},
		"another writer's key":              {scene: running(reads("b"), "Secret db", writtenAgo(time.Minute, ""))},
		"a chart's own":                     {scene: running(reads("a"), "Secret db", strings.Replace(writtenAgo(time.Minute, ""), "{time", "{manager: helm-controller, time", 1))},
		"not for this user":                 {scene: scene{trail: &trail{refusal: errForbidden}}, says: list("their pods: you may not", "Helm's storage agrees with Flux: you may not")},
	})
}

func TestAWorkloadOfTheChartMustExist(t *testing.T) {
	deleted := func(patches ...string) scene {
		web := workload.ManifestObject{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "apps", Name: "web"}
		return scene{patches: patches, trail: &trail{manifests: map[int]*workload.RevisionManifest{1: {Objects: []workload.ManifestObject{web}}}}}
	}
	job := workload.ManifestObject{APIVersion: "batch/v1", Kind: "CronJob", Namespace: "apps", Name: "backup"}
	scheduled := func(cronJob string) scene {
		return scene{trail: &trail{objects: map[string]string{"CronJob backup": cronJob}, manifests: map[int]*workload.RevisionManifest{1: {Objects: []workload.ManifestObject{job}}}}}
	}
	follow(t, map[string]passage{
		"a CronJob":             {scene: scheduled("{}"), says: "CronJob/backup exists"},
		"a deleted CronJob":     {scheduled(gone), "pods wrong", "WorkloadMissing!", "CronJob/backup has been deleted"},
		"deleted":               {deleted(), "pods wrong", "WorkloadMissing!", force},
		"with drift correction": {deleted(`spec: {driftDetection: {mode: enabled}}`), "pods wrong", "WorkloadMissing", "corrects such drift"},
	})
}

func TestPodsOfAnEarlierTemplateAreNotDelivered(t *testing.T) {
	mixed := func(updated int, argo *workload.Argo) scene {
		s := running(workload.Container{})
		w := &s.trail.workloads[0]
		w.Revision, w.Argo, w.Strategy = "new", argo, &workload.Strategy{Keeps: 2, Why: "its update strategy is OnDelete", Remedy: "delete one of its pods"}
		w.Desired, w.Pods = 2, []workload.Pod{{Ready: true, Template: "old"}, {Ready: true, Template: "old"}}
		for i := range updated {
			w.Pods[i].Template = "new"
		}
		return s
	}
	follow(t, map[string]passage{
		"all of them":                {mixed(0, nil), "pods wrong", "PodsOutdated!", "delete one of its pods"},
		"one of them":                {mixed(1, nil), "pods wrong", "PodsOutdated!", "on 1 of its pods"},
		"none":                       {scene: mixed(2, nil)},
		"left over from a promotion": {scene: mixed(1, &workload.Argo{Promoted: true})},
	})
}

func TestPodsMustHaveWhatTheChartHasWrittenForThem(t *testing.T) {
	// The pod has read the key a an hour ago. Each content is that of a revision: the first is from before that, and "" is pruned.
	upgraded := func(contents ...string) scene {
		conf := source.ID{Kind: source.ConfigMap, Name: "conf"}
		written := strings.Replace(writtenAgo(time.Minute, `labels: {helm.toolkit.fluxcd.io/name: web, helm.toolkit.fluxcd.io/namespace: apps},`), "{time", "{manager: helm-controller, time", 1)
		s := running(workload.Container{Inputs: []workload.StartupKey{{ID: conf, Key: "a"}}}, "ConfigMap conf", written)
		s.patches, s.trail.manifests = list(fmt.Sprintf(`status: {history: [{version: %d, status: deployed}]}`, len(contents))), map[int]*workload.RevisionManifest{}
		for i, content := range contents {
			object := workload.ManifestObject{Kind: conf.Kind, Namespace: "shop", Name: conf.Name, JSON: []byte(`{"data": {` + content + `}}`)}
			if content != "" {
				s.trail.manifests[i+1] = &workload.RevisionManifest{DeployedAt: now.Add(time.Duration(min(i, 1)*90-120) * time.Minute), Objects: []workload.ManifestObject{object}}
			}
		}
		return s
	}
	const one, two = `"a": "1"`, `"a": "2"`
	follow(t, map[string]passage{
		"changed":                  {upgraded(one, two), "pods wrong", "PodsOutdated!", "kubectl rollout restart deployment web -n shop"},
		"changed, and upgraded":    {upgraded(one, two, two), "pods wrong", "PodsOutdated!", "old content of the chart's ConfigMap/conf"},
		"changed, in what is left": {upgraded("", one, two), "pods wrong", "PodsOutdated!", "ConfigMap/conf"},
		"only labelled anew":       {scene: upgraded(one, one)},
		"reverted":                 {scene: upgraded(one, two, one)},
		"another key":              {scene: upgraded(one, one+`, "b": "2"`)},
		"from before what is left": {scene: upgraded("", two, two), says: "whether ConfigMap/conf has changed since the pods started: it has been pruned"},
	})
}
