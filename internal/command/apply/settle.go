package apply

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// The objects depend on each other: a Kustomization applies the ConfigMap from which another takes the
// variable that names the folder of a third. Flux gets there by reconciling again and again, and so does settle.

const (
	// maxIdleRounds is how many rounds may pass without a new Kustomization. Only a variable that is made of itself needs more.
	maxIdleRounds     = 20
	maxKustomizations = 20_000
)

// settle makes the objects anew from those of the round before, until they stay the same.
func (p *Plan) settle() error {
	for idle, most := 0, 0; idle < maxIdleRounds; idle++ {
		if err := p.gather(); err != nil {
			return err
		}
		last := p.ordered
		p.setObjects(p.fillAll())
		if slices.Equal(last, p.ordered) {
			return nil
		}
		if len(p.coverage) > most {
			idle, most = 0, len(p.coverage)
		}
	}
	return errors.New("the objects never come to rest: a variable or a Kustomization is made of itself")
}

// gather finds the manifests, and the Kustomizations whose content they are.
func (p *Plan) gather() error {
	if p.isRepository() {
		return p.buildAll()
	}
	p.coverage = map[release.Key]*coverage{}
	if p.hasRoot() {
		p.coverage[p.root] = &coverage{}
	}
	return nil
}

// fillAll returns the objects of the drafts. One whose variables are the same as in the last round is that very object.
func (p *Plan) fillAll() []*desired {
	objects := make([]*desired, len(p.drafts))
	vars := make([]*variables, len(p.drafts))
	for i, d := range p.drafts {
		vars[i] = p.variablesOf(d.owner)
	}
	move := p.mover()
	inParallel(len(p.drafts), func(i int) {
		d := p.drafts[i]
		with := vars[i].fingerprint(d.TakesVariables()) + move.namespace
		objects[i] = p.filled[d]
		if objects[i] == nil || objects[i].filledWith != with {
			objects[i] = p.prepare(d, vars[i], move)
			objects[i].filledWith = with
		}
	})
	for i, d := range p.drafts {
		p.filled[d] = objects[i]
	}
	return objects
}

// prepare does to a manifest what kustomize-controller does between the build and the apply.
func (p *Plan) prepare(d draft, vars *variables, move mover) *desired {
	o := &desired{Manifest: move.place(d.Manifest), owner: d.owner}
	if o.TakesVariables() {
		p.fill(o, vars)
	}
	if hasCommonMetadata(vars.kustomization) {
		common := vars.kustomization.Spec.CommonMetadata
		o.Manifest = withMetadata(o.Manifest, map[string]any{
			"labels":      labels.Merge(o.Metadata.Labels, common.Labels),
			"annotations": labels.Merge(o.Metadata.Annotations, common.Annotations),
		})
	}
	if o.IsModelled() && o.Named() {
		p.findSkipped(o)
	}
	return o
}

// hasCommonMetadata reports whether a Kustomization, which may be nil, adds labels or annotations to its objects.
func hasCommonMetadata(k *gitops.Resource) bool {
	return k != nil && len(k.Spec.CommonMetadata.Labels)+len(k.Spec.CommonMetadata.Annotations) > 0
}

// withMetadata sets some fields of a manifest's metadata. What is not valid there is left out, since its Kustomization is refused for it.
func withMetadata(o *manifest.Manifest, fields map[string]any) *manifest.Manifest {
	next, err := o.Edited(func(object map[string]any) {
		if metadata, has := object["metadata"].(map[string]any); has {
			maps.Copy(metadata, fields)
		}
	})
	if err != nil {
		return o
	}
	return next
}

// findSkipped finds out whether Flux leaves an object as it is.
func (p *Plan) findSkipped(o *desired) {
	if p.isBase() {
		return
	}
	live, _ := p.live(o.APIVersion, o.Ref) // whoever needs its content says that it is unread
	isInCluster := p.hasCluster() && live != nil
	setting := o.Metadata.IgnoredBy()
	if isInCluster {
		setting = cmp.Or(setting, live.Metadata.IgnoredBy())
	}
	if live != nil && o.Metadata.Says("ssa", "IfNotPresent") {
		setting = "ssa: IfNotPresent"
	}
	if setting != "" && !p.isUnchanged(o) {
		o.warnings = append(o.warnings, fmt.Sprintf("Flux does not apply %s, which has %s/%s", o.Ref, manifest.KustomizeGroup, setting))
	}
	// The cluster has what is encrypted or not filled in here, if that has not been edited since.
	clusterKnowsMore := isInCluster && manifest.IsUnknown(string(o.JSON)) && p.isAsEarlier(o)
	o.skipped = setting != "" || clusterKnowsMore
}

// setObjects makes some objects the plan's. Of two with one name, the first stays.
func (p *Plan) setObjects(objects []*desired) {
	p.objects, p.makers, p.variables, p.unnamed, p.ordered = map[manifest.Ref]*desired{}, map[source.ID]*desired{}, map[release.Key]*variables{}, nil, nil
	for _, o := range objects {
		first := p.objects[o.Ref]
		switch {
		case !o.Named():
			p.unnamed = append(p.unnamed, o)
		case first != nil:
			first.others, first.disputed = append(first.others, o.owner.key), first.disputed || !bytes.Equal(first.JSON, o.JSON)
		default:
			o.others, o.disputed = nil, false
			if o.AlsoAppliedBy != nil {
				o.others = []release.Key{*o.AlsoAppliedBy}
			}
			p.objects[o.Ref], p.ordered = o, append(p.ordered, o)
		}
	}
	slices.SortFunc(p.ordered, func(a, b *desired) int { return manifest.CompareRefs(a.Ref, b.Ref) })
	for _, o := range p.ordered {
		for _, id := range o.Makes() {
			p.makers[id] = o
		}
	}
}

// isAppliedBy reports whether a Kustomization applies the object.
func (o *desired) isAppliedBy(key release.Key) bool {
	return o.owner.key == key || slices.Contains(o.others, key)
}

// makerOf returns the object of the input for which a controller makes a source, or nil.
func (p *Plan) makerOf(id source.ID) *desired {
	anywhere := source.ID{Kind: id.Kind, Name: id.Name}
	return cmp.Or(p.makers[id], p.makers[anywhere])
}
