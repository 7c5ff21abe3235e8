package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/values-watcher/values-watcher/internal/command/apply"
	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/command/repository"
	"github.com/values-watcher/values-watcher/internal/command/schema"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

func (f *diffFlags) checkInputs(args []string) error {
	hasFiles, hasPath := len(f.files) > 0, f.path != ""
	_, errVersion := utilversion.ParseGeneric(f.kubeVersion)
	switch {
	case hasFiles && hasPath:
		return errors.New("pass either --path or -f, not both")
	case !hasFiles && (len(f.base) > 0 || f.kustomization != ""):
		return errors.New("--base and --kustomization need manifests with -f; --path goes with --base-ref")
	case !hasPath && f.baseRef != "":
		return errors.New("--base-ref needs --path")
	case !hasFiles && !hasPath && len(args) == 0:
		return errors.New("diff takes a folder with --path, manifests with -f, or the name of a HelmRelease")
	case slices.Contains(f.files, "-") && slices.Contains(f.base, "-"):
		return errors.New("only one of -f and --base can be standard input")
	case f.kubeVersion != "" && errVersion != nil:
		return errors.New("--kube-version must be a version such as 1.34 or v1.34.2")
	}
	return f.validate()
}

func (f *diffFlags) compare(cmd *cobra.Command, args []string) (diff preview.Diff, err error) {
	if len(f.files) == 0 && f.path == "" {
		return f.inCluster(cmd.Context(), func(in *inspect.Inspector, renderer render.Renderer) (preview.Diff, error) {
			return in.Pending(f.key(args[0]), renderer)
		})
	}
	proposal, err := f.proposal(cmd, args)
	if err != nil {
		return diff, err
	}
	compare := f.compareManifests
	if f.path != "" {
		compare = f.compareRepository
	}
	diff, err = compare(cmd, proposal)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no result within %s; raise --timeout", f.timeout)
	}
	return diff, err
}

// proposal returns all but the input.
func (f *diffFlags) proposal(cmd *cobra.Command, args []string) (proposal inspect.Proposal, err error) {
	// Unless -n narrows it, the input says which namespaces to look at.
	f.allNamespaces = f.namespace == "" && len(args) == 0
	if len(f.base) > 0 || f.baseRef != "" {
		f.namespace = cmp.Or(f.namespace, "default")
	} else if f.namespace == "" {
		_, f.namespace, err = f.cluster.load()
		if err != nil {
			return proposal, err
		}
	}
	options := apply.Options{
		Kustomization: f.kustomization, Namespace: f.namespace, OnlyNamespace: !f.allNamespaces,
		Variables: map[string]string{}, Schema: &schema.Checker{Allowed: f.allowedFields, Unknown: manifest.IsUnknown},
	}
	for _, variable := range f.variables {
		name, value, found := strings.Cut(variable, "=")
		if !found || !apply.IsVariableName(name) {
			return proposal, errors.New("--var must be KEY=VALUE, with only letters, digits and underscores in KEY")
		}
		options.Variables[name] = value
	}
	return inspect.Proposal{Options: options, Chosen: f.chosen(args), Progress: progressOn(cmd.ErrOrStderr())}, nil
}

