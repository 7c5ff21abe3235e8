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

// served is what a source serves. Without an artifact, lacks says why that is not known, or failure why there is none.
type served struct {
	artifact       *repository.Artifact
	lacks, failure string
	// isHere means that it may have files of this repository, and assumed that it counts as that only because no manifest defines it.
	isHere, assumed bool
}

func (p *Plan) rootSource() manifest.Ref {
	if k, _ := p.kustomization(p.root); k != nil {
		return manifest.Ref(k.Source())
	}
	return manifest.Ref(bootstrapSource)
}

// served returns what a source serves of the repository.
func (p *Plan) served(ref manifest.Ref) served {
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
	isSame := ref == root || ref.Kind == gitops.KindRepository && root.Kind == ref.Kind &&
		defined != nil && ofRoot != nil && gitops.SameCheckout(sourceSpecOf(defined), sourceSpecOf(ofRoot))
	isOnlyInCluster := p.hasCluster() && p.objects[ref] == nil
	assumed := !isSame && (defined == nil || isOnlyInCluster && ofRoot == nil)
	if !isSame && !assumed {
		return served{lacks: "its source is " + ref.Describe() + ", which is not this repository"}
	}
	var object struct {
		Spec repository.Checkout `json:"spec"`
	}
	object.Spec.RecurseSubmodules = defined == nil // it may
	_ = json.Unmarshal(defined, &object)           // the check of its schema reports a wrong type
	return served{artifact: p.input.Commit.Serve(object.Spec), isHere: true, assumed: assumed}
}

// generatedBy returns the ExternalArtifact of a name, and whether an ArtifactGenerator may make it.
func (p *Plan) generatedBy(generator *applied, key release.Key) (_ served, makes bool) {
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
		return served{}, false
	} else if json.Unmarshal(generator.JSON, &object) != nil || object.Spec.PathPattern != "" || manifest.IsUnknown(string(generator.JSON)) {
		return served{lacks: "its source may be made by " + name + ", whose pathPattern or variables are not followed", isHere: true}, true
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
				return served{lacks: name + " makes its source from another repository", isHere: len(sources) > 1}, true
			} else if step.Strategy != "" && step.Strategy != "Overwrite" {
				return served{lacks: name + " makes its source by the strategy " + text.Name(step.Strategy), isHere: true}, true
			}
		}
		artifact, err := p.input.Commit.Generate(wanted.Copy)
		if err != nil {
			return served{failure: fmt.Sprintf("%s cannot make its source: %s", name, err)}, true
		}
		return served{artifact: artifact, isHere: true}, true
	}
	return served{}, false
}

// Files returns the files of a source that is this repository, or nil.
func (p *Plan) Files(kind, namespace, name string) fs.FS {
	if artifact := p.artifactOfChart(manifest.Ref{Kind: kind, Key: release.Key{Namespace: namespace, Name: name}}); artifact != nil {
		return artifact.FS()
	}
	return nil
}

// artifactOfChart is served for the source of a chart. A registry or a Helm repository that no manifest defines is not this repository.
func (p *Plan) artifactOfChart(ref manifest.Ref) *repository.Artifact {
	if !p.isRepository() || !slices.Contains([]string{gitops.KindRepository, gitops.KindBucket, gitops.KindExternal}, ref.Kind) {
		return nil
	}
	return p.served(ref).artifact
}

func sourceSpecOf(object json.RawMessage) *gitops.SourceSpec {
	var decoded gitops.Resource
	_ = json.Unmarshal(object, &decoded) // the check of its schema reports a wrong type
	return &decoded.Spec.SourceSpec
}
