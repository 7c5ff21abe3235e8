package preview

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/repository"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

var exactVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$`)

// ChartRequest is what a HelmChart, or a release's template for one, asks of its source.
type ChartRequest struct {
	Chart, Version, Strategy string
	IgnoreMissingValuesFiles bool
}

// ChartOrigin is where a release's chart comes from. If the input cannot have changed that, it is zero on both sides.
type ChartOrigin struct {
	ChartRequest
	ValuesFiles []string
	// AppliedBy is the Kustomization of the object that the release names, if its labels say.
	AppliedBy *release.Key
	// Source is the object that fetches it. Spec is nil if that is not known.
	Source gitops.Ref
	Spec   *gitops.SourceSpec
	// Files is nil unless the chart is in the repository under review. IsNewCommit then means that any file of that is edited.
	Files       *repository.Chart
	IsNewCommit bool
	// rendered is zero unless the chart itself has been loaded.
	rendered LoadedChart
}

// FollowsCommits reports whether each commit of its source gives the chart a new version.
func (o *ChartOrigin) FollowsCommits() bool {
	return o.Strategy == "Revision" && o.Source.Kind != gitops.KindHelmRepository
}

// asksTheSame reports whether two origins ask the same of the same place.
func (o *ChartOrigin) asksTheSame(other *ChartOrigin) bool {
	plain := func(r ChartRequest) ChartRequest { // the API server's defaults
		r.Version, r.Strategy = cmp.Or(r.Version, "*"), cmp.Or(r.Strategy, "ChartVersion")
		return r
	}
	sameRequest := plain(o.ChartRequest) == plain(other.ChartRequest) && slices.Equal(o.ValuesFiles, other.ValuesFiles)
	if !sameRequest || o.Source.Kind != other.Source.Kind {
		return false
	} else if o.Spec == nil || other.Spec == nil {
		return o.Source == other.Source && o.Spec == other.Spec
	}
	place := func(s *gitops.SourceSpec) string {
		return fmt.Sprint(strings.TrimSuffix(s.URL, "/"), s.Ref, cmp.Or(s.Type, "default"), s.LayerSelector, s.Endpoint, s.BucketName)
	}
	return place(o.Spec) == place(other.Spec)
}

// name returns the name in the chart's Chart.yaml, by which Flux decides on an uninstall, or else what the manifests suggest.
func (o *ChartOrigin) name() (name string, known bool) {
	switch {
	case o.rendered.Name != "":
		return o.rendered.Name, true
	case o.Files != nil && o.Files.Name != "":
		return o.Files.Name, true
	case o.Source.Kind == gitops.KindOCI && o.Spec != nil:
		return path.Base(o.Spec.URL), false
	}
	isIndexed := o.Source.Kind == gitops.KindHelmRepository && (o.Spec == nil || o.Spec.Type != "oci")
	return path.Base(o.Chart), isIndexed && !values.HasPlaceholder(o.Chart)
}

// pinned returns the one version, tag or digest that the origin takes, or "" if that is a range or is not known.
func (o *ChartOrigin) pinned() string {
	pin := ""
	switch {
	case o.Files != nil:
		pin = o.Files.Version
	case o.Source.Kind == gitops.KindHelmRepository && exactVersion.MatchString(o.Version):
		pin = o.Version
	case o.Source.Kind != gitops.KindOCI || o.Spec == nil:
	case o.Spec.Ref.Digest != "" || o.Spec.Ref.SemVer == "":
		pin = cmp.Or(o.Spec.Ref.Digest, o.Spec.Ref.Tag, "latest")
	}
	if values.HasPlaceholder(pin) {
		return ""
	}
	return pin
}

// effectOfSpec covers what besides the values makes Flux run Helm. It takes the results of comparableSpec.
func (c *change) effectOfSpec(oldSpec, newSpec *release.HelmRelease) (Effect, string) {
	was, is := oldSpec.Spec, newSpec.Spec
	oldName, oldKnown := c.outlook.ChartBefore.name()
	newName, newKnown := c.outlook.ChartAfter.name()
	uninstalls := is.Upgrade.ChartNameChangeStrategy != "InPlaceUpdate"
	target := (*release.HelmRelease).TargetNamespace
	moves := c.before.Object.HelmName() != c.after.Object.HelmName() || target(c.before.Object) != target(c.after.Object)
	isRenamed := oldName != newName && oldKnown && newKnown
	samePostRendering := bytes.Equal(was.PostRenderers, is.PostRenderers) && bytes.Equal(was.CommonMetadata, is.CommonMetadata)
	effect, why := c.effectOfChart()
	switch {
	case moves:
		return Upgrade, "its Helm name or namespace changes, so Flux uninstalls it and installs it again"
	case isRenamed && uninstalls:
		return Upgrade, "the chart's name changes to " + c.shown(c.after, newName) + ", so Flux uninstalls the release and installs it again"
	case isRenamed:
		return Upgrade, "the chart changes to " + c.shown(c.after, newName)
	case oldName != newName && effect != None && uninstalls:
		return Unknown, why + "; if its Chart.yaml has another name, Flux uninstalls the release and installs it again"
	case effect != Upgrade && !samePostRendering:
		return Upgrade, "its postRenderers or commonMetadata change"
	}
	return effect, why
}

// effectOfChart says whether the release gets another version of its chart. Flux compares nothing else of two charts.
func (c *change) effectOfChart() (Effect, string) {
	was, is := &c.outlook.ChartBefore, &c.outlook.ChartAfter
	from, to := was.pinned(), is.pinned()
	attempted, _, _ := strings.Cut(c.oldRel.Status.AttemptedChart, "+") // Flux may have appended a digest or a number
	if from == "" && is.Source.Kind != gitops.KindOCI {
		from = attempted
	}
	isDigest := func(pin string) bool { return strings.Contains(pin, ":") } // it may well be that of the tag before it
	bothKnown := from != "" && to != ""
	isAnother := bothKnown && strings.TrimPrefix(from, "v") != strings.TrimPrefix(to, "v") && isDigest(from) == isDigest(to)
	switch {
	case is.Files == nil && was.asksTheSame(is):
		return None, ""
	case isAnother && to != attempted:
		return Upgrade, c.newVersion(from, to)
	case !slices.Equal(was.ValuesFiles, is.ValuesFiles):
		return Upgrade, "the chart's valuesFiles change"
	case is.Files != nil:
		return c.effectOfFiles(bothKnown)
	case was.rendered.Version == "" || is.rendered.Version == "":
	case is.rendered.Version == c.oldRel.Status.AttemptedChart && was.rendered.Version != is.rendered.Version: // Flux never took the one before
		return None, ""
	case was.rendered.Version != is.rendered.Version:
		return Upgrade, c.newVersion(was.rendered.Version, is.rendered.Version)
	case was.rendered == is.rendered && !is.FollowsCommits():
		return None, ""
	}
	return Unknown, "the reference to the chart changes, and may lead to another chart"
}

// effectOfFiles is effectOfChart for a chart in the repository, given whether its version is known to stay.
func (c *change) effectOfFiles(sameVersion bool) (Effect, string) {
	was, is := &c.outlook.ChartBefore, &c.outlook.ChartAfter
	isCompared := was.Files != nil
	isEdited := isCompared && was.Files.Digest != is.Files.Digest
	isWholeArtifact := is.Source.Kind == gitops.KindExternal && is.Chart == "" // its digest is part of the version
	switch {
	case is.FollowsCommits() && is.IsNewCommit:
		return Upgrade, "each commit gives its chart a new version, by reconcileStrategy: Revision"
	case isWholeArtifact && isEdited:
		return Upgrade, "the files of its chart change"
	case isCompared && !isEdited:
		return None, ""
	case !sameVersion || is.FollowsCommits() || isWholeArtifact:
		return Unknown, "the files of its chart may change"
	case isEdited:
		return None, "the files of its chart change, but Flux takes them only with a new version in Chart.yaml"
	}
	return None, ""
}

// chartVersions returns the chart's version on each side, as far as that is known and may be shown.
func (c *change) chartVersions() Versions {
	of := func(side Side, origin *ChartOrigin) string {
		pin := origin.pinned()
		if origin.rendered.Version == "" && side.Object != nil && exactVersion.MatchString(pin) {
			return pin
		}
		return origin.rendered.Version
	}
	shown := versionsOf(of(c.before, &c.outlook.ChartBefore), of(c.after, &c.outlook.ChartAfter))
	if shown.From != "" {
		shown.From = c.shown(c.before, shown.From)
	}
	if shown.To != "" {
		shown.To = c.shown(c.after, shown.To)
	}
	return shown
}

func (c *change) newVersion(from, to string) string {
	from = c.shown(c.before, from)
	if from == Masked {
		return "the chart changes to " + c.shown(c.after, to)
	}
	return "the chart changes from " + from + " to " + c.shown(c.after, to)
}

// shown returns a chart's name or version on one side, for a message. It too may be a variable from a Secret.
func (c *change) shown(side Side, word string) string {
	from := side.Substituted[values.Inline]
	if side.Object.Spec.ChartRef.Name != "" && side.InRepository != nil {
		from = side.InRepository
	}
	if !c.showSecrets && from.Holds(word) {
		return Masked
	}
	return text.Name(word)
}

// versionsOf leaves out what follows a plus, such as the digest that Flux appends, unless two versions differ in nothing else.
func versionsOf(from, to string) Versions {
	plainFrom, _, _ := strings.Cut(from, "+")
	plainTo, _, _ := strings.Cut(to, "+")
	if plainFrom == plainTo && from != to {
		return Versions{from, to}
	}
	return Versions{plainFrom, plainTo}
}
