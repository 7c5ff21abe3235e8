package helm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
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
func mentionsVersion(node any) bool {
	switch node := node.(type) {
	case string:
		return strings.Contains(node, "."+versionField)
	case []any:
		return slices.ContainsFunc(node, mentionsVersion)
	case map[string]any:
		for _, below := range node {
			if mentionsVersion(below) {
				return true
			}
		}
	}
	return false
}

func (a action) readsVersion() bool { return a.chart.readsVersion || mentionsVersion(a.Values.All) }

// assumption returns the words for the version of Kubernetes, if that is assumed and matters to an action.
func (a action) assumption() []string {
	matters := a.readsVersion() || a.chart.Metadata.KubeVersion != ""
	if !a.cluster.Version.Assumed || !matters {
		return nil
	}
	return []string{"Kubernetes " + a.cluster.Version.Full + ": the chart depends on the version, and --kube-version gives the cluster's"}
}

// admitAssumedVersion says that the version of Kubernetes is assumed, and withdraws a refusal that may come of that.
func (c *comparison) admitAssumedVersion(before *action, after action, until time.Time) {
	version := c.Cluster.Version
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
	readsVersion := after.readsVersion() || before != nil && before.readsVersion()
	if c.Invalid != "" && readsVersion && c.mayPassElsewhere(until) {
		c.note("whether this holds for the cluster's version of Kubernetes, which --kube-version gives; with " + version.Full + ", " + c.Invalid)
		c.Invalid = ""
	}
}

// mayPassElsewhere reports whether another version of Kubernetes accepts the change, or whether the time is up before that is known.
func (c *comparison) mayPassElsewhere(until time.Time) bool {
	after, before := c.after.action, (*action)(nil)
	if c.before != nil {
		before = new(c.before.action)
	}
	tried := map[string]bool{}
	for minor := oldestMinor; minor <= newestMinor; minor++ {
		if time.Now().After(until) {
			return true
		}
		after.cluster.Version = assumed(minor)
		if before != nil {
			before.cluster.Version = after.cluster.Version
		}
		if !after.cluster.Version.suits(after.chart.Chart) {
			continue
		}
		// Most versions give the same text, and then the costly steps after the templates are spared.
		rendered := after.templates().text()
		if before != nil && c.after.failure == nil { // only the API server's refusals depend on the side before
			rendered += before.templates().text()
		}
		if tried[rendered] {
			continue
		}
		tried[rendered] = true
		other := newComparison(c.job, before, after, c.reinstall)
		if other.Invalid == "" && other.after.failure == nil {
			return true
		}
	}
	return false
}
