package preview

import (
	"cmp"
	"path"
	"reflect"
	"regexp"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

var exactVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$`)

// pinned returns the digest or the tag that an OCIRepository takes, or "" if it takes a range of versions.
func pinned(r *gitops.SourceSpec) string {
	if r.Ref.SemVer != "" {
		return r.Ref.Digest
	}
	return cmp.Or(r.Ref.Digest, r.Ref.Tag, "latest")
}

// effectOfSpec covers what besides the values makes Flux run Helm. It takes the results of comparableSpec.
func (c *change) effectOfSpec(oldSpec, newSpec *release.Object) (Effect, string) {
	was, is := oldSpec.Spec, newSpec.Spec
	oldName, newName := chartName(oldSpec, c.outlook.RepositoryBefore), chartName(newSpec, c.outlook.RepositoryAfter)
	renamed := oldName != "" && newName != "" && oldName != newName
	inPlace := is.Upgrade.ChartNameChangeStrategy == "InPlaceUpdate"
	effect, why := c.effectOfChart(oldSpec, newSpec)
	switch {
	case c.before.Object.HelmName() != c.after.Object.HelmName() || was.TargetNamespace != is.TargetNamespace:
		return Upgrade, "its Helm name or namespace changes, so Flux uninstalls it and installs it again"
	case renamed && inPlace:
		return Upgrade, "the chart changes to " + c.shown(newName)
	case renamed:
		return Upgrade, "the chart's name changes to " + c.shown(newName) + ", so Flux uninstalls the release and installs it again"
	case was.Chart.Spec.Chart != is.Chart.Spec.Chart && (oldName == "" || newName == "") && !inPlace:
		return Unknown, why + "; if that has another name, Flux uninstalls the release and installs it again"
	case effect != Upgrade && (string(was.PostRenderers) != string(is.PostRenderers) || string(was.CommonMetadata) != string(is.CommonMetadata)):
		return Upgrade, "its postRenderers or commonMetadata change"
	}
	return effect, why
}

// effectOfChart says whether the release gets another version of its chart.
func (c *change) effectOfChart(oldSpec, newSpec *release.Object) (Effect, string) {
	was, is := oldSpec.Spec, newSpec.Spec
	version, before, after := is.Chart.Spec.Version, c.outlook.RepositoryBefore, c.outlook.RepositoryAfter
	switch {
	case reflect.DeepEqual(was.Chart, is.Chart) && was.ChartRef == is.ChartRef && !c.outlook.RepositoryEdited:
		return None, ""
	case before != nil && after != nil && SameRepository(before, after):
		return None, ""
	case before != nil && after != nil && isAnother(before, after):
		return Upgrade, "the chart changes to " + c.shown(pinned(after))
	// A chart from Git or a bucket has the version in its own files.
	case is.Chart.Spec.SourceRef.Kind == "HelmRepository" && exactVersion.MatchString(version) && version != was.Chart.Spec.Version &&
		version != c.was.Status.AttemptedChart:
		return Upgrade, "the chart changes to " + c.shown(version)
	}
	return Unknown, "the reference to the chart changes, and may lead to another chart"
}

// SameRepository reports whether two OCIRepositories ask for the same chart.
func SameRepository(a, b *gitops.SourceSpec) bool { return a.URL == b.URL && a.Ref == b.Ref }

// isAnother reports whether two repositories name different charts. A digest may well be that of the tag before it.
func isAnother(before, after *gitops.SourceSpec) bool {
	sameKind := (before.Ref.Digest == "") == (after.Ref.Digest == "")
	return sameKind && pinned(before) != "" && pinned(after) != "" && pinned(before) != pinned(after)
}

// chartName returns the name of a release's chart, or "" if only the chart's own files have it.
func chartName(obj *release.Object, repository *gitops.SourceSpec) string {
	switch {
	case repository != nil && repository.URL != "":
		return path.Base(repository.URL)
	case obj.Spec.Chart.Spec.SourceRef.Kind == "HelmRepository":
		return path.Base(obj.Spec.Chart.Spec.Chart)
	}
	return ""
}

// shown returns a chart's name or version for a message. It too may be a variable from a Secret.
func (c *change) shown(word string) string {
	from := c.after.Substituted[values.Inline]
	if c.after.Object.Spec.ChartRef.Name != "" && c.after.InRepository != nil {
		from = c.after.InRepository
	}
	if !c.showSecrets && from.Holds(word) {
		return "(masked)"
	}
	return text.Name(word)
}
