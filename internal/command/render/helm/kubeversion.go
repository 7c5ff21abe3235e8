package helm

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/values-watcher/values-watcher/internal/flux/values"
)

const (
	// assumedMinor is that of the Kubernetes whose types we are built with.
	assumedMinor = 37
	// A failure under the assumed version is tried under these, and all between.
	oldestMinor, newestMinor = 25, assumedMinor + 2

	// versionField is how a template reads the version of Kubernetes.
	versionField = "KubeVersion"
)

// kubeVersion is the version of Kubernetes that templates see.
type kubeVersion struct {
	Full, Major, Minor string
	// Assumed means that neither a cluster nor the user has named it.
	Assumed bool
}

func assumed(minor int) kubeVersion {
	return kubeVersion{Full: fmt.Sprintf("v1.%d.0", minor), Major: "1", Minor: strconv.Itoa(minor), Assumed: true}
}

// parseKubeVersion spells a version such as 1.33 as an API server does.
func parseKubeVersion(given string) (kubeVersion, error) {
	v, err := semver.NewVersion(given)
	if err != nil {
		return kubeVersion{}, err
	}
	return kubeVersion{Full: "v" + v.String(), Major: strconv.FormatUint(v.Major(), 10), Minor: strconv.FormatUint(v.Minor(), 10)}, nil
}

// suits reports whether a version meets a chart's demand. Helm does not look at those of subcharts.
func (v kubeVersion) suits(c *chart.Chart) bool {
	return c.Metadata.KubeVersion == "" || chartutil.IsCompatibleRange(c.Metadata.KubeVersion, v.Full)
}

// mentionsVersion reports whether some values have a template that may read the version of Kubernetes.
func mentionsVersion(tree map[string]any) (found bool) {
	values.EachLeaf(tree, func(_ []any, leaf any) {
		template, _ := leaf.(string)
		found = found || strings.Contains(template, "."+versionField)
	})
	return found
}

func (a action) readsVersion() bool { return a.chart.readsVersion || mentionsVersion(a.Values.All) }

// assumption returns the words for the version of Kubernetes, if that is assumed and matters to an action.
func (a action) assumption() []string {
	matters := a.cluster.Version.Assumed && (a.chart.Metadata.KubeVersion != "" || a.readsVersion())
	if !matters {
		return nil
	}
	return []string{"Kubernetes " + a.cluster.Version.Full + ": the chart depends on the version, and --kube-version gives the cluster's"}
}

// admitAssumedVersion says that the version of Kubernetes is assumed, and withdraws a refusal that may come of that.
func (c *comparison) admitAssumedVersion(both actions, until time.Time) {
	before, after, version := both.before, both.after, c.Cluster.Version
	if !version.Assumed {
		return
	}
	assumption := after.assumption()
	if before != nil && assumption == nil {
		assumption = before.assumption()
	}
	c.Assumed = append(c.Assumed, assumption...)
	if !version.suits(after.chart.Chart) {
		c.note(fmt.Sprintf("whether the cluster has the Kubernetes %s that the chart needs: %s is assumed, and --kube-version gives the cluster's", after.chart.Metadata.KubeVersion, version.Full))
	}
	if c.Invalid == "" {
		return
	}
	readsVersion := after.readsVersion() || before != nil && before.readsVersion()
	if readsVersion && c.mayPassElsewhere(until) {
		c.note("whether this holds for the cluster's version of Kubernetes, which --kube-version gives; with " + version.Full + ", " + c.Invalid)
		c.Invalid = ""
	}
}

// mayPassElsewhere reports whether another version of Kubernetes accepts the change, or whether the time is up before that is known.
func (c *comparison) mayPassElsewhere(until time.Time) bool {
	failed := actions{after: &c.after.action, reinstall: c.reinstall}
	if c.before != nil {
		failed.before = &c.before.action
	}
	tried := map[string]bool{}
	for minor := oldestMinor; minor <= newestMinor; minor++ {
		if time.Now().After(until) {
			return true
		}
		version := assumed(minor)
		if !version.suits(c.after.chart.Chart) {
			continue
		}
		both := failed.with(func(a *action) { a.cluster.Version = version })
		// Most versions give the same text, and then the costly steps after the templates are spared.
		rendered := both.after.templates().text()
		if both.before != nil && c.after.failure == nil { // only the API server's refusals depend on the side before
			rendered += both.before.templates().text()
		}
		if tried[rendered] {
			continue
		}
		tried[rendered] = true
		other := newComparison(c.job, both)
		if other.Invalid == "" && other.after.failure == nil {
			return true
		}
	}
	return false
}
