package apply

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/repository"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// This file says which sources serve the files of the repository.

// bootstrapSource is the source of a root that no manifest defines.
var bootstrapSource = gitops.Ref{Kind: gitops.KindRepository, Key: release.Key{Namespace: fluxNamespace, Name: fluxNamespace}}

func (p *Plan) rootSource() manifest.Ref {
	if k, _ := p.kustomization(p.root); k != nil {
		return manifest.Ref(k.Source())
	}
	return manifest.Ref(bootstrapSource)
}

// served returns what a source serves of the repository. Without an artifact, the result says why there is none, or why that is not known.
func (p *Plan) served(ref manifest.Ref) coverage {
	if ref.Kind == gitops.KindExternal {
		for _, generator := range p.ofKind(manifest.KindGenerator) {
			if found, makes := p.generatedBy(generator, ref.Key); makes {
				return found
			}
		}
	}
	root := p.rootSource()
	defined, _ := p.object(sourceVersion, ref) // one that cannot be read is as one that the repository does not define
	ofRoot, _ := p.object(sourceVersion, root)
	areGit := ref.Kind == gitops.KindRepository && root.Kind == gitops.KindRepository
	isSame := ref == root || areGit && sameCheckout(defined, ofRoot)
	isOnlyInCluster := p.hasCluster() && p.objects[ref] == nil
	isUndefined := defined == nil || isOnlyInCluster && ofRoot == nil
	if !isSame && !isUndefined {
		return coverage{incomplete: "its source is " + ref.Describe() + ", which is not this repository"}
	}
	var object struct {
		Spec repository.Checkout `json:"spec"`
	}
	object.Spec.RecurseSubmodules = defined == nil // it may
	_ = json.Unmarshal(defined, &object)           // the check of its schema reports a wrong type
	return coverage{artifact: p.input.Commit.Serve(object.Spec), inRepository: true, assumed: !isSame}
}

// generatedBy returns the ExternalArtifact of a name, and whether an ArtifactGenerator may make it.
func (p *Plan) generatedBy(generator *desired, key release.Key) (_ coverage, makes bool) {
	var object struct {
		Spec struct {
			PathPattern string `json:"pathPattern"`
			Sources     []struct {
				gitops.Reference
				Alias string `json:"alias"`
			} `json:"sources"`
			Artifacts []struct {
				Name string            `json:"name"`
				Copy []repository.Copy `json:"copy"`
			} `json:"artifacts"`
		} `json:"spec"`
	}
	name := generator.Describe()
	if generator.Key.Namespace != key.Namespace {
		return coverage{}, false
	}
	err := json.Unmarshal(generator.JSON, &object)
	if err != nil || object.Spec.PathPattern != "" || manifest.IsUnknown(string(generator.JSON)) {
		return coverage{incomplete: "its source may be made by " + name + ", whose pathPattern or variables are not followed", inRepository: true}, true
	}
	sources := map[string]*repository.Artifact{}
	for _, from := range object.Spec.Sources {
		if from.Kind != gitops.KindExternal {
			sources[from.Alias] = p.served(manifest.Ref(from.In(key.Namespace))).artifact
		}
	}
	for _, wanted := range object.Spec.Artifacts {
		if wanted.Name != key.Name {
			continue
		}
		for i, step := range wanted.Copy {
			wanted.Copy[i].Source = sources[step.Alias()]
			if wanted.Copy[i].Source == nil {
				return coverage{incomplete: name + " makes its source from another repository", inRepository: len(sources) > 1}, true
			} else if step.Strategy != "" && step.Strategy != "Overwrite" {
				return coverage{incomplete: name + " makes its source by the strategy " + text.Name(step.Strategy), inRepository: true}, true
			}
		}
		artifact, err := p.input.Commit.Generate(wanted.Copy)
		if err != nil {
			return coverage{failure: fmt.Sprintf("%s cannot make its source: %s", name, err)}, true
		}
		return coverage{artifact: artifact, inRepository: true}, true
	}
	return coverage{}, false
}

// Files returns the files of a source that is this repository, or nil.
func (p *Plan) Files(kind, namespace, name string) fs.FS {
	served := p.servedForChart(manifest.Ref{Kind: kind, Key: release.Key{Namespace: namespace, Name: name}})
	if served.artifact == nil {
		return nil
	}
	return served.artifact.FS()
}

// servedForChart is served for the source of a chart. A registry or a Helm repository that no manifest defines is not this repository.
func (p *Plan) servedForChart(ref manifest.Ref) coverage {
	if !p.isRepository() || !slices.Contains([]string{gitops.KindRepository, gitops.KindBucket, gitops.KindExternal}, ref.Kind) {
		return coverage{}
	}
	return p.served(ref)
}

// sameCheckout reports whether two GitRepositories, which may be nil, fetch the same.
func sameCheckout(a, b json.RawMessage) bool {
	var first, second gitops.Resource
	_, _ = json.Unmarshal(a, &first), json.Unmarshal(b, &second) // the check of its schema reports a wrong type
	return a != nil && b != nil && gitops.SameCheckout(&first.Spec.SourceSpec, &second.Spec.SourceSpec)
}
