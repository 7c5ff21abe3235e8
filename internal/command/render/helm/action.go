package helm

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"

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

// action is an install or upgrade with its chart loaded, and with what we assume where the cluster would decide.
type action struct {
	actionInput
	chart *loaded
	// If the cluster's APIs are not known, it is taken to serve Kubernetes' own and the assumed ones.
	cluster capabilities
	assumed []string
	// defaults take the place of the chart's values, if they are set.
	defaults map[string]any
	// seed varies what the chart draws at random, and finds what it gets from lookup.
	seed  int
	finds func(call string) bool
}

// failure is why Helm would not go on.
type failure struct {
	// what holds nothing of the values. Detail may hold anything.
	what, detail string
	// ofVersion means that the chart refuses the version of Kubernetes, and ofTemplate that a template does not run.
	ofVersion, ofTemplate bool
}

// rendering is the outcome of an action.
type rendering struct {
	files   map[string]string
	failure *failure
	// all has the objects of set and of hooks. The three are there once the rendering is parsed.
	all        []*objects.Object
	set, hooks objects.Set
	// crds are the files of CustomResourceDefinitions that Flux applies first.
	crds []chart.CRD
	// lookups are the calls of lookup, and random means that a template has drawn something at random.
	lookups []string
	random  bool
	// skipped says what of the chart's schemas was not checked.
	skipped []string
}

// run renders the objects.
func (a action) run() *rendering {
	r := a.templates()
	if r.failure != nil {
		return r
	}
	all, err := a.chart.parser.Parse(r.files, a.PostRendering.Strategy)
	if malformed, ok := errors.AsType[*objects.FileError](err); ok {
		r.failure = &failure{what: "the output of " + malformed.File + " is not a valid object", detail: malformed.Err.Error()}
		return r
	}
	if duplicate := a.duplicate(all, r.random); duplicate != nil {
		r.failure = &failure{what: "the chart makes an object twice", detail: duplicate.GetKind() + "/" + duplicate.GetName()}
		return r
	}
	r.all, err = a.PostRendering.Apply(all)
	if err != nil {
		r.failure = &failure{what: "a post-renderer fails", detail: err.Error()}
		return r
	}
	r.set, r.hooks = objects.NewSets(r.all, a.Namespace)
	return r
}

// duplicate returns an object whose name is taken, or nil. Two random names are the same here, so a name counts only if another seed keeps it.
func (a action) duplicate(all []*objects.Object, random bool) *objects.Object {
	repeated := a.PostRendering.Strategy.Duplicates(all)
	if len(repeated) > 0 && random {
		a.seed++
		others, _ := a.chart.parser.Parse(a.templates().files, a.PostRendering.Strategy) // without any, no name is known to stay
		repeated = slices.DeleteFunc(repeated, func(o *objects.Object) bool {
			return !slices.ContainsFunc(others, func(other *objects.Object) bool { return other.ID("") == o.ID("") })
		})
	}
	if len(repeated) == 0 {
		return nil
	}
	return repeated[0]
}

// renderFunc runs the templates of a chart, with some functions in the place of Helm's.
type renderFunc func(*chart.Chart, common.Values, template.FuncMap) (map[string]string, error)

func helmsEngine(c *chart.Chart, top common.Values, funcs template.FuncMap) (map[string]string, error) {
	return engine.Engine{CustomTemplateFuncs: funcs}.Render(c, top)
}

// templates takes the steps of Helm up to the text of each template. Only Helm's own engine may say that one fails.
func (a action) templates() *rendering {
	r := a.templatesBy(a.chart.engine.Render)
	if r.failure != nil && r.failure.ofTemplate {
		return a.templatesBy(helmsEngine)
	}
	return r
}

func (a action) templatesBy(render renderFunc) *rendering {
	r, c, given := &rendering{}, clone(a.chart.Chart), keys.Copy(a.Values.All)
	if !a.cluster.Version.Assumed && !a.cluster.Version.suits(c) {
		r.failure = &failure{what: fmt.Sprintf("the chart needs Kubernetes %s, and the cluster has %s", c.Metadata.KubeVersion, a.cluster.Version.Full), ofVersion: true}
		return r
	}
	c.Metadata.Version = a.Version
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
		r.failure = &failure{what: "the values do not fit the chart's", detail: err.Error()}
		return r
	}
	if !a.SkipSchema {
		var found []violation
		found, r.skipped = a.chart.schemas.check(c, top["Values"].(common.Values), nil)
		if len(found) > 0 {
			r.failure = &failure{what: describeViolations(found, a.Values)}
			return r
		}
	}
	random, cluster := &randomness{seed: a.seed}, &lookups{finds: a.finds}
	funcs := random.funcs()
	funcs["lookup"] = cluster.lookup
	r.files, err = render(c, top, funcs)
	if err != nil {
		r.failure = a.templateFailure(err)
		r.failure.ofTemplate = true
	}
	r.crds, r.lookups, r.random = c.CRDObjects(), cluster.calls, random.used
	return r
}

// templateFailure keeps the template's name and line apart from Helm's message, which begins with them.
func (a action) templateFailure(err error) *failure {
	match := templateLine.FindStringSubmatch(err.Error())
	if match == nil || !slices.Contains(a.chart.templates, match[1]) {
		return &failure{what: "a template fails", detail: err.Error()}
	}
	detail := strings.TrimLeft(err.Error()[len(match[0]):], ":0123456789")
	return &failure{what: match[1] + match[2] + " fails", detail: strings.TrimLeft(detail, "): \n")}
}

func (a action) capabilities() *common.Capabilities {
	offered := common.DefaultCapabilities.Copy()
	version, served := a.cluster.Version, a.cluster.APIs
	if served == nil {
		served = stableAPIs()
	}
	offered.KubeVersion = common.KubeVersion{Version: version.Full, Major: version.Major, Minor: version.Minor}
	offered.APIVersions = slices.Concat(served, a.assumed)
	return offered
}

// stableAPIs returns the APIs and kinds that every current cluster serves.
var stableAPIs = sync.OnceValue(func() []string {
	served := map[string]bool{"apiregistration.k8s.io/v1": true}
	for kind := range scheme.Scheme.AllKnownTypes() {
		if kind.Version == "v1" || kind.Version == "v2" {
			api := kind.GroupVersion().String()
			served[api], served[api+"/"+kind.Kind] = true, true
		}
	}
	return slices.Sorted(maps.Keys(served))
})

// ofTemplates returns a rendering as it was before its objects were read.
func (r *rendering) ofTemplates() *rendering {
	if len(r.files) == 0 {
		return r
	}
	return &rendering{files: r.files, crds: r.crds}
}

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
