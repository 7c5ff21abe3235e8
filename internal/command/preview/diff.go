package preview

import (
	"cmp"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Effect is what a change does to a release.
type Effect string

// The effects.
const (
	Upgrade Effect = "upgrade"
	None    Effect = "none"
	Invalid Effect = "invalid"
	Missing Effect = "missing"
	Unknown Effect = "unknown"
	// Uninstall is that of a HelmRelease which is pruned.
	Uninstall Effect = "uninstall"
)

// Diff is what a change does to the releases that it touches.
type Diff struct {
	Releases []ReleaseReport `json:"releases"`
	// Failures say what Flux would refuse of the change, and NotChecked holds what concerns no one release.
	Failures   []string `json:"failures"`
	NotChecked []string `json:"notChecked"`
}

// ReleaseReport is what a change does to one release.
type ReleaseReport struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Effect    Effect `json:"effect"`
	// Message says what the changes alone do not, or is "".
	Message    string           `json:"message"`
	Changes    []PathReport     `json:"changes"`
	Overridden []OverrideReport `json:"overridden"`
	// Warnings say what Flux reads or applies otherwise than it was meant.
	Warnings []string `json:"warnings"`
	Chart    Versions `json:"chart"`
	// Images, Objects and Ignored are empty unless the chart was rendered.
	Images     []Versions     `json:"images"`
	Objects    []ObjectReport `json:"objects"`
	Ignored    []IgnoredKey   `json:"ignored"`
	Rollout    TurnReport     `json:"rollout"`
	NotChecked []string       `json:"notChecked"`

	// harmless has those of NotChecked that the change cannot affect, and that therefore pass --strict.
	harmless []string
	// isUnderstood means that only those can have made the effect unknown.
	isUnderstood bool
}

// noteHarmless lists something as not checked that the change cannot affect.
func (r *ReleaseReport) noteHarmless(notes ...string) {
	r.NotChecked, r.harmless = text.AddLines(r.NotChecked, notes...), text.AddLines(r.harmless, notes...)
}

// OverrideReport is an edit in one origin that another hides.
type OverrideReport struct {
	Path string `json:"path"`
	In   string `json:"in"`
	By   string `json:"by"`
}

// TurnReport is a release's place in a staged rollout. Order counts the members that would upgrade, from 1.
type TurnReport struct {
	Group string `json:"group"`
	Wave  int    `json:"wave"`
	Order int    `json:"order"`

	// id tells groups of one name apart.
	id release.GroupID
}

// Side is a release and its sources, before or after a change. The zero value is one that does not exist.
type Side struct {
	Object  *release.HelmRelease
	Sources source.View
	// Substituted is what Kustomizations may have put into them from Secrets.
	Substituted values.Substitutions
	// InRepository is the same for the object that it names for its chart, if that is in the input.
	InRepository *values.Substituted
	// Manifests are the YAML documents of a HelmRelease that is in the input.
	Manifests []string
}

func (s Side) trace(tracer *values.Tracer, view source.View, as values.Variants) *values.Tree {
	return tracer.Trace(s.Object.Release(), view, as).Knowing(s.Substituted)
}

// tree merges the values as the release's own helm-controller does.
func (s Side) tree(tracer *values.Tracer) *values.Tree {
	return s.trace(tracer, s.Sources, values.VariantOf(s.Object.Release(), s.Sources))
}

// Differ compares releases. It is safe for concurrent use.
type Differ struct {
	// Settings are the flags that the watcher is taken to run with.
	Settings    decide.Settings
	ShowSecrets bool
	// Now is the time for which windows and freezes are read.
	Now time.Time

	tracer values.Tracer
	// listed counts the values that are listed, and listedFields the fields of objects.
	listed, listedFields listing
}

func (d *Differ) newReport(rel *release.Release, views ...source.View) ReleaseReport {
	r := ReleaseReport{
		Namespace: rel.Key.Namespace, Name: rel.Key.Name, NotChecked: unreadNotes(views...),
		Changes: []PathReport{}, Overridden: []OverrideReport{}, Warnings: []string{}, Images: []Versions{}, Objects: []ObjectReport{}, Ignored: []IgnoredKey{},
	}
	id, member := rel.Group(d.Settings.NoCrossNamespaceRefs)
	if member && rel.Policy.Watched(d.Settings.WatchAllReleases) {
		r.Rollout = TurnReport{Group: id.Name, Wave: int(rel.Policy.Rollout.Wave), id: id}
		if d.Settings.NoCrossNamespaceRefs {
			r.Rollout.Group = id.String()
		}
	}
	return r
}

// faultOf returns the effect of values that do not merge, or else "". With mustDecrypt, a file that SOPS has encrypted is a fault too.
func faultOf(tree *values.Tree, mustDecrypt bool) (Effect, string) {
	effects := map[values.Fault]Effect{values.Missing: Missing, values.Invalid: Invalid, values.TooLarge: Unknown}
	result := tree.Result
	if effects[result.Fault] == "" && mustDecrypt {
		result = tree.Encryption()
	}
	if effects[result.Fault] == "" {
		return "", ""
	}
	return effects[result.Fault], cause(result)
}

// Number gives the members of each rollout that would upgrade their order. The releases are sorted by namespace and name.
func (d *Diff) Number() {
	var places []*TurnReport
	for i := range d.Releases {
		r := &d.Releases[i]
		if r.Rollout.Group != "" && r.Effect == Upgrade {
			places = append(places, &r.Rollout)
		}
	}
	slices.SortStableFunc(places, func(a, b *TurnReport) int { return cmp.Compare(a.Wave, b.Wave) })
	counts := map[release.GroupID]int{}
	for _, place := range places {
		counts[place.id]++
		place.Order = counts[place.id]
	}
}
