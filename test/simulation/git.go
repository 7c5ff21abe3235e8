package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/standin"
)

// The Kustomizations of a world. Config applies the sources of a commit, and Apps its releases.
const (
	Config = "config"
	Apps   = "apps"

	fluxWriter = "kustomize-controller"
)

// git is a repository, and Flux's objects that follow it.
type git struct {
	objects map[gitops.Ref]*gitops.Resource
	// commits counts the commits. headChart is the chart's major version in the last, and appliedChart that in the cluster.
	commits, headChart, appliedChart int
}

func gitRef(kind, name string) gitops.Ref {
	return gitops.Ref{Kind: kind, Key: release.Key{Namespace: Namespace, Name: name}}
}

func appliedBy(kustomization string) map[string]string {
	return map[string]string{"kustomize.toolkit.fluxcd.io/name": kustomization, "kustomize.toolkit.fluxcd.io/namespace": Namespace}
}

// AppliedBy has a release be applied by a Kustomization.
func AppliedBy(kustomization string) Edit {
	return func(hr *standin.HelmRelease) { maps.Copy(hr.Labels, appliedBy(kustomization)) }
}

// GitObject creates or changes a Kustomization, GitRepository or HelmChart. A new one follows the GitRepository fleet.
func (w *World) GitObject(kind, name string, edit func(*gitops.Resource)) {
	ref := gitRef(kind, name)
	next := &gitops.Resource{}
	if old := w.git.objects[ref]; old != nil {
		*next = *old
	} else {
		next.Metadata.Namespace, next.Metadata.Name, next.Spec.URL = Namespace, name, "https://git.example/fleet"
		next.Spec.SourceRef.Kind, next.Spec.SourceRef.Name = gitops.KindRepository, "fleet"
	}
	edit(next)
	w.tracef("flux: %s %s %+v", kind, name, next.Status.Conditions)
	w.git.objects[ref] = next
	w.watcher.gitEvent(ref, next, w.git.commits)
}

// Revision returns the last commit, as Flux spells it.
func (w *World) Revision() string { return fmt.Sprintf("main@sha1:%07d", w.git.commits) }

// Fetch has a GitRepository fetch the last commit.
func (w *World) Fetch(name string) {
	w.GitObject(gitops.KindRepository, name, func(o *gitops.Resource) {
		o.Status.Artifact.Revision, o.Status.Artifact.LastUpdateTime = w.Revision(), w.Now().Format(time.RFC3339)
	})
}

// Commit commits a source's content, which Config applies at once. With
// newChart it also raises the chart, and the content then fails on the old one.
func (w *World) Commit(name, content string, newChart bool) {
	w.git.commits++
	if newChart {
		w.git.headChart++
		content += "\nneedsChart: " + strconv.Itoa(w.git.headChart)
	}
	w.notef("user: commit %d", w.git.commits)
	w.Fetch("fleet")
	w.kustomize(Config, func() { w.put(name, content, fluxWriter, appliedBy(Config)) })
}

// ApplyApps has Apps apply the last commit.
func (w *World) ApplyApps() {
	w.notef("flux: the Kustomization %s applies commit %d", Apps, w.git.commits)
	w.kustomize(Apps, func() {
		if chart := w.git.headChart; chart != w.git.appliedChart {
			w.do(func(w *World) { w.git.appliedChart = chart })
			w.publishChart()
			for _, name := range w.names() {
				w.Change(name, func(hr *standin.HelmRelease) { hr.Generation++ })
			}
		}
	})
}

func (w *World) kustomize(name string, apply func()) {
	w.GitObject(gitops.KindKustomization, name, func(o *gitops.Resource) { o.Status.LastAttemptedRevision, o.Status.Conditions = w.Revision(), nil })
	apply()
	w.GitObject(gitops.KindKustomization, name, func(o *gitops.Resource) { o.Status.LastAppliedRevision = w.Revision() })
}

// gitEvent shares the stream of the sources, so a commit is heard of before its changes are.
func (p *watcher) gitEvent(ref gitops.Ref, obj *gitops.Resource, commits int) {
	if p == nil || p.watch == nil {
		return
	}
	p.deliver(&p.watch.sourcesAt, p.world.Weather.SourceWatch, func() {
		p.engine.SetGitObject(ref, obj.Entry(ref.Kind))
		if ref == gitRef(gitops.KindKustomization, Config) {
			p.heardOf(commits)
		}
	})
}

func (p *watcher) heardOf(commits int) {
	if p.commits != commits {
		p.commits, p.commitsAt = commits, p.world.elapsed
	}
}

func (p *watcher) listGit() {
	objects := p.world.git.objects
	for _, kind := range []string{gitops.KindKustomization, gitops.KindRepository, gitops.KindChart} {
		var entries []*gitops.Entry
		for ref, obj := range objects {
			if ref.Kind == kind {
				entries = append(entries, obj.Entry(kind))
			}
		}
		slices.SortFunc(entries, func(a, b *gitops.Entry) int { return strings.Compare(a.Key.Name, b.Key.Name) })
		p.engine.ReplaceGitObjects(kind, "", entries)
	}
	p.heardOf(p.world.git.commits)
}

func (p *watcher) RequestKustomization(_ context.Context, key release.Key, token string) (bool, error) {
	w := p.world
	err := p.call(w.Weather.PatchFails, func() error {
		w.Wakes++
		for _, k := range w.repository.kustomizations {
			if k.name == key.Name {
				k.requested = token
				k.add()
			}
		}
		w.GitObject(gitops.KindKustomization, key.Name, func(o *gitops.Resource) { o.Metadata.Annotations = map[string]string{release.RequestedAt: token} })
		return nil
	})
	return err == nil, err
}