// compareManifests reads the input before the timeout starts, which a slow build in a pipe would use up.
func (f *diffFlags) compareManifests(cmd *cobra.Command, proposal inspect.Proposal) (_ preview.Diff, err error) {
	proposal.Input.Manifests, err = manifest.Read(f.files, cmd.InOrStdin(), f.namespace)
	// A Kustomization may come to apply nothing. But an empty pipe more likely means that the command before it has failed.
	isEmptied := errors.Is(err, manifest.ErrEmpty) && f.kustomization != "" && !slices.Contains(f.files, "-")
	if err != nil && !isEmptied {
		return preview.Diff{}, err
	} else if len(f.base) == 0 {
		return f.compareWithCluster(cmd.Context(), proposal)
	}
	base, err := manifest.Read(f.base, cmd.InOrStdin(), f.namespace)
	if err != nil && !errors.Is(err, manifest.ErrEmpty) { // a new folder has no manifest on the main branch
		return preview.Diff{}, fmt.Errorf("--base: %w", err)
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
	defer cancel()
	return f.compareWithBase(ctx, apply.Input{Manifests: base}, proposal)
}

func (f *diffFlags) compareRepository(cmd *cobra.Command, proposal inspect.Proposal) (preview.Diff, error) {
	ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
	defer cancel()
	builder, stop, err := newBuilder()
	if err != nil {
		return preview.Diff{}, err
	}
	defer stop()
	repo, err := repository.Open(ctx, f.path, builder)
	if err != nil {
		return preview.Diff{}, fmt.Errorf("--path: %w", err)
	}
	defer repo.Close()
	workTree, err := repo.WorkTree()
	if err != nil {
		return preview.Diff{}, fmt.Errorf("--path: the work tree: %w", err)
	} else if !workTree.Has(repo.Path) {
		return preview.Diff{}, fmt.Errorf("--path: %s has no file that Git would commit", text.Name(f.path))
	}
	proposal.Input = apply.Input{Commit: workTree, Path: repo.Path, At: repo.At}
	if f.baseRef == "" {
		return f.compareWithCluster(ctx, proposal)
	}
	base, err := repo.At(f.baseRef)
	if err != nil {
		return preview.Diff{}, fmt.Errorf("--base-ref: %w", err)
	}
	if forkPoint := repo.Behind(f.baseRef); forkPoint != "" {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s has commits that HEAD lacks, so their changes show as undone. To see only yours, merge it first, or pass --base-ref %s\n",
			text.Name(f.baseRef), forkPoint)
	}
	return f.compareWithBase(ctx, apply.Input{Commit: base, Path: repo.Path}, proposal)
}

func (f *diffFlags) compareWithCluster(ctx context.Context, proposal inspect.Proposal) (preview.Diff, error) {
	return f.inCluster(ctx, func(in *inspect.Inspector, renderer render.Renderer) (preview.Diff, error) {
		proposal.Renderer = renderer
		return in.Diff(proposal)
	})
}

func (f *diffFlags) compareWithBase(ctx context.Context, base apply.Input, proposal inspect.Proposal) (preview.Diff, error) {
	return f.withRenderer(nil, func(renderer render.Renderer) (preview.Diff, error) {
		proposal.Renderer = renderer
		return inspect.DiffFromBase(ctx, base, proposal, f.watcher)
	})
}

// inCluster calls compare with the cluster, and with a renderer for it.
func (f *diffFlags) inCluster(ctx context.Context, compare func(*inspect.Inspector, render.Renderer) (preview.Diff, error)) (diff preview.Diff, err error) {
	err = f.inspect(ctx, func(in *inspect.Inspector) (err error) {
		diff, err = f.withRenderer(in.Reader, func(renderer render.Renderer) (preview.Diff, error) { return compare(in, renderer) })
		return err
	})
	return diff, err
}

// withRenderer calls use with a renderer, or with nil without --render. The cluster may be nil.
func (f *diffFlags) withRenderer(cluster *reader.Reader, use func(render.Renderer) (preview.Diff, error)) (preview.Diff, error) {
	if !f.render {
		return use(nil)
	}
	options := render.Options{Cluster: cluster, ShowSecrets: f.watcher.ShowSecrets, KubeVersion: f.kubeVersion, AllowedFields: f.allowedFields}
	if dir, err := os.UserCacheDir(); err == nil {
		options.CacheDir = filepath.Join(dir, "values-watcher")
	}
	renderer, err := newRenderer(options)
	if err != nil {
		return preview.Diff{}, err
	}
	defer renderer.Close()
	return use(renderer)
}
