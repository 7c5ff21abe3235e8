package apply

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Options say what the input is.
type Options struct {
	// Kustomization is the NAME or NAMESPACE/NAME of the one that applies all of the input and nothing else, or "".
	Kustomization string
	// Namespace is that of an object which names none. Only means that releases in others are left out.
	Namespace string
	Only      bool
}

// Plan is the objects as they would be once the input is applied. Once made, it is safe for concurrent use.
type Plan struct {
	// Notes says what could not be checked, and concerns no one release.
	Notes []string

	before  Store
	options Options
	// base is the plan of --base, or nil if before is a cluster or nothing.
	base *Plan
	// whole is the Kustomization of Options, or nil. Its inventory is nil if it has none.
	whole     *gitops.Object
	inventory map[gitops.Ref]bool

	// input has the objects as they were read, and objects as Flux would apply them.
	input   map[manifest.Ref]*manifest.Object
	owners  map[manifest.Ref]owner
	objects map[manifest.Ref]*applied
	// unnamed has the kinds of which some object's name is not known.
	unnamed map[string]bool
	// makers has the object for which a controller makes each source.
	makers map[source.ID]*applied

	// lacksVariables means that some object could not be filled in.
	lacksVariables bool

	// These are used only while the plan is made.
	resolved  map[manifest.Ref]*applied
	variables map[release.Key]*variables
	// varSources has the sources that some Kustomization takes variables from.
	varSources map[source.ID]bool
}

// applied is an object of the input, as Flux would apply it.
type applied struct {
	*manifest.Object
	owner owner
	// skipped means that Flux leaves the object as it is. Unchanged means that it is as in --base, or a maker that is as in the cluster.
	skipped, unchanged bool
	// refused says why the Kustomization would fail, or is "".
	refused          string
	warnings, doubts []string
	// fromSecrets has what its variables from Secrets became, and fromCluster what those from other objects of the cluster did.
	fromSecrets, fromCluster []source.Content
}

// New lays the input over a store.
func New(before Store, input *manifest.Set, options Options) (*Plan, error) {
	p := &Plan{
		Notes: slices.Clone(input.Notes), before: before, options: options, input: input.Objects,
		owners: map[manifest.Ref]owner{}, objects: map[manifest.Ref]*applied{}, unnamed: map[string]bool{}, makers: map[source.ID]*applied{},
		resolved: map[manifest.Ref]*applied{}, variables: map[release.Key]*variables{}, varSources: map[source.ID]bool{},
	}
	if base, isBase := before.(Base); isBase {
		p.base = base.Plan
	}
	if err := p.findWhole(); err != nil {
		return nil, err
	}
	p.findOwners()
	for _, ref := range sortedRefs(p.input) {
		o := p.resolve(ref)
		if !o.Named() {
			p.unnamed[o.Kind] = true
			p.note("the %s at %s: its name or namespace has a variable that is not known", o.Kind, o.Place)
			continue
		}
		p.objects[o.Ref] = o
	}
	for _, ref := range sortedRefs(p.objects) {
		o := p.objects[ref]
		p.judge(o)
		for _, id := range o.Makes() {
			p.makers[id] = o
		}
		p.noteFolder(o.Kustomization, input.Folders)
	}
	p.noteOwnEdits()
	return p, nil
}

func (p *Plan) note(format string, args ...any) {
	if note := text.Line(fmt.Sprintf(format, args...)); !slices.Contains(p.Notes, note) {
		p.Notes = append(p.Notes, note)
	}
}

// noteFolder notes a Kustomization of the input, which may be nil, whose own manifests are not in the input.
func (p *Plan) noteFolder(k *gitops.Object, folders []string) {
	if k != nil && !p.isWhole(k.Key()) && !slices.ContainsFunc(folders, func(folder string) bool { return covers(k, folder) }) {
		p.note("what %s applies: its folder %s is not in the input", Name(k.Key()), text.Name(k.Spec.Path))
	}
}

// noteOwnEdits notes each Kustomization that edits its manifests in ways that only flux build shows.
func (p *Plan) noteOwnEdits() {
	for _, ref := range sortedRefs(p.objects) {
		o := p.objects[ref]
		if !o.owner.sure || o.owner.built || o.Release == nil && o.Source == nil {
			continue
		}
		if k := p.variablesOf(o.owner.key).kustomization; k != nil && k.EditsManifests() {
			p.note("the patches, components and name affixes of %s: pipe in the output of flux build", Name(k.Key()))
		}
	}
}

// Name names a Kustomization in a message.
func Name(key release.Key) string { return "the Kustomization " + text.Name(key.String()) }

// inOrder returns the objects of a kind in a namespace, or in all for "".
func (p *Plan) inOrder(kind, namespace string) (objects []*applied) {
	for _, ref := range sortedRefs(p.objects) {
		if ref.Kind == kind && (namespace == "" || ref.Key.Namespace == namespace) {
			objects = append(objects, p.objects[ref])
		}
	}
	return objects
}

// applies returns the object of the input that Flux would write, or nil.
func (p *Plan) applies(ref manifest.Ref) *applied {
	if o := p.objects[ref]; o != nil && !o.skipped {
		return o
	}
	return nil
}

// Manifest returns the JSON of an object of the input or else of --base, or nil.
func (p *Plan) Manifest(kind, namespace, name string) []byte {
	ref := manifest.Ref{Kind: kind, Key: release.Key{Namespace: namespace, Name: name}}
	if o := p.applies(ref); o != nil {
		return o.JSON
	} else if p.base != nil {
		return p.base.Manifest(kind, namespace, name)
	}
	return nil
}

// liveObject is what is read of any object in a store.
type liveObject struct {
	Metadata struct {
		manifest.Metadata
		ManagedFields []managedFields `json:"managedFields"`
	} `json:"metadata"`
	Spec map[string]any `json:"spec"`
}

// live reads the present state of an object of the input. It is nil if that does not exist.
func (p *Plan) live(apiVersion string, ref manifest.Ref) (*liveObject, error) {
	live := &liveObject{}
	switch ref.Kind {
	case source.ConfigMap, source.Secret:
		src, err := p.before.Source(ref.ID())
		if src == nil {
			return nil, err
		}
		live.Metadata.Labels, live.Metadata.Annotations = src.Labels, src.Annotations
	case manifest.KindKustomization:
		k, err := p.before.Kustomization(ref.Key)
		if k == nil {
			return nil, err
		}
		live.Metadata.Labels, live.Metadata.Annotations = k.Metadata.Labels, k.Metadata.Annotations
	default:
		raw, err := p.before.Object(apiVersion, ref)
		if raw == nil {
			return nil, err
		}
		return live, json.Unmarshal(raw, live)
	}
	return live, nil
}

// resolve fills in the variables of an object of the input. It returns nil while it is doing so,
// since the variables of a Kustomization may themselves be among the objects that it applies.
func (p *Plan) resolve(ref manifest.Ref) *applied {
	if o, begun := p.resolved[ref]; begun {
		return o
	}
	p.resolved[ref] = nil
	o := &applied{Object: p.input[ref], owner: p.owners[ref]}
	if o.TakesVariables() {
		p.fill(o)
	}
	p.resolved[ref] = o
	return o
}

func list(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = text.Name(strings.TrimSpace(name))
	}
	return text.List(quoted)
}
