package preview

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

func indexed(name, version string) ChartOrigin {
	return ChartOrigin{ChartRequest: ChartRequest{Chart: name, Version: version}, Source: gitops.Ref{Kind: gitops.KindHelmRepository}}
}

func TestTheEffectOfAChangeSaysWhetherHelmWouldRun(t *testing.T) {
	one, two, edit := given{configMap: "a: 1"}, given{configMap: "a: 2"}, "a 1>2"
	with := func(spec string) given { return given{configMap: "a: 1", spec: spec} }
	charts := func(before, after ChartOrigin) Outlook { return Outlook{ChartBefore: before, ChartAfter: after} }
	for name, row := range map[string]struct {
		before, after given
		// status is that of both sides.
		status  string
		outlook Outlook
		want
	}{
		"another value":            {before: one, after: two, want: want{Upgrade, "", edit}},
		"a comment":                {before: one, after: given{configMap: "a: 1 # one"}, want: want{None, "", ""}},
		"a value in a Secret":      {before: given{secret: "a: 1"}, after: given{secret: "a: 2"}, want: want{Upgrade, "", "a *>*"}},
		"another interval":         {before: one, after: with("interval: 5m"), want: want{None, "", ""}},
		"a revert before Flux ran": {before: one, after: two, status: attempted("a: 2"), want: want{None, "last attempted", edit}},
		"values were pending":      {before: one, after: one, status: attempted("a: 0"), want: want{None, "pending already", ""}},
		"a spec takes them along":  {before: one, after: with("interval: 5m"), status: attempted("a: 0"), want: want{Upgrade, "values that were pending", ""}},
		"a spec retries a failure": {before: one, after: with("interval: 5m"), status: attempted("a: 1") + stalled, want: want{Upgrade, "try the failed release again", ""}},
		"a spec in other words":    {before: with("interval: 60s"), after: with("interval: 1m"), status: attempted("a: 1") + stalled, want: want{None, "", ""}},
		"a key is preserved":       {before: given{configMap: "{a: 1, b: 1}"}, after: with("upgrade: {preserveValues: true}"), want: want{Upgrade, "keeps a removed key", "b 1>-"}},

		"suspended":             {before: one, after: given{configMap: "a: 2", spec: "suspend: true"}, want: want{None, "when it is resumed", edit}},
		"resumed":               {before: with("suspend: true"), after: one, want: want{Unknown, "it is resumed", ""}},
		"not watched":           {before: one, after: given{configMap: "a: 2", unwatched: true}, want: want{Upgrade, "at its next interval", edit}},
		"Stalled and watched":   {before: one, after: two, status: stalled, want: want{Upgrade, "", edit}},
		"Stalled and unwatched": {before: one, after: given{configMap: "a: 2", unwatched: true}, status: stalled, want: want{None, "only with flux reconcile", edit}},

		"values break":         {before: one, after: given{configMap: "a: ["}, want: want{Invalid, "ConfigMap/common", ""}},
		"values are mended":    {before: given{configMap: "a: ["}, after: one, want: want{Upgrade, "merge again", ""}},
		"a source goes":        {before: one, after: given{configMap: absent}, want: want{Missing, "common", ""}},
		"an unread one is new": {before: one, after: given{configMap: "a: 1", secret: unread}, want: want{Unknown, "", ""}},
		"it may override":      {before: given{configMap: "a: 1", secret: unread}, after: given{configMap: "a: 2", secret: unread}, want: want{Unknown, "", edit}},
		"it cannot override":   {before: given{spec: "values: {a: 1}", secret: unread}, after: given{spec: "values: {a: 2}", secret: unread}, want: want{Upgrade, "", edit}},

		"another Helm name":   {before: one, after: with("releaseName: other"), want: want{Upgrade, "uninstalls it", ""}},
		"a post-renderer":     {before: one, after: with("postRenderers: [{kustomize: {}}]"), want: want{Upgrade, "postRenderers", ""}},
		"another version":     {before: one, after: one, outlook: charts(indexed("app", "1.0.0"), indexed("app", "2.0.0")), want: want{Upgrade, "from 1.0.0 to 2.0.0", ""}},
		"another range":       {before: one, after: one, outlook: charts(indexed("app", "1.x"), indexed("app", "2.x")), want: want{Unknown, "may lead to another chart", ""}},
		"the default range":   {before: one, after: one, outlook: charts(indexed("app", ""), indexed("app", "*")), want: want{None, "", ""}},
		"another chart":       {before: one, after: one, outlook: charts(indexed("app", "1.0.0"), indexed("db", "1.0.0")), want: want{Upgrade, "changes to db, so Flux uninstalls", ""}},
		"Flux refuses it":     {before: one, after: two, outlook: Outlook{Refused: "no field", Lacks: "no chart"}, want: want{Invalid, "no field", ""}},
		"it lacks its chart":  {before: one, after: two, outlook: Outlook{Lacks: "no chart"}, want: want{Missing, "no chart", ""}},
		"an unmodelled edit":  {before: one, after: one, outlook: Outlook{Unmodelled: true}, want: want{Unknown, "", ""}},
		"a doubt":             {before: one, after: two, outlook: Outlook{Doubt: "it may move"}, want: want{Unknown, "it may move", edit}},
		"pruned":              {before: one, after: one, outlook: Outlook{Pruned: "it is pruned"}, want: want{Uninstall, "Flux uninstalls it", ""}},
		"pruned if suspended": {before: one, after: with("suspend: true"), outlook: Outlook{Pruned: "it is pruned"}, want: want{None, "Flux leaves", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			row.before.status, row.after.status = row.status, row.status
			row.check(t, new(Differ).Compare(row.before.side(t), row.after.side(t), row.outlook, nil))
		})
	}
}

