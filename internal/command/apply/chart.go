package apply

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

const sourceVersion = manifest.SourceGroup + "/v1"

// chartSource returns the object that a release takes its chart from.
func chartSource(obj *release.Object) manifest.Ref {
	ref := cmp.Or(obj.Spec.ChartRef, obj.Spec.Chart.Spec.SourceRef)
	return manifest.Ref{Kind: ref.Kind, Key: release.Key{Namespace: cmp.Or(ref.Namespace, obj.Metadata.Namespace), Name: ref.Name}}
}

// repositoryOf decodes an OCIRepository. It returns nil for none, or for one that has a placeholder.
func repositoryOf(object json.RawMessage) *gitops.SourceSpec {
	var decoded gitops.Object
	if json.Unmarshal(object, &decoded) != nil || values.HasPlaceholder(fmt.Sprint(decoded.Spec.URL, decoded.Spec.Ref)) {
		return nil
	}
	return &decoded.Spec.SourceSpec
}

// editsRepository reports whether the input may change the chart that an OCIRepository has.
func (p *Plan) editsRepository(o *applied) bool {
	if o.skipped || o.unchanged {
		return false
	}
	live, err := p.before.Object(o.APIVersion, o.Ref)
	was, is := repositoryOf(live), repositoryOf(o.JSON)
	return err != nil || live != nil && (was == nil || is == nil || !preview.SameRepository(was, is))
}

// foreseeChart covers the source of a release's chart, and reports whether the input touches that.
func (p *Plan) foreseeChart(c *Change) (touched bool) {
	ref := chartSource(c.After)
	if p.prunesObject(sourceVersion, ref) {
		c.Lacks = cmp.Or(c.Lacks, prunedMessage(ref, ref))
		return true
	}
	o := p.objects[ref]
	touched = o != nil && ref.Kind == manifest.KindOCIRepository
	if touched {
		remark(c, o)
	}
	if c.Before == nil || !touched && ref == chartSource(c.Before) {
		return touched
	}
	present := func(ref manifest.Ref) *gitops.SourceSpec {
		if ref.Kind != manifest.KindOCIRepository {
			return nil
		}
		live, err := p.before.Object(sourceVersion, ref)
		if err != nil {
			c.NotChecked = append(c.NotChecked, fmt.Sprintf("%s in %s: %s", ref, list([]string{ref.Key.Namespace}), preview.WhyUnread(err)))
		}
		return repositoryOf(live)
	}
	c.RepositoryBefore = present(chartSource(c.Before))
	if touched && !o.skipped {
		c.RepositoryAfter, c.RepositoryEdited = repositoryOf(o.JSON), p.editsRepository(o) || c.RepositoryBefore == nil && !o.unchanged
	} else {
		c.RepositoryAfter = present(ref)
	}
	return touched
}
