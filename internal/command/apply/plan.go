// Package apply works out what kustomize-controller would make of the input of diff. It writes nothing, and reads through a Store.
//
// New takes these steps:
//  1. Find the manifests and the Kustomization that applies each: in owners.go for -f, and in folders.go for --path.
//  2. Fill in their variables, until the desired objects stay the same: settle.go.
//  3. Find what is pruned, and what differs from the Store: prune.go and changed.go.
//  4. Find what Flux would refuse, of each object and of each Kustomization: faults.go and kustomizations.go.
//
// Changes then says what that does to each release, in releases.go, and notes each edit that nothing has modelled, in account.go.
package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/util/workqueue"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/once"
	"github.com/values-watcher/values-watcher/internal/command/repository"
	"github.com/values-watcher/values-watcher/internal/command/schema"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Options say what the input is.
type Options struct {
	// Kustomization is the NAME or NAMESPACE/NAME of the one that applies all of the manifests and nothing else, or "".
	Kustomization string
	// Namespace is that of an object which names none. Only means that releases in others are left out.
	Namespace     string
	OnlyNamespace bool
	// Variables are those that are not in Git.
	Variables map[string]string
	// Schema judges Flux's objects.
	Schema *schema.Checker
}

// Input is either manifests, or a commit from whose folder Path a cluster is built.
type Input struct {
	Manifests *manifest.Set
	Commit    *repository.Commit
	Path      string
	// At returns another commit of the same repository. It may be nil.
	At func(ref string) (*repository.Commit, error)
}

// Plan is the objects as they would be once the input is applied. Once Changes has returned, it is safe for concurrent use.
type Plan struct {
	// Failures say what Flux would refuse, and Notes what could not be checked and concerns no one release.
	Failures, Notes []string

	before  Store
	input   Input
	options Options
	// base is the plan of --base or --base-ref, or nil. Earlier is the same or, with a cluster, the plan of the commit that it runs, or nil.
	base, earlier *Plan
	// earlierCommit is the hash of that commit.
	earlierCommit string

	// objects are those of the input, and ordered the same, sorted. Unnamed are those whose name is not known.
	objects          map[manifest.Ref]*desired
	ordered, unnamed []*desired
	// makers has the object for which a controller makes each source.
	makers map[source.ID]*desired

	// root is the Kustomization of --kustomization or of --path, or zero.
	root release.Key
	// coverage says of each Kustomization that was followed how much of what it applies is known.
	coverage map[release.Key]*coverage
	// pruned says of each object that is pruned why, and moved of each that passes to another Kustomization from which.
	pruned map[manifest.Ref]pruning
	moved  map[manifest.Ref]release.Key
	// refused says why a Kustomization would fail, and reached why what it applies may change though that is not in the input.
	refused, reached map[release.Key]string
	// unlisted says why the Kustomizations of a namespace, or of all for "", are not known.
	unlisted map[string]error
	// read has the objects that a release or a Kustomization reads, and files the files of their charts.
	read  map[manifest.Ref]bool
	files map[string]bool

	// drafts are the manifests from which the objects are made.
	drafts []draft
	// These are caches: the object last made of each draft, each Kustomization's variables, and each namespace's releases before the change.
	filled    map[draft]*desired
	variables map[release.Key]*variables
	releases  once.Map[string, []*release.HelmRelease]
	// editsFiles reports whether the commit differs from the earlier one.
	editsFiles func() bool
}

// draft is a manifest before its variables are filled in.
type draft struct {
	*manifest.Manifest
	owner owner
}

// desired is an object of the input, as Flux would apply it.
type desired struct {
	*manifest.Manifest
	owner owner
	// others are further Kustomizations that apply it. Disputed means that they do not agree on its content.
	others   []release.Key
	disputed bool
	// skipped means that the object stays as it is in the cluster, and unchanged that applying it changes nothing.
	skipped, unchanged bool
	// variableFault says why its variables fail its Kustomization, and refused why anything of the object does. Each may be "".
	variableFault, refused string
	warnings               []string
	// variableNotes say which of its variables could not be checked, and schemaNotes what its CRD may or may not take.
	variableNotes, schemaNotes []string
	// mayBeUnset lists its variables that may not be set at all.
	mayBeUnset []string
	// unknownHash stands for those of its variables whose values are not known. It changes whenever one of them may.
	unknownHash string
	// fromSecrets has what its variables from Secrets became, and fromCluster what those from other objects of the cluster did.
	fromSecrets, fromCluster []source.Content
	// filledWith is the fingerprint of all that it was made with. It is made again when that changes.
	filledWith string
}