func TestAFreezeDelaysAnUpgradeButNoInstallAndNoFix(t *testing.T) {
	d := &Differ{Now: time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)}
	frozen := func(values, status string) Side {
		return given{configMap: values, status: status, annotations: map[string]string{release.FreezeAnnotation: "2030-01-03T00:00:00Z"}}.side(t)
	}
	want{Upgrade, "it will wait for", "a 1>2"}.check(t, d.Compare(frozen("a: 1", ""), frozen("a: 2", ""), Outlook{}, nil))
	want{Upgrade, "", "a 1>2"}.check(t, d.Compare(frozen("a: 1", stalled), frozen("a: 2", stalled), Outlook{}, nil))
	if got := d.Compare(Side{}, frozen("a: 2", ""), Outlook{}, nil).Message; got != "a new release, which Flux installs" {
		t.Errorf("an install says %q", got)
	}
}

func TestAllThatAChartRendersIsMaskedIfItsVersionIs(t *testing.T) {
	field := FieldReport{PathReport: PathReportOf("spec.tag", &ValueReport{Value: "old\x1b"}, &ValueReport{Value: "new"})}
	rendering := Rendering{Objects: []ObjectReport{{Fields: []FieldReport{field}}, {}}, Images: []Versions{{"a:1", "a:2"}, {"a:1", "a:3"}, {"b:1", ""}}}
	r := ReleaseReport{Chart: Versions{From: "1.0.0", To: Masked}}
	r.addRendering(rendering)

	if got := r.Objects[0].Fields[0]; got.From.Value == "old\x1b" || got.From.Masked || *got.To != (ValueReport{Masked: true}) {
		t.Errorf("the field goes from %+v to %+v", got.From, got.To)
	}
	if diff := cmp.Diff([]Versions{{"a:1", Masked}, {"b:1", ""}}, r.Images); diff != "" {
		t.Errorf("the images differ (-want +got):\n%s", diff)
	}
	if r.Objects[1].Fields == nil {
		t.Error("the fields of an object would be null in JSON")
	}
}

func TestTheRenderedChartsSettleWhatARangeLeavesOpen(t *testing.T) {
	side, outlook := given{configMap: "a: 1"}.side(t), Outlook{ChartBefore: indexed("app", "1.x"), ChartAfter: indexed("app", ">=1")}
	for version, w := range map[string]want{"1.0.0": {None, "", ""}, "2.0.0": {Upgrade, "from 1.0.0 to 2.0.0", ""}} {
		w.check(t, new(Differ).Compare(side, side, outlook, func(_, _ *values.Tree) Rendering {
			return Rendering{ChartBefore: LoadedChart{Name: "app", Version: "1.0.0"}, ChartAfter: LoadedChart{Name: "app", Version: version}}
		}))
	}
}

func TestTheMembersOfARolloutThatWouldUpgradeAreNumberedByWave(t *testing.T) {
	member := func(group string, wave int, effect Effect) ReleaseReport {
		return ReleaseReport{Effect: effect, Rollout: TurnReport{Group: group, Wave: wave, id: release.GroupID{Name: group}}}
	}
	diff := Diff{Releases: []ReleaseReport{member("a", 2, Upgrade), member("a", 1, None), member("a", 1, Upgrade), member("b", 3, Upgrade), member("", 0, Upgrade)}}
	diff.Number()
	var got []int
	for _, r := range diff.Releases {
		got = append(got, r.Rollout.Order)
	}
	if want := []int{2, 0, 1, 1, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
