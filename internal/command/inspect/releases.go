package inspect

import (
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// ErrNoMatch means that a Selection has no release.
var ErrNoMatch = errors.New("no HelmRelease matches")

// NotFoundError says that a release does not exist.
type NotFoundError struct{ error }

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

// ByNameAndLabels returns a test of those two fields, for releases that no list has chosen.
func (s Selection) ByNameAndLabels() func(*release.HelmRelease) bool {
	selector, _ := labels.Parse(s.Labels) // the command has checked it
	return func(obj *release.HelmRelease) bool {
		return (s.Name == "" || s.Name == obj.Metadata.Name) && selector.Matches(labels.Set(obj.Metadata.Labels))
	}
}

// leavesOut applies the fields that the API server cannot.
func (s Selection) leavesOut(obj *release.HelmRelease) bool {
	if s.Source.Name == "" && s.Group == "" {
		return false
	}
	rel := obj.Release()
	id, _ := rel.Group(false)
	lacksSource := s.Source.Name != "" && !rel.MayUse(s.Source.Kind, s.Source.Name)
	return lacksSource || s.Group != "" && id.Name != s.Group
}

// Choose returns the chosen releases, sorted by namespace and name.
func (in *Inspector) Choose(chosen Selection) ([]*release.HelmRelease, error) {
	if chosen.Name != "" {
		obj, err := in.one(release.Key{Namespace: chosen.Namespace, Name: chosen.Name})
		return []*release.HelmRelease{obj}, err
	}
	objects, err := in.Releases(chosen.Namespace, chosen.Labels)
	if apierrors.IsForbidden(err) && chosen.Namespace == "" {
		return nil, fmt.Errorf("%w; name a namespace that you may read with -n", err)
	} else if err != nil {
		return nil, in.Advise(err)
	}
	return in.withCharts(slices.DeleteFunc(objects, chosen.leavesOut)), nil
}

func (in *Inspector) one(key release.Key) (*release.HelmRelease, error) {
	found := in.Release(key)
	if found.Err != nil {
		return nil, in.Advise(found.Err)
	} else if found.Object != nil {
		return in.withCharts([]*release.HelmRelease{found.Object})[0], nil
	}
	advice := "values-watcher status -A lists them all"
	names, _ := in.Names(key.Namespace) // only for a hint
	if near := text.Nearest(key.Name, names); near != "" {
		advice = "did you mean " + text.Name(near) + "?"
	}
	return nil, NotFoundError{fmt.Errorf("HelmRelease %s not found in the namespace %s; %s", text.Name(key.Name), text.Name(key.Namespace), advice)}
}

// Names lists the releases of a namespace.
func (in *Inspector) Names(namespace string) ([]string, error) {
	objects, err := in.Releases(namespace, "")
	names := make([]string, len(objects))
	for i, obj := range objects {
		names[i] = obj.Metadata.Name
	}
	return names, err
}

// Releases lists a namespace, or all for "". They are sorted, and lack the charts at their gates. The caller may change the slice.
func (in *Inspector) Releases(namespace, selector string) ([]*release.HelmRelease, error) {
	if namespace != "" && selector == "" && in.listedAll.Load() {
		all, err := in.Releases("", "")
		return slices.DeleteFunc(all, func(obj *release.HelmRelease) bool { return obj.Metadata.Namespace != namespace }), err
	}
	objects, err := reader.List(in.Reader, "releases with "+selector, namespace, func(namespace string) (objects []*release.HelmRelease, err error) {
		_, err = in.Client.ListReleases(in.Ctx, in.version, namespace, metav1.ListOptions{LabelSelector: selector}, func(obj *release.HelmRelease) {
			found := in.addNamespaceAndGate(in.fit(obj))
			objects = append(objects, obj)
			_, _ = reader.Once(in.Reader, "release "+obj.Key().String(), func() (diagnose.ReleaseResult, error) { return found, nil })
		})
		slices.SortFunc(objects, func(a, b *release.HelmRelease) int { return release.CompareKeys(a.Key(), b.Key()) })
		if namespace == "" && selector == "" {
			in.listedAll.Store(err == nil)
		}
		return objects, err
	})
	return slices.Clone(objects), err
}

// Release returns one by name, without the chart at its gate. It sends no request for one that a list has had.
func (in *Inspector) Release(key release.Key) diagnose.ReleaseResult {
	found, _ := reader.Once(in.Reader, "release "+key.String(), func() (absent diagnose.ReleaseResult, _ error) {
		if !release.ValidKey(key) {
			return absent, nil
		}
		obj, err := in.Client.GetRelease(in.Ctx, in.version, key)
		switch {
		case err == nil:
			return in.addNamespaceAndGate(in.fit(obj)), nil
		case kube.IsAbsent(err):
			return absent, nil
		default:
			return diagnose.ReleaseResult{Err: err}, nil
		}
	})
	return found
}

// addNamespaceAndGate gives a release its Namespace and its gate.
func (in *Inspector) addNamespaceAndGate(obj *release.HelmRelease) diagnose.ReleaseResult {
	obj.Namespace, obj.Gate = in.settingsOf(obj.Metadata.Namespace), release.Gate{}
	found := diagnose.Found(obj)
	if !found.Release.CanHaveGate() {
		return found
	}
	obj.Gate = in.gateOf(obj, found.Release)
	return diagnose.Found(obj)
}

// WatchReleases hands over each write of a release in a namespace, or in all for "", until the Inspector's context ends. A nil release is deleted.
func (in *Inspector) WatchReleases(namespace string, handle func(release.Key, *release.HelmRelease)) error {
	return reader.Watch(in.Ctx, in.Client, kube.Releases(in.version), namespace, func(obj *release.HelmRelease, deleted bool) {
		if deleted {
			in.ledger.Forget(obj.Key())
			handle(obj.Key(), nil)
		} else {
			handle(obj.Key(), in.fit(obj))
		}
	})
}

// FromWatch takes releases from a watch or from an earlier moment, and returns them as Choose would.
func (in *Inspector) FromWatch(objects []*release.HelmRelease) (prepared []*release.HelmRelease) {
	for _, obj := range objects {
		prepared = append(prepared, in.addNamespaceAndGate(new(*obj)).Object)
	}
	return in.withCharts(prepared)
}
