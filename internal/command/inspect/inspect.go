// Package inspect reads what the commands need from a cluster. It reads
// each object once, however many releases share it, and writes nothing.
package inspect

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/index"
	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const (
	readsAtOnce = 8
	// mergesAtOnce bounds memory: a merge can take many times the size of its values.
	mergesAtOnce = 4
)

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// Inspector reports on the releases of one cluster.
type Inspector struct {
	client  *kube.Client
	version string
	options diagnose.Options

	ledger     *release.Ledger
	namespaces *namespaces
	// gates is nil without a cluster.
	gates *gates
	// lists holds each list of releases, for a command that shows one moment. It is nil for wait.
	lists *sync.Map
	// largeMerge is held while large values are in memory.
	largeMerge sync.Mutex
}

// Result is the reports, sorted by namespace and name.
type Result struct {
	Reports []diagnose.Report
	// Cluster is what the reports have in common.
	Cluster *diagnose.Cluster
}

// New finds out which version of the HelmRelease API to use.
func New(ctx context.Context, client *kube.Client, options diagnose.Options) (*Inspector, error) {
	version, err := client.ReleaseVersion(ctx)
	if err != nil {
		return nil, client.Advise(err)
	}
	return &Inspector{client: client, version: version, options: options, ledger: release.NewLedger(), namespaces: newNamespaces(ctx, client), gates: newGates(ctx, client)}, nil
}

// Selection chooses releases. An empty field does not narrow it.
type Selection struct {
	// Name needs a Namespace.
	Namespace, Name string
	Labels          string
	// Group is the name of their rollout, in whichever namespace.
	Group string
	// Source is one that they use, in whichever namespace.
	Source source.ID
}

// Report reports on the chosen releases.
func (in *Inspector) Report(ctx context.Context, chosen Selection) (Result, error) {
	in.lists = &sync.Map{}
	objects, err := in.choose(ctx, chosen)
	if err != nil {
		return Result{}, err
	}
	around := &surroundings{ctx: ctx, in: in}
	return in.report(ctx, objects, diagnose.Cluster{Around: around, Substitutions: around})
}

// Explain reports on one release, and follows its values from the Kustomizations to the pods.
func (in *Inspector) Explain(ctx context.Context, key release.Key) (Result, error) {
	in.lists = &sync.Map{}
	obj, err := in.one(ctx, key)
	if err != nil {
		return Result{}, err
	}
	t := in.newTrail(ctx)
	return in.report(ctx, []*release.Object{obj}, diagnose.Cluster{Around: &t.surroundings, Substitutions: t, Trail: t, Watcher: t})
}

func (in *Inspector) choose(ctx context.Context, chosen Selection) ([]*release.Object, error) {
	if chosen.Name != "" {
		obj, err := in.one(ctx, release.Key{Namespace: chosen.Namespace, Name: chosen.Name})
		return []*release.Object{obj}, err
	}
	objects, err := in.list(ctx, chosen.Namespace, chosen.Labels)
	if apierrors.IsForbidden(err) && chosen.Namespace == "" {
		return nil, fmt.Errorf("%w; name a namespace that you may read with -n", err)
	} else if err != nil {
		return nil, in.advise(err)
	}
	return in.gates.withCharts(slices.DeleteFunc(objects, chosen.leavesOut)), nil
}

// leavesOut applies the fields that the API server cannot.
func (s Selection) leavesOut(obj *release.Object) bool {
	if s.Source.Name == "" && s.Group == "" {
		return false
	}
	rel := obj.Release()
	id, _ := rel.Group(false)
	return s.Source.Name != "" && !rel.MayUse(s.Source.Kind, s.Source.Name) || s.Group != "" && id.Name != s.Group
}

// notFoundError says that a release does not exist.
type notFoundError struct{ error }

func (in *Inspector) one(ctx context.Context, key release.Key) (*release.Object, error) {
	if found := in.get(ctx, key); found.Err != nil || found.Object != nil {
		return found.Object, in.advise(found.Err)
	}
	advice := "values-watcher status -A lists them all"
	names, _ := in.Names(ctx, key.Namespace) // only for a hint
	if near := text.Nearest(key.Name, names); near != "" {
		advice = "did you mean " + text.Name(near) + "?"
	}
	return nil, notFoundError{fmt.Errorf("HelmRelease %s not found in the namespace %s; %s", text.Name(key.Name), text.Name(key.Namespace), advice)}
}

// Names lists the releases of a namespace, and reads nothing else.
func (in *Inspector) Names(ctx context.Context, namespace string) ([]string, error) {
	objects, err := in.list(ctx, namespace, "")
	names := make([]string, len(objects))
	for i, obj := range objects {
		names[i] = obj.Metadata.Name
	}
	return names, err
}

// advise leaves a refusal alone: the client's advice is about the watcher's rights, not a user's.
func (in *Inspector) advise(err error) error {
	if apierrors.IsForbidden(err) {
		return err
	}
	return in.client.Advise(err)
}

// list returns releases, sorted, without the charts at their gates. The caller may change the slice.
func (in *Inspector) list(ctx context.Context, namespace, selector string) ([]*release.Object, error) {
	if in.lists == nil {
		return in.listAnew(ctx, namespace, selector)
	}
	if _, listedAll := in.lists.Load([2]string{"", selector}); listedAll && namespace != "" {
		if all, err := in.list(ctx, "", selector); err == nil {
			return slices.DeleteFunc(all, func(obj *release.Object) bool { return obj.Metadata.Namespace != namespace }), nil
		}
	}
	read := func() ([]*release.Object, error) { return in.listAnew(ctx, namespace, selector) }
	kept, _ := in.lists.LoadOrStore([2]string{namespace, selector}, sync.OnceValues(read))
	objects, err := kept.(func() ([]*release.Object, error))()
	return slices.Clone(objects), err
}

