package helm

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/values-watcher/values-watcher/internal/command/render/keys"
	"github.com/values-watcher/values-watcher/internal/command/render/objects"
)

// templateLine finds the place in an error of Helm's engine.
var templateLine = regexp.MustCompile(`^[^:]*?(?:\(|^|template: )[^\s:()]*?/(templates/[^\s:()]+)(:\d+)`)

// action is a side with its chart loaded, and with what we assume where the cluster would decide.
type action struct {
	side
	chart *loaded
	// cluster is nil if it is not known. Then it is taken to serve Kubernetes' own APIs and the assumed ones.
	cluster *capabilities
	assumed []string
	// defaults take the place of the chart's values, if they are set.
	defaults map[string]any
	seed     int
	finds    func(call string) bool
}

// failure is why Helm would not go on.
type failure struct {
	// what holds nothing of the values. Detail may hold anything.
	what, detail string
}

// rendering is the outcome of an action.
type rendering struct {
	files   map[string]string
	failure *failure
	// all has the hooks too. It and set are there once the rendering is parsed.
	all []*objects.Object
	set objects.Set
	// crds are the files of CustomResourceDefinitions that Flux applies first.
	crds    []chart.CRD
	lookups []string
	random  bool
	skipped []string
}

// run renders the objects.
func (a action) run() *rendering {
	r := a.templates()
	if r.failure != nil {
		return r
	}
	all, err := objects.Parse(r.files)
	if malformed, ok := errors.AsType[*objects.FileError](err); ok {
		r.failure = &failure{"the output of " + malformed.File + " is not a valid object", malformed.Err.Error()}
		return r
	}
	if r.all, err = a.PostRendering.Apply(all); err != nil {
		r.failure = &failure{"a post-renderer fails", err.Error()}
		return r
	}
	var twice *objects.Object
	if r.set, twice = objects.NewSet(r.all, a.Namespace); twice != nil && !r.random { // two random names are the same here
		r.failure = &failure{"the chart makes an object twice", twice.GetKind() + "/" + twice.GetName()}
	}
	return r
}

// templates takes the steps of Helm up to the text of each template.
func (a action) templates() *rendering {
	r, c, given := &rendering{}, clone(a.chart.Chart), keys.Copy(a.Values.All)
	if a.defaults != nil {
		c.Values = keys.Copy(a.defaults)
	}
	offered := a.capabilities()
	options := common.ReleaseOptions{Name: a.Name, Namespace: a.Namespace, Revision: a.Revision, IsInstall: a.Install, IsUpgrade: !a.Install}
	err := chartutil.ProcessDependencies(c, given)
	var top common.Values
	if err == nil {
		top, err = util.ToRenderValuesWithSchemaValidation(c, given, options, offered, true)
	}
	if err != nil {
		r.failure = &failure{"the values do not fit the chart's", err.Error()}
		return r
	}
	if !a.SkipSchema {
		var found []violation
		if found, r.skipped = a.chart.schemas.check(c, top["Values"].(common.Values), nil); len(found) > 0 {
			r.failure = &failure{what: describe(found, a.Values)}
			return r
		}
	}
	if wanted := c.Metadata.KubeVersion; wanted != "" && a.cluster != nil && !chartutil.IsCompatibleRange(wanted, offered.KubeVersion.String()) {
		r.failure = &failure{what: fmt.Sprintf("the chart needs Kubernetes %s, and the cluster has %s", wanted, a.cluster.Version)}
		return r
	}
	random, cluster := &dice{seed: a.seed}, &lookups{finds: a.finds}
	funcs := random.funcs()
	funcs["lookup"] = cluster.lookup
	if r.files, err = (engine.Engine{CustomTemplateFuncs: funcs}).Render(c, top); err != nil {
		r.failure = a.templateFailure(err)
	}
	r.crds, r.lookups, r.random = c.CRDObjects(), cluster.calls, random.cast
	return r
}

// templateFailure keeps the template's name and line apart from Helm's message, which begins with them.
func (a action) templateFailure(err error) *failure {
	match := templateLine.FindStringSubmatch(err.Error())
	if match == nil || !slices.Contains(a.chart.templates, match[1]) {
		return &failure{"a template fails", err.Error()}
	}
	detail := strings.TrimLeft(err.Error()[len(match[0]):], ":0123456789")
	return &failure{match[1] + match[2] + " fails", strings.TrimLeft(detail, "): \n")}
}

func (a action) capabilities() *common.Capabilities {
	offered := common.DefaultCapabilities.Copy()
	if a.cluster == nil {
		offered.APIVersions = slices.Concat(stableAPIs(), a.assumed)
		return offered
	}
	offered.KubeVersion = common.KubeVersion{Version: a.cluster.Version, Major: a.cluster.Major, Minor: a.cluster.Minor}
	offered.APIVersions = slices.Concat(a.cluster.APIs, a.assumed)
	return offered
}

// stableAPIs returns the APIs and kinds that every current cluster serves.
var stableAPIs = sync.OnceValue(func() []string {
	served := map[string]bool{"apiregistration.k8s.io/v1": true}
	for kind := range scheme.Scheme.AllKnownTypes() {
		if api := kind.GroupVersion().String(); kind.Version == "v1" || kind.Version == "v2" {
			served[api], served[api+"/"+kind.Kind] = true, true
		}
	}
	return slices.Sorted(maps.Keys(served))
})

// text returns a rendering of templates as one text, for a comparison.
func (r *rendering) text() string {
	if r.failure != nil {
		return r.failure.what + ": " + r.failure.detail
	}
	var all strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r.files)) {
		all.WriteString(name + "\n" + r.files[name] + "\n")
	}
	for _, crd := range r.crds {
		all.WriteString(crd.Filename + "\n")
	}
	return all.String()
}

// failsLike reports whether two renderings fail in the same way.
func (r *rendering) failsLike(other *rendering) bool {
	return r.failure != nil && other.failure != nil && *r.failure == *other.failure
}
