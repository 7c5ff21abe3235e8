package helm

import (
	"maps"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/render/objects"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// crdPolicy is what Flux does with the CustomResourceDefinitions in a chart's folder crds. It never deletes one.
type crdPolicy int

const (
	skips crdPolicy = iota
	creates
	// mayReplace creates them, and it is not known whether it replaces them.
	mayReplace
	replaces
)

// crdPolicyOf reads install.crds or upgrade.crds. For both, helm-controller's default is Create.
// With server-side apply, to create an object that exists is to replace it.
func crdPolicyOf(setting string, appliesServerSide func() (serverSide, known bool)) crdPolicy {
	switch setting {
	case "Skip":
		return skips
	case "CreateReplace":
		return replaces
	}
	serverSide, known := appliesServerSide()
	switch {
	case !known:
		return mayReplace
	case serverSide:
		return replaces
	}
	return creates
}

// whyKept says why a changed definition stays as it is in the cluster.
var whyKept = map[crdPolicy]string{
	skips:      "Flux does not apply them, as crds is Skip",
	creates:    "Flux does not update them without crds: CreateReplace",
	mayReplace: "without crds: CreateReplace, Flux updates them only for a release that it has installed with server-side apply",
}

// definitions returns those in the folders crds of an outcome's charts. The outcome may be nil.
func (o *outcome) definitions() map[string]objects.Definition {
	if o == nil {
		return nil
	}
	var files []string
	for _, crd := range o.crds {
		files = append(files, string(crd.File.Data))
	}
	return o.chart.parser.Definitions(files)
}

// compareDefinitions lists the definitions that Flux applies, and warns of those that change only in the chart. No value has a part in them.
func (c *comparison) compareDefinitions() {
	policy, isFirst := c.UpgradeCRDs, !c.Exists || c.NeverDeployed
	if isFirst || c.reinstall {
		policy = c.InstallCRDs
	}
	areInstalled := isFirst && policy != skips
	areUnchanged := c.before != nil && slices.Equal(c.before.crds, c.after.crds)
	if areUnchanged || c.before == nil && !areInstalled {
		return
	}
	before, after, parser := c.before.definitions(), c.after.definitions(), c.after.chart.parser
	var kept []string
	for _, name := range slices.Sorted(maps.Keys(after)) {
		described := preview.ObjectReport{Kind: after[name].Head.GetKind(), Name: text.Name(name), Type: preview.Added}
		old, existed := before[name]
		switch {
		case existed && !parser.Differ(old, after[name]):
		case policy == skips || existed && policy != replaces:
			kept = append(kept, described.Name)
		case existed:
			described.Type, described.Fields = preview.Changed, fieldsOf(parser.Compare(old, after[name]), plainField)
			c.Objects = append(c.Objects, described)
		default:
			c.Objects = append(c.Objects, described)
		}
	}
	if len(kept) > 0 {
		c.Warnings = append(c.Warnings, "the chart changes CRDs, but "+whyKept[policy]+": "+strings.Join(kept, ", "))
	}
}

// plainField describes a difference in an object that no value has a part in.
func plainField(_ objects.Pair, d values.Difference) preview.PathReport {
	valueOf := func(field *values.Located) *preview.ValueReport {
		if field == nil {
			return nil
		}
		return &preview.ValueReport{Value: field.Node}
	}
	return preview.PathReportOf(values.SpellPath(d.Steps), valueOf(d.From), valueOf(d.To))
}