func (in *Inspector) listAnew(ctx context.Context, namespace, selector string) (objects []*release.Object, err error) {
	_, err = in.client.ListReleases(ctx, in.version, namespace, metav1.ListOptions{LabelSelector: selector}, func(obj *release.Object) {
		objects = append(objects, in.keep(obj))
	})
	slices.SortFunc(objects, func(a, b *release.Object) int { return release.CompareKeys(a.Key(), b.Key()) })
	return objects, err
}

func (in *Inspector) get(ctx context.Context, key release.Key) diagnose.Lookup {
	if !diagnose.ValidKey(key) {
		return diagnose.Lookup{}
	}
	obj, err := in.client.GetRelease(ctx, in.version, key)
	switch {
	case err == nil:
		return diagnose.Found(in.gates.withCharts([]*release.Object{in.keep(obj)})[0])
	case kube.IsAbsent(err):
		return diagnose.Lookup{}
	}
	return diagnose.Lookup{Err: err}
}

func (in *Inspector) report(ctx context.Context, objects []*release.Object, looks diagnose.Cluster) (Result, error) {
	reports := make([]diagnose.Report, len(objects))
	cluster := in.examine(ctx, objects, looks, func(i int, side preview.Side, cluster *diagnose.Cluster) {
		reports[i] = diagnose.Diagnose(side.Object, side.Sources, cluster, in.options)
	})
	return Result{Reports: reports, Cluster: cluster}, ctx.Err()
}

// examine reads what a diagnosis of the releases needs, and calls each for every one. Looks has the Around and the Trail, if any.
// It reads the sources after the releases, so that a status is never newer than the values it is compared with.
func (in *Inspector) examine(ctx context.Context, objects []*release.Object, looks diagnose.Cluster,
	each func(int, preview.Side, *diagnose.Cluster),
) *diagnose.Cluster {
	secrets := newSecretKeeper(in.client)
	sources := readSources(ctx, secrets, objects)
	cluster := &looks
	cluster.Releases, cluster.CRD, cluster.Now = in.dependencies(ctx, objects), in.crd(ctx), time.Now()
	cluster.Secret = func(id source.ID) (map[string]source.Content, bool) { return secrets.contents(ctx, id) }
	cluster.Place = (&surroundings{ctx: ctx, in: in}).place
	eachMerge(ctx, len(objects), func(i int) {
		view := sources.View(objects[i].Key())
		defer in.takeTurn(objects[i], view)()
		each(i, in.whole(ctx, objects[i], sources, view), cluster)
	})
	return cluster
}

func readSources(ctx context.Context, reader index.Reader, objects []*release.Object) *index.Index {
	sources := index.New(reader, time.Now)
	for _, obj := range objects {
		sources.Track(obj.Key(), obj.Release().Uses())
	}
	ids := sources.Sources()
	inParallel(ctx, len(ids), readsAtOnce, func(i int) {
		_, _, _ = sources.Read(ctx, ids[i]) // the views carry the error
	})
	return sources
}

func eachMerge(ctx context.Context, n int, do func(i int)) {
	inParallel(ctx, n, min(mergesAtOnce, runtime.GOMAXPROCS(0)), do)
}

// dependencies returns the objects and the releases that they wait for, read a level at a time.
func (in *Inspector) dependencies(ctx context.Context, objects []*release.Object) map[release.Key]diagnose.Lookup {
	known := make(map[release.Key]diagnose.Lookup, len(objects))
	var wanted []release.Key
	anyMember := false // a member's wave is compared with those of all its dependencies, Ready or not
	for _, obj := range objects {
		found := diagnose.Found(obj)
		known[obj.Key()], wanted = found, append(wanted, found.Release.DependsOn...)
		anyMember = anyMember || found.Release.Policy.Rollout != nil
	}
	for len(wanted) > 0 && ctx.Err() == nil {
		var unread []release.Key
		for _, key := range wanted {
			if _, ok := known[key]; !ok {
				known[key], unread = diagnose.Lookup{}, append(unread, key)
			}
		}
		found := make([]diagnose.Lookup, len(unread))
		inParallel(ctx, len(unread), readsAtOnce, func(i int) { found[i] = in.get(ctx, unread[i]) })
		wanted = nil
		for i, key := range unread {
			known[key] = found[i]
			if rel := found[i].Release; rel != nil && (anyMember || !rel.Ready()) {
				wanted = append(wanted, rel.DependsOn...)
			}
		}
	}
	return known
}

func (in *Inspector) crd(ctx context.Context) diagnose.CRD {
	crd, err := in.client.Metadata.Resource(crds).Get(ctx, release.Resource+"."+release.Group, metav1.GetOptions{})
	if err != nil || crd.DeletionTimestamp == nil {
		return diagnose.CRD{Err: err}
	}
	return diagnose.CRD{DeletedAt: crd.DeletionTimestamp.Time, Finalizers: crd.Finalizers}
}

// inParallel calls do for 0 to n-1, a few at a time, until the context ends.
func inParallel(ctx context.Context, n, atOnce int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error { do(i); return nil })
	}
	_ = group.Wait()
}
