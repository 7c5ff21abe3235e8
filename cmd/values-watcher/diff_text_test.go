package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/values-watcher/values-watcher/internal/command/preview"
)

func edit(path string, from, to any) preview.PathReport {
	return preview.PathReport{Path: path, Type: preview.Changed, From: &preview.ValueReport{Value: from}, To: &preview.ValueReport{Value: to}}
}

func changed(kind, name string, fields ...preview.PathReport) preview.ObjectReport {
	o := preview.ObjectReport{Kind: kind, Name: name, Type: preview.Changed}
	for _, field := range fields {
		o.Fields = append(o.Fields, preview.FieldReport{PathReport: field})
	}
	return o
}

// shared is a release that gets an edit which others get too.
func shared(name string) preview.ReleaseReport {
	sum := func(of string) string { return fmt.Sprintf("%040x", of+name) }
	deployment := changed("Deployment", name+"-app", edit("spec.template.metadata.annotations.sum", sum("a"), sum("b")), edit("spec.host", name+".a", name+".b"))
	deployment.RestartsPods = true
	return preview.ReleaseReport{Namespace: "apps", Name: name, Effect: preview.Upgrade, Changes: []preview.PathReport{edit("peer", "web", "db")}, Objects: []preview.ObjectReport{deployment}}
}

func laidOut(layout func(*page, preview.Diff), releases ...preview.ReleaseReport) string {
	p := &page{}
	layout(p, preview.Diff{Releases: releases})
	return p.String()
}

var upgraded = preview.ReleaseReport{
	Namespace: "apps", Name: "db", Effect: preview.Upgrade, Chart: preview.Versions{From: "1.0.0", To: "2.0.0"},
	Images: []preview.Versions{{From: "db:1", To: "db:2"}}, Changes: []preview.PathReport{edit("size", 1, 2)},
	Objects: []preview.ObjectReport{
		changed("ConfigMap", "db", edit("data.file", "a\nb\nc\n", "a\nx\nc\n")),
		{Kind: "Job", Name: "migrate", Type: preview.Removed, Hook: true},
		{Kind: "PersistentVolumeClaim", Name: "data", Type: preview.Removed},
		{Kind: "Role", Name: "db", Type: preview.Changed, OnlyChartLabels: true},
		{Kind: "Service", Name: "db", Type: preview.Removed},
		{Kind: "StatefulSet", Name: "db", Type: preview.Changed, OnlyChartLabels: true, RestartsPods: true},
	},
}

func TestTheReportLeadsWithWhatNeedsADecisionAndSaysEachChangeOnce(t *testing.T) {
	got := laidOut(renderDiff, shared("api"), upgraded, preview.ReleaseReport{Namespace: "apps", Name: "idle", Effect: preview.None}, shared("web"),
		preview.ReleaseReport{Namespace: "apps", Name: "zoo", Effect: preview.Invalid, Message: "it is broken"})
	want := `zoo          invalid   it is broken
db           upgrade   PersistentVolumeClaim/data is removed, with its data
                       Service/db is removed
                       chart: 1.0.0 -> 2.0.0
                       image: db:1 -> db:2
                       StatefulSet/db is changed, and restarts its pods
                       size: 1 -> 2
                       2 objects differ only in chart labels
                       the hook Job/migrate is removed
                       ConfigMap/db is changed
                         data.file:
                           - b
                           + x
2 releases   upgrade   api, web
                       Deployment/<name>-app is changed, and restarts its pods
                       peer: web -> db
                       in Deployment/<name>-app:
                         spec.template.metadata.annotations.sum: another checksum
                         spec.host: <name>.a -> <name>.b
1 release    none
3 of 5 releases would upgrade, 1 would have invalid or missing values
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the report differs (-want +got):\n%s", diff)
	}
}

func TestReleasesWhoseChangesDifferAreNotOneEntry(t *testing.T) {
	peer := func(name, to string) preview.ReleaseReport {
		return preview.ReleaseReport{Namespace: "apps", Name: name, Effect: preview.Upgrade, Changes: []preview.PathReport{edit("peer", "x", to)}}
	}
	for want, releases := range map[string][]preview.ReleaseReport{
		"a   upgrade   peer: x -> c\nb   upgrade   peer: x -> d\n":   {peer("a", "c"), peer("b", "d")},
		"a   upgrade   peer: x -> a1\nb   upgrade   peer: x -> b1\n": {peer("a", "a1"), peer("b", "b1")},
		"peer: x -> a\nc            upgrade   peer: x -> c\n":        {peer("a", "a"), peer("b", "a"), peer("c", "c")},
	} {
		if got := laidOut(renderDiff, releases...); !strings.Contains(got, want) {
			t.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
	}
}

func TestOfALongLineThePartThatDiffersIsShown(t *testing.T) {
	long := strings.Repeat("é", 500)
	lines := linesOfChange(edit("json", long+"=old\t"+long, long+"=new\t"+long))
	if got := fmt.Sprint(lines); len(lines) != 3 || !strings.Contains(got, `é=old\té`) || !strings.Contains(got, "+ ...é") || len(got) > 3*maxValue {
		t.Errorf("got %s", got)
	}
}

func TestMarkdownFoldsTheDetailsAndKeepsTextFromBeingMarkup(t *testing.T) {
	r := upgraded
	r.Changes = []preview.PathReport{edit("", "`@all`", "</details>")}
	open, folded, _ := strings.Cut(laidOut(renderDiffMarkdown, r), "<details>")
	for part, want := range map[*string][]string{
		&open:   {"`apps/db`: **upgrade**\n\n- `PersistentVolumeClaim/data` is removed, with its data\n", "- image: `db:1` → `db:2`", "- `\"\"`: `` \"`@all`\" `` → `\"</details>\"`"},
		&folded: {"- `ConfigMap/db` is changed\n  - `data.file`:\n    - `- b`\n"},
	} {
		for _, text := range want {
			if !strings.Contains(*part, text) {
				t.Errorf("%q is not in:\n%s", text, *part)
			}
		}
	}
}

func TestMarkdownFitsACommentAndKeepsWhatIsUrgent(t *testing.T) {
	large := preview.ReleaseReport{Namespace: "apps", Name: "large", Effect: preview.Invalid}
	for i := range 5000 {
		large.Message = "it is broken"
		large.Changes = append(large.Changes, edit(fmt.Sprint("file", i), strings.Repeat(strings.Repeat("a", 999)+"\n", 20), "b"))
		large.Objects = append(large.Objects, preview.ObjectReport{Kind: "Service", Name: fmt.Sprint(i), Type: preview.Removed})
	}
	var alike, different []preview.ReleaseReport
	for i := range 2000 {
		alike = append(alike, shared(fmt.Sprint("r", i)))
		different = append(different, preview.ReleaseReport{Namespace: "apps", Name: fmt.Sprint("r", i), Effect: preview.Upgrade, Changes: []preview.PathReport{edit("n", 0, i+1)}})
	}
	for want, releases := range map[string][]preview.ReleaseReport{"2000 releases: **upgrade**": alike, "more releases": different} {
		got := laidOut(renderDiffMarkdown, append(releases, large)...)
		if len(got) > 65_536 || !strings.Contains(got, want) || !strings.Contains(got, "`it is broken`") || strings.Count(got, "<details>") != strings.Count(got, "</details>") {
			t.Errorf("%d bytes, which must have %q, the failure and whole folds:\n%.3000s", len(got), want, got)
		}
	}
}
