package simulation

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/test/standin"
)

// This file models kustomize-controller for Kustomizations that wait for their releases, and for each other.

const (
	healthPoll        = 5 * time.Second
	dependencyPoll    = 30 * time.Second
	kustomizeRetry    = 2 * time.Minute
	kustomizeInterval = 10 * time.Minute
)

// files is a commit: the content of each source, and the inline values of each release.
type files struct{ sources, inline map[string]string }

// repository is the last commit, and the Kustomizations that apply it.
type repository struct {
	head files
	// owners has the Kustomization of each source and release.
	owners         map[string]*kustomization
	kustomizations []*kustomization
}

type kustomization struct {
	queue
	wait      bool
	timeout   time.Duration
	dependsOn *kustomization
	// attempted and applied are revisions. The second moves only after the health checks.
	attempted, applied string
	ready              bool
	requested, handled string
	conditions         []object
}

type object = map[string]any

func (w *World) addKustomization(name string, wait bool, timeout time.Duration, dependsOn *kustomization) *kustomization {
	k := &kustomization{wait: wait, timeout: timeout, dependsOn: dependsOn}
	k.queue = queue{world: w, name: name, wait: &w.Weather.FluxQueue, work: func(done func(bool)) {
		token := k.requested
		k.reconcile(func(after time.Duration) {
			k.handled = token
			k.publish()
			done(false)
			k.addAfter(after)
		})
	}}
	if dependsOn != nil {
		w.notef("world: the Kustomization %s depends on %s", name, dependsOn.name)
	}
	w.notef("world: the Kustomization %s has wait=%t", name, wait)
	w.repository.kustomizations = append(w.repository.kustomizations, k)
	return k
}

// push commits files, and has the GitRepository fetch them at once.
func (w *World) push(next files) {
	w.git.commits++
	w.repository.head = next
	w.Fetch("fleet")
	for _, k := range w.repository.kustomizations {
		k.add()
	}
}

// reconcile applies the last commit. It looks at no newer one until it has called end.
func (k *kustomization) reconcile(end func(after time.Duration)) {
	w, revision := k.world, k.world.Revision()
	if d := k.dependsOn; d != nil && (!d.ready || d.applied != revision) {
		k.setConditions("False", "DependencyNotReady", "dependency '"+Namespace+"/"+d.name+"' is not ready", "")
		end(dependencyPoll)
		return
	}
	if k.attempted != revision {
		w.notef("flux: the Kustomization %s applies commit %d", k.name, w.git.commits)
	}
	k.attempted = revision
	k.setConditions("Unknown", "Progressing", "Reconciliation in progress", "Detecting drift for revision "+revision)
	k.publish()
	w.apply(w.repository.head, k)
	succeed := func() {
		k.applied = revision
		k.setConditions("True", "ReconciliationSucceeded", "Applied revision: "+revision, "")
		end(kustomizeInterval)
	}
	if !k.wait {
		succeed()
		return
	}
	k.setConditions("Unknown", "Progressing", "Reconciliation in progress", "Running health checks for revision "+revision+" with a timeout of "+k.timeout.String())
	k.publish()
	deadline := w.elapsed + k.timeout
	var poll func()
	poll = func() {
		switch name, stalled := k.awaited(); {
		case name == "":
			succeed()
		case stalled || w.elapsed >= deadline:
			w.notef("flux: the Kustomization %s fails its health check on %s", k.name, name)
			k.setConditions("False", "HealthCheckFailed", "health check failed: [HelmRelease/"+namespaceOf(name)+"/"+name+"]", "")
			end(kustomizeRetry)
		default:
			w.After(healthPoll, poll)
		}
	}
	w.After(w.delay(time.Second), poll)
}

// awaited returns a release that the health check waits for, or fails on at once.
func (k *kustomization) awaited() (awaited string, stalled bool) {
	w := k.world
	for _, name := range w.names() {
		r := w.releases[name]
		switch {
		case w.repository.owners[name] != k:
		case r.stalled() && r.Status.ObservedGeneration == r.Generation:
			return name, true
		case !r.Ready() || condition(&r.Status, "Reconciling") != "":
			awaited = name
		}
	}
	return awaited, false
}

// apply writes the files that belong to a Kustomization, or with none all that belong to none. Sources go first.
func (w *World) apply(f files, k *kustomization) {
	for _, name := range slices.Sorted(maps.Keys(f.sources)) {
		if old := w.sources[name]; w.repository.owners[name] != k || old != nil && old.content == f.sources[name] {
			continue
		}
		if k == nil {
			w.Put(name, f.sources[name])
		} else {
			w.put(name, f.sources[name], fluxWriter, appliedBy(k.name))
		}
	}
	for _, name := range w.names() {
		if values := f.inline[name]; w.repository.owners[name] == k && values != string(w.releases[name].Spec.Values) {
			w.Change(name, Inline(values))
		}
	}
}

// Inline sets spec.values.
func Inline(values string) Edit {
	return func(hr *standin.HelmRelease) { hr.Spec.Values = []byte(values) }
}

func (k *kustomization) setConditions(ready, reason, message, reconciling string) {
	now := k.world.Now().Format(time.RFC3339)
	k.ready = ready == "True"
	k.conditions = []object{{"type": "Ready", "status": ready, "reason": reason, "message": message, "lastTransitionTime": now, "observedGeneration": 1}}
	if reconciling != "" {
		k.conditions = append(k.conditions, object{"type": "Reconciling", "status": "True", "reason": "Progressing", "message": reconciling})
	}
}

// publish goes through JSON, so that the watcher gets whatever fields it decodes.
func (k *kustomization) publish() {
	spec := object{"wait": k.wait, "timeout": k.timeout.String(), "sourceRef": object{"kind": gitops.KindRepository, "name": "fleet"}}
	if k.dependsOn != nil {
		spec["dependsOn"] = []object{{"name": k.dependsOn.name}}
	}
	encoded, err := json.Marshal(object{
		"metadata": object{"name": k.name, "namespace": Namespace, "generation": 1, "annotations": object{"reconcile.fluxcd.io/requestedAt": k.requested}},
		"spec":     spec,
		"status": object{
			"observedGeneration": 1, "conditions": k.conditions, "lastHandledReconcileAt": k.handled,
			"lastAttemptedRevision": k.attempted, "lastAppliedRevision": k.applied,
		},
	})
	k.world.GitObject(gitops.KindKustomization, k.name, func(o *gitops.Resource) {
		*o = gitops.Resource{}
		if err := errors.Join(err, json.Unmarshal(encoded, o)); err != nil {
			panic(err)
		}
	})
}

// blocked returns the first Kustomization that has yet to apply the last commit, or "".
func (repo *repository) blocked() string {
	for _, k := range repo.kustomizations {
		if k.attempted != k.world.Revision() {
			return k.name
		}
	}
	return ""
}
