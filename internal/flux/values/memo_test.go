package values

import (
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func TestMemoSharesAMergeOnlyAmongReleasesWithTheSameInput(t *testing.T) {
	var memo Memo
	compute := func(differ func(*release.Release, source.View), limit int) *Digest {
		rel, view := setUp(`{"a":1}`, file("b: 2"))
		differ(rel, view)
		return memo.ComputeAll(rel, view, limit).current().Desired
	}
	renamed := func(r *release.Release, _ source.View) { r.Key.Name = "other" }
	if compute(renamed, 1) != nil {
		t.Error("the limit was ignored")
	}
	first := compute(func(*release.Release, source.View) {}, Limit)
	if first == nil || compute(renamed, 1) != first {
		t.Error("the same input was not merged exactly once")
	}
	for name, differ := range map[string]func(*release.Release, source.View){
		"namespace": func(r *release.Release, _ source.View) { r.Key.Namespace = "other" },
		"inline":    func(r *release.Release, _ source.View) { r.Inline = nil },
		"path":      func(r *release.Release, _ source.View) { r.ValuesFrom[0].TargetPath = "c" },
		"content":   func(_ *release.Release, v source.View) { v[0].Last.Hash++ },
	} {
		if compute(differ, Limit) == first {
			t.Errorf("a release with another %s got the same result", name)
		}
	}
}