// New lays the input over a store.
func New(before Store, input Input, options Options) (*Plan, error) {
	p, err := newPlan(before, input, options)
	if err != nil {
		return nil, err
	}
	p.findPruned()
	if p.losesVariables() {
		clear(p.variables)
		if err := p.settle(); err != nil {
			return nil, err
		}
		p.findPruned()
	}
	p.compare()
	p.findFaults()
	p.checkKustomizations()
	return p, nil
}

// newPlan works out the desired objects, and judges nothing.
func newPlan(before Store, input Input, options Options) (*Plan, error) {
	p := &Plan{
		before: before, input: input, options: options, refused: map[release.Key]string{}, reached: map[release.Key]string{},
		read: map[manifest.Ref]bool{}, files: map[string]bool{}, filled: map[draft]*desired{}, unlisted: map[string]error{},
	}
	if base, isBase := before.(Base); isBase {
		p.base, p.earlier = base.Plan, base.Plan
	}
	p.editsFiles = sync.OnceValue(func() bool { return len(input.Commit.Changed(p.earlier.input.Commit)) > 0 })
	start := p.startFromManifests
	if p.isRepository() {
		start = p.startFromPath
	}
	if err := start(); err != nil {
		return nil, err
	}
	return p, p.settle()
}

// compare marks the objects that the change leaves as they are.
func (p *Plan) compare() {
	inParallel(len(p.ordered), func(i int) {
		o := p.ordered[i]
		if p.hasCluster() && !o.IsModelled() && isHarmless(o.Ref) { // reading it would take a right, and tell nothing
			o.unchanged = p.isAsEarlier(o)
			return
		}
		o.unchanged = p.isUnchanged(o)
		if o.Source != nil {
			p.settleUnchecked(o)
		} else if o.Release != nil {
			p.keepForeignFields(o)
		}
	})
}

func (p *Plan) isRepository() bool { return p.input.Commit != nil }

func (p *Plan) hasCluster() bool { return !p.isBase() && p.base == nil }

// isBase reports whether this is the plan of --base or --base-ref, which is compared with nothing.
func (p *Plan) isBase() bool { return p.before == emptyStore{} }

// hasRoot reports whether the input is all that some Kustomization applies, so that the rest is pruned.
func (p *Plan) hasRoot() bool { return p.root != release.Key{} }

func (p *Plan) note(format string, args ...any) {
	p.Notes = text.AddLines(p.Notes, fmt.Sprintf(format, args...))
}

func (p *Plan) fail(message string) { p.Failures = text.AddLines(p.Failures, message) }

// DescribeKustomization names a Kustomization in a message.
func DescribeKustomization(key release.Key) string {
	if key.Namespace == "" { // no manifest defines the one of --path
		return "the Kustomization of " + text.Name(key.Name)
	}
	return "the Kustomization " + text.Name(key.String())
}

func refOfKustomization(key release.Key) manifest.Ref {
	return manifest.Ref{Kind: manifest.KindKustomization, Key: key}
}

func refOfRelease(key release.Key) manifest.Ref { return manifest.Ref{Kind: release.Kind, Key: key} }

func refOfNamespace(name string) manifest.Ref {
	return manifest.Ref{Kind: manifest.KindNamespace, Key: release.Key{Name: name}}
}

// ofKind returns the objects of a kind, sorted.
func (p *Plan) ofKind(kind string) []*desired {
	from, _ := slices.BinarySearchFunc(p.ordered, kind, func(o *desired, kind string) int { return cmp.Compare(o.Kind, kind) })
	to, _ := slices.BinarySearchFunc(p.ordered, kind+" ", func(o *desired, kind string) int { return cmp.Compare(o.Kind, kind) })
	return p.ordered[from:to]
}

// applies returns the object of the input that Flux would write, or nil.
func (p *Plan) applies(ref manifest.Ref) *desired {
	o := p.objects[ref]
	if o == nil || o.skipped {
		return nil
	}
	return o
}

func inParallel(count int, do func(i int)) {
	const atOnce = 8
	workqueue.ParallelizeUntil(context.Background(), atOnce, count, do)
}

func list(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = text.Name(strings.TrimSpace(name))
	}
	return text.List(quoted)
}

func sortedRefs[V any](objects map[manifest.Ref]V) []manifest.Ref {
	return slices.SortedFunc(maps.Keys(objects), manifest.CompareRefs)
}

func sortedKeys[V any](objects map[release.Key]V) []release.Key {
	return slices.SortedFunc(maps.Keys(objects), release.CompareKeys)
}

// keysOfEither returns the keys that either of two maps has, sorted.
func keysOfEither[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
